"""The columns of each stored table. docs/results.md says what they mean."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

KEY = ["op", "case", "backend", "dtype", "quantity"]
VERDICTS = ("error", "wrong", "loose", "accurate", "undefined", "unsupported")
"""From the most serious."""
FAULTS = ["wrong", "error"]


def _columns(**names_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


COLUMNS: dict[str, dict[str, str]] = {
    "results": {
        **_columns(str="op case backend dtype quantity verdict", bool="known"),
        **_columns(float="budget_used ulps expected got", str="cause"),
        **_columns(bool="fails", str="change reason report symptom fits"),
        **_columns(float="input inaccuracy kink", int="element upstream failed"),
        **_columns(str="shape layout family arguments convention"),
        **_columns(bool="composed native_too shipped", str="kind faults excess"),
    },
    "disagreement": _columns(
        str="op case dtype quantity backend other", float="distance", bool="agree both_wrong"
    ),
    "samples": _columns(str=" ".join(KEY), object="input upstream expected got ulps"),
    "timings": {
        **_columns(str="op backend dtype shape pass"),
        **_columns(float="seconds low high first_call_seconds"),
        **_columns(float="bytes_per_second of_copy peak_bytes budget_used"),
        **_columns(str="case status verdict cause", int="rank") | _columns(str="timed_verdict"),
    },
    "comparisons": {
        **_columns(str="op backend against dtype shape pass outcome"),
        **_columns(float="ratio low high", int="pairs", str="case cause"),
    },
    "sweeps": {
        **_columns(str="op backend dtype quantity", int="inputs"),
        **_columns(float="max_ulps worst_input", str="verdict", bool="known fails"),
        **_columns(float="max_ulps_normal budget_used input expected got"),
        **_columns(int="failed loose monotonic_breaks"),
        **_columns(float="first_break", str="case cause reason kind", object="failing_ranges"),
    },
    "parts": _columns(str="op backend dtype quantity", int="first_bits") | _columns(str="facts"),
    "binades": _columns(
        str="op backend dtype quantity", float="input max_ulps budget_used", int="failed"
    ),
}
TABLES_OF = {
    "run": ("results", "disagreement", "samples"),
    "bench": ("timings", "comparisons"),
    "sweep": ("sweeps", "binades", "parts"),
}
"""By kind of command."""
_BLANK = {"str": "", "bool": False, "int": 0, "float": float("nan"), "object": None}


def table(name: str, rows: Iterable[Mapping[str, Any]] = ()) -> pd.DataFrame:
    rows = list(rows)
    if name == "samples":  # as arrays, which are a quarter of the size of lists
        rows = [{k: np.array(v) if isinstance(v, list) else v for k, v in r.items()} for r in rows]
    return pd.DataFrame(
        {
            column: pd.Series([row.get(column, _BLANK[kind]) for row in rows], dtype=kind)
            for column, kind in COLUMNS[name].items()
        }
    )

"""Brings the tables of format 1 up to date. It had sentences where there are now kinds."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from opgauge.core.faults import Fault, Kind

_OPENINGS = {
    "raises": Kind.RAISES,
    "crashes": Kind.CRASHES,
    "hangs": Kind.HANGS,
    "wrong shape": Kind.WRONG_SHAPE,
    "narrower dtype": Kind.NARROWER_DTYPE,
    "overwrites its": Kind.OVERWRITES,
    "no gradients were taken": Kind.NO_GRADIENTS,
}


def fault_in(sentence: str) -> Fault | None:
    """The fault without numbers that a sentence tells of."""
    for opening, kind in _OPENINGS.items():
        if sentence.startswith(opening):
            return Fault(kind, sentence.removeprefix(opening).lstrip(": "))
    return None


def migrated(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """`faults` stays empty, as it is not known which elements were wrong."""
    if name not in ("results", "sweeps") or "kind" in frame:
        return frame
    kinds = [_kind(row) for row in frame.to_dict("records")]
    added = {"kind": [kind.value if kind else "" for kind in kinds]}
    if name == "results":
        added |= {"faults": [""] * len(frame), "excess": [""] * len(frame)}
    return frame.assign(**{k: pd.Series(v, frame.index, "str") for k, v in added.items()})


def _kind(row: Mapping[str, Any]) -> Kind | None:
    if row["verdict"] in ("accurate", "loose"):
        return None
    if row["verdict"] == "undefined":
        return Kind.DECLARED_UNDEFINED
    if fault := fault_in(row.get("symptom", row["cause"])):
        return fault.kind
    if row["verdict"] != "wrong":
        return Kind.UNSUPPORTED if row["verdict"] == "unsupported" else Kind.RAISES
    if not math.isfinite(row["got"]):
        return Kind.NAN if math.isnan(row["got"]) else Kind.INFINITE
    if not math.isfinite(row["expected"]):
        return Kind.HIDDEN
    return Kind.INEXACT if row["got"] else Kind.ZERO

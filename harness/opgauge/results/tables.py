"""Between typed rows and pandas frames."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from opgauge.core.faults import Word
from opgauge.results import rows

KEY = ["op", "case", "backend", "dtype", "quantity"]
TABLES_OF: dict[str, dict[str, Any]] = {
    "run": {
        "results": rows.ResultRow,
        "disagreement": rows.DisagreementRow,
        "samples": rows.SampleRow,
    },
    "bench": {"timings": rows.TimingRow, "comparisons": rows.ComparisonRow},
    "sweep": {"sweeps": rows.SweepRow, "binades": rows.BinadeRow, "parts": rows.PartRow},
}
"""By kind of command, its main table first."""
_ROW_TYPES = {name: row for tables in TABLES_OF.values() for name, row in tables.items()}
Row = TypeVar("Row")


def table(name: str, rows: Iterable[Any] = ()) -> pd.DataFrame:
    """Of typed rows, or of their fields as a journal holds them."""
    plain = [row if isinstance(row, Mapping) else vars(row) for row in rows]
    if name == "samples":  # as arrays, which are a quarter of the size of lists
        plain = [
            {k: np.array(v) if isinstance(v, list) else v for k, v in r.items()} for r in plain
        ]
    columns = {}
    for field in fields(_ROW_TYPES[name]):
        column, default = (
            field.name.rstrip("_"),
            None if field.default is MISSING else field.default,
        )
        key = column if plain and column in plain[0] else field.name
        values = [row.get(key, default) for row in plain]
        columns[column] = pd.Series(values, dtype=_dtype(field.type))
    return pd.DataFrame(columns)


def with_every_column(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A stored table, with the default in each column that was added after it."""
    absent = [field for field in fields(_ROW_TYPES[name]) if field.name.rstrip("_") not in frame]
    return frame.assign(
        **{f.name: pd.Series(f.default, frame.index, _dtype(f.type)) for f in absent}
    )


def rows_of(frame: pd.DataFrame, row_type: type[Row]) -> list[Row]:
    columns = {}
    for field in fields(row_type):  # type: ignore[arg-type]
        values = frame[field.name.rstrip("_")].tolist()
        columns[field.name] = map(cache(field.type), values) if _is_word(field.type) else values  # type: ignore[arg-type]
    return [
        row_type(**dict(zip(columns, row, strict=True)))
        for row in zip(*columns.values(), strict=True)
    ]


def _is_word(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Word)


def _dtype(annotation: Any) -> Any:
    if annotation is str or _is_word(annotation):
        return "str"
    return annotation if annotation in (bool, int, float) else object

"""Rows with one cause, as one finding."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from opgauge.core.arrays import parse_shape
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.results.tables import FAULTS

_DIGITS = {"float16": 5, "bfloat16": 4, "float32": 9, "float64": 17}


@dataclass(frozen=True, eq=False)
class Finding:
    rows: list[dict[str, Any]]
    worst: dict[str, Any]
    """The row that shows it best."""

    @property
    def cause(self) -> str:
        return self.worst["reason"] if self.worst["known"] else self.worst["cause"]

    @property
    def fails(self) -> bool:
        return bool(self.worst["fails"])

    @property
    def status(self) -> str:
        return "known" if self.worst["known"] else self.worst["change"] or "new"

    @property
    def id(self) -> str:
        """Short, and the same from run to run."""
        backend = self.worst["backend"].partition(" (")[0]  # a joined report may add a folder
        return _digest(self.worst["op"], backend, self.worst["verdict"], self.status, self.cause)

    @property
    def anchor(self) -> str:
        """Unique in a report, even a joined one."""
        is_joined = " (" in self.worst["backend"]
        return f"finding-{self.id}" + f"-{_digest(self.worst['backend'])}" * is_joined

    @property
    def dtypes(self) -> list[str]:
        held = {row["dtype"] for row in self.rows}
        return [dtype for dtype in FORMATS if dtype in held]

    @property
    def title(self) -> str:
        quantities = " and ".join(sorted({row["quantity"] for row in self.rows}, reverse=True))
        dtypes = "every dtype" if tuple(self.dtypes) == DEFAULT_DTYPES else ", ".join(self.dtypes)
        return f"{self.worst['op']} on {self.worst['backend']}, {quantities}, {dtypes}"

    @property
    def simplest(self) -> dict[str, Any]:
        """The row that makes the shortest reproducer, with its input's `size`."""
        clear = [row for row in self.rows if row["budget_used"] >= 2] or self.rows
        sized = [{**row, "size": math.prod(parse_shape(row["shape"]))} for row in clear]

        def length(row: dict[str, Any]) -> tuple[bool, bool, int]:
            repeats = row["family"] in ("", "constant", "flat")
            is_long = row["size"] > (64 if math.isnan(row["input"]) else 5000)  # or it has no focus
            return is_long and not repeats, row["quantity"] != "value", row["size"]

        return min(sized, key=length)

    def worst_rows(self, count: int) -> list[dict[str, Any]]:
        return sorted(self.rows, key=_clarity, reverse=True)[:count]

    @property
    def worst_text(self) -> str:
        return row_text(self.worst)


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:8]


def number(value: float, dtype: str = "float32") -> str:
    return f"{value + 0.0:.{_DIGITS[dtype]}g}"


def row_text(row: Any) -> str:
    """A row's case and worst element, in one line."""
    dtype = row["dtype"]
    text = f"{row['case']}, {dtype}, {row['quantity']}"
    if row["element"] < 0:
        return text
    if not math.isnan(row["input"]):
        index = np.unravel_index(row["element"], parse_shape(row["shape"]))
        text += f", input[{', '.join(map(str, index))}] = {number(row['input'], dtype)}"
    elif row["element"]:
        text += f", element {row['element']}"
    text += f": expected {number(row['expected'], dtype)}, got {number(row['got'], dtype)}"
    return text + (
        f" ({row['budget_used']:.3g}× the budget)" if math.isfinite(row["budget_used"]) else ""
    )


def findings(frame: pd.DataFrame) -> list[Finding]:
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in frame[frame["verdict"].isin(FAULTS) | frame["fails"]].to_dict("records"):
        cause = row["reason"] if row["known"] else row["cause"]
        key = (row["op"], row["backend"], row["verdict"], row["known"], row["change"], cause)
        groups.setdefault(key, []).append(row)
    found = [Finding(rows, max(rows, key=_clarity)) for rows in groups.values()]
    return sorted(found, key=_seriousness, reverse=True)


def _clarity(row: dict[str, Any]) -> tuple[Any, ...]:
    """The largest error; among equals, a value before a gradient, and float32 before the rest."""
    return (
        row["budget_used"],
        row["quantity"] == "value",
        row["dtype"] == "float32",
        -len(row["shape"]),
    )


def _seriousness(finding: Finding) -> tuple[Any, ...]:
    """What fails the run, then crashes and false NaNs or infinities, then the number of rows."""
    worst = finding.worst
    is_fault = worst["verdict"] in FAULTS
    return finding.fails, is_fault, math.isinf(worst["budget_used"]), len(finding.rows)

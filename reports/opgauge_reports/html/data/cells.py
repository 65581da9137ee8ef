"""The matrix: each op on each backend in each dtype, with what became of its results."""

import math
from collections import Counter
from typing import Any

import pandas as pd

from opgauge.results import views
from opgauge.results.findings import number
from opgauge.results.rows import ResultRow
from opgauge.results.tables import rows_of

Json = dict[str, Any]
CELL = ["op", "backend", "dtype"]
_MOST_REASONS, _LONGEST_CAUSE = 3, 300


def cells(frame: pd.DataFrame) -> list[Json]:
    if frame.empty:
        return []
    found: dict[tuple[str, str, str], Json] = {
        key: {**dict(zip(CELL, key, strict=True)), "status": status}
        | {"verdicts": {}, "reasons": [], "rows": []}
        for key, status in views.worst_statuses(frame).items()
    }
    for (op, backend, dtype, verdict), count in _counted(frame, [*CELL, "verdict"]).items():
        found[op, backend, dtype]["verdicts"][verdict] = count
    unsupported = frame[frame["verdict"] == "unsupported"]
    for (op, backend, dtype, cause), _ in _counted(unsupported, [*CELL, "cause"]).most_common():
        if len(reasons := found[op, backend, dtype]["reasons"]) < _MOST_REASONS:
            reasons.append(cause)
    for row in _closest_to_failing(frame):
        found[row.op, row.backend, row.dtype]["rows"].append(table_row(row))
    return list(found.values())


def _counted(frame: pd.DataFrame, columns: list[str]) -> Counter[Any]:
    return Counter(zip(*(frame[column].tolist() for column in columns), strict=True))


def _closest_to_failing(frame: pd.DataFrame) -> list[ResultRow]:
    """For each quantity of each cell. The results at fault are with their findings."""
    sound = frame[frame["verdict"].isin(["accurate", "loose"]) & ~frame["fails"]]
    closest = sound.sort_values("budget_used", ascending=False, kind="stable")
    return rows_of(closest.drop_duplicates([*CELL, "quantity"]), ResultRow)


def table_row(row: ResultRow) -> Json:
    fields = {"verdict": row.verdict, "case": row.case, "quantity": row.quantity}
    shown: Json = {**fields, **({"composed": True} if row.composed else {})}
    if row.element < 0:
        return shown | {"symptom": row.symptom[:_LONGEST_CAUSE]}
    return shown | {
        "input": "" if math.isnan(row.input) else number(row.input, row.dtype),
        "expected": number(row.expected, row.dtype),
        "got": number(row.got, row.dtype),
        "ulps": short(row.ulps),
        "used": short(row.budget_used),
    }


def short(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.3g}"

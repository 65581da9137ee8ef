"""The main tables as text, for the terminal and for Markdown."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from opgauge.core.faults import FAULTY, Timing
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.results.findings import number
from opgauge.results.results import Results
from opgauge.results.rows import ComparisonRow, SweepRow, TimingRow
from opgauge.results.tables import rows_of
from opgauge.results.wording import count

STATUSES = (
    "error",
    "wrong",
    "fails",
    "known",
    "excused",
    "loose",
    "accurate",
    "undefined",
    "unsupported",
)
"""A row's verdict as it bears on the run, the worst first. `fails` is a loose row that fails it."""
SHORT_DTYPES = {name: name.replace("float", "f") for name in FORMATS}


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]


def statuses(frame: pd.DataFrame) -> pd.Series:
    is_fault = frame["verdict"].isin(FAULTY)
    statuses = frame["verdict"].mask(frame["excused"], "excused")
    return statuses.mask(frame["known"], "known").mask(frame["fails"] & ~is_fault, "fails")


def worst_statuses(frame: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """By op, backend and dtype."""
    ranks = statuses(frame).map({status: rank for rank, status in enumerate(STATUSES)})
    worst = ranks.groupby([frame["op"], frame["backend"], frame["dtype"]], sort=False).min()
    return {key: STATUSES[rank] for key, rank in worst.items()}


def matrix(results: Results) -> Grid:
    worst, frame = worst_statuses(results.frame), results.frame

    def cell(op: str, backend: str) -> str:
        by_dtype = {
            short: worst[key]
            for d, short in SHORT_DTYPES.items()
            if (key := (op, backend, d)) in worst
        }
        status = min(by_dtype.values(), key=STATUSES.index, default="-")
        if status not in STATUSES[:5]:
            return status
        dtypes = [short for short, own in by_dtype.items() if own == status]
        where = "all" if dtypes == [SHORT_DTYPES[d] for d in DEFAULT_DTYPES] else ",".join(dtypes)
        return f"{status if status in STATUSES[3:5] else status.upper()} {where}"

    backends = list(frame["backend"].unique())
    return Grid(
        ["op", *backends], [[op, *(cell(op, b) for b in backends)] for op in frame["op"].unique()]
    )


def duration(seconds: float) -> str:
    unit, size = next(
        ((u, s) for u, s in (("s", 1), ("ms", 1e-3)) if seconds >= 0.9995 * s), ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"


def timing_cell(row: TimingRow) -> str:
    if row.status != Timing.TIMED:
        return "-" if row.status == Timing.UNSUPPORTED else row.status
    if row.is_at_fault:
        return f"{duration(row.seconds)} ({row.verdict})"
    return duration(row.seconds) + (" †" if row.excused else "") + (" *" if row.rank == 1 else "")


def timings(results: Results) -> Grid:
    frame, key = results.timings, ["op", "dtype", "shape", "pass"]
    if frame.duplicated([*key, "backend"]).any():
        key.insert(1, "case")
    backends, cells = list(frame["backend"].unique()), dict[Any, dict[str, str]]()
    for place, row in zip(
        frame[key].itertuples(index=False), rows_of(frame, TimingRow), strict=True
    ):
        cells.setdefault(place, {})[row.backend] = timing_cell(row)
    return Grid(
        [*key, *backends], [[*k, *(row.get(b, "-") for b in backends)] for k, row in cells.items()]
    )


def comparisons(results: Results) -> Grid:
    key = ["op", "dtype", "shape", "pass", "backend", "against"]
    rows = [
        [
            *(row.op, row.dtype, row.shape, row.pass_, row.backend, row.against),
            "-" if math.isnan(row.ratio) else f"{row.ratio:.3f} ({row.low:.3f} to {row.high:.3f})",
            str(row.pairs),
            f"{row.outcome}: {row.cause}" if row.cause else row.outcome,
        ]
        for row in rows_of(results.table("comparisons"), ComparisonRow)
    ]
    return Grid([*key, "ratio of times", "pairs", "outcome"], rows)


def speed_changes(speed: pd.DataFrame) -> Grid:
    """Of `Comparison.speed`."""
    key = ["op", "backend", "dtype", "shape", "pass"]
    changed = speed[speed["change"] != ""].sort_values("ratio", ascending=False)
    rows = [
        [
            *(row[column] for column in key),
            *map(duration, (row["seconds_old"], row["seconds"])),
            f"{row['change']} {row['ratio']:.2f}×",
        ]
        for row in changed.to_dict("records")
    ]
    return Grid([*key, "old", "new", ""], rows)


def sweeps(results: Results) -> Grid:
    key = ["op", "backend", "dtype", "quantity"]
    rows = [
        [
            *(row.op, row.backend, row.dtype, row.quantity),
            f"{row.inputs:,}",
            f"{row.max_ulps:.3g}",
            number(row.worst_input, row.dtype),
            f"{row.max_ulps_normal:.3g}",
            f"{row.failed:,}",
            f"{row.monotonic_breaks:,}",
            f"{row.verdict}{' (known)' if row.known else ' (excused)' if row.excused else ''}",
        ]
        for row in rows_of(results.sweeps, SweepRow)
    ]
    return Grid(
        [*key, "inputs", "max ulps", "at", "on normal results", "failed", "breaks", "verdict"], rows
    )


def sweep_text(row: SweepRow) -> str:
    """Why a sweep is at fault, and where."""
    text = row.reason or row.cause
    if row.failed and row.inputs:
        x, expected, got = (number(v, row.dtype) for v in (row.input, row.expected, row.got))
        ends = [
            dict.fromkeys(number(end, row.dtype) for end in pair) for pair in row.failing_ranges
        ]
        ranges = [" to ".join(pair) for pair in ends]
        text = f"{text.removesuffix('.')}. At {x}: expected {expected}, got {got}."
        text += f" The reach is {row.reach}." if row.reach else ""
        text += f" Fails within {', '.join(ranges[:4])}"
        text += f" and {len(ranges) - 4} more ranges." if len(ranges) > 4 else "."
    return text


def notes(results: Results) -> list[str]:
    """What the tables leave unsaid."""
    lines = [
        f"{row.op} on {row.backend}, {row.dtype}, {row.quantity}: {sweep_text(row)}"
        for row in rows_of(results.sweeps.query("fails"), SweepRow)
    ]
    if len(timed := results.timings):
        threads = results.runs["bench"]["threads"]
        lines.append(
            f"Median call, on {count(threads, 'CPU thread')}. "
            "* is the fastest that is not wrong, or ties with it."
            + (
                " † gives NaN, an infinity or an exception on extreme inputs."
                * timed["excused"].any().item()
            )
        )
        unfit = timed[timed["status"] == Timing.TOO_LARGE].drop_duplicates(["op", "shape"])
        lines += [
            f"{r.op}, {r.shape}, does not fit in memory: {r.cause}" for r in unfit.itertuples()
        ]
    return [*lines, ""] if lines else []

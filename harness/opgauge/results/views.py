"""The main tables as text, for the terminal and for Markdown."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from opgauge.core.faults import FAULTY, Reach, Timing
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.results.findings import by_harm, number, ranges_of_sweep, worst_of_sweep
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
_MOST_OPS = 12
_UNROUNDED_ULPS = 0.01


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]
    note: str = ""


def statuses(frame: pd.DataFrame) -> pd.Series:
    is_fault = frame["verdict"].isin(FAULTY)
    statuses = frame["verdict"].mask(frame["excused"], "excused")
    return statuses.mask(frame["known"], "known").mask(frame["fails"] & ~is_fault, "fails")


def worst_statuses(frame: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """By op, backend and dtype."""
    ranks = statuses(frame).map({status: rank for rank, status in enumerate(STATUSES)})
    worst = ranks.groupby([frame["op"], frame["backend"], frame["dtype"]], sort=False).min()
    return {key: STATUSES[rank] for key, rank in worst.items()}


def ordinary(results: Results) -> Grid:
    """For each backend and dtype, how many findings ordinary inputs reach."""
    reached: Counter[tuple[str, str]] = Counter()
    for finding in results.findings_with_sweeps:
        for dtype in finding.dtypes:
            reached[finding.worst.backend, dtype] += finding.within(dtype).reach == Reach.ORDINARY
    tried = {
        key
        for table in (results.frame, results.sweeps)
        for key in table[["backend", "dtype"]].drop_duplicates().itertuples(index=False, name=None)
    }
    dtypes = [dtype for dtype in SHORT_DTYPES if any(dtype == own for _, own in tried)]
    rows = [
        [backend, *(str(reached[backend, d]) if (backend, d) in tried else "-" for d in dtypes)]
        for backend in sorted({backend for backend, _ in tried})
    ]
    is_telling = len(rows) > 1 and reached.total() > 0
    return Grid(["findings at ordinary reach", *dtypes], rows if is_telling else [])


def matrix(results: Results) -> Grid:
    """The ops in the order of their findings. Of many, only those that ordinary inputs can hurt."""
    worst, frame = worst_statuses(results.frame), results.frame
    labels: dict[tuple[str, str], dict[str, str]] = {}
    parts = by_harm(f.within(dtype) for f in results.findings for dtype in f.dtypes)
    for part in parts:
        row = part.worst
        status = worst[row.op, row.backend, row.dtype]
        label = status.upper() if part.fails else part.reach.value or status
        labels.setdefault((row.op, row.backend), {}).setdefault(row.dtype, label)

    def cell(op: str, backend: str) -> str:
        if own := labels.get((op, backend)):
            label = next(iter(own.values()))
            dtypes = tuple(dtype for dtype in SHORT_DTYPES if own.get(dtype) == label)
            where = "all" if dtypes == DEFAULT_DTYPES else ",".join(SHORT_DTYPES[d] for d in dtypes)
            return f"{label} {where}"
        seen = (worst[key] for dtype in SHORT_DTYPES if (key := (op, backend, dtype)) in worst)
        return min(seen, key=STATUSES.index, default="-")

    backends = list(frame["backend"].unique())
    ops = list(dict.fromkeys([*(part.worst.op for part in parts), *frame["op"].unique()]))
    pressing = {part.worst.op for part in parts if part.fails or not part.reach.rank}
    shown = [op for op in ops if op in pressing or len(ops) <= _MOST_OPS]
    rest = count(len(ops) - len(shown), "other op" if shown else "op")
    notes = ["A fault that fails no run is shown by its reach."] * any(not p.fails for p in parts)
    notes += [f"Ordinary inputs show no fault in {rest}."] * (len(shown) < len(ops))
    rows = [[op, *(cell(op, backend) for backend in backends)] for op in shown]
    return Grid(["op", *backends], rows, " ".join(notes))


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
    if not (worst := worst_of_sweep(row)):
        return text
    reach = f" The reach is {row.reach}." if row.reach else ""
    return f"{text.removesuffix('.')}. {worst}{reach} {ranges_of_sweep(row)}"


def sweep_remark(row: SweepRow) -> str:
    """Rounding to the dtype errs by up to half an ulp, so a whole sweep far under that did not."""
    is_whole = row.inputs == 2 ** FORMATS[row.dtype].bits
    is_wider = is_whole and 0 < row.max_ulps < _UNROUNDED_ULPS
    return f"It returns a wider dtype than {row.dtype}, so it hardly rounds." * is_wider


def notes(results: Results) -> list[str]:
    """What the tables leave unsaid."""
    lines = [
        f"{row.op} on {row.backend}, {row.dtype}, {row.quantity}: {sweep_text(row)}"
        for row in rows_of(results.sweeps.query("fails"), SweepRow)
    ]
    lines += [
        f"{row.op} on {row.backend}, {row.quantity}, {row.max_ulps:.3g} ulps: {remark}"
        for row in rows_of(results.sweeps, SweepRow)
        if (remark := sweep_remark(row))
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

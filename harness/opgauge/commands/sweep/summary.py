"""Joins the parts of each sweep into its row of the sweeps table."""

import itertools
import json
import math
from typing import Any

import numpy as np
import pandas as pd

from opgauge.cases.selection import Selection
from opgauge.commands.sweep.part import PartFacts, fewest_ranges, from_bits
from opgauge.core.faults import FAULTY, Fault, Kind, Verdict, faults_as_text
from opgauge.core.formats import FORMATS
from opgauge.judge.evidence import oddness
from opgauge.judge.reach import of_magnitude
from opgauge.judge.symptoms import overflow_at
from opgauge.results.gate.gate import DEFAULT_REACH, Gate
from opgauge.results.gate.passing import nothing_judged
from opgauge.results.results import Meta
from opgauge.results.rows import ResultRow, SweepRow
from opgauge.results.tables import table


def concluded(tables: dict[str, pd.DataFrame], meta: Meta) -> Meta:
    """Adds the sweeps table to those of the parts, and returns more facts of the run."""
    tables["sweeps"] = sweeps_table(
        tables["parts"], bool(meta["function"]), meta["strict"], meta["reach"]
    )
    return {"problems": nothing_judged("sweep", tables["sweeps"], meta)}


def changed_file(parts: pd.DataFrame) -> str | None:
    """One that the function used, and that was not the same for all of the parts."""
    digests: dict[str, str] = {}
    for part in _facts(parts):
        for file, digest in part.files.items():
            if digests.setdefault(file, digest) != digest:
                return file
    return None


def sweeps_table(
    parts: pd.DataFrame, is_function: bool, strict: bool, reach: str = DEFAULT_REACH
) -> pd.DataFrame:
    rows, gate = [], Gate(Selection(), seed=0, strict=strict, reach=reach)
    for key, group in parts.groupby(["op", "backend", "dtype", "quantity"], sort=False):
        row = SweepRow(op=key[0], backend=key[1], dtype=key[2], quantity=key[3])
        facts = _facts(group.sort_values("first_bits"))
        if swept := [part for part in facts if part.inputs]:
            _add_up(row, swept)
        if refused := [part for part in facts if not part.inputs]:
            worst = min(
                refused, key=lambda part: (Verdict(part.verdict).rank, part.kind == Kind.GAVE_UP)
            )
            # A part that was not judged hides no fault of another, but leaves the sweep unfinished.
            if worst.verdict in FAULTY or row.verdict != Verdict.WRONG:
                row.verdict, row.cause, row.kind = (
                    Verdict(worst.verdict),
                    worst.cause,
                    Kind(worst.kind),
                )
        shared = {k: v for k, v in vars(row).items() if k in ResultRow.__dataclass_fields__}
        is_loud = row.failed and row.failed == sum(part.loud for part in facts) and not refused
        faults = [Fault(row.kind, count=row.failed, reach=row.reach)] if is_loud else []
        mark = gate.mark(
            ResultRow(**shared, faults=faults_as_text(faults), shipped=True),
            own_ops=not is_function,
        )
        row.known, row.fails, row.reason = mark.known, mark.fails, mark.reason if mark.known else ""
        row.excused = mark.excused
        rows.append(row)
    return table("sweeps", rows)


def _facts(parts: pd.DataFrame) -> list[PartFacts]:
    return [PartFacts(**json.loads(text)) for text in parts["facts"]]


def _add_up(row: SweepRow, parts: list[PartFacts]) -> None:
    def value(bits: int) -> float:
        return float(from_bits([bits], row.dtype)[0])

    def worst(measure: str) -> dict[str, Any]:
        return max((part.worst[measure] for part in parts), key=lambda each: each["score"])

    row.inputs = sum(part.inputs for part in parts)
    row.failed = sum(part.failed for part in parts)
    row.loose = sum(part.loose for part in parts)
    row.verdict = Verdict.WRONG if row.failed else Verdict.LOOSE if row.loose else Verdict.ACCURATE
    row.max_ulps, row.worst_input = worst("ulps")["score"], worst("ulps")["input"]
    row.max_ulps_normal, row.budget_used = worst("normal")["score"], worst("used")["score"]
    shown = worst("used" if row.failed else "ulps")
    row.input, row.expected, row.got = shown["input"], shown["expected"], shown["got"]
    if row.failed:
        row.cause, row.kind = shown["cause"], Kind(shown.get("kind") or Kind.INEXACT)

    row.monotonic_breaks = sum(part.breaks for part in parts)
    first_breaks = [part.first_break for part in parts if part.first_break is not None]
    for before, after in itertools.pairwise(parts):
        (last, direction), (first, next_direction) = before.ends[1], after.ends[0]
        if direction == next_direction and (first - last) * direction < 0:
            row.monotonic_breaks += 1
            first_breaks.append(after.first_bits)
    row.first_break = value(min(first_breaks)) if first_breaks else math.nan

    # A range stays on one side of zero, so that its ends bound its inputs.
    sign = 2 ** (FORMATS[row.dtype].bits - 1)
    ranges = [each for part in parts for each in part.ranges]
    sides = [
        [[max(a, low), min(b, low + sign - 1)] for a, b in ranges if a < low + sign and b >= low]
        for low in (0, sign)
    ]
    row.failing_ranges = sorted(
        sorted(map(value, ends)) for side in sides for ends in fewest_ranges(side)
    )
    if row.failed:
        ends = np.nan_to_num(
            np.ravel(row.failing_ranges), nan=np.inf, posinf=np.inf, neginf=-np.inf
        )
        row.reach = of_magnitude(np.abs(ends).min())
        mildest = ends[oddness(ends).argmin()]
        row.cause = overflow_at(mildest, row.kind, FORMATS[row.dtype]).sentence or row.cause

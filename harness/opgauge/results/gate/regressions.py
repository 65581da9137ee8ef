"""What a run's sweeps and benchmarks have lost since an earlier one, or newly get wrong."""

import math
from collections.abc import Iterator

from opgauge.core.faults import FAULTY
from opgauge.results.gate.accepted import GROWTH
from opgauge.results.gate.baseline import comparable
from opgauge.results.gate.passing import nothing_judged
from opgauge.results.results import Results
from opgauge.results.rows import SweepRow, TimingRow
from opgauge.results.tables import rows_of
from opgauge.results.views import sweep_text


def regressions(old: Results, new: Results) -> Iterator[str]:
    for kind in sorted(old.runs.keys() - new.runs.keys()):
        yield f"lost coverage: the new folder holds no {kind}"
    if "sweep" in new.runs:
        before, after = _sweeps(old), _sweeps(new)
        for where in before | after:
            was, now = before.get(where), after.get(where)
            if now and now.fails and now.verdict in FAULTY and _is_worse(was, now):
                yield f"{now.verdict}: {where}: {sweep_text(now)}"
            elif was and was.inputs > (now.inputs if now else 0):
                yield f"lost coverage: {where}"
        yield from nothing_judged("sweep", new.sweeps, new.runs["sweep"])
    if "bench" in new.runs:
        sound = {where for where, row in _timings(old).items() if not row.is_at_fault}
        for where, row in _timings(new).items():
            if where in sound and row.is_at_fault:
                yield f"{row.verdict}: {where}: {row.cause}"
        yield from nothing_judged("bench", new.timings, new.runs["bench"])


def _sweeps(results: Results) -> dict[str, SweepRow]:
    rows = rows_of(comparable(results.sweeps), SweepRow)
    return {f"the sweep of {r.op} on {r.backend}, {r.dtype}, {r.quantity}": r for r in rows}


def _timings(results: Results) -> dict[str, TimingRow]:
    rows = rows_of(comparable(results.timings), TimingRow)
    return {f"the timing of {r.op} on {r.backend}, {r.case}, {r.dtype}, {r.pass_}": r for r in rows}


def _is_worse(was: SweepRow | None, now: SweepRow) -> bool:
    if not was or (was.verdict, was.kind) != (now.verdict, now.kind):
        return True
    if not now.failed:
        return now.cause != was.cause
    if not now.budget_used <= GROWTH * was.budget_used:
        return True
    # Rounding moves the ends of a range in which the error only just passes the budget.
    slack = GROWTH if math.isfinite(was.budget_used) else 1
    is_within = all(
        any(low <= b and a <= high for a, b in was.failing_ranges) or math.isnan(low + high)
        for low, high in now.failing_ranges
    )
    return now.failed > slack * was.failed or not is_within

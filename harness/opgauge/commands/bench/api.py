"""`opgauge.bench`: times backends and functions, or gates one against another."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from opgauge.adapter import Function
from opgauge.cases.case import Case
from opgauge.cases.selection import Job, Selection, as_list, units_of
from opgauge.commands.bench.benchmark import PASSES, Benchmark
from opgauge.commands.bench.duel import Duel, decide
from opgauge.commands.bench.ranking import timing_rows
from opgauge.commands.bench.referenced import ReferencePlan
from opgauge.commands.bench.specs import SpecPlan, names_a_function
from opgauge.commands.check.plan import function_name
from opgauge.commands.check.referenced import ReferenceCheck
from opgauge.commands.run import Names, PathLike, command_line, fingerprint
from opgauge.core.errors import UsageError
from opgauge.core.faults import Reach, Timing
from opgauge.core.plugins import installed_backend
from opgauge.engine.candidate import Candidate
from opgauge.engine.session import Progress, Record, Session
from opgauge.engine.subjects import Subject, started
from opgauge.ops.op import Op
from opgauge.results.gate.gate import DEFAULT_REACH, checked_reach, reach_flag
from opgauge.results.gate.passing import functions_of, nothing_judged
from opgauge.results.results import Meta, Results
from opgauge.results.rows import ComparisonRow, TimingRow
from opgauge.results.tables import rows_of, table
from opgauge.worker import stopwatch

DEFAULT_THRESHOLD = 0.05
_TIMEOUT = 600.0


def bench(
    specs: PathLike | Iterable[PathLike] | Function | None = None,
    reference: Function | str | None = None,
    *,
    inputs: Any = None,
    sizes: Any = None,
    ops: Names = None,
    backends: Names = None,
    dtypes: Names = None,
    cases: Names = None,
    functions: Names | Function = None,
    framework: str = "torch",
    against: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    strict: bool = False,
    reach: str = DEFAULT_REACH,
    threads: int = 1,
    profile: str = "default",
    seed: int = 0,
    out: PathLike | None = None,
    resume: bool = False,
    timeout: float = _TIMEOUT,
    progress: Progress | None = None,
) -> Results:
    """Times the given specs, or the shipped suite. docs/timing.md explains the options.

    `bench(kernel, reference, inputs=...)` times a kernel beside its reference.
    """
    if reference is not None and functions is None:
        specs, functions = None, specs
    kernels = [functions] if callable(functions) else as_list(functions)
    if callable(specs) or (reference is None and any(map(callable, kernels))):
        raise UsageError("a function is timed in a worker of its own; name it as MODULE:FUNCTION")
    if threads < 1 or not 0 < threshold < math.inf:
        raise UsageError("threads and threshold should be finite numbers above 0")
    paths, names = [os.fspath(path) for path in as_list(specs)], list(map(function_name, kernels))

    def candidate(name: Any, is_function: bool) -> Candidate:
        backend = installed_backend(framework if is_function else name)
        label = function_name(name) if is_function else ""
        return Candidate(backend, name if is_function else None, False, timeout, threads, label)

    plan: ReferencePlan | SpecPlan
    if reference is None:
        if inputs or sizes:
            raise UsageError("inputs and sizes are for a reference")
        selection = Selection.of(ops, backends, dtypes, cases, profile)
        plan = SpecPlan(paths, selection, seed, framework, bool(kernels), against)
    elif paths or ops or backends or not kernels:
        raise UsageError("a reference is timed beside a --function, with no spec, op or backend")
    else:
        options = {"inputs": inputs, "sizes": sizes, "dtypes": dtypes, "cases": cases}
        plan = ReferencePlan(ReferenceCheck(kernels[0], reference, framework=framework, **options))
    candidates = [*plan.rivals(timeout, threads), *(candidate(each, True) for each in kernels)]
    yardstick = candidate(against, names_a_function(against)) if against else None

    flags: Meta = {"function": names, "framework": framework if names else None, "against": against}
    flags |= {"threshold": threshold if against else None, "strict": strict, "threads": threads}
    flags |= {"reach": reach_flag(checked_reach(reach)), **plan.flags()}
    meta: Meta = {
        "seed": seed,
        "threads": threads,
        "reach": checked_reach(reach).value,
        "command": command_line("bench", paths, plan.selection, seed, **flags),
        "settings": {"specs": paths, "seed": seed, **flags, **asdict(plan.selection)},
        "left_out": plan.left_out,
    }
    optional = None if plan.selection.backends or names else plan.left_out
    with Session.open("bench", out, resume, None, progress) as session, plan.jobs() as jobs:
        start = partial(_started, op=jobs[0][0].op)
        with start([*filter(None, [yardstick]), *candidates], optional) as subjects:
            if yardstick:
                subjects[0].label = f"{subjects[0].name} (reference)"
            meta, tables = _time(subjects, jobs, plan.benchmark, session, meta)
        timings, meta["problems"] = tables["timings"], []
        if yardstick and meta["complete"]:
            gated = [each for each in candidates if not each.is_reference]
            benchmarks = [plan.benchmark(*job, seed).without_truth() for job in jobs]
            tables["comparisons"] = _gate(yardstick, gated, benchmarks, session, meta, timings)
        rival = subjects[0].name if yardstick else None
        on_trial = timings[~timings["backend"].isin([c.name for c in candidates if c.is_reference])]
        meta["problems"] += _faults(on_trial, functions_of(meta), bool(paths), rival)
        meta["problems"] += nothing_judged("bench", timings, meta)
        meta["remarks"] = [*meta.get("remarks", ()), *plan.remarks(timings, functions_of(meta))]
        return session.close(Results({"bench": meta}, tables))


def _faults(
    timings: pd.DataFrame, functions: Sequence[str], own_specs: bool, reference: str | None
) -> list[str]:
    """A function fails by any fault. The shipped suite meets known faults of the frameworks.

    So a backend fails only by an error on the user's specs or in a comparison, or by being wrong
    on a timed input on which its reference is not.
    """
    rows, lines = rows_of(timings, TimingRow), dict[str, None]()
    key = operator.attrgetter("op", "case", "dtype", "pass_")
    right = {key(r) for r in rows if r.backend == reference and not r.is_wrong_as_timed}
    for row in rows:
        is_function = row.backend in functions
        if row.status == Timing.ERROR and (is_function or own_specs or reference):
            verdict = "error"
        elif (
            row.status == Timing.TIMED
            and row.is_at_fault
            and (is_function or (key(row) in right and row.is_wrong_as_timed))
        ):
            verdict = row.verdict
        else:
            continue
        where = f"{row.op} on {row.backend}, {row.dtype}, {row.shape}"
        lines[f"{verdict}: {where}: {row.cause}"] = None
    return list(lines)


@contextmanager
def _started(
    candidates: Sequence[Candidate], left_out: dict[str, str] | None = None, *, op: Op
) -> Iterator[list[Subject]]:
    with started(candidates, left_out) as subjects:
        for subject in subjects:
            subject.learn_signature(op)
        yield subjects


def _time(
    subjects: Sequence[Subject],
    jobs: Sequence[Job],
    benchmark: Callable[[Case, str, int], Benchmark],
    session: Session,
    meta: Meta,
) -> tuple[Meta, dict[str, pd.DataFrame]]:
    by_device = {subject.worker.backend.device: subject for subject in reversed(subjects)}
    rates = {device: s.worker.ask(stopwatch.copy_rate) for device, s in by_device.items()}

    def work(units: Sequence[tuple[str, Job]]) -> Iterator[tuple[str, Record]]:
        for key, job in units:
            yield (
                key,
                {
                    "timings": timing_rows(
                        benchmark(*job, meta["seed"]), subjects, rates, Reach(meta["reach"])
                    )
                },
            )

    described = {subject.name: subject.describe() for subject in subjects}
    sources = fingerprint([case for case, _ in jobs])
    facts = {"backends": described, "copy_rates": rates, "fingerprint": sources}
    return session.gather(meta | facts, units_of(jobs), work)


def _gate(
    reference: Candidate,
    candidates: Sequence[Candidate],
    benchmarks: Sequence[Benchmark],
    session: Session,
    meta: Meta,
    timings: pd.DataFrame,
) -> pd.DataFrame:
    threshold, strict = meta["settings"]["threshold"], meta["settings"]["strict"]
    total, rows = len(candidates) * len(benchmarks) * len(PASSES), []
    for position, candidate in enumerate(candidates):
        duels = [Duel(benchmark, which) for benchmark in benchmarks for which in PASSES]
        start_pair = partial(_started, [reference, candidate], op=benchmarks[0].case.op)
        for _ in decide(duels, start_pair, threshold, len(candidates)):
            if session.progress:
                session.progress(position * len(duels) + sum(bool(d.outcome) for d in duels), total)
        rows += [
            duel.row(candidate.name, reference.name)
            for duel in duels
            if duel.outcome != "unsupported"
        ]
    key = operator.attrgetter("op", "case", "dtype", "pass_", "backend")
    faults = {key(row): row.cause for row in rows_of(timings, TimingRow) if row.is_at_fault}
    for row in rows:
        if row.outcome == "faster" and key(row) in faults:
            row.outcome, row.cause = "inconclusive", f"faster, but wrong on {faults[key(row)]}"
    failing = ("slower", "error", "inconclusive") if strict else ("slower", "error")
    meta["problems"] = [_problem(row) for row in rows if row.outcome in failing]
    if not any(row.pairs or row.outcome == "error" for row in rows):
        meta["problems"] = ["nothing could be compared: no case suits both sides"]
    return table("comparisons", rows)


def _problem(row: ComparisonRow) -> str:
    where = f"{row.op} on {row.backend}, {row.dtype}, {row.shape}, {row.pass_}"
    ratio = f"{row.ratio:.2f}× the time of {row.against} ({row.low:.2f} to {row.high:.2f})"
    return f"{row.outcome}: {where}: {row.cause or ratio}"

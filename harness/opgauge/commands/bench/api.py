"""`opgauge.bench`: times backends and functions, or gates one against another."""

import math
import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

import pandas as pd

from opgauge.cases.loader import load_cases
from opgauge.cases.model import MAX_ELEMENTS
from opgauge.cases.selection import Job, Selection, as_list, units_of
from opgauge.commands.bench.benchmark import PASSES, Benchmark
from opgauge.commands.bench.duel import Duel, decide
from opgauge.commands.bench.ranking import timing_rows
from opgauge.commands.check.plan import find_backend
from opgauge.commands.run import Names, PathLike, command_line, fingerprint
from opgauge.core import plugins
from opgauge.core.arrays import parse_shape
from opgauge.core.errors import UsageError
from opgauge.core.faults import Reach, Timing
from opgauge.engine.session import Progress, Record, Session
from opgauge.engine.subjects import Candidate, Subject, started
from opgauge.ops.registry import find_op
from opgauge.results.gate.gate import DEFAULT_REACH, checked_reach, reach_flag
from opgauge.results.gate.passing import functions_of, nothing_judged
from opgauge.results.results import Meta, Results
from opgauge.results.rows import ComparisonRow, TimingRow
from opgauge.results.tables import rows_of, table
from opgauge.worker import stopwatch

DEFAULT_THRESHOLD = 0.05
_TIMEOUT = 600.0


def bench(
    specs: PathLike | Iterable[PathLike] | None = None,
    *,
    ops: Names = None,
    backends: Names = None,
    dtypes: Names = None,
    cases: Names = None,
    functions: Names = None,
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
    """Times the given specs, or the shipped suite. docs/timing.md explains the options."""
    paths, functions = [os.fspath(path) for path in as_list(specs)], as_list(functions)
    selection = Selection.of(ops, backends, dtypes, cases, profile)
    if not all(isinstance(function, str) for function in functions):
        raise UsageError("a function is timed in a worker of its own; name it as MODULE:FUNCTION")
    if threads < 1 or not 0 < threshold < math.inf:
        raise UsageError("threads and threshold should be finite numbers above 0")
    loaded = load_cases(paths or plugins.shipped_files("suites"), seed, timed=True)
    jobs = selection.jobs(
        [case for case in loaded if not (case.spec.expect and case.spec.expect.undefined)]
    )

    def candidate(name: str, is_function: bool) -> Candidate:
        backend = find_backend(framework if is_function else name)
        return Candidate(
            backend,
            name if is_function else None,
            False,
            timeout,
            threads,
            name if is_function else "",
        )

    chosen, left_out = selection.find_backends()
    if functions and not selection.backends:
        chosen, left_out = [] if against else [find_backend(framework)], {}
    elif against and not selection.backends:
        raise UsageError("--against needs a --backend or a --function to compare with it")
    candidates = [Candidate(backend, timeout=timeout, threads=threads) for backend in chosen]
    candidates += [candidate(function, True) for function in functions]
    reference = candidate(against, _names_a_function(against)) if against else None
    if len({case.op.name for case, _ in jobs}) > 1 and (
        functions or (reference and reference.function)
    ):
        raise UsageError("a function implements one op; say which with --op")

    flags: Meta = {
        "function": functions,
        "framework": framework if functions else None,
        "against": against,
    }
    flags |= {"threshold": threshold if against else None, "strict": strict, "threads": threads}
    flags["reach"] = reach_flag(checked_reach(reach))
    meta: Meta = {
        "seed": seed,
        "threads": threads,
        "reach": checked_reach(reach).value,
        "command": command_line("bench", paths, selection, seed, **flags),
        "settings": {"specs": paths, "seed": seed, **flags, **asdict(selection)},
        "left_out": left_out,
    }
    start = partial(_started, op=jobs[0][0].op.name)
    optional = None if selection.backends or functions else left_out
    with Session.open("bench", out, resume, None, progress) as session:
        with start([*filter(None, [reference]), *candidates], optional) as subjects:
            if reference:
                subjects[0].label = f"{subjects[0].name} (reference)"
            meta, tables = _time(subjects, jobs, session, meta)
        timings, meta["problems"] = tables["timings"], []
        if reference and meta["complete"]:
            tables["comparisons"] = _gate(reference, candidates, jobs, session, meta, timings)
        rival = subjects[0].name if reference else None
        meta["problems"] += _faults(timings, functions_of(meta), bool(paths), rival)
        meta["problems"] += nothing_judged("bench", timings, meta)
        meta["remarks"] = [*meta.get("remarks", ()), *_partly_judged(timings, functions_of(meta))]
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


def _partly_judged(timings: pd.DataFrame, functions: Sequence[str]) -> list[str]:
    timed = timings[timings["backend"].isin(functions) & (timings["status"] == Timing.TIMED)]
    shapes = [s for s in timed["shape"].unique() if math.prod(parse_shape(s)) > MAX_ELEMENTS]
    whole = f"the whole result at {', '.join(shapes)}, which is past {MAX_ELEMENTS:,} elements"
    return [f"Not judged: {whole}. Its leading rows were."] if shapes else []


def _names_a_function(name: str) -> bool:
    """`kernels:fused`, as opposed to `torch:compile`."""
    frameworks = {backend.framework for backend in plugins.backends().values()}
    plain = name.partition("@")[0]
    return ":" in plain and plain.partition(":")[0].lower() not in frameworks


@contextmanager
def _started(
    candidates: Sequence[Candidate], left_out: dict[str, str] | None = None, *, op: str
) -> Iterator[list[Subject]]:
    with started(candidates, left_out) as subjects:
        for subject in subjects:
            subject.learn_signature(find_op(op))
        yield subjects


def _time(
    subjects: Sequence[Subject], jobs: Sequence[Job], session: Session, meta: Meta
) -> tuple[Meta, dict[str, pd.DataFrame]]:
    by_device = {subject.worker.backend.device: subject for subject in reversed(subjects)}
    rates = {device: s.worker.ask(stopwatch.copy_rate) for device, s in by_device.items()}

    def work(units: Sequence[tuple[str, Job]]) -> Iterator[tuple[str, Record]]:
        for key, job in units:
            yield (
                key,
                {
                    "timings": timing_rows(
                        Benchmark(*job, meta["seed"]), subjects, rates, Reach(meta["reach"])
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
    jobs: Sequence[Job],
    session: Session,
    meta: Meta,
    timings: pd.DataFrame,
) -> pd.DataFrame:
    threshold, strict = meta["settings"]["threshold"], meta["settings"]["strict"]
    benchmarks = [Benchmark(*job, meta["seed"]).without_truth() for job in jobs]
    total, rows = len(candidates) * len(benchmarks) * len(PASSES), []
    for position, candidate in enumerate(candidates):
        duels = [Duel(benchmark, which) for benchmark in benchmarks for which in PASSES]
        start_pair = partial(_started, [reference, candidate], op=jobs[0][0].op.name)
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

"""`opgauge.run`: judges backends on specs."""

import hashlib
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from opgauge.cases.case import Case
from opgauge.cases.loader import load_cases, shipped_cases
from opgauge.cases.model import Source
from opgauge.cases.selection import Selection, as_list
from opgauge.commands.judging import Units, explain, judge_all, judge_units
from opgauge.engine.candidate import Candidate
from opgauge.engine.cluster import Cluster
from opgauge.engine.process import DEFAULT_TIMEOUT
from opgauge.engine.session import Progress, Record, Session
from opgauge.engine.subjects import started
from opgauge.results.gate.gate import DEFAULT_REACH, Gate
from opgauge.results.results import Results

PathLike = str | os.PathLike[str]
Names = str | Iterable[Any] | None
_JOBS_IN_A_TASK = 32


def run(
    specs: PathLike | Iterable[PathLike] | None = None,
    *,
    ops: Names = None,
    backends: Names = None,
    dtypes: Names = None,
    cases: Names = None,
    seed: int = 0,
    profile: str = "default",
    strict: bool = False,
    reach: str = DEFAULT_REACH,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    shard: str | None = None,
    scheduler: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Results:
    """Judges the given spec files and folders, or the shipped ones. Only `out` stores anything."""
    paths = [os.fspath(path) for path in as_list(specs)]
    selection = Selection.of(ops, backends, dtypes, cases, profile)
    loaded = load_cases(paths, seed) if paths else shipped_cases(selection.ops)
    jobs = selection.jobs(loaded)
    gate = Gate(selection, seed, strict, baseline, reach)
    with (
        Session.open("run", out, resume, shard, progress) as session,
        Cluster.at(scheduler) as cluster,
    ):
        chosen, left_out = selection.find_backends(here=not cluster)
        candidates = [Candidate(backend, timeout=timeout) for backend in chosen]
        optional = None if selection.backends else left_out
        settings = {"specs": [str(Path(path).resolve()) for path in paths], "seed": seed}
        meta = {
            "seed": seed,
            "command": command_line("run", paths, selection, seed, **gate.flags()),
            "settings": settings | asdict(selection),
            "fingerprint": fingerprint(loaded),
            "left_out": left_out,
        }
        if cluster:
            meta["backends"] = described = cluster.describe(candidates, optional)
            candidates = [candidate for candidate in candidates if candidate.name in described]
            work = partial(_on_cluster, cluster, candidates, seed)
            return judge_all(
                [], jobs, session, gate, meta, work, partial(_probe_on, cluster, candidates)
            )
        with started(candidates, optional) as subjects:
            return judge_all(subjects, jobs, session, gate, meta)


def _on_cluster(
    cluster: Cluster, candidates: list[Candidate], seed: int, units: Units
) -> Iterable[tuple[str, Record]]:
    """A task runs every backend on its jobs, so that each truth is still computed once.

    Those on a GPU have tasks of their own, or all the others would wait for a worker with one.
    """
    sendable = [(key, (case.self_contained(), dtype)) for key, (case, dtype) in units]
    groups = [[c for c in candidates if c.backend.is_on_cpu == each] for each in (True, False)]
    groups = [group for group in groups if group]
    starts = range(0, len(sendable), _JOBS_IN_A_TASK)
    tasks = [(g, sendable[start : start + _JOBS_IN_A_TASK]) for start in starts for g in groups]
    parts: dict[str, list[Record]] = {}
    for key, record in cluster.run(partial(judge_units, seed=seed), tasks):
        parts.setdefault(key, []).append(record)
        if len(parts[key]) == len(groups):
            yield key, _joined(parts.pop(key), [candidate.name for candidate in candidates])


def _joined(records: list[Record], backends: list[str]) -> Record:
    """In the order of a local run: by quantity, and then by backend."""
    quantities = as_list(row.quantity for record in records for row in record["results"])
    return {
        name: sorted(
            (row for record in records for row in record[name]),
            key=lambda row: (quantities.index(row.quantity), backends.index(row.backend)),
        )
        for name in records[0]
    }


def _probe_on(
    cluster: Cluster, candidates: list[Candidate], backend: str, arguments: Any
) -> Iterable[tuple[Any, Any]]:
    rows, cases, seed = arguments
    sendable = {key: case.self_contained() for key, case in cases.items()}
    own = [candidate for candidate in candidates if candidate.name == backend]
    return cluster.run(explain, [(own, (rows, sendable, seed))])


def fingerprint(cases: Sequence[Case]) -> str:
    """Changes when a spec's file, an array that it reads or an op's definition does."""
    files = {case.file for case in cases}
    files |= {Path(define.__code__.co_filename) for define in {case.op.define for case in cases}}
    for case in cases:
        sources = (source for source in case.sources.values() if isinstance(source, Source))
        files |= {case.file.parent / source.file for source in sources if source.file}
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files if file.is_file())
    return hashlib.sha256(b"".join(digests)).hexdigest()


def command_line(
    command: str, arguments: Sequence[str], selection: Selection, seed: int, **options: Any
) -> str:
    """The command that repeats a run."""
    flags: Mapping[str, Any] = {
        "op": selection.ops,
        "backend": selection.backends,
        "dtype": selection.dtypes,
        "case": selection.cases,
        "profile": None if selection.profile == "default" else selection.profile,
        "seed": seed or None,
        **options,
    }
    words = ["opgauge", command, *arguments]
    for name, values in flags.items():
        for value in as_list(None if values is False else values):
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return shlex.join(words)

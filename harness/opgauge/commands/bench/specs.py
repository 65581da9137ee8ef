"""Benchmarks from specs: the user's, or the shipped suite."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import pandas as pd

from opgauge.cases.case import Case
from opgauge.cases.loader import load_cases
from opgauge.cases.model import MAX_ELEMENTS
from opgauge.cases.selection import Job, Selection
from opgauge.commands.bench.benchmark import Benchmark
from opgauge.core import plugins
from opgauge.core.arrays import parse_shape
from opgauge.core.errors import UsageError
from opgauge.core.faults import Timing
from opgauge.core.plugins import installed_backend
from opgauge.engine.candidate import Candidate
from opgauge.results.results import Meta


class SpecPlan:
    """What is timed, and on which backends."""

    def __init__(
        self,
        paths: Sequence[str],
        selection: Selection,
        seed: int,
        framework: str,
        has_functions: bool,
        against: str | None,
    ) -> None:
        self.selection = selection
        # The plugins' own tests verify their suites, which would take longer than a small bench.
        files, verified_at = (paths, seed) if paths else (plugins.shipped_files("suites"), None)
        loaded = load_cases(files, verified_at, timed=True)
        self._jobs = selection.jobs(
            [case for case in loaded if not (case.spec.expect and case.spec.expect.undefined)]
        )
        self._backends, self.left_out = selection.find_backends()
        if has_functions and not selection.backends:
            self._backends, self.left_out = [] if against else [installed_backend(framework)], {}
        elif against and not selection.backends:
            raise UsageError("--against needs a --backend or a --function to compare with it")
        has_functions |= bool(against and names_a_function(against))
        if has_functions and len({case.op.name for case, _ in self._jobs}) > 1:
            raise UsageError("a function implements one op; say which with --op")

    def flags(self) -> Meta:
        return {}

    def rivals(self, timeout: float, threads: int) -> Iterator[Candidate]:
        return (Candidate(each, timeout=timeout, threads=threads) for each in self._backends)

    def jobs(self) -> AbstractContextManager[list[Job]]:
        return nullcontext(self._jobs)

    def benchmark(self, case: Case, dtype: str, seed: int) -> Benchmark:
        return Benchmark(case, dtype, seed)

    def remarks(self, timings: pd.DataFrame, functions: Sequence[str]) -> list[str]:
        timed = timings[timings["backend"].isin(functions) & (timings["status"] == Timing.TIMED)]
        shapes = [s for s in timed["shape"].unique() if math.prod(parse_shape(s)) > MAX_ELEMENTS]
        whole = f"the whole result at {', '.join(shapes)}, which is past {MAX_ELEMENTS:,} elements"
        return [f"Not judged: {whole}. Its leading rows were."] if shapes else []


def names_a_function(name: str) -> bool:
    """`kernels:fused`, as opposed to `torch:compile`."""
    frameworks = {backend.framework for backend in plugins.backends().values()}
    plain = name.partition("@")[0]
    return ":" in plain and plain.partition(":")[0].lower() not in frameworks

"""Benchmarks of a kernel that has a reference: at the user's sizes, and judged by that."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from opgauge.cases.case import Case
from opgauge.cases.generated import Generator
from opgauge.cases.options import CheckOptions
from opgauge.cases.selection import Job
from opgauge.cases.sizes import Sizer, Sizes, sizes_text
from opgauge.commands.bench.benchmark import Benchmark
from opgauge.commands.check.referenced import ReferenceCheck, reference_backend
from opgauge.commands.check.survey import Surveyor
from opgauge.engine.candidate import Candidate
from opgauge.engine.subjects import started
from opgauge.judge.trial import Trial
from opgauge.ops.inputs import Inputs
from opgauge.results.results import Meta
from opgauge.worker.simulation import MOST_ELEMENTS

_DTYPES = ("float32", "bfloat16")
_FREE_LENGTH, _FREE_ELEMENTS = 1024, 2**20
"""Of an axis whose sizes the user leaves open, and of a tensor of such axes."""
_BLOCK_ROWS, _BLOCK_ELEMENTS = 37, 2**21
"""Of the part of the inputs that is drawn. It is tiled to the full size."""


class ReferenceBenchmark(Benchmark):
    def __init__(self, case: Case, dtype: str, seed: int, block: Generator, fits: bool) -> None:
        self._cases = {each.family: each for each in block.families()}
        self._fits = fits
        super().__init__(case, dtype, seed)

    def _block(self) -> Case:
        return self._cases["normal"]

    def _full_length(self, axis: str, length: int) -> int:
        return self.case.sizes.get(axis, length)

    @property
    def is_judged_whole(self) -> bool:
        return self._fits

    def _hard_trials(self) -> list[Trial]:
        hard = (case for family, case in self._cases.items() if family != "normal")
        return [Trial(case, self.dtype, self.trial.seed) for case in hard]


class ReferencePlan:
    """What is timed beside a kernel that has a reference. It mirrors `SpecPlan`."""

    def __init__(self, check: ReferenceCheck) -> None:
        self.check, self.selection = check, replace(check.selection, backends=(), profile="default")
        self.left_out: dict[str, str] = {}
        self._remarks: list[str] = []
        self._blocks: dict[str, tuple[Generator, bool]] = {}

    def flags(self) -> Meta:
        return self.check.flags()

    def remarks(self, timings: object, functions: object) -> list[str]:
        return self._remarks

    def rivals(self, timeout: float, threads: int) -> Iterator[Candidate]:
        for mode, label in (("", "reference (eager)"), ("compile", "reference (compiled)")):
            backend, reference = reference_backend(self.check.backend, mode), self.check.reference
            yield Candidate(backend, reference, False, timeout, threads, label, is_reference=True)

    @contextmanager
    def jobs(self) -> Iterator[list[Job]]:
        """The truths come from a subject of their own, so that no timed one is warmed by them."""
        check = self.check
        with started([Candidate(reference_backend(check.backend), check.reference)]) as (judge,):
            surveyor = check.surveyor(judge)
            inputs, fixed = surveyor.with_parameters(check.inputs)
            allowed = check.allowed | fixed
            cases = [
                self._case(surveyor, inputs, dict(zip(allowed, lengths, strict=True)), set(fixed))
                for lengths in itertools.product(*allowed.values())
            ]
            yield check.selection.jobs(cases)

    def benchmark(self, case: Case, dtype: str, seed: int) -> Benchmark:
        return ReferenceBenchmark(case, dtype, seed, *self._blocks[case.name])

    def _case(self, surveyor: Surveyor, inputs: Inputs, given: Sizes, fixed: set[str]) -> Case:
        settled, _ = surveyor.settled(Sizer(inputs, _only(_block(inputs, given, fixed))))
        full = {axis: lengths[0] for axis, lengths in settled.allowed.items()} | given
        full = {axis: full.get(axis, _FREE_LENGTH) for axis in settled.usual}
        while settled.largest(full) > _FREE_ELEMENTS and any(full[a] > 16 for a in settled.free):
            full[max(settled.free, key=full.__getitem__)] //= 2
        sizer = Sizer(inputs, _only(_block(inputs, full, fixed)))
        block = surveyor.shrunk_to_fit(sizer, sizer.usual)
        op = surveyor.with_families(inputs, block, block)
        dtypes = self.check.selection.dtypes or _DTYPES
        generator = Generator(op, sizer, CheckOptions(), dtypes, lambda _: block)
        name = sizes_text(full) or "parameters"
        elements = sum(math.prod(each.shape(full)) for each in inputs.values())
        fits = elements <= MOST_ELEMENTS and surveyor.has_room(inputs, full)
        if not fits:
            self._remarks.append(
                f"Not judged: the whole result at {name}. {sizes_text(block)} was."
            )
        self._blocks[name] = generator, fits
        shape = inputs[op.lead].shape(full)
        return replace(next(generator.families()), name=name, sizes=full, shape=shape)


def _only(sizes: Sizes) -> dict[str, list[int]]:
    return {axis: [length] for axis, length in sizes.items()}


def _block(inputs: Inputs, full: Sizes, fixed: set[str]) -> Sizes:
    """Few rows. Other axes are cut only where a tensor would still be large."""
    block, rows = dict(full), Sizer(inputs, {}).rows
    if rows in block and rows not in fixed and any(len(e.axes) > 1 for e in inputs.values()):
        block[rows] = min(block[rows], _BLOCK_ROWS)
    for each in inputs.values():
        loose = [axis for axis in each.axes if axis in block and axis not in fixed]
        while math.prod(block[axis] for axis in loose) > _BLOCK_ELEMENTS:
            block[max(loose, key=block.__getitem__)] //= 2
    return block

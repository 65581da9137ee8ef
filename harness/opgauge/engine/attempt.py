"""A subject's attempt at one quantity of a trial, and at variations of that trial."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from opgauge.core.arrays import Array, is_discrete, same_bits
from opgauge.core.faults import FAULTY, SOUND, Kind, Reach, all_excused
from opgauge.core.quantities import Quantity
from opgauge.core.usage import Sequence
from opgauge.engine.subjects import Subject
from opgauge.judge import reach
from opgauge.judge.chunks import Reader, read
from opgauge.judge.evidence import Evidence, evidence
from opgauge.judge.excerpt import Reading
from opgauge.judge.form import is_measurable
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import Conventions, Excerpts, Judgement, judge
from opgauge.worker.call import Outcome, Upstream

Picks = Mapping[str, Array | range]
"""The positions to keep, by the name of the axis."""


@dataclass(frozen=True)
class Attempt:
    subject: Subject
    trial: Trial
    quantity: Quantity
    outcome: Outcome
    is_tamed: bool = False
    """Whether the case's extreme elements were taken out."""
    excerpts: Excerpts = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def make(cls, subject: Subject, trial: Trial, quantity: Quantity) -> Self:
        return cls(subject, trial, quantity, subject.submit(trial.call(subject.named)).result())

    @property
    def conventions(self) -> Conventions:
        return self.subject.conventions(self.trial)

    @property
    def arrays(self) -> list[Array]:
        return self.outcome.arrays.get(self.quantity, [])

    @cached_property
    def judgement(self) -> Judgement:
        return judge(self.trial, self.outcome, self.quantity, self.conventions, self.excerpts)

    @cached_property
    def evidence(self) -> Evidence:
        return evidence(self.trial, self.outcome, self.quantity, self.conventions, self.excerpts)

    @property
    def fails(self) -> bool:
        return self.judgement.verdict in FAULTY

    @property
    def passes(self) -> bool:
        return self.judgement.verdict in SOUND

    def is_same_as(self, other: "Attempt") -> bool:
        """Whether another at the same quantity of the trial has all that a verdict rests on."""

        def besides_numbers(attempt: Attempt) -> tuple[object, ...]:
            outcome = attempt.outcome
            shapes = {q: [array.shape for array in each] for q, each in outcome.arrays.items()}
            failures = outcome.value_failure, outcome.gradient_failure, outcome.second_failure
            return attempt.conventions, shapes, failures, outcome.side_effects

        is_alike = all(map(same_bits, self.arrays, other.arrays))
        return is_alike and besides_numbers(self) == besides_numbers(other)

    def is_excused(self, limit: Reach) -> bool:
        return self.fails and all_excused(self.evidence.faults, limit)

    def or_tamed(self) -> "Attempt":
        """An exception or a NaN sum at extreme reach may hide a fault of the other elements."""
        if not self.is_excused(Reach.LARGE):
            return self
        is_sum = self.trial.forms()[self.quantity].size == 1 < self.trial.lead.size
        calm = (is_sum or self.judgement.kind == Kind.RAISES) and reach.tamed(self.trial)
        again = calm and Attempt.make(self.subject, calm, self.quantity)
        return replace(again, is_tamed=True) if again and again.fails else self

    @property
    def upstream(self) -> Upstream:
        """That of the backward pass which shows the fault."""
        return self.trial.upstreams[self.judgement.upstream] if self.quantity.is_gradient else {}

    def varied(self, **changes: Any) -> "Attempt | None":
        """With the changes of `Trial.varied`, unless the trial then has no answer."""
        trial = self.trial.varied(**changes)
        if self.quantity not in trial.forms():
            return None
        return Attempt.make(self.subject, trial, self.quantity)

    def made_contiguous(self) -> "Attempt | None":
        usage = replace(self.trial.case.usage, layouts=(), upstream_layout="")
        return self.varied(layout="contiguous", usage=usage)

    def in_sequence(self, sequence: Sequence) -> "Attempt | None":
        return self.varied(usage=replace(self.trial.case.usage, sequence=sequence))

    def with_upstream_of_ones(self) -> "Attempt | None":
        ones = ({k: np.ones_like(a) for k, a in each.items()} for each in self.trial.upstreams)
        return self.varied(upstreams=tuple(ones))

    def axes(self, name: str, rank: int) -> list[str]:
        return self.trial.op.axes(name, rank, self.trial.lead.ndim)

    @property
    def lengths(self) -> dict[str, int]:
        """Of each named axis that may be cut, the longest first."""
        lengths: dict[str, int] = {}
        for name, array in self.trial.tensors.items():
            for axis, length in zip(self.axes(name, array.ndim), array.shape, strict=True):
                if axis not in self.trial.op.fixed_axes:
                    lengths.setdefault(axis, length)
        for name, array in (self.trial.upstreams or [{}])[0].items():
            for axis, length in zip(self.axes(name, array.ndim), array.shape, strict=True):
                if lengths.get(axis, length) != length:  # the op changes its length
                    del lengths[axis]
        return dict(sorted(lengths.items(), key=lambda item: -item[1]))

    def taking(self, picks: Picks) -> "Attempt | None":
        """With only the picked positions of each axis, if that is a valid trial."""
        op, lengths = self.trial.op, self.lengths
        picks = {axis: positions for axis, positions in picks.items() if axis in lengths}

        def take(name: str, array: Array) -> Array:
            for position, axis in enumerate(self.axes(name, array.ndim)):
                if axis in picks and 1 < array.shape[position] == lengths[axis]:
                    kept = picks[axis]
                    index = slice(kept.start, kept.stop) if isinstance(kept, range) else kept
                    array = array[(slice(None),) * position + (index,)]
            return np.asarray(array, order="C")

        tensors = {name: take(name, array) for name, array in self.trial.tensors.items()}
        for name, indices in tensors.items():
            if (used := picks.get(op.tensors[name].counts)) is not None:
                tensors[name] = np.asarray(np.minimum(indices, len(used)))
            if (kept := picks.get(op.tensors[name].into)) is not None:
                if not is_discrete(indices):
                    return None  # probabilities would no longer sum to 1
                ignored = op.ignored(self.trial.case.params).get(name)
                moved = np.clip(indices - kept[0], 0, len(kept) - 1)
                tensors[name] = np.where(indices == ignored, indices, moved).astype(indices.dtype)
        upstreams = tuple({k: take(k, a) for k, a in each.items()} for each in self.trial.upstreams)
        directions = {name: take(name, array) for name, array in self.trial.directions.items()}
        return self.varied(tensors=tensors, upstreams=upstreams, directions=directions)


def measure_together(
    trial: Trial, attempts: Iterable[Attempt], others: Iterable[Reader] = ()
) -> None:
    """A large trial keeps no truths, so all who need a chunk's are to read it at once.

    The `others` read the truths of the mathematics.
    """
    readers: dict[str | None, list[Reader]] = {None: list(others)}
    readings = []
    for attempt in attempts if trial.is_large else ():
        convention = attempt.conventions[0]
        form = trial.forms(convention).get(attempt.quantity)
        if form and is_measurable(form, attempt.arrays):
            readings.append((attempt, reading := Reading(attempt.quantity, attempt.arrays)))
            readers.setdefault(convention, []).append(reading)
    for convention, each in readers.items():
        read(trial, convention, each)
    for attempt, reading in readings:
        attempt.excerpts[attempt.conventions[0]] = reading.measurements()

"""Makes a failing trial smaller and plainer, for as long as it fails in the same way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from opgauge.core.arrays import Array, is_discrete
from opgauge.core.faults import Kind, Verdict
from opgauge.core.quantities import Quantity
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import Judgement, judge
from opgauge.worker.call import Upstream

_SHORT = 8
"""An axis this short is not worth a repeating pattern."""
_Picks = dict[str, Array]
"""The positions to keep, by the name of the axis."""


@dataclass(frozen=True)
class Failure:
    subject: Subject
    trial: Trial
    quantity: Quantity
    judgement: Judgement

    @classmethod
    def of(cls, subject: Subject, trial: Trial, quantity: Quantity) -> "Failure":
        outcome = subject.submit(trial.call(subject.named)).result()
        judgement = judge(trial, outcome, quantity, subject.conventions(trial))
        return cls(subject, trial, quantity, judgement)

    @property
    def upstream(self) -> Upstream:
        return self.trial.upstreams[self.judgement.upstream] if self.quantity.is_gradient else {}

    @property
    def manner(self) -> tuple[Verdict, Kind | None, str, bool]:
        """What a smaller case must keep, so as to show the same fault and not another."""
        found = self.judgement
        exception = found.cause.partition(":")[0] if found.kind == Kind.RAISES else ""
        kind = found.kind if found.element < 0 else None
        return found.verdict, kind, exception, bool(np.isfinite(found.got))

    def axes(self, name: str, rank: int) -> list[str]:
        return self.trial.op.axes(name, rank, self.trial.lead.ndim)


@dataclass(frozen=True)
class _Candidate:
    description: str
    tensors: dict[str, Array]
    upstream: Upstream
    layout: str = ""


def shrunk(failure: Failure, attempts: int) -> Failure:
    tried: set[object] = set()
    while True:
        trial = failure.trial
        for candidate in _candidates(failure):
            if (
                key := (candidate.description, *(a.shape for a in trial.tensors.values()))
            ) in tried:
                continue
            if len(tried) >= attempts and len(failure.upstream) < 2:  # a script has one upstream
                return failure
            tried.add(key)
            simpler = Trial(
                replace(trial.case, layout=candidate.layout or trial.case.layout),
                trial.format.name,
                trial.seed,
                gradients=bool(candidate.upstream),
                tensors=candidate.tensors,
                upstreams=(candidate.upstream,) if candidate.upstream else (),
            )
            if simpler.undefined:
                continue
            smaller = Failure.of(failure.subject, simpler, failure.quantity)
            # A much smaller error would make a weak report, and might vanish on another CPU.
            floor = min(failure.judgement.budget_used, 4)
            if smaller.manner == failure.manner and smaller.judgement.budget_used >= floor:
                failure = smaller
                break
        else:
            return failure


def _candidates(failure: Failure) -> Iterator[_Candidate]:
    """Simpler trials, the boldest first."""
    trial, upstream, tensors = failure.trial, failure.upstream, failure.trial.tensors
    if len(upstream) > 1:
        yield from (_Candidate(name, tensors, {name: array}) for name, array in upstream.items())
        return
    if focus := _around_worst(failure):
        yield from _taken("focus", failure, focus)
    lengths: dict[str, int] = {}
    for name, array in tensors.items():
        for axis, length in zip(failure.axes(name, array.ndim), array.shape, strict=True):
            lengths.setdefault(axis, length)
    for axis, length in sorted(lengths.items(), key=lambda item: -item[1]):
        everything, half = np.arange(length), (length + 1) // 2
        if length > 1:
            yield from _taken(f"front {axis}", failure, {axis: everything[:half]})
            yield from _taken(f"back {axis}", failure, {axis: everything[-half:]})
        if length > _SHORT:  # where the length matters, the values may not
            yield from _taken(f"first {axis}", failure, {axis: everything * 0})
            ends = np.where(everything == length - 1, everything, 0)
            yield from _taken(f"ends {axis}", failure, {axis: ends})
    if trial.case.layout != "contiguous":
        yield _Candidate("contiguous", tensors, upstream, layout="contiguous")
    if any(np.any(array != 1) for array in upstream.values()):
        yield _Candidate("ones", tensors, {name: np.ones_like(a) for name, a in upstream.items()})
    if trial.lead.size > _SHORT**2:
        yield _Candidate("zeros", {**tensors, trial.op.lead: np.zeros_like(trial.lead)}, upstream)


def _around_worst(failure: Failure) -> _Picks:
    """Just the worst element, or its row where the op works on rows."""
    trial, quantity, element = failure.trial, failure.quantity, failure.judgement.element
    if element < 0 or (quantity.is_gradient and quantity.name != trial.op.lead):
        return {}
    shape = trial.truths()[quantity][0].shape
    index = zip(
        failure.axes(quantity.name, len(shape)), np.unravel_index(element, shape), strict=True
    )
    mixed = trial.op.mixed_axes(trial.lead.ndim, trial.case.params)
    return {axis: np.array([position]) for axis, position in index if axis not in mixed}


def _taken(description: str, failure: Failure, picks: _Picks) -> Iterator[_Candidate]:
    """The trial with only the picked positions of each axis, if that is a valid one."""
    op, params = failure.trial.op, failure.trial.case.params

    def take(name: str, array: Array) -> Array:
        for position, axis in enumerate(failure.axes(name, array.ndim)):
            if axis in picks and array.shape[position] > 1:
                array = array.take(picks[axis], position)
        return array

    tensors = {name: take(name, array) for name, array in failure.trial.tensors.items()}
    for name, indices in tensors.items():
        declared = op.tensors[name]
        if (kept := picks.get(declared.into)) is not None:
            if not is_discrete(indices):
                return  # probabilities would no longer sum to 1
            is_ignored = indices == params.get(declared.ignored, op.defaults.get(declared.ignored))
            tensors[name] = np.where(
                is_ignored, indices, np.clip(indices - kept[0], 0, kept.size - 1)
            )
    yield _Candidate(description, tensors, {k: take(k, a) for k, a in failure.upstream.items()})

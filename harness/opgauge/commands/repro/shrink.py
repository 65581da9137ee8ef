"""Makes a failing trial smaller and plainer, for as long as it fails in the same way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from opgauge.core.arrays import Array, is_discrete
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import Judgement, judge
from opgauge.ops.families.classes import class_axis

_SHORT = 8
"""An axis this short is not worth a repeating pattern."""


@dataclass(frozen=True)
class Failure:
    subject: Subject
    trial: Trial
    quantity: str
    judgement: Judgement

    @classmethod
    def of(cls, subject: Subject, trial: Trial, quantity: str) -> "Failure":
        outcome = subject.submit(trial.call(subject.named)).result()
        judgement = judge(trial, outcome, quantity, subject.conventions(trial))
        return cls(subject, trial, quantity, judgement)

    @property
    def upstream(self) -> Array | None:
        return None if self.quantity == "value" else self.trial.upstreams[self.judgement.upstream]

    @property
    def kind(self) -> tuple[str, str, bool]:
        """What a smaller case must keep, so as to show the same fault and not another."""
        judgement = self.judgement
        without_numbers = judgement.cause.split(":")[0] if judgement.element < 0 else ""
        return judgement.verdict, without_numbers, bool(np.isfinite(judgement.got))

    def with_(self, tensors: dict[str, Array], upstream: Array | None, **case: object) -> Trial:
        trial = self.trial
        return Trial(
            replace(trial.case, **case),  # type: ignore[arg-type]
            trial.format.name,
            trial.seed,
            gradients=upstream is not None,
            tensors=tensors,
            upstreams=None if upstream is None else (upstream,),
        )


def shrunk(failure: Failure, attempts: int) -> Failure:
    tried: set[object] = set()
    while True:
        for description, tensors, upstream, changes in _candidates(failure):
            if (key := (description, failure.trial.input.shape)) in tried:
                continue
            if len(tried) >= attempts:
                return failure
            tried.add(key)
            trial = failure.with_(tensors, upstream, **changes)
            if trial.undefined:
                continue
            smaller = Failure.of(failure.subject, trial, failure.quantity)
            # A much smaller error would make a weak report, and might vanish on another CPU.
            floor = min(failure.judgement.budget_used, 4)
            if smaller.kind == failure.kind and smaller.judgement.budget_used >= floor:
                failure = smaller
                break
        else:
            return failure


_Candidate = tuple[str, dict[str, Array], Array | None, dict[str, object]]


def _candidates(failure: Failure) -> Iterator[_Candidate]:
    """Simpler trials, the boldest first."""
    trial, upstream = failure.trial, failure.upstream
    shape, tensors = trial.input.shape, trial.tensors
    if focus := _around_worst(failure):
        yield from _taken("focus", failure, focus)
    for axis in sorted(range(len(shape)), key=lambda axis: -shape[axis]):
        everything, half = np.arange(shape[axis]), (shape[axis] + 1) // 2
        if shape[axis] > 1:
            yield from _taken(f"front {axis}", failure, {axis: everything[:half]})
            yield from _taken(f"back {axis}", failure, {axis: everything[-half:]})
        if shape[axis] > _SHORT:  # where the length matters, the values may not
            yield from _taken(f"first {axis}", failure, {axis: everything * 0})
            ends = np.where(everything == shape[axis] - 1, everything, 0)
            yield from _taken(f"ends {axis}", failure, {axis: ends})
    if trial.case.layout != "contiguous":
        yield "contiguous", tensors, upstream, {"layout": "contiguous"}
    if upstream is not None and np.any(upstream != 1):
        yield "ones", tensors, np.ones_like(upstream), {}
    if trial.input.size > _SHORT**2:
        yield "zeros", {**tensors, "input": np.zeros_like(trial.input)}, upstream, {}


def _around_worst(failure: Failure) -> dict[int, Array]:
    """Just the worst element, or its row where the op works on rows."""
    trial, judgement = failure.trial, failure.judgement
    truths = trial.truths()
    if judgement.element < 0 or not truths or failure.quantity not in ("value", "grad:input"):
        return {}
    result_shape = truths[failure.quantity][0].shape
    index = np.unravel_index(judgement.element, result_shape)
    along = _row_axis(trial)
    axes = trial.op.axes("result", len(result_shape), trial.input.shape)
    return {a: np.array([i]) for a, i in zip(axes, index, strict=True) if a != along}


def _row_axis(trial: Trial) -> int | None:
    if trial.op.labels:
        return class_axis(trial.input.shape)
    dim = {**trial.op.defaults, **trial.case.params}.get("dim")
    return None if dim is None else dim % trial.input.ndim


def _taken(description: str, failure: Failure, picks: dict[int, Array]) -> Iterator[_Candidate]:
    """The trial with only the picked positions of each axis, if that is a valid one."""
    trial = failure.trial

    def take(name: str, array: Array) -> Array:
        for own, axis in enumerate(trial.op.axes(name, array.ndim, trial.input.shape)):
            if axis in picks and array.shape[own] > 1:
                array = array.take(picks[axis], own)
        return array

    tensors = {name: take(name, array) for name, array in trial.tensors.items()}
    if trial.op.labels and (classes := picks.get(class_axis(trial.input.shape))) is not None:
        labels = tensors[trial.op.labels]
        if not is_discrete(labels):
            return  # probabilities would no longer sum to 1
        ignored = labels == trial.case.params.get(
            "ignore_index", trial.op.defaults.get("ignore_index")
        )
        moved = np.clip(labels - classes[0], 0, classes.size - 1)
        tensors[trial.op.labels] = np.where(ignored, labels, moved)
    upstream = None if failure.upstream is None else take("upstream", failure.upstream)
    yield description, tensors, upstream, {}

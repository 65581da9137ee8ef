"""Gives a verdict on each quantity of one backend's outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.faults import Fault, Kind
from opgauge.core.formats import FORMATS
from opgauge.judge.stretches import kind_masks, stretches
from opgauge.judge.symptoms import Evidence, symptom
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth
from opgauge.worker.call import Outcome

_SEVERITY = {"accurate": 0, "loose": 1, "wrong": 2}
FLUSHED = "subnormal inputs are flushed to zero"
_FEW = 32
"""Fewer elements than this may all be accurate by luck."""


@dataclass(frozen=True)
class Judgement:
    """The verdict on one quantity. `element`, `expected`, `got` and `ulps` are the worst one's."""

    verdict: str
    cause: str = ""
    budget_used: float = math.nan
    ulps: float = math.nan
    expected: float = math.nan
    got: float = math.nan
    element: int = -1
    upstream: int = 0
    failed: int = 0
    """How many elements are past the budget."""
    inaccuracy: float = math.nan
    """The error that hardware and luck cannot explain, in units of the accurate bound."""
    kink: float = math.nan
    """The slope that was chosen at a kink."""
    convention: str = ""
    kind: Kind | None = None
    """Of the fault that `cause` tells of, or of the reason why nothing was judged."""

    @property
    def severity(self) -> tuple[int, float]:
        return _SEVERITY[self.verdict], self.budget_used


@cache
def _name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # which NumPy works out anew each time


def outputs(outcome: Outcome, quantity: str) -> list[Array]:
    if quantity == "value":
        return outcome.values
    return [gradients[quantity.removeprefix("grad:")] for gradients in outcome.gradients]


def judge(
    trial: Trial, outcome: Outcome, quantity: str, conventions: Sequence[str | None] = (None,)
) -> Judgement:
    """The verdict by the first of `conventions` that passes. None is the mathematics."""
    failure, arrays = _failure(outcome, quantity), outputs(outcome, quantity)
    if failure and failure.kind == Kind.GAVE_UP:
        return _without_numbers("error", failure)
    if failure and failure.kind == Kind.UNSUPPORTED and not arrays:
        return Judgement("unsupported", str(failure), kind=failure.kind)
    if trial.undefined:
        return _undefined(trial, outcome)
    if not (arrays or failure):
        return Judgement("unsupported", str(Fault(Kind.NO_GRADIENTS)), kind=Kind.NO_GRADIENTS)
    if not trial.truths(conventions[0]):
        lack = f"the convention {conventions[0]} has no answer here"
        return Judgement("unsupported", lack, kind=Kind.NO_ANSWER)
    faults = _faults_of_form(trial, outcome, quantity, conventions[0])
    if faults and faults[0].kind != Kind.OVERWRITES:
        return _without_numbers("error" if faults[0] is failure else "wrong", faults[0])
    judgement = _by_conventions(trial, quantity, arrays, conventions)
    if faults and judgement.verdict != "wrong":
        return _without_numbers("wrong", faults[0])
    return judgement


def all_faults(
    trial: Trial, outcome: Outcome, quantity: str, conventions: Sequence[str | None]
) -> list[Fault]:
    """Of a result that is at fault. Its verdict tells of one, behind which others could hide."""
    if not (truths := trial.truths(conventions[0])):
        return []
    faults = _faults_of_form(trial, outcome, quantity, conventions[0])
    size = truths[quantity][0].value.size
    arrays = outputs(outcome, quantity)
    if not (size and arrays) or any(a.size != size or a.dtype.kind not in "fViub" for a in arrays):
        return faults
    convention = _by_conventions(trial, quantity, arrays, conventions).convention or None
    results = []
    with np.errstate(all="ignore"):
        for position, array in enumerate(arrays):
            got, upstream = array.astype(np.float64).ravel(), 0 if quantity == "value" else position
            truth, _, used, _ = measured(trial, quantity, upstream, got, convention)
            results.append((truth, got, used))
        inputs = trial.input.astype(np.float64).ravel()
    order = np.argsort(inputs, kind="stable") if trial.op.elementwise else None
    return faults + stretches(results, order)


def _failure(outcome: Outcome, quantity: str) -> Fault | None:
    return outcome.value_failure if quantity == "value" else outcome.gradient_failure


def _faults_of_form(
    trial: Trial, outcome: Outcome, quantity: str, convention: str | None
) -> list[Fault]:
    """Those that need no look at the numbers, the most telling first."""
    truths = trial.truths(convention) or {}
    # A value of the wrong shape is why its backward pass fails.
    faults = _wrong_shapes(outcome.values, truths["value"][0].shape)
    failure = _failure(outcome, quantity)
    if failure and failure.kind != Kind.UNSUPPORTED:
        faults.append(failure)
    arrays = outputs(outcome, quantity)
    for array in arrays:
        returned = FORMATS.get(_name(array.dtype))
        if not (returned.holds(trial.format) if returned else array.dtype == np.longdouble):
            detail = f"returns {array.dtype} for {trial.format.name}"
            faults.append(Fault(Kind.NARROWER_DTYPE, detail))
    faults += _wrong_shapes(arrays, truths[quantity][0].shape) if arrays else []
    overwritten = [
        name for name in outcome.overwritten if (name == "upstream") != (quantity == "value")
    ]
    if overwritten:
        faults.append(Fault(Kind.OVERWRITES, " and ".join(overwritten)))
    return list(dict.fromkeys(faults))


def _by_conventions(
    trial: Trial, quantity: str, arrays: list[Array], conventions: Sequence[str | None]
) -> Judgement:
    judgements = []
    with np.errstate(all="ignore"):
        for convention in filter(trial.truths, conventions):
            each = [_compare(trial, quantity, i, a, convention) for i, a in enumerate(arrays)]
            judgements.append(max(each, key=lambda judgement: judgement.severity))
            if judgements[-1].verdict != "wrong":
                return judgements[-1]
    return min(judgements, key=lambda judgement: judgement.failed)


def measured(
    trial: Trial, quantity: str, upstream: int, got: Array, convention: str | None = None
) -> tuple[Truth, Array, Array, Array | bool]:
    """The truth, each element's error and share of its budget, and where flushing excuses it."""
    truth = (trial.truths(convention) or {})[quantity][upstream]
    errors = truth.errors(got)
    used = errors / truth.budget
    if used.max() <= 1 or not (others := trial.truths(convention, flushed=True)):
        return truth, errors, used, False
    other = others[quantity][upstream]
    other_used = other.errors(got) / other.budget
    flushed = ~(used <= 1) & (other_used < used)
    return truth, errors, np.where(flushed, other_used, used), flushed


def _compare(
    trial: Trial, quantity: str, position: int, array: Array, convention: str | None
) -> Judgement:
    upstream, got = 0 if quantity == "value" else position, array.astype(np.float64).ravel()
    if got.size == 0:
        return Judgement("accurate", budget_used=0, ulps=0, inaccuracy=0)
    truth, errors, used, flushed = measured(trial, quantity, upstream, got, convention)
    inexact = errors / truth.accurate
    budget_used, failed, inaccuracy, cause, kind = float(used.max()), 0, 0.0, "", None
    if not budget_used <= 1:
        verdict, wrong = "wrong", np.flatnonzero(~(used <= 1))
        failed, inaccuracy = wrong.size, math.inf
        worst = _clearest(wrong, used, trial.input if trial.input.size == got.size else None)
        cause = symptom(Evidence(trial, quantity, truth, got, errors, wrong, worst))
        kind = next(kind for kind, mask in kind_masks(truth, got).items() if mask[worst])
    elif inexact.max() > 1:
        verdict, worst = "loose", int(inexact.argmax())
        inaccuracy = _inaccuracy(truth, np.where(flushed, 0, errors))
        was_flushed = np.broadcast_to(flushed, got.shape)[worst]
        cause = FLUSHED if was_flushed else _loss(truth, got, worst)
    else:
        verdict, worst = "accurate", int(inexact.argmax())
        inaccuracy = _inaccuracy(truth, errors)
    return Judgement(
        verdict,
        cause,
        budget_used,
        ulps=float(errors[worst] / truth.format.ulp(truth.value[worst])),
        expected=float(truth.value[worst]),
        got=float(got[worst]),
        element=worst,
        upstream=upstream,
        failed=failed,
        inaccuracy=inaccuracy,
        kink=_chosen_slope(truth, got),
        convention=convention or "",
        kind=kind,
    )


def _clearest(wrong: Array, used: Array, inputs: Array | None) -> int:
    """The worst element; among equally bad ones, that with the most ordinary input."""
    scores = np.nan_to_num(used[wrong], nan=np.inf, posinf=np.inf)
    worst = wrong[scores >= scores.max() * (1 - 1e-6)]
    if inputs is None:
        return int(worst[0])
    oddness = np.abs(np.log(np.abs(inputs.ravel()[worst].astype(np.float64))))
    return int(worst[np.nan_to_num(oddness, nan=np.inf).argmin()])


def _inaccuracy(truth: Truth, errors: Array) -> float:
    bound = truth.accurate if errors.size >= _FEW else np.maximum(truth.accurate, truth.budget / 4)
    return float(np.fmax.reduce((errors - truth.hardware) / bound, initial=0))


def _loss(truth: Truth, got: Array, worst: int) -> str:
    expected = abs(truth.value[worst])
    if expected < truth.format.smallest_normal:
        return "a subnormal result loses digits or is flushed to zero"
    if got[worst] == 0:
        return "a small result is lost beside larger terms, and comes back as 0"
    return "digits are lost, within the budget"


def _chosen_slope(truth: Truth, got: Array) -> float:
    if not truth.kink:
        return math.nan
    units = np.asarray(truth.kink.unit)
    clearest = int(np.where(truth.kink.where, np.abs(units), -1).argmax())
    return float(f"{got[clearest] / units[clearest]:.2g}") + 0.0


def _without_numbers(verdict: str, fault: Fault) -> Judgement:
    inaccuracy = math.inf if verdict == "wrong" else math.nan
    return Judgement(verdict, str(fault), math.inf, inaccuracy=inaccuracy, kind=fault.kind)


def _wrong_shapes(arrays: Sequence[Array], expected: tuple[int, ...]) -> list[Fault]:
    shapes = [array.shape for array in arrays if array.shape != expected]
    return [Fault(Kind.WRONG_SHAPE, _shape_detail(shape, expected)) for shape in shapes]


def _shape_detail(got: tuple[int, ...], expected: tuple[int, ...]) -> str:
    if got and not expected:
        return "returns an array where the reduction gives a scalar"
    if expected and not got:
        return "returns a scalar where an array is due"
    return f"returns {list(got)} for {list(expected)}"


def _undefined(trial: Trial, outcome: Outcome) -> Judgement:
    expect = trial.case.spec.expect
    kind = Kind.DECLARED_UNDEFINED if expect and expect.undefined else Kind.NO_ANSWER
    first = math.nan
    if outcome.value_failure:
        behaviour = str(outcome.value_failure)
    elif (values := outcome.values[0].astype(np.float64).ravel()).size == 0:
        behaviour = "returns an empty array"
    elif np.isnan(values).any():
        behaviour = "returns NaN"
    else:
        first = float(values[0])
        behaviour = f"silently returns {first:.6g}"
    return Judgement("undefined", f"{trial.undefined}: {behaviour}", got=first, kind=kind)

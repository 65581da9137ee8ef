"""Gives a verdict on each quantity of one backend's outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from opgauge.dtypes import FORMATS, Array
from opgauge.verdicts.symptoms import Evidence, symptom
from opgauge.verdicts.trial import Trial
from opgauge.verdicts.truth import Truth
from opgauge.workers.call import Outcome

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
    if outcome.unsupported:
        return Judgement("unsupported", outcome.unsupported)
    if trial.undefined:
        return _undefined(trial, outcome)
    if quantity != "value" and not (outcome.gradients or outcome.gradient_error):
        return Judgement("unsupported", "no gradients were taken")
    truths = trial.truths(conventions[0])
    if not truths:
        return Judgement("unsupported", f"the convention {conventions[0]} has no answer here")
    shape = truths["value"][0].shape
    if misshapen := [value.shape for value in outcome.values if value.shape != shape]:
        return _malformed(_shape_cause(misshapen[0], shape))
    if error := outcome.value_error if quantity == "value" else outcome.gradient_error:
        return Judgement("error", error, budget_used=math.inf)
    arrays = outputs(outcome, quantity)
    for array in arrays:
        returned = FORMATS.get(_name(array.dtype))
        if not (returned.holds(trial.format) if returned else array.dtype == np.longdouble):
            return _malformed(f"narrower dtype: returns {array.dtype} for {trial.format.name}")
        if array.shape != truths[quantity][0].shape:
            return _malformed(_shape_cause(array.shape, truths[quantity][0].shape))

    judgement = _by_conventions(trial, quantity, arrays, conventions)
    overwritten = [
        name for name in outcome.overwritten if (name == "upstream") != (quantity == "value")
    ]
    if overwritten and judgement.verdict != "wrong":
        return _malformed(f"overwrites its {' and '.join(overwritten)}")
    return judgement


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
    budget_used, failed, inaccuracy, cause = float(used.max()), 0, 0.0, ""
    if not budget_used <= 1:
        verdict, wrong = "wrong", np.flatnonzero(~(used <= 1))
        failed, inaccuracy = wrong.size, math.inf
        worst = _clearest(wrong, used, trial.input if trial.input.size == got.size else None)
        cause = symptom(Evidence(trial, quantity, truth, got, errors, wrong, worst))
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


def _malformed(cause: str) -> Judgement:
    return Judgement("wrong", cause, budget_used=math.inf, inaccuracy=math.inf)


def _shape_cause(got: tuple[int, ...], expected: tuple[int, ...]) -> str:
    if got and not expected:
        return "wrong shape: returns an array where the reduction gives a scalar"
    if expected and not got:
        return "wrong shape: returns a scalar where an array is due"
    return f"wrong shape: returns {list(got)} for {list(expected)}"


def _undefined(trial: Trial, outcome: Outcome) -> Judgement:
    judgement = Judgement("undefined", f"{trial.undefined}: {outcome.value_error}")
    if outcome.value_error:
        return judgement
    values = outcome.values[0].astype(np.float64).ravel()
    if values.size == 0:
        return replace(judgement, cause=judgement.cause + "returns an empty array")
    if np.isnan(values).any():
        return replace(judgement, cause=judgement.cause + "returns NaN")
    first = float(values[0])
    return replace(judgement, cause=judgement.cause + f"silently returns {first:.6g}", got=first)

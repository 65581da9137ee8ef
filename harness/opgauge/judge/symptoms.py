"""Says in plain words how one result is wrong. It names a cause only where the numbers show it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.judge.clues import Clue
from opgauge.judge.measurement import Measurement
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth


@dataclass(frozen=True)
class Evidence:
    trial: Trial
    quantity: Quantity
    truth: Truth
    got: Array
    errors: Array
    wrong: Array
    """The flat positions that are past the budget."""
    worst: int

    @property
    def inputs(self) -> Array:
        """The inputs of the wrong elements, or all of them if there is no such pairing."""
        inputs = self.trial.lead.astype(np.float64).ravel()
        elementwise = inputs.size == self.got.size and self.trial.op.elementwise
        return inputs[self.wrong] if elementwise else inputs

    @property
    def relative_errors(self) -> Array:
        return self.errors[self.wrong] / np.abs(self.truth.value[self.wrong])


def wrongness(measured: Measurement, wrong: Array, worst: int) -> Clue:
    evidence = Evidence(
        measured.trial,
        measured.quantity,
        measured.truth,
        measured.got,
        measured.errors,
        wrong,
        worst,
    )
    return next(filter(None, (detector(evidence) for detector in _DETECTORS)), Clue.UNEXPLAINED)


def looseness(measured: Measurement, worst: int) -> Clue:
    if np.broadcast_to(measured.flushed, measured.got.shape)[worst]:
        return Clue.FLUSHED_INPUT
    if abs(measured.truth.value[worst]) < measured.truth.format.smallest_normal:
        return Clue.SUBNORMAL_RESULT
    return Clue.DIGITS_LOST if measured.got[worst] else Clue.ABSORBED


def _not_finite(evidence: Evidence) -> Clue | None:
    got, expected = evidence.got[evidence.worst], evidence.truth.value[evidence.worst]
    format, inputs = evidence.truth.format, evidence.inputs
    if np.isnan(expected):
        return Clue.NAN_LOST
    if np.isfinite(got):
        too_large = np.abs(evidence.truth.value[evidence.wrong]).min() > format.max
        return Clue.OVERFLOW_LOST if too_large else None
    if np.isinf(got):
        if np.isinf(expected):
            return Clue.INFINITY_OF_WRONG_SIGN
        is_masked = (
            np.isinf(inputs).any() and np.abs(inputs[np.isfinite(inputs)]).max(initial=0) < 11
        )
        return Clue.FALSE_INFINITY if is_masked else Clue.OVERFLOW
    if np.isinf(inputs).any() and not (evidence.trial.op.elementwise and np.isfinite(inputs).any()):
        return Clue.NAN_FROM_INFINITY
    is_long = evidence.trial.lead.size > format.max
    if is_long or np.abs(inputs).max() > np.log(format.max):
        return Clue.NAN_FROM_OVERFLOW
    return Clue.FALSE_NAN


def _narrower_arithmetic(evidence: Evidence) -> Clue | None:
    format, got = evidence.truth.format, evidence.got[evidence.wrong]
    typical = np.median(evidence.relative_errors)

    def all_fit(name: str) -> bool:
        return np.array_equal(FORMATS[name].round(got).astype(np.float64), got)

    is_widespread = got.size > max(1, evidence.got.size / 8)
    is_float32_sized = 2**-12 < typical / FORMATS["float32"].eps < 2
    if format.name == "float64" and is_float32_sized and (is_widespread or all_fit("float32")):
        return Clue.FLOAT32_PRECISION
    if not format.is_half and got.size >= 8 and 2**-16 < typical < 2**-7:
        if all_fit("bfloat16"):
            return Clue.BFLOAT16_PRECISION
        if all_fit("float16"):
            return Clue.FLOAT16_PRECISION
    return None


def _tail(evidence: Evidence) -> Clue | None:
    if evidence.got.size < 16 or evidence.trial.case.family in ("tail", "last-rows"):
        return None
    last_axis = evidence.truth.shape[-1]
    in_row = evidence.wrong % last_axis
    if evidence.wrong.size >= 2 and evidence.wrong[0] >= 0.9 * evidence.got.size:
        return Clue.LAST_ELEMENTS
    if evidence.wrong.size >= 4 and last_axis >= 16 and in_row.min() >= 0.75 * last_axis:
        return Clue.ENDS_OF_ROWS
    return None


def _zero(evidence: Evidence) -> Clue | None:
    if np.any(evidence.got[evidence.wrong]):
        return None
    truth = evidence.truth
    if truth.kink and truth.kink.where[evidence.wrong].all():
        return Clue.ZERO_AT_KINK
    trial = evidence.trial
    is_slope = evidence.quantity == gradient_of(trial.op.lead)
    is_alone = not trial.op.mixed_axes(trial.lead.ndim, trial.case.params)
    if is_slope and is_alone and not np.any(trial.lead.ravel()[evidence.wrong]):
        return Clue.ZERO_AT_ZERO
    if np.abs(truth.value[evidence.wrong]).max() < 8 * np.sqrt(truth.format.eps):
        return Clue.UNDERFLOW
    return Clue.FALSE_ZERO


def _constant_factor(evidence: Evidence) -> Clue | None:
    if evidence.wrong.size < 8:
        return None
    ratios = evidence.got[evidence.wrong] / evidence.truth.value[evidence.wrong]
    low, middle, high = np.quantile(ratios, [0.1, 0.5, 0.9], method="nearest")
    if np.isfinite(middle) and high - low < 0.02 * abs(middle - 1):
        return Clue.WRONG_SIGN if abs(middle + 1) < 0.02 else Clue.CONSTANT_FACTOR
    return None


def _cancellation(evidence: Evidence) -> Clue | None:
    """The errors are roundings of something much larger than the result."""
    inputs, eps = np.abs(evidence.inputs), evidence.truth.format.eps
    errors, got = evidence.errors[evidence.wrong], evidence.got[evidence.wrong]
    if evidence.trial.op.elementwise:  # of 1, or of the element's own input
        terms = np.maximum(inputs, 1)
    else:
        terms = inputs[np.isfinite(inputs)].max(initial=1) ** evidence.trial.op.degree
    expected = np.abs(evidence.truth.value[evidence.wrong])
    if np.any(errors > 8 * eps * terms) or np.any(expected > terms / 4):
        return None
    # What a subtraction leaves is a whole number of the larger terms' steps.
    step = evidence.truth.format.ulp(terms) / 16
    is_difference = (
        not evidence.quantity.is_gradient and np.mean(got % step == 0) > 0.9 and np.any(got)
    )
    if is_difference or (
        evidence.got.size == 1 and errors.max() > eps * np.max(terms) / 256 and terms > 64
    ):
        return Clue.CANCELLATION
    return None


_DETECTORS: tuple[Callable[[Evidence], Clue | None], ...] = (
    _not_finite,
    _narrower_arithmetic,
    _tail,
    _zero,
    _constant_factor,
    _cancellation,
)

"""Says in plain words how one result is wrong. It names a cause only where the numbers show it."""

from collections.abc import Callable

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import gradient_of
from opgauge.judge.clues import Clue
from opgauge.judge.measurement import Measurement


def wrongness(measured: Measurement) -> Clue:
    return next(filter(None, (detector(measured) for detector in _DETECTORS)), Clue.UNEXPLAINED)


def looseness(measured: Measurement, worst: int) -> Clue:
    if np.broadcast_to(measured.flushed, measured.got.shape)[worst]:
        return Clue.FLUSHED_INPUT
    if abs(measured.truth.value[worst]) < measured.truth.format.smallest_normal:
        return Clue.SUBNORMAL_RESULT
    return Clue.DIGITS_LOST if measured.got[worst] else Clue.ABSORBED


def _inputs(measured: Measurement) -> Array:
    """The inputs of the wrong elements, or all of them if there is no such pairing."""
    inputs = measured.trial.lead.astype(np.float64).ravel()
    elementwise = inputs.size == measured.got.size and measured.trial.op.elementwise
    return inputs[measured.wrong] if elementwise else inputs


def _not_finite(measured: Measurement) -> Clue | None:
    got, expected = measured.got[measured.worst], measured.truth.value[measured.worst]
    format, inputs = measured.truth.format, _inputs(measured)
    if np.isnan(expected):
        return Clue.NAN_LOST
    if np.isfinite(got):
        too_large = np.abs(measured.truth.value[measured.wrong]).min() > format.max
        return Clue.OVERFLOW_LOST if too_large else None
    if np.isinf(got):
        if np.isinf(expected):
            return Clue.INFINITY_OF_WRONG_SIGN
        is_masked = (
            np.isinf(inputs).any() and np.abs(inputs[np.isfinite(inputs)]).max(initial=0) < 11
        )
        return Clue.FALSE_INFINITY if is_masked else Clue.OVERFLOW
    if np.isinf(inputs).any() and not (measured.trial.op.elementwise and np.isfinite(inputs).any()):
        return Clue.NAN_FROM_INFINITY
    is_long = measured.trial.lead.size > format.max
    if is_long or np.abs(inputs).max() > np.log(format.max):
        return Clue.NAN_FROM_OVERFLOW
    return Clue.FALSE_NAN


def _narrower_arithmetic(measured: Measurement) -> Clue | None:
    format, got = measured.truth.format, measured.got[measured.wrong]
    typical = np.median((measured.errors / np.abs(measured.truth.value))[measured.wrong])

    def all_fit(name: str) -> bool:
        return np.array_equal(FORMATS[name].round(got).astype(np.float64), got)

    is_widespread = got.size > max(1, measured.got.size / 8)
    is_float32_sized = 2**-12 < typical / FORMATS["float32"].eps < 2
    if format.name == "float64" and is_float32_sized and (is_widespread or all_fit("float32")):
        return Clue.FLOAT32_PRECISION
    if not format.is_half and got.size >= 8 and 2**-16 < typical < 2**-7:
        if all_fit("bfloat16"):
            return Clue.BFLOAT16_PRECISION
        if all_fit("float16"):
            return Clue.FLOAT16_PRECISION
    return None


def _tail(measured: Measurement) -> Clue | None:
    if measured.got.size < 16 or measured.trial.case.family in ("tail", "last-rows"):
        return None
    last_axis = measured.truth.shape[-1]
    in_row = measured.wrong % last_axis
    if measured.wrong.size >= 2 and measured.wrong[0] >= 0.9 * measured.got.size:
        return Clue.LAST_ELEMENTS
    if measured.wrong.size >= 4 and last_axis >= 16 and in_row.min() >= 0.75 * last_axis:
        return Clue.ENDS_OF_ROWS
    return None


def _zero(measured: Measurement) -> Clue | None:
    if np.any(measured.got[measured.wrong]):
        return None
    truth = measured.truth
    if truth.kink and truth.kink.where[measured.wrong].all():
        return Clue.ZERO_AT_KINK
    trial = measured.trial
    is_slope = measured.quantity == gradient_of(trial.op.lead)
    is_alone = not trial.op.mixed_axes(trial.lead.ndim, trial.case.params)
    if is_slope and is_alone and not np.any(trial.lead.ravel()[measured.wrong]):
        return Clue.ZERO_AT_ZERO
    if np.abs(truth.value[measured.wrong]).max() < 8 * np.sqrt(truth.format.eps):
        return Clue.UNDERFLOW
    return Clue.FALSE_ZERO


def _constant_factor(measured: Measurement) -> Clue | None:
    if measured.wrong.size < 8:
        return None
    ratios = measured.got[measured.wrong] / measured.truth.value[measured.wrong]
    low, middle, high = np.quantile(ratios, [0.1, 0.5, 0.9], method="nearest")
    if np.isfinite(middle) and high - low < 0.02 * abs(middle - 1):
        return Clue.WRONG_SIGN if abs(middle + 1) < 0.02 else Clue.CONSTANT_FACTOR
    return None


def _cancellation(measured: Measurement) -> Clue | None:
    """The errors are roundings of something much larger than the result."""
    inputs, eps = np.abs(_inputs(measured)), measured.truth.format.eps
    errors, got = measured.errors[measured.wrong], measured.got[measured.wrong]
    if measured.trial.op.elementwise:  # of 1, or of the element's own input
        terms = np.maximum(inputs, 1)
    else:
        terms = inputs[np.isfinite(inputs)].max(initial=1) ** measured.trial.op.degree
    expected = np.abs(measured.truth.value[measured.wrong])
    if np.any(errors > 8 * eps * terms) or np.any(expected > terms / 4):
        return None
    # What a subtraction leaves is a whole number of the larger terms' steps.
    step = measured.truth.format.ulp(terms) / 16
    is_difference = (
        not measured.quantity.is_gradient and np.mean(got % step == 0) > 0.9 and np.any(got)
    )
    if is_difference or (
        measured.got.size == 1 and errors.max() > eps * np.max(terms) / 256 and terms > 64
    ):
        return Clue.CANCELLATION
    return None


_DETECTORS: tuple[Callable[[Measurement], Clue | None], ...] = (
    _not_finite,
    _narrower_arithmetic,
    _tail,
    _zero,
    _constant_factor,
    _cancellation,
)

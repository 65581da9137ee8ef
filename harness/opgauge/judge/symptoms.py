"""Says in plain words how one result is wrong. It names a cause only where the numbers show it."""

from collections.abc import Callable, Iterator

import numpy as np

from opgauge.core.arrays import Array, blocks
from opgauge.core.faults import Kind
from opgauge.core.formats import FORMATS, Format
from opgauge.core.quantities import gradient_of
from opgauge.judge.clues import Clue
from opgauge.judge.measurement import Measurement
from opgauge.ops.wide import finite


def wrongness(measured: Measurement) -> Clue:
    return next(filter(None, (detector(measured) for detector in _DETECTORS)), Clue.UNEXPLAINED)


def looseness(measured: Measurement, worst: int) -> Clue:
    if np.broadcast_to(measured.flushed, measured.got.shape)[worst]:
        return Clue.FLUSHED_INPUT
    if abs(measured.truth.value[worst]) < measured.truth.format.smallest_normal:
        return Clue.SUBNORMAL_RESULT
    return Clue.DIGITS_LOST if measured.got[worst] else Clue.ABSORBED


def _inputs(measured: Measurement) -> Array:
    """Of an elementwise op: those of the wrong elements, or all if there is no such pairing."""
    if measured.is_paired:
        return measured.inputs(measured.wrong)
    return measured.trial.lead.astype(np.float64).ravel()


def _all_inputs(measured: Measurement) -> Iterator[Array]:
    return (block.astype(np.float64) for _, block in blocks(measured.trial.lead))


def _not_finite(measured: Measurement) -> Clue | None:
    got, expected = measured.got[measured.worst], measured.truth.value[measured.worst]
    if np.isnan(expected):
        return Clue.NAN_LOST
    if np.isfinite(got):
        too_large = np.abs(measured.truth.value[measured.wrong]).min() > measured.truth.format.max
        return Clue.OVERFLOW_LOST if too_large else None
    if np.isinf(got):
        return Clue.INFINITY_OF_WRONG_SIGN if np.isinf(expected) else Clue.FALSE_INFINITY
    is_infinite = measured.trial.op.elementwise and np.isinf(_inputs(measured)).all()
    return Clue.NAN_FROM_INFINITY if is_infinite else Clue.FALSE_NAN


def _narrower_arithmetic(measured: Measurement) -> Clue | None:
    format, got = measured.truth.format, measured.got[measured.wrong]
    typical = np.median(
        measured.errors[measured.wrong] / np.abs(measured.truth.value[measured.wrong])
    )

    def all_fit(name: str) -> bool:
        return np.array_equal(FORMATS[name].round(got).astype(np.float64), got)

    is_widespread = measured.failed > max(1, measured.size / 8)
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
    if measured.size < 16 or measured.trial.case.family in ("tail", "last-rows"):
        return None
    wrong, last_axis = measured.places_of(measured.wrong), measured.form.shape[-1]
    if measured.failed >= 3 and wrong[0] >= 0.9 * measured.size:
        clue = Clue.LAST_ELEMENTS
    elif measured.failed >= 4 and last_axis >= 16 and (wrong % last_axis).min() >= 0.75 * last_axis:
        clue = Clue.ENDS_OF_ROWS
    else:
        return None
    return None if measured.is_paired and _are_values_apart(measured) else clue


def _are_values_apart(measured: Measurement) -> bool:
    """Whether no right element's input lies among those of the wrong ones."""
    inputs = measured.inputs(measured.wrong)
    low, high = np.sort(inputs)[[0, -1]]

    def between(values: Array) -> int:
        return int(np.count_nonzero((low < values) & (values < high)))

    unseen = measured.failed - inputs.size  # by an excerpt
    return sum(map(between, _all_inputs(measured))) <= between(inputs) + unseen


def _at_the_edge(measured: Measurement) -> Clue | None:
    trial = measured.trial
    params = {**trial.op.defaults, **trial.case.params}.values()
    edges = [abs(value) for value in params if isinstance(value, float) and value]
    if not (trial.op.elementwise and np.isin(np.abs(_inputs(measured)), edges).all()):
        return None
    return Clue.AT_THE_EDGE if np.unique(trial.lead).size >= 32 else None  # or too few to tell


def _zero(measured: Measurement) -> Clue | None:
    trial, truth, is_zero = measured.trial, measured.truth, not np.any(measured.got[measured.wrong])
    if is_zero and truth.kink and truth.kink.where[measured.wrong].all():
        return Clue.ZERO_AT_KINK
    is_slope = measured.quantity == gradient_of(trial.op.lead)
    is_alone = not trial.mixed_axes
    if is_slope and is_alone and not np.any(measured.inputs(measured.wrong)):
        return Clue.ZERO_AT_ZERO if is_zero else Clue.AT_ZERO
    return Clue.FALSE_ZERO if is_zero else None


def _constant_factor(measured: Measurement) -> Clue | None:
    if measured.wrong.size < 8 or not np.ptp(np.abs(measured.truth.value[measured.wrong])):
        return None  # any error in one number is a factor
    ratios = measured.got[measured.wrong] / measured.truth.value[measured.wrong]
    low, middle, high = np.quantile(ratios, [0.1, 0.5, 0.9], method="nearest")
    if np.isfinite(middle) and abs(middle) > 1e-6 and high - low < 0.02 * abs(middle - 1):
        return Clue.WRONG_SIGN if abs(middle + 1) < 0.02 else Clue.CONSTANT_FACTOR
    return None


def is_cancellation(measured: Measurement) -> bool:
    """Whether the wrong results are what a subtraction of much larger terms would leave."""
    format, wrong = measured.truth.format, measured.wrong
    if measured.trial.op.elementwise:  # of 1, or of the element's own input
        terms = np.maximum(np.abs(_inputs(measured)), 1)
    else:
        sizes = [np.abs(finite(each)).max() for each in _all_inputs(measured)]
        terms = np.max(sizes, initial=1) ** measured.trial.op.degree
    got, roundings = measured.got[wrong], measured.errors[wrong] / (format.eps * terms)
    is_small = np.all(np.abs(measured.truth.value[wrong]) <= terms / 4)
    # In 16 bits an approximation's errors are of that size too, but its results are not in steps.
    steps = (format.ulp(terms) / 8, format.eps / 8)
    is_in_steps = any(np.mean(got % step == 0) > 0.9 for step in steps) and np.unique(got).size > 2
    return bool(is_small and 1 / 256 < roundings.max() <= 4 and (is_in_steps or format.bits > 16))


def overflow_at(onset: float, kind: Kind, format: Format) -> Clue:
    """What overflows just where a fault starts, in the dtype or in float32."""
    for largest in (format.max, FORMATS["float32"].max) if kind != Kind.INEXACT else ():
        if any(abs(abs(onset) * factor / np.log(largest) - 1) < 0.01 for factor in (1, 2)):
            return Clue.EXP_OVERFLOW
        if abs(abs(onset) / np.sqrt(largest) - 1) < 0.01:
            return Clue.SQUARE_OVERFLOW
    return Clue.NONE


_DETECTORS: tuple[Callable[[Measurement], Clue | None], ...] = (
    _not_finite,
    _narrower_arithmetic,
    _at_the_edge,
    _tail,
    _zero,
    _constant_factor,
)

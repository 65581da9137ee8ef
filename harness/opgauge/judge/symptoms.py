"""Says in plain words how one result is wrong. It names a cause only where the numbers show it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth

UNEXPLAINED = "the error is past the budget"


@dataclass(frozen=True)
class Evidence:
    trial: Trial
    quantity: str
    truth: Truth
    got: Array
    errors: Array
    wrong: Array
    """The flat positions that are past the budget."""
    worst: int

    @property
    def inputs(self) -> Array:
        """The inputs of the wrong elements, or all of them if there is no such pairing."""
        inputs = self.trial.input.astype(np.float64).ravel()
        elementwise = inputs.size == self.got.size and self.trial.op.elementwise
        return inputs[self.wrong] if elementwise else inputs

    @property
    def relative_errors(self) -> Array:
        return self.errors[self.wrong] / np.abs(self.truth.value[self.wrong])


def symptom(evidence: Evidence) -> str:
    return next(filter(None, (detector(evidence) for detector in _DETECTORS)), UNEXPLAINED)


def _not_finite(evidence: Evidence) -> str | None:
    got, expected = evidence.got[evidence.worst], evidence.truth.value[evidence.worst]
    format, inputs = evidence.truth.format, evidence.inputs
    if np.isnan(expected):
        return "a NaN input does not give NaN"
    if np.isfinite(got):
        too_large = np.abs(evidence.truth.value[evidence.wrong]).min() > format.max
        return "a finite number where the result should overflow" if too_large else None
    if np.isinf(got):
        if np.isinf(expected):
            return "an infinity of the wrong sign"
        is_masked = (
            np.isinf(inputs).any() and np.abs(inputs[np.isfinite(inputs)]).max(initial=0) < 11
        )
        return ("" if is_masked else "overflow: ") + "an infinity where the exact answer is finite"
    if np.isinf(inputs).any() and not (evidence.trial.op.elementwise and np.isfinite(inputs).any()):
        return "NaN from an infinite input, as in 0·inf or inf - inf"
    is_long = evidence.trial.input.size > format.max
    if is_long or np.abs(inputs).max() > np.log(format.max):
        return "NaN where the exact answer is a number, as after an overflow"
    return "NaN where the exact answer is a number"


def _narrower_arithmetic(evidence: Evidence) -> str | None:
    format, got = evidence.truth.format, evidence.got[evidence.wrong]
    typical = np.median(evidence.relative_errors)

    def all_fit(name: str) -> bool:
        return np.array_equal(FORMATS[name].round(got).astype(np.float64), got)

    is_widespread = got.size > max(1, evidence.got.size / 8)
    is_float32_sized = 2**-12 < typical / FORMATS["float32"].eps < 2
    if format.name == "float64" and is_float32_sized and (is_widespread or all_fit("float32")):
        return "float32 precision: a value or a constant is rounded to float32"
    if not format.is_half and got.size >= 8 and 2**-16 < typical < 2**-7:
        for name in filter(all_fit, ("bfloat16", "float16")):
            return f"16-bit precision: the result is rounded to {name}"
    return None


def _tail(evidence: Evidence) -> str | None:
    if evidence.got.size < 16 or evidence.trial.case.family in ("tail", "last-rows"):
        return None
    last_axis = evidence.truth.shape[-1]
    in_row = evidence.wrong % last_axis
    if evidence.wrong.size >= 2 and evidence.wrong[0] >= 0.9 * evidence.got.size:
        return "only the last elements are wrong, as when a partial block is mishandled"
    if evidence.wrong.size >= 4 and last_axis >= 16 and in_row.min() >= 0.75 * last_axis:
        return "only the ends of rows are wrong, as when a partial block is mishandled"
    return None


def _zero(evidence: Evidence) -> str | None:
    if np.any(evidence.got[evidence.wrong]):
        return None
    truth = evidence.truth
    if truth.kink and truth.kink.where[evidence.wrong].all():
        return "the gradient at the kink is 0, which is not a subgradient there"
    inputs = evidence.trial.input.ravel()
    is_slope = evidence.quantity == "grad:input" and "dim" not in evidence.trial.op.defaults
    if is_slope and not evidence.trial.op.labels and not np.any(inputs[evidence.wrong]):
        return "the gradient is 0 at an input of exactly 0, where the function is smooth"
    if np.abs(truth.value[evidence.wrong]).max() < 8 * np.sqrt(truth.format.eps):
        return "underflow or cancellation: a small result comes back as 0"
    return "0 where the exact answer is not"


def _constant_factor(evidence: Evidence) -> str | None:
    if evidence.wrong.size < 8:
        return None
    ratios = evidence.got[evidence.wrong] / evidence.truth.value[evidence.wrong]
    low, middle, high = np.quantile(ratios, [0.1, 0.5, 0.9], method="nearest")
    if np.isfinite(middle) and high - low < 0.02 * abs(middle - 1):
        return "the wrong sign" if abs(middle + 1) < 0.02 else "off by a constant factor"
    return None


def _cancellation(evidence: Evidence) -> str | None:
    """The errors are roundings of something much larger than the result."""
    inputs, eps = np.abs(evidence.inputs), evidence.truth.format.eps
    errors, got = evidence.errors[evidence.wrong], evidence.got[evidence.wrong]
    if evidence.trial.op.elementwise:  # of 1, or of the element's own input
        terms = np.maximum(inputs, 1)
    else:
        terms = inputs[np.isfinite(inputs)].max(initial=1) ** (
            1 + (evidence.trial.op.name == "mse_loss")
        )
    expected = np.abs(evidence.truth.value[evidence.wrong])
    if np.any(errors > 8 * eps * terms) or np.any(expected > terms / 4):
        return None
    # What a subtraction leaves is a whole number of the larger terms' steps.
    step = evidence.truth.format.ulp(terms) / 16
    is_difference = evidence.quantity == "value" and np.mean(got % step == 0) > 0.9 and np.any(got)
    if is_difference or (
        evidence.got.size == 1 and errors.max() > eps * np.max(terms) / 256 and terms > 64
    ):
        return "cancellation: the result is a small difference of much larger terms"
    return None


_DETECTORS: tuple[Callable[[Evidence], str | None], ...] = (
    _not_finite,
    _narrower_arithmetic,
    _tail,
    _zero,
    _constant_factor,
    _cancellation,
)

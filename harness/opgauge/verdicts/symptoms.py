"""Says in plain words how one result is wrong. It names a cause only where the numbers show it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opgauge.dtypes import FORMATS, Array
from opgauge.verdicts.trial import Trial
from opgauge.verdicts.truth import Truth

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
    if np.isnan(expected):
        return "a NaN input does not give NaN"
    if np.isinf(got):
        return (
            "overflow: an infinity where the exact answer is finite"
            if np.isfinite(expected)
            else ("an infinity of the wrong sign")
        )
    if not np.isnan(got):
        too_large = abs(expected) > evidence.truth.format.max
        return "a finite number where the result is infinite" if too_large else None
    inputs, format = evidence.inputs, evidence.truth.format
    if np.isinf(inputs).any():
        return "NaN from an infinite input, as in 0·inf or inf - inf"
    if np.abs(inputs).max() > np.log(format.max) / 2 or evidence.trial.input.size > format.max:
        return "overflow or underflow: NaN where the exact answer is a number"
    return "NaN where the exact answer is a number, as from 0/0 or 0·log 0"


def _narrower_arithmetic(evidence: Evidence) -> str | None:
    format, relative = evidence.truth.format, evidence.relative_errors
    typical = np.median(relative)
    if format.name == "float64" and 2**-12 < typical / FORMATS["float32"].eps < 2:
        return "float32 precision: a value or a constant is rounded to float32"
    got = evidence.got[evidence.wrong]
    if not format.is_half and got.size >= 8 and 2**-16 < typical < 2**-7:
        for narrow in (FORMATS["bfloat16"], FORMATS["float16"]):
            if np.array_equal(narrow.round(got).astype(np.float64), got):
                return f"16-bit precision: the result is rounded to {narrow.name}"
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
    if not np.any(evidence.inputs) or (
        evidence.got.size == evidence.trial.input.size
        and not np.any(evidence.trial.input.ravel()[evidence.wrong])
    ):
        return "0 at an input of exactly 0, where the function is smooth"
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
    largest = inputs[np.isfinite(inputs)].max(initial=1)
    if evidence.trial.op.name == "mse_loss":
        largest *= largest
    expected = np.abs(evidence.truth.value[evidence.wrong]).max()
    if evidence.errors[evidence.wrong].max() <= 8 * eps * largest and expected < largest / 4:
        return "cancellation: the error is a rounding of terms much larger than the result"
    return None


_DETECTORS: tuple[Callable[[Evidence], str | None], ...] = (
    _not_finite,
    _narrower_arithmetic,
    _tail,
    _zero,
    _constant_factor,
    _cancellation,
)

"""One result beside its truth, element by element. Every verdict is made from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.faults import Kind
from opgauge.core.quantities import Quantity
from opgauge.judge.chunks import Chunk
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Form, Truth

_FEW = 32
"""Fewer elements than this may all be accurate by luck."""


class Counts(NamedTuple):
    failed: int
    cut: int
    """How many elements are cut towards zero where rounding would differ."""


@dataclass(frozen=True)
class Measurement:
    """Of a whole result, a chunk of it, or an excerpt. Every array is flat."""

    trial: Trial
    quantity: Quantity
    backward_pass: int
    convention: str | None
    truth: Truth
    got: Array
    errors: Array
    used: Array
    """Each error over its budget."""
    flushed: Array | bool
    """Where `used` is that for a subnormal input flushed to zero."""
    places: Array | None = None
    """Where its elements lie in the result, unless it has them all."""
    whole: Counts | None = None
    """Of the result, if this is an excerpt."""

    @property
    def form(self) -> Form:
        """Of the whole result."""
        return self.trial.forms(self.convention)[self.quantity]

    @cached_property
    def size(self) -> int:
        return self.form.size

    @property
    def failed(self) -> int:
        return self.whole.failed if self.whole else self.wrong.size

    @property
    def is_paired(self) -> bool:
        """Whether the result has as many elements as the first tensor."""
        return self.trial.lead.size == self.size

    def places_of(self, positions: Any) -> Any:
        return positions if self.places is None else self.places[positions]

    def inputs(self, positions: Array) -> Array:
        """The first tensor's elements at the same places, in float64."""
        return self.trial.lead.reshape(-1)[self.places_of(positions)].astype(np.float64)

    @cached_property
    def is_wrong(self) -> Array:
        return ~(self.used <= 1)

    @cached_property
    def wrong(self) -> Array:
        """The positions that are past the budget."""
        return np.flatnonzero(self.is_wrong)

    @cached_property
    def contenders(self) -> Array:
        """The worst element, and then those that would be if a little more were asked of it."""
        scores = np.nan_to_num(self.used[self.wrong], nan=np.inf, posinf=np.inf)
        is_worst = scores >= scores.max() * (1 - 1e-6)
        worst, scores = self.wrong[is_worst], scores[is_worst]
        if self.is_paired:
            oddness = np.abs(np.log(np.abs(self.inputs(worst))))
            order = np.nan_to_num(oddness, nan=np.inf).argsort(kind="stable")
            worst, scores = worst[order], scores[order]
        return worst[np.append(True, scores[1:] > np.maximum.accumulate(scores)[:-1])]

    @property
    def worst(self) -> int:
        """The most wrong element; among equally bad ones, that with the most ordinary input."""
        return int(self.contenders[0])

    @property
    def inexactness(self) -> Array:
        return self.errors / self.truth.accurate

    @property
    def inaccuracies(self) -> Array:
        """The errors that hardware and luck cannot explain, in units of the accurate bound."""
        truth = self.truth
        errors = self.errors if self.flushed is False else np.where(self.flushed, 0, self.errors)
        excess = errors - truth.hardware
        excess /= (
            truth.accurate if self.size >= _FEW else np.maximum(truth.accurate, truth.budget / 4)
        )
        return excess

    @property
    def is_loose(self) -> Array:
        return ~self.is_wrong & (self.errors > self.truth.accurate)

    @property
    def ulps(self) -> Array:
        return self.ulps_at(slice(None))

    def ulps_at(self, positions: Any) -> Array:
        return self.errors[positions] / self.truth.format.ulp(self.truth.value[positions])

    def kinds(self, positions: Any) -> dict[Kind, Array]:
        """For each kind of fault, which of these elements would have it if they were wrong."""
        got = self.got[positions]
        is_number, is_due = np.isfinite(got), np.isfinite(self.truth.value[positions])
        return {
            Kind.NAN: np.isnan(got),
            Kind.INFINITE: np.isinf(got),
            Kind.HIDDEN: is_number & ~is_due,
            Kind.ZERO: is_due & (got == 0),
            Kind.INEXACT: is_due & is_number & (got != 0),
        }


def measure(
    trial: Trial, quantity: Quantity, position: int, array: Array, convention: str | None
) -> Measurement:
    """Of every element of the array at `position` among an outcome's for the quantity."""
    whole = Chunk(trial, convention, trial.windows(convention), {})
    return measure_in(whole, quantity, position, array)


def measure_in(chunk: Chunk, quantity: Quantity, position: int, array: Array) -> Measurement:
    backward_pass = position if quantity.is_gradient else 0
    truth, got = chunk.truths[quantity][backward_pass], chunk.cut(quantity, array)
    errors = truth.errors(got)
    used = errors / truth.budget
    flushed: Array | bool = False
    if not used.max() <= 1 and (others := chunk.flushed_truths):
        other = others[quantity][backward_pass]
        other_used = other.errors(got) / other.budget
        flushed = ~(used <= 1) & (other_used < used)
        used = np.where(flushed, other_used, used)
    numbers = truth, got, errors, used, flushed, chunk.places(quantity)
    return Measurement(chunk.trial, quantity, backward_pass, chunk.convention, *numbers)

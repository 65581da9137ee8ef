"""One result beside its truth, element by element. Every verdict is made from this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.faults import Kind
from opgauge.core.quantities import Quantity
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth


@dataclass(frozen=True)
class Measurement:
    """Every array is flat."""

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

    @cached_property
    def is_wrong(self) -> Array:
        return ~(self.used <= 1)

    @cached_property
    def wrong(self) -> Array:
        """The positions that are past the budget."""
        return np.flatnonzero(self.is_wrong)

    @cached_property
    def worst(self) -> int:
        """The most wrong element; among equally bad ones, that with the most ordinary input."""
        scores = np.nan_to_num(self.used[self.wrong], nan=np.inf, posinf=np.inf)
        worst = self.wrong[scores >= scores.max() * (1 - 1e-6)]
        if self.trial.lead.size != self.got.size:
            return int(worst[0])
        oddness = np.abs(np.log(np.abs(self.trial.lead.ravel()[worst].astype(np.float64))))
        return int(worst[np.nan_to_num(oddness, nan=np.inf).argmin()])

    @property
    def is_loose(self) -> Array:
        return ~self.is_wrong & (self.errors > self.truth.accurate)

    @property
    def ulps(self) -> Array:
        return self.errors / self.truth.format.ulp(self.truth.value)

    def kinds(self) -> dict[Kind, Array]:
        """For each kind of fault, the elements that would have it if they were wrong."""
        is_number, is_due = np.isfinite(self.got), np.isfinite(self.truth.value)
        return {
            Kind.NAN: np.isnan(self.got),
            Kind.INFINITE: np.isinf(self.got),
            Kind.HIDDEN: is_number & ~is_due,
            Kind.ZERO: is_due & (self.got == 0),
            Kind.INEXACT: is_due & is_number & (self.got != 0),
        }


def measure(
    trial: Trial, quantity: Quantity, position: int, array: Array, convention: str | None
) -> Measurement:
    """Of the array at `position` among those that an outcome has for the quantity."""
    backward_pass = position if quantity.is_gradient else 0
    truth, got = trial.truths(convention)[quantity][backward_pass], array.astype(np.float64).ravel()
    errors = truth.errors(got)
    used = errors / truth.budget
    flushed: Array | bool = False
    if not used.max() <= 1 and (others := trial.truths(convention, flushed=True)):
        other = others[quantity][backward_pass]
        other_used = other.errors(got) / other.budget
        flushed = ~(used <= 1) & (other_used < used)
        used = np.where(flushed, other_used, used)
    return Measurement(
        trial, quantity, backward_pass, convention, truth, got, errors, used, flushed
    )

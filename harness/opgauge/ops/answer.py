"""What an op's definition returns: exact numbers, with the scales that their errors are held to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.wide import as_float64, drift, like, magnitude, product, total

Reduction = Literal["none", "mean", "sum"]


class Undefined(ValueError):
    """The mathematics has no answer for these inputs."""


@dataclass(frozen=True)
class Kink:
    """Where a gradient may be `unit` times any slope between `low` and `high`."""

    where: Array
    low: Array | float
    high: Array | float
    unit: Array | float = 1.0


@dataclass(frozen=True)
class Exact:
    """An exact array in the wide type. The other fields are float64 and broadcast against it."""

    value: Array
    scale: Array | float
    """The summed sizes of the terms that a sound, stable formula adds up."""
    terms: Array | None = None
    """The summed sizes of the terms of the mathematics itself, where those cancel."""
    cond: Array | float = 0.0
    """How far the result moves when each logit moves by its own size."""
    drift: Array | float = 0.0
    """The absolute error that long sums may gather."""
    gain: Array | float = 1.0
    """What multiplies an intermediate result after it may have underflowed."""
    ceiling: Array | None = None
    """A limit on the budget."""
    kink: Kink | None = None
    judged: Array | None = None
    """False where any result passes."""

    def times(self, factor: Array, factor_gain: Array | float | None = None) -> "Exact":
        """Multiplies by a weight or an upstream.

        If the factor underflows, `factor_gain` multiplies what is lost; by default the scale.
        """
        signed = as_float64(factor)
        stretch = np.abs(signed)
        gain_before = self.gain * stretch
        gain_of_factor = self.scale if factor_gain is None else factor_gain
        return replace(
            self,
            value=product(factor, self.value),
            scale=product(stretch, np.asarray(self.scale)),
            terms=None if self.terms is None else product(stretch, self.terms),
            cond=self.cond * stretch,
            drift=self.drift * stretch,
            gain=1 + gain_before + gain_of_factor,  # the 1 is for the product's own underflow
            kink=self.kink and replace(self.kink, unit=self.kink.unit * signed),
        )

    def summed(self, divisor: Array) -> "Exact":
        """The sum of all elements over `divisor`."""
        size = magnitude(divisor)

        def share(field: Any) -> Array:
            return np.asarray(np.broadcast_to(field / size, self.value.shape).sum())

        scale = share(self.scale)
        return Exact(
            np.asarray(total(self.value) / divisor),
            scale,
            terms=share(magnitude(self.value) if self.terms is None else self.terms),
            cond=share(self.cond),
            drift=share(self.drift) + drift(self.value) * scale,
            gain=1 + share(self.gain),
        )


@dataclass(frozen=True)
class Answer:
    value: Any
    """The output's `Exact`, or a tuple with one for each output."""
    pullback: Callable[..., dict[str, Exact]]
    """From an upstream for each output that has a gradient, to the gradient of each tensor."""

    @property
    def outputs(self) -> tuple[Exact, ...]:
        return self.value if isinstance(self.value, tuple) else (self.value,)


def reduced(
    losses: Exact,
    gradient: Callable[[Array], Exact],
    reduction: Reduction,
    shares: Array | None = None,
) -> Answer:
    """Applies a loss's reduction. The mean divides by the sum of `shares`, or else by the count."""
    if reduction == "none":
        return Answer(losses, lambda upstream: {"input": gradient(upstream)})
    divisor, divisor_drift = like(losses.value, 1), np.asarray(0.0)
    if reduction == "mean":
        if losses.value.size == 0:
            raise Undefined("the mean of no elements")
        if shares is None:
            divisor = like(losses.value, losses.value.size)
        else:
            divisor, divisor_drift = total(shares), drift(shares)
        if divisor == 0:
            raise Undefined("a mean in which everything is ignored or has no weight")

    def with_divisor_drift(exact: Exact) -> Exact:
        if not divisor_drift:
            return exact
        sizes = magnitude(exact.value) if exact.terms is None else exact.terms
        return replace(exact, drift=exact.drift + divisor_drift * sizes)

    def pullback(upstream: Array) -> dict[str, Exact]:
        return {"input": with_divisor_drift(gradient(np.asarray(upstream / divisor)))}

    return Answer(with_divisor_drift(losses.summed(divisor)), pullback)


def elementwise_loss(
    losses: Exact,
    slopes: Exact,
    reduction: Reduction,
    weight: Array | None = None,
    *,
    weighted_mean: bool = False,
    factor_gain: Array | None = None,
) -> Answer:
    """Weights and reduces a loss that is given, with its derivative, for each element."""
    if weight is None:
        return reduced(losses, lambda upstream: slopes.times(upstream, factor_gain), reduction)
    weights = np.broadcast_to(weight, losses.value.shape)
    weighted_factor_gain = (slopes.scale if factor_gain is None else factor_gain) * (
        1 + magnitude(weight)
    )
    return reduced(
        losses.times(weight),
        lambda upstream: slopes.times(upstream * weight, weighted_factor_gain),
        reduction,
        weights if weighted_mean else None,
    )

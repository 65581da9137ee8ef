"""What an op's definition returns: exact numbers, with the scales that their errors are held to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.rounding import Lost, levels
from opgauge.ops.whole import Sums, sums
from opgauge.ops.wide import as_float64, like, magnitude, product, total

Reduction = Literal["none", "mean", "sum"]
_MEAN_ROUNDINGS = 2
"""The count or its reciprocal, and the quotient."""


class Undefined(ValueError):
    """The mathematics has no answer for these inputs."""


@dataclass(frozen=True)
class Kink:
    """Where a gradient may be `unit` times any slope between `low` and `high`."""

    where: Array
    low: Array | float
    high: Array | float
    unit: Array | float = 1.0

    def times(self, factor: Array) -> "Kink":
        return replace(self, unit=self.unit * factor)

    def located(self, may_be_zero: "Doubt") -> "Kink":
        return self


Doubt = Callable[["Exact"], Array]
"""Says where an intermediate result is within its own budget of 0."""


@dataclass(frozen=True)
class Branch:
    """A kink at the zero of an intermediate result. How wide it is depends on the dtype."""

    located: Callable[[Doubt], Kink]

    def times(self, factor: Array) -> "Branch":
        return Branch(lambda may_be_zero: self.located(may_be_zero).times(factor))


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
    kink: Kink | Branch | None = None
    judged: Array | None = None
    """False where any result passes."""
    lost: Lost | None = None
    """What the textbook formula can lose step by step. It sharpens the budget in 16 bits."""

    @property
    def sizes(self) -> Array:
        return magnitude(self.value) if self.terms is None else self.terms

    def loses(self, u: float) -> Array | float:
        """For a later step of the same formula, which knows that this one counts its own."""
        assert self.lost
        return self.lost(u)

    def reused(self) -> "Exact":
        """For a slope, which meets several upstreams."""
        return replace(self, lost=cache(self.lost)) if self.lost else self

    def rounded(self, count: int = 1) -> "Exact":
        """After so many more steps, each of which may be taken term by term."""
        if not (count and (before := self.lost)):
            return self
        return replace(self, lost=lambda u: before(u) + count * u * self.sizes)

    def times(
        self, factor: Array, factor_gain: Array | float | None = None, *, roundings: int = 1
    ) -> "Exact":
        """Multiplies by a weight or an upstream, in so many roundings.

        If the factor underflows, `factor_gain` multiplies what is lost; by default the scale.
        """
        signed = as_float64(factor)
        stretch = np.abs(signed)
        gain_before = self.gain * stretch
        gain_of_factor = self.scale if factor_gain is None else factor_gain
        lost, is_finite = self.lost, stretch.max(initial=0) < np.inf

        def stretched(field: Array | float) -> Array | float:
            return 0.0 if is_finite and is_nothing(field) else field * stretch

        return replace(
            self,
            value=product(factor, self.value),
            scale=product(stretch, np.asarray(self.scale)),
            terms=None if self.terms is None else product(stretch, self.terms),
            cond=stretched(self.cond),
            drift=stretched(self.drift),
            gain=1 + gain_before + gain_of_factor,  # the 1 is for the product's own underflow
            kink=self.kink and self.kink.times(signed),
            lost=None if lost is None else lambda u: product(stretch, np.asarray(lost(u))),
        ).rounded(roundings)

    def summed(self, divisor: Array, axis: int | None = None, over: Sums | None = None) -> "Exact":
        """The sum along an axis, or of all elements, over `divisor`.

        One along an axis that may be cut into chunks needs `over=sums()`.
        """
        over, size, shape, lost = over or Sums(), magnitude(divisor), self.value.shape, self.lost

        def share(name: str, field: Callable[[], Any]) -> Array:
            def sum_over(by: Any) -> Array:
                return np.asarray(np.broadcast_to(field() / by, shape).sum(axis))

            return over.share(name, sum_over, size)

        scale = share("scale", lambda: self.scale)
        totals = over.total("value", lambda: total(self.value, axis))
        gathered = np.broadcast_to(over.drift(self.value, axis), totals.shape)
        return Exact(
            np.asarray(totals.reshape(scale.shape) / divisor),
            scale,
            terms=share("terms", lambda: self.sizes),
            cond=share("cond", lambda: self.cond),
            drift=share("drift", lambda: self.drift) + gathered.reshape(scale.shape) * scale,
            gain=1 + share("gain", lambda: self.gain),
            lost=None if lost is None else lambda u: share("lost", partial(lost, u)),
        ).rounded(levels(over.count(self.value.size if axis is None else shape[axis])))


def is_nothing(field: Array | float) -> bool:
    """Most ops leave a field at its default of 0, which is worth no pass over an array."""
    return isinstance(field, float) and not field


Gradients = dict[str, Any]
"""By tensor, an `Exact`; or a function that returns one, if it is seldom asked for."""


def computed(gradient: Exact | Callable[[], Exact]) -> Exact:
    return gradient() if callable(gradient) else gradient


@dataclass(frozen=True)
class Answer:
    value: Any
    """The output's `Exact`, or a tuple with one for each output."""
    pullback: Callable[..., Gradients]
    """From an upstream for each output that has a gradient, to the gradient of each tensor."""

    @property
    def outputs(self) -> tuple[Exact, ...]:
        return self.value if isinstance(self.value, tuple) else (self.value,)


def reduced(
    losses: Exact,
    gradient: Callable[[Array], Exact],
    reduction: Reduction,
    shares: Array | None = None,
    others: Mapping[str, Callable[[Array], Exact]] | None = None,
) -> Answer:
    """Applies a loss's reduction. The mean divides by the sum of `shares`, or else by the count.

    `gradient` is the first tensor's, from the upstream of each loss, and `others` are by name.
    """
    divisor, divisor_drift = like(losses.value, 1), np.asarray(0.0)
    roundings, of_losses = 0, sums()
    if reduction == "mean":
        roundings = _MEAN_ROUNDINGS
        if losses.value.size == 0:
            raise Undefined("the mean of no elements")
        if shares is None:
            divisor = like(losses.value, of_losses.count(losses.value.size))
        else:
            of_shares = sums()
            divisor = of_shares.total("value", lambda: total(shares))
            divisor_drift = of_shares.drift(shares)
            if of_shares.total("weights", lambda: np.sum((shares != 0) & (shares != 1))):
                roundings += levels(of_shares.count(shares.size))  # it is not just a count
        if divisor == 0:
            raise Undefined("a mean in which everything is ignored or has no weight")

    def divided(exact: Exact) -> Exact:
        """With the errors that the divisor brings."""
        if divisor_drift:
            exact = replace(exact, drift=exact.drift + divisor_drift * exact.sizes)
        return exact.rounded(roundings)

    def pullback(upstream: Array) -> Gradients:
        each = upstream if reduction == "none" else np.asarray(upstream / divisor)

        def of(tensor_gradient: Callable[[Array], Exact]) -> Exact:
            return divided(tensor_gradient(each))

        return {"input": of(gradient), **{k: partial(of, g) for k, g in (others or {}).items()}}

    if reduction == "none":
        return Answer(losses, pullback)
    return Answer(divided(losses.summed(divisor, over=of_losses)), pullback)


def elementwise_loss(
    losses: Exact,
    slopes: Exact,
    reduction: Reduction,
    weight: Array | None = None,
    *,
    weighted_mean: bool = False,
    factor_gain: Array | None = None,
    target_slopes: Callable[[], Exact] | None = None,
    target_factor_gain: Array | None = None,
) -> Answer:
    """Weights and reduces a loss that is given, with its derivatives, for each element."""

    slopes = slopes.reused()

    def chained(slopes: Exact, upstream: Array, factor_gain: Array | None = None) -> Exact:
        if weight is None:
            return slopes.times(upstream, factor_gain)
        unweighted = slopes.scale if factor_gain is None else factor_gain
        return slopes.times(upstream * weight, unweighted * (1 + magnitude(weight)), roundings=2)

    is_shared = weighted_mean and weight is not None
    return reduced(
        losses if weight is None else losses.times(weight),
        lambda upstream: chained(slopes, upstream, factor_gain),
        reduction,
        np.broadcast_to(weight, losses.value.shape) if is_shared else None,  # type: ignore[arg-type]
        {"target": lambda upstream: chained(target_slopes(), upstream, target_factor_gain)}
        if target_slopes
        else None,
    )

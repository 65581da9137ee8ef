"""An exact array with each element's error budget, in float64 and ready for many backends."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.core.formats import FORMATS, Format
from opgauge.ops.answer import Exact, Kink, is_nothing
from opgauge.ops.rounding import half_ulp
from opgauge.ops.wide import WIDEST, as_float64

_LARGEST = np.finfo(np.float64).max
_MOST_CONDITIONING = 1 / 256
"""Of the scale. Without a cap, large logits would excuse 2 for 1.0986."""
_SAMPLE = 8192
_HIGHER_ORDERS = 1 + 1 / 16
"""Errors compound: 32 roundings in bfloat16 lose this much more than their sum."""


@dataclass(frozen=True)
class Form:
    """What a result must be, whatever its numbers."""

    format: Format
    """That the result is stored in. An index or a boolean is measured in float64."""
    is_discrete: bool
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Truth(Form):
    """Every array is flat."""

    value: Array
    remainder: Array | None
    """What float64 drops of a wider value."""
    accurate: Array
    """The largest error of an `accurate` result."""
    budget: Array
    """The largest error of a `loose` result."""
    hardware: Array
    """The part of the budget that depends on the order of sums and on flushing subnormals."""
    kink: Kink | None
    judged: Array | None
    is_plain: bool
    """Whether every element is judged, finite in the dtype, and away from kinks."""

    @cached_property
    def is_blunt(self) -> bool:
        """Whether zeros would pass, although they are not the answer."""
        is_clear = np.abs(self.value) > self.budget
        if self.judged is not None:
            is_clear &= self.judged
        return not is_clear.any() and (self.judged is not None or bool(np.any(self.value)))

    @cached_property
    def width(self) -> float:
        """The median budget, as a share of the result, where that is a normal number."""
        step = 1 + 2 * (self.value.size // _SAMPLE)
        sizes, budget = np.abs(self.value[::step]), self.budget[::step]
        is_normal = (sizes >= self.format.smallest_normal / self.format.eps) & (sizes < np.inf)
        return (
            float(np.median(budget[is_normal] / sizes[is_normal])) if is_normal.any() else math.nan
        )

    @property
    def clearest_kink(self) -> int:
        """The position on a kink at which a slope is multiplied by the most."""
        assert self.kink
        return int(np.where(self.kink.where, np.abs(self.kink.unit), -1).argmax())

    def errors(self, got: Array) -> Array:
        """How far each flat float64 value is from an allowed one; inf for a false NaN or inf."""
        with np.errstate(invalid="ignore"):  # inf - inf
            errors = got - self.value
        if self.remainder is not None:
            errors -= self.remainder
        np.abs(errors, out=errors)
        if self.is_plain and np.isfinite(errors.max(initial=0)):
            return errors
        if self.kink:
            ends = self.kink.low * self.kink.unit, self.kink.high * self.kink.unit
            outside = np.abs(got - np.clip(got, np.minimum(*ends), np.maximum(*ends)))
            errors = np.where(self.kink.where, outside, errors)
        # Infinity stands for every number that is too large. Without it, NaN or a clip does.
        overflowed = np.isinf(got) & (np.sign(got) == np.sign(self.value))
        if not self.format.has_infinity:
            overflowed = np.isnan(got) | (got == np.copysign(self.format.max, self.value))
        shortfall = np.maximum(self.format.max - np.abs(self.value), 0)
        errors = np.where(overflowed & (shortfall <= self.budget), shortfall, errors)
        errors[np.isnan(errors)] = np.inf
        errors[np.isnan(got) & np.isnan(self.value)] = 0
        return errors if self.judged is None else np.where(self.judged, errors, 0)


def budgeted(exact: Exact, storage: Format, computation: Format, *, is_gradient: bool) -> Truth:
    """Applies the verdict model; docs/budgets.md derives it."""
    shape = exact.value.shape

    def flat(field: Any) -> Array:
        array = np.asarray(field)
        if array.size == 1 < exact.value.size:
            return np.broadcast_to(array.reshape(1), exact.value.size)
        return (array if array.shape == shape else np.broadcast_to(array, shape)).ravel()

    def may_be_zero(step: Exact) -> Array:
        own = budgeted(step, computation, computation, is_gradient=False)
        return (np.abs(own.value) <= own.budget).reshape(own.shape)

    kink = exact.kink and exact.kink.located(may_be_zero)
    if discrete := is_discrete(exact.value):
        storage = computation = FORMATS["float64"]
    value = flat(as_float64(exact.value))
    sizes = np.abs(value)
    largest = sizes.max(initial=0)
    finite = None if largest < np.inf else np.isfinite(value)
    remainder = None
    if exact.value.dtype == WIDEST:
        remainder = as_float64(flat(exact.value) - value)
        remainder = remainder if finite is None else np.where(finite, remainder, 0)

    scale = np.minimum(exact.scale, _LARGEST)
    budget = _by_scale(scale, exact.cond, computation)
    if computation.is_half and exact.lost:
        u = computation.eps / 2
        sharp = _by_steps(u, exact.lost(u), sizes.reshape(shape))
        sharp += _by_scale(scale, exact.cond, computation.accumulator)
        if kink:  # whose steps are not those of the slope that the definition chose
            sharp = np.where(kink.where, budget, sharp)
        budget = np.fmin(budget, sharp)
    if not is_nothing(exact.drift):
        budget = budget + exact.drift
    if exact.ceiling is not None:
        budget = np.minimum(budget, exact.ceiling)
    underflow = lost_in_underflow(computation) * np.minimum(exact.gain, _LARGEST)
    budget = flat(budget + underflow)
    terms = sizes if exact.terms is None else np.minimum(flat(exact.terms), _LARGEST)
    accurate_share = (1 if computation.is_half else 4) * computation.eps
    accurate = np.maximum(accurate_share * terms, computation.smallest_subnormal)
    if not storage.holds(computation):  # the result is rounded once more, to be stored
        last_rounding = storage.ulp(value) / 2 + storage.smallest_normal * storage.may_flush
        budget, accurate = budget + last_rounding, accurate + last_rounding

    if kink and np.any(kink.where):
        kink = Kink(*map(flat, (kink.where, kink.low, kink.high, kink.unit)))
        accurate = np.where(kink.where, accurate_share * flat(scale), accurate)
    else:
        kink = None
    judged = None if exact.judged is None or np.all(exact.judged) else flat(exact.judged)
    if finite is not None:  # nothing but the same infinity is near an infinity
        budget = np.where(finite, budget, storage.smallest_normal)
        accurate = np.where(finite, accurate, storage.smallest_normal)
        if is_gradient:
            judged = ~np.isnan(value) & (True if judged is None else judged)
    if judged is not None:  # its scales may be NaN, which would fail any comparison
        budget, accurate = (np.where(judged, bound, 1.0) for bound in (budget, accurate))
    return Truth(
        storage,
        discrete,
        shape,
        value,
        remainder,
        accurate=np.minimum(accurate, budget),
        budget=budget,
        hardware=flat(underflow if is_nothing(exact.drift) else exact.drift + underflow),
        kink=kink,
        judged=judged,
        is_plain=not kink and judged is None and largest <= storage.max,
    )


def _by_scale(scale: Array, cond: Array | float, computation: Format) -> Array:
    roundings = 4 if computation.is_half else 16
    if is_nothing(cond):
        return roundings * computation.eps * scale
    conditioning = roundings * computation.accumulator.eps * cond
    return roundings * computation.eps * scale + np.fmin(conditioning, scale * _MOST_CONDITIONING)


def _by_steps(u: float, lost: Array | float, sizes: Array) -> Array:
    """The last step rounds the result itself, so its half ulp is known, and always allowed."""
    earlier = np.maximum(lost - u * sizes, 0) * _HIGHER_ORDERS
    return earlier + half_ulp(u, sizes + earlier)


def lost_in_underflow(format: Format) -> float:
    return format.smallest_normal if format.may_flush else 2 * format.smallest_subnormal

"""Softmax and its relatives, on the distribution that cross-entropy shares with them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Exact, Undefined
from opgauge.ops.families.logits import SOFTMAX_FAMILIES, SOFTMIN_FAMILIES
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.rounding import Lost, half_ulp, levels, nothing, saturating
from opgauge.ops.tensors import PREDICTION
from opgauge.ops.validation import require_axis
from opgauge.ops.wide import EXP_GAIN, as_float64, drift, magnitude, product, sum_error, total

_NO_MASS = 1e300
"""A finite stand-in for a masked class's gap, so that its product with a p of 0 is 0."""


class Distribution:
    """The softmax of `logits` along `axis`.

    The largest class is kept out of every sum, so that 1 - p and log p of a confident row
    keep their relative precision.
    """

    def __init__(self, logits: Array, axis: int) -> None:
        if logits.shape[axis] == 0:
            raise Undefined("there are no classes")
        self.axis = axis
        self._top = logits.argmax(axis, keepdims=True)
        largest = self._at_top(logits)
        self._shifted = logits - largest
        exps = np.exp(self._shifted)
        exps += exps * sum_error(logits, -largest)
        self._others = self._sum_of_others(exps)
        self.p = exps / (1 + self._others)
        self.drift, self.levels = drift(exps, axis), levels(logits.shape[axis])

        x = as_float64(logits)
        self._max = self._at_top(x)
        self.gap = self._max - x
        self.p64 = as_float64(self.p)
        magnitudes = np.where(np.isfinite(x), np.abs(x), 0)
        self.extent = magnitudes + self.sum(self.p64 * magnitudes)
        """The sizes of the two terms of x - logsumexp(x)."""
        self._lost: dict[tuple[str, float], Array] = {}

    @cached_property
    def _log_p(self) -> Exact:
        value = self._shifted - np.log1p(self._others)
        scale = 1 + self.gap + np.log1p(as_float64(self._others))
        return Exact(value, scale, cond=self.extent, drift=self.drift * scale)

    @property
    def log_p(self) -> Exact:
        """Not kept, as it refers to this object: a cycle would hold each chunk's arrays."""
        return replace(self._log_p, lost=self.in_log_p)

    def _in_exps(self, u: float) -> tuple[Array, Array, Array]:
        """What x - max loses; and, relative to their sizes, its exponentials and their sum."""
        gap = np.minimum(self.gap, _NO_MASS)
        shift = half_ulp(u, gap)
        exps = shift + u * (2 * gap + (gap > 0))  # in base 2, log2(e) and its product round too
        return shift, exps, self.sum(self.p64 * exps) + saturating(self.levels * u, self._others)

    def in_p(self, u: float) -> Array:
        """As exp(x - max) times the reciprocal of the sum."""
        if (key := ("p", u)) not in self._lost:
            _, exps, total = self._in_exps(u)
            self._lost[key] = self.p64 * (exps + total + 2 * u)
        return self._lost[key]

    def in_log_p(self, u: float) -> Array:
        """As x - max - log Σ, or as x - logsumexp(x)."""
        if (key := ("log p", u)) not in self._lost:
            shift, _, total = self._in_exps(u)
            log_sum = np.log1p(self._others)
            logsumexp = np.minimum(half_ulp(u, self._max + log_sum), log_sum)
            in_log_sum = total + half_ulp(u, log_sum) + logsumexp
            self._lost[key] = shift + in_log_sum + u * (self.gap + log_sum)
        return self._lost[key]

    def in_any_p(self, u: float) -> Array:
        """A backward pass may also rebuild p, as exp(log p)."""
        if (key := ("any p", u)) not in self._lost:
            self._lost[key] = np.fmax(self.in_p(u), self.p64 * (self.in_log_p(u) + u))
        return self._lost[key]

    def sum(self, values: Array) -> Array:
        return values.sum(self.axis, keepdims=True)

    def pullback(
        self, upstream: Array, sizes: Array | None = None, in_upstream: Lost = nothing
    ) -> Exact:
        """upstream - p·Σupstream: the gradient of log p. `sizes` are the upstream's scales."""
        own, others = self._at_top(upstream), self._sum_of_others(upstream)
        value = upstream - self.p * (own + others)
        self._set_top(value, (own * self._others - others) / (1 + self._others))

        magnitudes = magnitude(upstream)
        terms = magnitudes + self.p64 * self.sum(magnitudes)
        top_terms = magnitude(own * self._others) + self._sum_of_others(magnitudes)
        self._set_top(terms, top_terms * self._at_top(self.p64))

        sizes = magnitudes if sizes is None else sizes
        # p is often rebuilt as exp(log p), whose error grows with |log p|. And autodiff through
        # x - max(x) hands a largest class the rounding errors of the whole row.
        share = product(self.p64, np.asarray(self.log_p.scale)) + (self.gap == 0)
        scale = sizes + share * self.sum(sizes)

        def lost(u: float) -> Array:
            given = np.broadcast_to(in_upstream(u), value.shape)
            in_sum = self.sum(given) + self.levels * u * self.sum(magnitudes)
            # The sum is divided by the row's own, and multiplied.
            subtracted = magnitude(own + others) * (self.in_any_p(u) + 2 * u * self.p64)
            each = given + self.p64 * in_sum + subtracted + u * magnitude(value)
            return each + (self.gap == 0) * self.sum(each)

        return Exact(
            value,
            scale,
            terms=terms,
            cond=product(scale, self.extent),
            drift=self.drift * scale,
            gain=1 + EXP_GAIN * self.sum(magnitudes),
            lost=lost,
        )

    def _at_top(self, values: Array) -> Array:
        return np.take_along_axis(values, self._top, self.axis)

    def _set_top(self, values: Array, top: Array | int) -> None:
        np.put_along_axis(values, self._top, top, self.axis)

    def _sum_of_others(self, values: Array) -> Array:
        others = values.copy()
        self._set_top(others, 0)
        return total(others, self.axis)


def _along(axis: int, description: str) -> Convention:
    def define(plain: Definition, input: Array, dim: int) -> Answer:
        require_axis(input, axis)
        return plain(input, axis)

    return Convention(description, define, lambda axes: axes[axis : axis + 1 or None])


_LOGITS = {"input": replace(PREDICTION, masks=True)}
_OTHER_AXES = {
    "dim=-1": _along(-1, "class axis is last, whatever dim is"),
    "dim=1": _along(1, "class axis is 1"),
    "dim=0": _along(0, "class axis is 0"),
}


@op(
    families=SOFTMAX_FAMILIES,
    tensors=_LOGITS,
    along="dim",
    validate=require_axis,
    conventions=_OTHER_AXES,
)
def softmax(input: Array, dim: int = -1) -> Answer:
    """exp(x) / Σ exp(x), along dim"""
    row = Distribution(input, dim)
    p = row.p64
    scale = product(p, 1 + row.gap)

    def pullback(upstream: Array) -> dict[str, Exact]:
        sizes = magnitude(upstream)
        # Autodiff divides the upstream by the sum, subtracts, and multiplies by the exponential.
        gradient = row.pullback(
            row.p * upstream, scale * sizes, lambda u: sizes * (row.in_p(u) + 2 * u * p)
        )
        gain = gradient.gain + EXP_GAIN * sizes + p * row.sum(1 + sizes)
        return {"input": replace(gradient, gain=gain)}

    cond = product(p, row.extent)
    value = Exact(
        row.p,
        scale,
        cond=cond,
        drift=row.drift * scale,
        gain=EXP_GAIN,
        ceiling=p / 2,
        lost=row.in_p,
    )
    return Answer(value, pullback)


@op(
    families=SOFTMAX_FAMILIES,
    tensors=_LOGITS,
    along="dim",
    validate=require_axis,
    conventions=_OTHER_AXES,
)
def log_softmax(input: Array, dim: int = -1) -> Answer:
    """x - log Σ exp(x), along dim"""
    row = Distribution(input, dim)
    return Answer(row.log_p, lambda upstream: {"input": row.pullback(upstream)})


@op(families=SOFTMIN_FAMILIES, along="dim", validate=require_axis, conventions=_OTHER_AXES)
def softmin(input: Array, dim: int = -1) -> Answer:
    """exp(-x) / Σ exp(-x), along dim"""
    mirrored = softmax.define(-input, dim)
    return Answer(mirrored.value, lambda upstream: mirrored.pullback(-upstream))

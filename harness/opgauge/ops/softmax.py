"""Softmax and log-softmax, on the distribution that cross-entropy shares with them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Exact, Undefined
from opgauge.ops.families.logits import SOFTMAX_FAMILIES
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.validation import Mismatch
from opgauge.ops.wide import EXP_GAIN, as_float64, drift, magnitude, product, total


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
        self._shifted = logits - self._at_top(logits)
        exps = np.exp(self._shifted)
        self._others = self._sum_of_others(exps)
        self.p = exps / (1 + self._others)
        self.drift = drift(exps, axis)

        x = as_float64(logits)
        self.gap = self._at_top(x) - x
        self.p64 = as_float64(self.p)
        magnitudes = np.where(np.isfinite(x), np.abs(x), 0)
        self.extent = magnitudes + self.sum(self.p64 * magnitudes)
        """The sizes of the two terms of x - logsumexp(x)."""

    @cached_property
    def log_p(self) -> Exact:
        value = self._shifted - np.log1p(self._others)
        scale = 1 + self.gap + np.log1p(as_float64(self._others))
        return Exact(value, scale, cond=self.extent, drift=self.drift * scale)

    def sum(self, values: Array) -> Array:
        return values.sum(self.axis, keepdims=True)

    def pullback(self, upstream: Array, sizes: Array | None = None) -> Exact:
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
        return Exact(
            value,
            scale,
            terms=terms,
            cond=product(scale, self.extent),
            drift=self.drift * scale,
            gain=1 + EXP_GAIN * self.sum(magnitudes),
        )

    def _at_top(self, values: Array) -> Array:
        return np.take_along_axis(values, self._top, self.axis)

    def _set_top(self, values: Array, top: Array | int) -> None:
        np.put_along_axis(values, self._top, top, self.axis)

    def _sum_of_others(self, values: Array) -> Array:
        others = values.copy()
        self._set_top(others, 0)
        return total(others, self.axis)


def _dim_in_range(input: Array, dim: int) -> None:
    if not -input.ndim <= dim < input.ndim:
        raise Mismatch(f"dim {dim} is out of range for an input of shape {list(input.shape)}")


def _along(axis: int, description: str) -> Convention:
    def define(plain: Definition, input: Array, dim: int) -> Answer:
        _dim_in_range(input, axis)
        return plain(input, axis)

    return Convention(description, define)


_OTHER_AXES = {
    "dim=-1": _along(-1, "class axis is last, whatever dim is"),
    "dim=1": _along(1, "class axis is 1"),
    "dim=0": _along(0, "class axis is 0"),
}


@op(
    families=SOFTMAX_FAMILIES,
    along="dim",
    validate=_dim_in_range,
    conventions=_OTHER_AXES,
)
def softmax(input: Array, dim: int = -1) -> Answer:
    """exp(x) / Σ exp(x), along dim"""
    row = Distribution(input, dim)
    p = row.p64
    scale = product(p, 1 + row.gap)

    def pullback(upstream: Array) -> dict[str, Exact]:
        sizes = magnitude(upstream)
        gradient = row.pullback(row.p * upstream, scale * sizes)
        gain = gradient.gain + EXP_GAIN * sizes + p * row.sum(1 + sizes)
        return {"input": replace(gradient, gain=gain)}

    cond = product(p, row.extent)
    value = Exact(row.p, scale, cond=cond, drift=row.drift * scale, gain=EXP_GAIN, ceiling=p / 2)
    return Answer(value, pullback)


@op(families=SOFTMAX_FAMILIES, along="dim", validate=_dim_in_range, conventions=_OTHER_AXES)
def log_softmax(input: Array, dim: int = -1) -> Answer:
    """x - log Σ exp(x), along dim"""
    row = Distribution(input, dim)
    return Answer(row.log_p, lambda upstream: {"input": row.pullback(upstream)})

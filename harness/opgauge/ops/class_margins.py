"""Hinges on the gaps between the score of each label and those of the other classes."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Branch, Doubt, Exact, Kink, Reduction, Undefined, reduced
from opgauge.ops.conventions import ROW_REDUCTIONS, holding, times
from opgauge.ops.families.classes import CLASS_WEIGHTS
from opgauge.ops.families.margins import (
    MULTILABEL_FAMILIES,
    SCORE_FAMILIES,
    multilabel_probe,
    scores_probe,
)
from opgauge.ops.hinges import hinge, hinge_slope
from opgauge.ops.op import op
from opgauge.ops.rounding import is_inexact, levels, steps
from opgauge.ops.tensors import Tensor
from opgauge.ops.validation import Mismatch, require_rows, require_shape
from opgauge.ops.whole import once, uncut
from opgauge.ops.wide import as_float64, drift, finite, like, magnitude, total

_MOST_PAIRS = 2**24


class _Pairs:
    """Each label against each class, on the axes (rows, labels, classes)."""

    def __init__(self, scores: Array, labels: Array, margin: float) -> None:
        """A negative label is an empty place."""
        self.classes = scores.shape[-1]
        if np.any(labels >= self.classes):
            raise Undefined("a label is out of range")
        self._is_label = labels[..., None] == np.arange(self.classes)
        counts = (labels >= 0)[..., None] & ~self._is_label.any(-2, keepdims=True)
        own = np.take_along_axis(scores, np.maximum(labels, 0), -1)[..., None]
        others = scores[..., None, :]
        z = np.where(counts, (others - own) + like(scores, margin), -np.inf)
        # The margin may meet either score first, and that sum is rounded.
        first = abs(margin) + np.maximum(magnitude(own), magnitude(others))
        scale = finite(first + magnitude(z)) + abs(margin) * is_inexact(margin)
        terms = finite(abs(margin) + magnitude(others - own))
        self.argument = Exact(z, scale, terms, lost=steps(1, scale))

    def spread(self, pairs: Array, sign: int = 1) -> Array:
        """By class, the sum of its pairs. Those in which it is the label have this sign."""
        as_label = np.where(self._is_label, total(pairs, -1), 0)
        return total(pairs + sign * as_label, -2).squeeze(-2)

    def slopes(self, each: Exact) -> Exact:
        """Of a row's sum, from those of its pairs."""
        shape = self.argument.value.shape
        scale = self.spread(np.broadcast_to(each.scale, shape))
        sums = np.broadcast_to(drift(each.value, -1), (*shape[:-1], 1)).max(-2, initial=0)
        is_label = self._is_label.any(-2)
        additions = np.where(is_label, levels(shape[-1]), 0) + levels(shape[-2])

        def lost(u: float) -> Array:
            return self.spread(np.broadcast_to(each.loses(u), shape)) + additions * u * scale

        return Exact(
            self.spread(each.value, -1),
            scale,
            self.spread(each.sizes),
            drift=(sums * is_label + drift(each.value, -2).max(initial=0)) * scale,
            gain=1 + self.spread(np.ones(shape)),
            judged=~np.expand_dims(np.isnan(self.argument.value).any((-2, -1)), -1),
            lost=lost,
        )

    def located(self, may_be_zero: Doubt) -> Kink:
        """Each pair in doubt may count or not."""
        in_doubt = may_be_zero(self.argument)
        surely = self.spread(1.0 * ((self.argument.value > 0) & ~in_doubt), -1)
        perhaps = self.spread(1.0 * in_doubt, -1)
        return Kink(perhaps != 0, surely + np.minimum(perhaps, 0), surely + np.maximum(perhaps, 0))


def _squared(hinges: Exact) -> Exact:
    size = magnitude(hinges.value)
    # An error e in h moves h² by 2·h·e + e², and e is at most a 16th of the scale.
    scale = np.asarray(hinges.scale) * (2 * size + hinges.scale / 16)
    return Exact(
        hinges.value**2,
        scale,
        hinges.sizes**2,
        lost=lambda u: hinges.loses(u) * (2 * size + hinges.loses(u)) + u * size * size,
    )


def _margins(pairs: _Pairs, p: int, weights: Array | None, reduction: Reduction) -> Answer:
    each = hinge(pairs.argument)
    if p == 1:
        slopes = replace(pairs.slopes(hinge_slope(pairs.argument)), kink=Branch(pairs.located))
    else:
        each, slopes = _squared(each), pairs.slopes(each.times(like(each.value, 2), roundings=0))
    one, classes = like(each.value, 1), like(each.value, pairs.classes)
    losses = each.summed(one, -1).summed(classes, -1).rounded(2)  # the divisor and the quotient
    slopes, shares = slopes.reused(), (one if weights is None else weights) / classes
    # Each pair's share of a small upstream may underflow before the shares are summed.
    factor_gain = (slopes.gain + slopes.scale) * (1 + as_float64(shares)[..., None])
    return reduced(
        losses if weights is None else losses.times(weights),
        lambda upstream: slopes.times((upstream * shares)[..., None], factor_gain, roundings=4),
        reduction,
    )


def _one_label_each(input: Array, target: Array, weight: Array | None, **_: object) -> None:
    require_rows("input", input)
    require_shape("target", target, input.shape[:-1])
    require_shape("weight", weight, input.shape[-1:])


_SCORES = Tensor("n c", gradient=True, masks=True)
_OF_ROWS: dict[str, Any] = {"outputs": {"value": Tensor("n", gradient=True)}, "ranks": (2,)}
_CONVENTIONS = {
    **ROW_REDUCTIONS,
    "class-sum": times("the classes are summed, not averaged", lambda input, **_: input.shape[-1]),
}


@op(
    families=SCORE_FAMILIES,
    companions={"weight": CLASS_WEIGHTS},
    tensors={"input": _SCORES, "target": Tensor("n", "index", into="c"), "weight": Tensor("c")},
    validate=_one_label_each,
    probe=scores_probe,
    **_OF_ROWS,
    conventions={
        **_CONVENTIONS,
        "p=1": holding("p is ignored", p=1),
        "margin=1": holding("margin is ignored", margin=1.0),
        "no-weight": holding("weight is ignored", weight=None),
    },
)
def multi_margin_loss(
    input: Array,
    target: Array,
    p: Literal[1, 2] = 1,
    margin: float = 1.0,
    weight: Array | None = None,
    *,
    reduction: Reduction = "mean",
) -> Answer:
    """weight[t]·Σ max(margin - x[t] + x[i], 0)^p / C, over the classes i other than t"""
    if np.any(target < 0):
        raise Undefined("a label is out of range")
    pairs = _Pairs(input, target[..., None], margin)
    return _margins(pairs, p, None if weight is None else np.asarray(weight[target]), reduction)


def _is_listed(target: Array) -> Array:
    return np.logical_and.accumulate(target >= 0, -1)


def _most_labels(target: Array) -> int:
    return once("labels", lambda: int(_is_listed(uncut("target", target)).sum(-1).max(initial=1)))


def _listed(target: Array) -> Array:
    """The labels before each row's first negative one, without the places that no row uses."""
    return np.where(_is_listed(target), target, -1)[..., : _most_labels(target)]


def _lists_fit(input: Array, target: Array, **_: object) -> None:
    require_rows("input", input)
    require_shape("target", target, input.shape)
    if (pairs := input.size * _most_labels(target)) > _MOST_PAIRS:
        raise Mismatch(f"{pairs:,} pairs of a label and a class pass the limit of {_MOST_PAIRS:,}")


@op(
    families=MULTILABEL_FAMILIES,
    tensors={"input": _SCORES, "target": Tensor("n c", "index", into="c")},
    validate=_lists_fit,
    probe=multilabel_probe,
    fixed_axes=frozenset("c"),
    **_OF_ROWS,
    conventions=_CONVENTIONS,
)
def multilabel_margin_loss(input: Array, target: Array, *, reduction: Reduction = "mean") -> Answer:
    """Σ max(1 - x[j] + x[i], 0) / C, over the labels j and the classes i that are not labels

    A row of `target` lists its labels, and ends at its first -1.
    """
    return _margins(_Pairs(input, _listed(target), 1.0), 1, None, reduction)

"""Losses over classes, which lie on axis 1, or on axis 0 of an input without a batch."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from opgauge.core.arrays import Array, is_discrete
from opgauge.ops.answer import (
    Answer,
    Exact,
    Gradients,
    Kink,
    Reduction,
    Undefined,
    computed,
    reduced,
)
from opgauge.ops.conventions import SUM_NOT_MEAN, holding, moved_channels, reducing
from opgauge.ops.families.classes import (
    CLASS_FAMILIES,
    CLASS_WEIGHTS,
    NLL_FAMILIES,
    TARGETS,
    class_axis,
)
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.probes import class_probe
from opgauge.ops.rounding import steps
from opgauge.ops.softmax import Distribution
from opgauge.ops.tensors import CLASS_INDICES, PER_CHANNEL, Tensor
from opgauge.ops.validation import Mismatch, require_shape
from opgauge.ops.wide import as_float64, drift, like, magnitude, product, total


def _classes_fit(input: Array, target: Array, weight: Array | None, **_: object) -> None:
    if input.ndim == 0:
        raise Mismatch("input needs an axis of classes")
    axis = class_axis(input.shape)
    positions = input.shape[:axis] + input.shape[axis + 1 :]
    if is_discrete(target):
        require_shape("target, as class indices,", target, positions)
    else:
        require_shape("target, as probabilities,", target, input.shape)
    require_shape("weight", weight, (input.shape[axis],))


class _Labels:
    """Class indices, with the class axis kept at length 1."""

    def __init__(self, input: Array, target: Array, weight: Array | None, ignore: int) -> None:
        self.axis = class_axis(input.shape)
        classes = input.shape[self.axis]
        if classes == 0:
            raise Undefined("there are no classes")
        target = np.expand_dims(target, self.axis)
        self.kept = target != ignore
        self.index = np.where(self.kept, target, 0)
        if np.any((self.index < 0) | (self.index >= classes)):
            raise Undefined("a label is out of range")
        chosen = like(input, 1) if weight is None else weight[self.index]
        self.weights = np.where(self.kept, chosen, 0)
        self._shape = input.shape

    def scatter(self, values: Array) -> Array:
        """`values` at each label, and zero at the other classes."""
        dense = np.zeros(self._shape, values.dtype)
        np.put_along_axis(dense, self.index, values, self.axis)
        return dense


def _with_class_axis(upstream: Array, axis: int) -> Array:
    return np.expand_dims(upstream, axis) if upstream.ndim else upstream


def _rows(input: Array, **_: Any) -> int:
    return input.size // input.shape[class_axis(input.shape)]


def _kept_rows(input: Array, target: Array, ignore_index: int, **_: Any) -> int:
    return int(np.sum(target != ignore_index)) if is_discrete(target) else _rows(input)


def _with_ignored_rows(
    input: Array, target: Array, weight: Array | None, ignore_index: int, **_: Any
) -> Any:
    if not is_discrete(target):
        return _rows(input)
    labels = _Labels(input, target, weight, ignore_index)
    return total(labels.weights) + int(np.sum(~labels.kept))


def _classes_last(plain: Definition, input: Array, target: Array, **rest: Any) -> Answer:
    axis = class_axis(input.shape)
    input = np.moveaxis(input, -1, axis)
    target = target if is_discrete(target) else np.moveaxis(target, -1, axis)
    _classes_fit(input, target, rest["weight"])
    answer = plain(input, target, **rest)

    def moved_back(exact: Any) -> Exact:
        gradient: Any = computed(exact)
        arrays = {k: v for k, v in vars(gradient).items() if np.ndim(v) == input.ndim}
        moved: dict[str, Any] = {k: np.moveaxis(v, axis, -1) for k, v in arrays.items()}
        moved["lost"] = lambda u: np.moveaxis(gradient.lost(u), axis, -1)
        return replace(gradient, **moved)

    def pullback(upstream: Array) -> Gradients:
        return {k: partial(moved_back, exact) for k, exact in answer.pullback(upstream).items()}

    return Answer(answer.value, pullback)


def _smoothing_the_others(
    plain: Definition, input: Array, label_smoothing: float, **rest: Any
) -> Answer:
    classes = input.shape[class_axis(input.shape)]
    if classes < 2:
        raise Undefined("there are no other classes")
    return plain(input, label_smoothing=label_smoothing * classes / (classes - 1), **rest)


_TENSORS = {
    "input": replace(PER_CHANNEL, masks=True),
    "target": CLASS_INDICES,
    "weight": Tensor("c"),
}
_CLASS_LOSS: dict[str, Any] = {
    "outputs": {"value": Tensor("n ...", gradient=True)},
    "validate": _classes_fit,
    "ranks": (2, 3, 4),
    "probe": class_probe,
}
_BY_BATCH = "mean divides by the batch size, not the sum of the weights"
_CONVENTIONS = {
    **SUM_NOT_MEAN,
    "mean-not-sum": reducing("mean, not sum", "sum", _kept_rows),
    "ignored-counted": reducing("ignored rows are counted in the mean", "mean", _with_ignored_rows),
    "kept-mean": reducing(_BY_BATCH, "mean", _kept_rows),
    "batch-mean": reducing(f"{_BY_BATCH}, and ignored rows are counted", "mean", _rows),
    "classes-last": Convention("class axis is last", _classes_last, moved_channels),
    "no-weight": holding("weight is ignored", weight=None),
}


@op(
    families=NLL_FAMILIES,
    companions={"weight": CLASS_WEIGHTS},
    tensors=_TENSORS,
    **_CLASS_LOSS,
    conventions=_CONVENTIONS,
)
def nll_loss(
    input: Array,
    target: Array,
    weight: Array | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> Answer:
    """-weight[t]·x[t]; the mean divides by the sum of the kept weight[t]"""
    labels = _Labels(input, target, weight, ignore_index)
    picked = np.take_along_axis(input, labels.index, labels.axis)
    losses = -product(labels.weights, picked).squeeze(labels.axis)
    gain, products = 1 + magnitude(labels.weights), int(weight is not None)

    def gradient(upstream: Array) -> Exact:
        slopes = -labels.weights * _with_class_axis(upstream, labels.axis)
        sizes = labels.scatter(magnitude(slopes))
        return Exact(labels.scatter(slopes), sizes, gain=gain, lost=steps(products, sizes))

    size = magnitude(losses)
    exact = Exact(losses, size, gain=gain.squeeze(labels.axis), lost=steps(products, size))
    return reduced(exact, gradient, reduction, labels.weights)


@op(
    families=CLASS_FAMILIES,
    companions={"weight": CLASS_WEIGHTS, "target": TARGETS},
    tensors={
        **_TENSORS,
        "target": replace(CLASS_INDICES, optional_gradient=True, otherwise=Tensor("n c ...")),
    },
    # Smoothing puts mass on every class, which makes the loss of a masked one infinite.
    admits_masks=lambda params: not params.get("label_smoothing"),
    **_CLASS_LOSS,
    conventions={
        **_CONVENTIONS,
        "no-smoothing": holding("label_smoothing is ignored", label_smoothing=0.0),
        "smoothing-others": Convention(
            "label smoothing is spread over the other C - 1 classes", _smoothing_the_others
        ),
    },
)
def cross_entropy(
    input: Array,
    target: Array,
    weight: Array | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: Annotated[float, Ge(0), Le(1)] = 0.0,
) -> Answer:
    """-Σ weight[c]·q[c]·log_softmax(x)[c], where q = (1 - label_smoothing)·t + label_smoothing/C

    The mean divides by the kept weights for class indices, by the count for probabilities.
    """
    axis = class_axis(input.shape)
    mass, kept, shares = target, np.asarray(True), None
    if is_discrete(target):
        labels = _Labels(input, target, weight, ignore_index)
        mass, kept, shares = labels.scatter(like(input, labels.kept)), labels.kept, labels.weights
    row = Distribution(np.where(kept, input, 0), axis)
    if label_smoothing:
        smoothing = like(input, label_smoothing)
        mass = np.where(kept, (1 - smoothing) * mass + smoothing / input.shape[axis], 0)
    if weight is not None:
        mass = mass * weight.reshape(-1, *[1] * (input.ndim - axis - 1))

    sizes, log_p = magnitude(mass), row.log_p
    addends = product(mass, log_p.value)
    scale = row.sum(product(sizes, np.asarray(log_p.scale)))
    dense = label_smoothing or not is_discrete(target)
    class_drift = drift(addends, axis) if dense else np.asarray(0.0)
    # Smoothing rounds its constant, that one's complement or share, a product and a sum.
    mass_roundings = 4 * bool(label_smoothing) + (weight is not None)

    def in_losses(u: float) -> Array:
        products_and_sum = 1 + row.levels if dense else 0
        mixing = (mass_roundings + products_and_sum) * u * magnitude(addends)
        return row.sum(product(sizes, row.in_log_p(u)) + mixing).squeeze(axis)

    losses = Exact(
        -total(addends, axis).squeeze(axis),
        scale.squeeze(axis),
        cond=row.sum(product(sizes, row.extent)).squeeze(axis),
        drift=((row.drift + class_drift) * scale).squeeze(axis),
        gain=1 + row.sum(sizes).squeeze(axis),
        lost=in_losses,
    )

    def gradient(upstream: Array) -> Exact:
        # The upstream may meet the mass first, and their product is rounded.
        slopes = row.pullback(mass, in_upstream=steps(mass_roundings + 1, sizes))
        mass_drift = (drift(mass, axis) if dense else 0.0) * slopes.scale
        # Each class's share of a small upstream may underflow before the shares are summed.
        factor_gain = slopes.scale + row.p64 * row.sum(sizes > 0)
        slopes = replace(slopes, drift=slopes.drift + mass_drift)
        return slopes.times(-_with_class_axis(upstream, axis), factor_gain)

    def target_gradient(upstream: Array) -> Exact:
        # A target of 0 sits on the edge of the domain, where 0 is a subgradient too.
        edge = Kink(target == 0, as_float64(log_p.value), 0.0)
        slopes = replace(log_p, judged=np.isfinite(log_p.scale), kink=edge)
        if weight is not None:
            slopes = slopes.times(weight.reshape(-1, *[1] * (input.ndim - axis - 1)))
        factor = (like(input, label_smoothing) - 1) * _with_class_axis(upstream, axis)
        return slopes.times(factor, roundings=3 if label_smoothing else 1)

    others = {"target": target_gradient} if shares is None else None
    return reduced(losses, gradient, reduction, shares, others)

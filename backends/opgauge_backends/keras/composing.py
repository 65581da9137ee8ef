"""What Keras lacks is composed from these, in `keras.ops`, so that it runs on any framework."""

from typing import Any

import keras

Tensor = Any


def dtype_of(x: Tensor) -> str:
    return keras.backend.standardize_dtype(x.dtype)


def widen(x: Tensor) -> Tensor:
    """Composed ops work in float32 at least."""
    return x if dtype_of(x) == "float64" else keras.ops.cast(x, "float32")


def reduce(losses: Tensor, reduction: str, shares: Tensor = None) -> Tensor:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return keras.ops.sum(losses)
    if shares is None:
        return keras.ops.mean(losses)
    return keras.ops.sum(losses) / keras.ops.sum(widen(shares))


def weighted(losses: Tensor, weight: Tensor) -> Tensor:
    return losses if weight is None else widen(losses) * widen(weight)


def times(factor: Tensor, values: Tensor) -> Tensor:
    """A product in which 0·inf is 0."""
    return factor * keras.ops.where(factor == 0, keras.ops.zeros_like(values), values)


def classes_last(x: Tensor) -> Tensor:
    return x if len(x.shape) < 3 else keras.ops.moveaxis(x, 1, -1)


def kept_labels(target: Tensor, ignore_index: int | None) -> Tensor:
    return keras.ops.ones_like(target, "bool") if ignore_index is None else target != ignore_index

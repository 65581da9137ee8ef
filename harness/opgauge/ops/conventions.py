"""Departures from the mathematics that several ops share. Each op lists those that apply to it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, is_discrete
from opgauge.ops.answer import Answer, Exact, Gradients, Undefined, computed
from opgauge.ops.op import Convention, Definition
from opgauge.ops.whole import once, uncut
from opgauge.ops.wide import like


def scaled(answer: Answer, factor: Array) -> Answer:
    """The factor is rounded, and so is its product."""

    def pullback(upstream: Array) -> Gradients:
        gradients = answer.pullback(upstream * factor).items()
        return {name: partial(_rounded_twice, gradient) for name, gradient in gradients}

    return Answer(answer.value.times(factor, roundings=2), pullback)


def _rounded_twice(gradient: Exact | Callable[[], Exact]) -> Exact:
    return computed(gradient).rounded(2)


def _lead(arguments: Mapping[str, Any]) -> Array:
    return next(iter(arguments.values()))


def _of_whole_call(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With all of the indices, and zeros in the whole shape of the first tensor."""
    name, lead = next(iter(arguments.items()))
    arrays = ((k, v) for k, v in arguments.items() if isinstance(v, np.ndarray))
    indices = {k: uncut(k, array) for k, array in arrays if is_discrete(array)}
    zeros = np.broadcast_to(like(lead, 0), uncut(name, lead).shape)
    return {**arguments, **indices, name: zeros, "input": zeros}


def moved_channels(axes: list[str]) -> list[str]:
    """The axes that take each other's places if the channels come last."""
    return axes[1:] if len(axes) > 2 else []


def holding(description: str, **held: Any) -> Convention:
    """The op with some parameters at fixed values, whatever is asked for."""
    return Convention(description, lambda plain, **arguments: plain(**arguments | held))


def times(description: str, factor: Callable[..., float]) -> Convention:
    """The op times a number, which `factor` makes of the arguments."""

    def define(plain: Definition, **arguments: Any) -> Answer:
        return scaled(plain(**arguments), like(_lead(arguments), factor(**arguments)))

    return Convention(description, define)


def reducing(description: str, reduction: str, divisor: Callable[..., Any]) -> Convention:
    """For `reduction`, the sum is divided by what `divisor` makes of the arguments.

    It gets the shape of the first tensor in `input`, whatever the op calls that.
    """

    def define(plain: Definition, **arguments: Any) -> Answer:
        if arguments["reduction"] != reduction:
            return plain(**arguments)
        if not (lead := _lead(arguments)).ndim:
            raise Undefined("a scalar has no axes")
        by = like(lead, 0) + once(description, lambda: divisor(**_of_whole_call(arguments)))
        return scaled(plain(**arguments | {"reduction": "sum"}), 1 / by)

    return Convention(description, define)


def both(outer: Convention, inner: Convention) -> Convention:
    def define(plain: Definition, **arguments: Any) -> Answer:
        return outer.define(partial(inner.define, plain), **arguments)

    def whole_axes(axes: list[str]) -> list[str]:
        return outer.whole_axes(axes) + inner.whole_axes(axes)

    return Convention(f"{inner.description}, and {outer.description}", define, whole_axes)


SUM_NOT_MEAN = {"sum-not-mean": reducing("sum, not mean", "mean", lambda **_: 1)}
ROW_REDUCTIONS = {
    **SUM_NOT_MEAN,
    "mean-not-sum": reducing("mean, not sum", "sum", lambda input, **_: input[..., 0].size),
}
"""Of a loss that has one number for each row along the last axis."""
ELEMENTWISE_REDUCTIONS = {
    **SUM_NOT_MEAN,
    "mean-not-sum": reducing("mean, not sum", "sum", lambda input, **_: input.size),
    "batch-mean": reducing(
        "mean divides by the batch size, not the number of elements",
        "mean",
        lambda input, **_: len(input),
    ),
    "last-axis-mean": reducing(
        "the last axis is averaged before the sum", "sum", lambda input, **_: input.shape[-1]
    ),
}

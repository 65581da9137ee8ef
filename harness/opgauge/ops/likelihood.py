"""The negative log-likelihoods of a Poisson and of a normal distribution."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from opgauge.core.arrays import Array
from opgauge.ops.answer import (
    Answer,
    Exact,
    Kink,
    Reduction,
    Undefined,
    elementwise_loss,
    reduced,
)
from opgauge.ops.conventions import ELEMENTWISE_REDUCTIONS, holding
from opgauge.ops.families.likelihoods import (
    GAUSSIAN_FAMILIES,
    POISSON_FAMILIES,
    SHARED_VARIANCES,
    gaussian_probe,
    poisson_probe,
)
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.rounding import is_at, nothing, steps
from opgauge.ops.tensors import PREDICTION, TARGET
from opgauge.ops.validation import require_shape
from opgauge.ops.whole import sums, uncut
from opgauge.ops.wide import EXP_GAIN, as_float64, like, magnitude, pi, product

_WITHOUT_CONSTANT = {"not-full": holding("full is ignored", full=False)}


def _stirling(count: Array) -> tuple[Array, Array, Array]:
    """For a count above 1: about log(count!), the sizes of its terms, and its derivative."""
    is_added = count > 1
    t = np.where(is_added, count, 1)
    first, last = t * np.log(t), np.log(2 * pi(t) * t) / 2
    value, terms, slope = first - t + last, magnitude(first + t + last), np.log(t) + 1 / (2 * t)
    return np.where(is_added, value, 0), is_added * terms, np.where(is_added, slope, 0)


def _from_logarithm(x: Array, t: Array) -> tuple[Exact, Exact]:
    """The rate less t times its logarithm, and the slope of that."""
    rate = np.exp(x)
    size, cond = magnitude(rate), product(magnitude(rate), magnitude(x))
    loss = np.where(x == np.inf, x, rate - product(t, x))
    terms, slope_terms = size + magnitude(product(t, x)), size + magnitude(t)
    in_slope = steps(1, size + slope_terms)
    return (
        Exact(loss, terms, terms, cond, gain=1 + EXP_GAIN, lost=steps(1, terms + magnitude(loss))),
        Exact(rate - t, slope_terms, slope_terms, cond, gain=EXP_GAIN, lost=in_slope),
    )


def _from_rate(rate: Array, t: Array, shifted: Array) -> tuple[Exact, Exact]:
    if np.any(shifted < 0):
        raise Undefined("a rate is negative")
    second, ratio = product(t, np.log(shifted)), product(t, 1 / shifted)
    loss = np.where(rate == np.inf, rate, rate - second)
    terms, slope_terms = magnitude(rate) + magnitude(second), 1 + magnitude(ratio)
    # Rounding eps and its sum moves the logarithm by two roundings of size 1.
    in_loss = steps(1, 2 * magnitude(t) + 2 * magnitude(second) + magnitude(loss))
    return (
        Exact(loss, terms + magnitude(t), terms, gain=2.0, lost=in_loss),
        Exact(1 - ratio, slope_terms, slope_terms, lost=steps(1, 4 * slope_terms - 3)),
    )


@op(
    families=POISSON_FAMILIES,
    tensors={"target": TARGET},
    validate=lambda input, target, **_: require_shape("target", target, input.shape),
    probe=poisson_probe,
    conventions={
        **ELEMENTWISE_REDUCTIONS,
        **_WITHOUT_CONSTANT,
        "eps=1e-7": holding("eps is 1e-7", eps=1e-7),
        "logarithms": holding("the input is always a logarithm", log_input=True),
    },
)
def poisson_nll_loss(
    input: Array,
    target: Array,
    log_input: bool = True,
    full: bool = False,
    *,
    eps: Annotated[float, Ge(0)] = 1e-8,
    reduction: Reduction = "mean",
) -> Answer:
    """exp(x) - t·x, or without log_input x - t·log(x + eps)

    `full` adds t·log t - t + log(2π·t)/2, where t is above 1.
    """
    shifted = input + like(input, eps)
    short, slopes = (
        _from_logarithm(input, target) if log_input else _from_rate(input, target, shifted)
    )
    slopes = replace(slopes, judged=np.isfinite(input))
    constant, terms, constant_slope = _stirling(target * full)
    losses = replace(
        short,
        value=short.value + constant,
        scale=short.scale + terms,
        terms=short.sizes + terms,
        lost=lambda u: short.loses(u) + u * (4 * terms + (terms > 0) * short.sizes),
    )

    def target_slopes() -> Exact:
        log_rate = input if log_input else np.log(shifted)
        # Autodiff through t·log t - t adds 1 and subtracts it.
        terms = magnitude(log_rate) + magnitude(constant_slope) + 2 * (constant_slope > 0)
        judged = np.isfinite(log_rate) & ~(full & (target == 1))  # where the loss jumps
        lost = nothing if log_input and not full else None
        return Exact(
            constant_slope - log_rate, terms + (not log_input), terms, judged=judged, lost=lost
        )

    # Autodiff multiplies the upstream by t, and then divides that by the rate.
    factor_gain = None if log_input else (1 + magnitude(target)) * (1 + 1 / magnitude(shifted))
    return elementwise_loss(
        losses, slopes, reduction, factor_gain=factor_gain, target_slopes=target_slopes
    )


def _variances_fit(input: Array, target: Array, var: Array, **_: object) -> None:
    require_shape("target", target, input.shape)
    shape = input.shape
    shared = [(*shape[:axis], 1, *shape[axis + 1 :]) for axis in range(input.ndim)]
    require_shape("var", var, shape, shape[:-1], *shared)


def _gaussian(
    input: Array, target: Array, var: Array, full: bool, eps: float, reduction: Reduction
) -> Answer:
    """The variance's gradient ignores the clamp."""
    if np.any(var < 0):
        raise Undefined("a variance is negative")
    given = var.reshape(var.shape + (1,) * (input.ndim - var.ndim))
    lengths = zip_longest(uncut("var", var).shape, uncut("input", input).shape, fillvalue=1)
    shared = [axis for axis, (own, length) in enumerate(lengths) if own != length]
    v = np.broadcast_to(np.where(given < eps, like(var, eps), given), input.shape)
    error, constant = input - target, np.log(2 * pi(input)) / 2 * full
    ratio, log_v, inverse = error * error / v, np.log(v), 1 / as_float64(v)
    terms = (magnitude(log_v) + magnitude(ratio)) / 2 + float(constant)
    # The difference twice, its square, eps, a reciprocal and a product; eps and the logarithm.
    steps_in_halves = 6 * magnitude(ratio) + (given < eps) + magnitude(log_v)
    losses = Exact(
        (log_v + ratio) / 2 + constant,
        0.5 + terms,
        terms,
        gain=2 + inverse,
        lost=steps(1, steps_in_halves / 2 + (1 + 2 * full) * terms),
    )
    size = magnitude(error / v)
    slopes = Exact(error / v, size, gain=2 + inverse, lost=steps(4, size)).reused()
    either_order = 2 * (1 + magnitude(error)) * (1 + inverse)

    def of_input(upstream: Array) -> Exact:
        return slopes.times(upstream, either_order)

    def of_var(upstream: Array) -> Exact:
        terms = (1 + magnitude(ratio)) * inverse / 2
        gain = (1 + inverse) * (1 + inverse + error.astype(np.float64) ** 2)
        each = Exact((1 - ratio) / v / 2, terms, terms, gain=gain).times(upstream, gain + 4 * terms)
        for axis in shared:  # one at most
            each = each.summed(like(var, 1), axis, sums())
        arrays: dict[str, Any] = {k: a for k, a in vars(each).items() if np.ndim(a)}
        return replace(each, **{name: a.reshape(var.shape) for name, a in arrays.items()})

    others = {"target": lambda upstream: of_input(-upstream), "var": of_var}
    return reduced(losses, of_input, reduction, others=others)


def _through_the_clamp(plain: Definition, **arguments: Any) -> Answer:
    return _gaussian(**arguments)


def _clamped(gradient: Any, var: Array, eps: float) -> Exact:
    free = gradient()
    ends = as_float64(free.value)
    edge = Kink(is_at(var, eps), np.minimum(ends, 0), np.maximum(ends, 0))
    is_held = (var < eps) & ~edge.where
    return replace(
        free,
        value=np.where(var < eps, 0, free.value),
        scale=np.where(is_held, 0, free.scale),
        kink=edge,
    )


@op(
    families=GAUSSIAN_FAMILIES,
    companions={"var": SHARED_VARIANCES},
    tensors={"target": TARGET, "var": replace(PREDICTION, lacks_last=True)},
    validate=_variances_fit,
    degree=2,
    probe=gaussian_probe,
    conventions={
        "unclamped-gradient": Convention(
            "a variance below eps has the gradient of one at eps, and not 0", _through_the_clamp
        ),
        **ELEMENTWISE_REDUCTIONS,
        **_WITHOUT_CONSTANT,
        "eps=1e-6": holding("eps is ignored", eps=1e-6),
    },
)
def gaussian_nll_loss(
    input: Array,
    target: Array,
    var: Array,
    full: bool = False,
    eps: Annotated[float, Ge(0)] = 1e-6,
    reduction: Reduction = "mean",
) -> Answer:
    """(log v + (x - t)²/v) / 2, where v = max(var, eps); `full` adds log(2π)/2"""
    answer = _gaussian(input, target, var, full, eps, reduction)

    def pullback(upstream: Array) -> dict[str, Any]:
        gradients = answer.pullback(upstream)
        return gradients | {"var": partial(_clamped, gradients["var"], var, eps)}

    return Answer(answer.value, pullback)

"""Binary cross-entropy, on probabilities and on logits."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.activations import logistic, soft_ramp
from opgauge.ops.answer import Answer, Exact, Kink, Reduction, Undefined, elementwise_loss
from opgauge.ops.conventions import ELEMENTWISE_REDUCTIONS, holding
from opgauge.ops.families.binary import (
    BINARY_LOGIT_FAMILIES,
    BROADCAST_WEIGHTS,
    POSITIVE_WEIGHTS,
    PROBABILITY_FAMILIES,
)
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.probes import binary_logit_probe, probability_probe
from opgauge.ops.rounding import in_softplus_slope, saturating, steps
from opgauge.ops.tensors import TARGET
from opgauge.ops.validation import require_broadcast, require_shape
from opgauge.ops.wide import WIDEST, as_float64, like, magnitude, product

_LOG_FLOOR = -100


def _weights_broadcast(
    input: Array, target: Array, weight: Array | None, pos_weight: Array | None = None, **_: object
) -> None:
    require_shape("target", target, input.shape)
    require_broadcast("weight", weight, input.shape)
    require_broadcast("pos_weight", pos_weight, input.shape)


def _require_probabilities(name: str, values: Array) -> None:
    if not np.all((values >= 0) & (values <= 1)):
        raise Undefined(f"{name} is outside [0, 1]")


def _is_soft(target: Array) -> Array:
    return (target > 0) & (target < 1)


def _log_loss(p: Array, t: Array, log_floor: float) -> tuple[Exact, Exact]:
    _require_probabilities("a probability", p)
    _require_probabilities("a target", t)
    log_p, log_not_p = _logs(p, log_floor)
    loss = -product(t, log_p) - product(1 - t, log_not_p)
    slope_if_one, slope_if_zero = -product(t, 1 / p), product(1 - t, 1 / (1 - p))
    terms = magnitude(slope_if_zero - slope_if_one)
    # A certain, right prediction sits on the edge of the domain, where 0 is a subgradient too.
    edge = Kink((p == t) & ((p == 0) | (p == 1)), -as_float64(t), 1 - as_float64(t))

    def in_loss(u: float) -> Array:
        complement = as_float64(1 - t) * saturating(u, as_float64(p))  # 1 - p, before its logarithm
        logs, mixing = 1, 3 * _is_soft(t)  # 1 - t, the products and the sum
        return complement + u * (logs + mixing) * magnitude(loss)

    in_slope = steps(4, terms)  # (p - t)/(p·(1 - p)), which has the most steps
    return Exact(loss, 1 + magnitude(loss), lost=in_loss), Exact(
        slope_if_zero + slope_if_one, terms, terms=terms, kink=edge, lost=in_slope
    )


def _log_odds_against(p: Array) -> Exact:
    """The target's slope. It is not judged where it is infinite, or a floor or clip applies."""
    log_p, log_not_p = _logs(p)
    terms = magnitude(log_p) + magnitude(log_not_p)
    lost = steps(2, 1 + terms)  # 1 - p and a quotient; the logarithms and their difference
    return Exact(log_not_p - log_p, 1 + terms, terms=terms, judged=terms < 16, lost=lost)


def _reciprocals(p: Array, t: Array) -> Array:
    return np.where(t > 0, 1 / as_float64(p), 0) + np.where(t < 1, 1 / as_float64(1 - p), 0)


def _floored_logs(
    plain: Definition, input: Array, target: Array, weight: Array | None, reduction: Reduction
) -> Answer:
    """The gradient is the derivative, to which a logarithm at its floor adds nothing."""
    loss, slope = _log_loss(input, target, _LOG_FLOOR)
    log_p, log_not_p = _logs(input)
    per_one = np.where(log_p < _LOG_FLOOR, 0, 1 / input)
    per_zero = np.where(log_not_p < _LOG_FLOOR, 0, 1 / (1 - input))
    if_one, if_zero = product(target, per_one), product(1 - target, per_zero)
    terms = magnitude(if_one + if_zero)
    slope = replace(slope, value=if_zero - if_one, scale=terms, terms=terms, lost=steps(4, terms))
    return elementwise_loss(
        loss,
        slope,
        reduction,
        weight,
        factor_gain=np.where(target > 0, magnitude(per_one), 0)
        + np.where(target < 1, magnitude(per_zero), 0),
        target_slopes=lambda: _log_odds_against(input),
    )


def _floored(
    plain: Definition, input: Array, target: Array, weight: Array | None, reduction: Reduction
) -> Answer:
    loss, slope = _log_loss(input, target, _LOG_FLOOR)
    # torch keeps the constant in a float32 for every dtype.
    variance = np.maximum(input * (1 - input), like(input, np.float32(1e-12)))
    terms = magnitude((target * (1 - input) + (1 - target) * input) / variance)
    slope = replace(
        slope, value=(input - target) / variance, scale=terms, terms=terms, lost=steps(4, terms)
    )
    return elementwise_loss(
        loss,
        slope,
        reduction,
        weight,
        factor_gain=magnitude(1 / variance),
        target_slopes=lambda: _log_odds_against(input),
    )


def _clip(p: Array, bound: float) -> tuple[Array, Array, Array]:
    """`p` between `bound` and 1 - `bound`, as the accumulator's format rounds those."""
    rounding = np.float64 if p.dtype == WIDEST else np.float32
    low, high = like(p, rounding(bound)), like(p, rounding(1 - bound))
    return np.minimum(np.maximum(p, low), high), low, high


def _clipping(bound: str) -> Convention:
    def define(
        plain: Definition, input: Array, target: Array, weight: Array | None, reduction: Reduction
    ) -> Answer:
        p, low, high = _clip(input, float(bound))
        loss, slope = _log_loss(p, target, log_floor=-np.inf)
        free = as_float64(slope.value)
        at_bound = (magnitude(input / low - 1) < 0.25) | (input == high)
        edge = Kink(at_bound, np.minimum(free, 0), np.maximum(free, 0))
        slope = replace(slope, value=np.where(p == input, slope.value, 0), kink=edge)
        return elementwise_loss(
            loss,
            slope,
            reduction,
            weight,
            factor_gain=_reciprocals(p, target),
            target_slopes=lambda: _log_odds_against(p),
        )

    return Convention(f"probabilities are clipped at {bound}", define)


def _linear(
    x: Array, at_zero: Array, at_one: Array, weight: Array | None, reduction: Reduction
) -> Answer:
    """With its arguments swapped, a cross-entropy is a straight line in the prediction."""
    loss, terms = (
        product(1 - x, at_zero) + product(x, at_one),
        1 + magnitude(at_zero) + magnitude(at_one),
    )
    slope = Exact(at_one - at_zero, terms, judged=np.isfinite(terms) & (terms < 100))
    losses, unjudged = Exact(loss, terms * (1 + magnitude(x))), np.zeros(x.shape, bool)
    return elementwise_loss(
        losses, slope, reduction, weight, target_slopes=lambda: replace(slope, judged=unjudged)
    )


def _swapping(logs: Callable[[Array], tuple[Array, Array]]) -> Convention:
    def define(plain: Definition, input: Array, target: Array, **rest: Any) -> Answer:
        if rest.pop("pos_weight", None) is not None:
            raise Undefined("swapped arguments are not defined with pos_weight")
        log_p, log_not_p = logs(target)
        return _linear(input, -log_not_p, -log_p, **rest)

    return Convention("arguments swapped", define)


def _logs(p: Array, floor: float = -np.inf) -> tuple[Array, Array]:
    return np.maximum(np.log(p), floor), np.maximum(np.log1p(-p), floor)


_BOUNDS = ("1e-7", "1e-3", "1e-4", "1e-5", "1e-6", "1e-8", "1e-9", "1e-10", "1e-12", "1e-15")


@op(
    families=PROBABILITY_FAMILIES,
    companions={"weight": BROADCAST_WEIGHTS},
    probe=probability_probe,
    tensors={"target": TARGET},
    validate=_weights_broadcast,
    conventions={
        "log-floor": Convention(
            "logarithms are floored at -100 and the gradient's denominator at 1e-12", _floored
        ),
        "log-floor-only": Convention("logarithms are floored at -100", _floored_logs),
        **ELEMENTWISE_REDUCTIONS,
        **{f"clip={bound}": _clipping(bound) for bound in _BOUNDS},
        "swapped": _swapping(lambda t: _logs(t, _LOG_FLOOR)),
        "swapped-clipped": _swapping(lambda t: _logs(_clip(t, 1e-7)[0])),
    },
)
def binary_cross_entropy(
    input: Array, target: Array, weight: Array | None = None, *, reduction: Reduction = "mean"
) -> Answer:
    """-weight·(t·log p + (1 - t)·log(1 - p))"""
    loss, slope = _log_loss(input, target, log_floor=-np.inf)
    return elementwise_loss(
        loss,
        slope,
        reduction,
        weight,
        factor_gain=_reciprocals(input, target),
        target_slopes=lambda: _log_odds_against(input),
    )


@op(
    families=BINARY_LOGIT_FAMILIES,
    companions={"weight": BROADCAST_WEIGHTS, "pos_weight": POSITIVE_WEIGHTS},
    probe=binary_logit_probe,
    tensors={"target": TARGET},
    validate=_weights_broadcast,
    conventions={
        **ELEMENTWISE_REDUCTIONS,
        "swapped": _swapping(lambda t: (-soft_ramp(-t), -soft_ramp(t))),
        "no-pos-weight": holding("pos_weight is ignored", pos_weight=None),
    },
)
def binary_cross_entropy_with_logits(
    input: Array,
    target: Array,
    weight: Array | None = None,
    *,
    reduction: Reduction = "mean",
    pos_weight: Array | None = None,
) -> Answer:
    """-weight·(pos_weight·t·log sigmoid(x) + (1 - t)·log sigmoid(-x))"""
    _require_probabilities("a target", target)
    positive, negative = target if pos_weight is None else pos_weight * target, 1 - target
    excess = np.log1p(np.exp(-np.abs(input)))  # of softplus over ReLU
    log_p, log_not_p = -(np.maximum(-input, 0) + excess), -(np.maximum(input, 0) + excess)
    loss = product(positive, -log_p) + product(negative, -log_not_p)
    p, not_p = logistic(input)
    slope_if_one, slope_if_zero = -positive * not_p, negative * p
    terms, unit = magnitude(slope_if_zero) + magnitude(slope_if_one), np.ones(())
    # max(x, 0) - x·t + ... subtracts terms of size |x|, which is exact only for t = 0 or 1.
    cancels = is_soft = _is_soft(target)
    if pos_weight is not None:
        unit = np.maximum(1, magnitude(pos_weight))
        cancels = is_soft | (target > 0) & (input < 0)
    scale = unit + magnitude(loss) + np.where(cancels, magnitude(input), 0)

    def in_mass(u: float) -> Array | float:
        """In pos_weight·t + 1 - t, in any order, and in a product with it."""
        return 0.0 if pos_weight is None else u * (target > 0) * (2 + 4 * positive)

    def in_loss(u: float) -> Array:
        """As max(x, 0) - x·t + log(1 + exp(-|x|)), or (1 - t)·x + softplus(-x), or its mirror."""
        size = magnitude(input)
        softplus = saturating(u * (1 + size), excess) + 2 * u * excess
        label = 2 * u * is_soft * size  # 1 - t, and its product with x
        sums = (2 + 2 * is_soft) * u * magnitude(loss)
        return (positive + negative) * softplus + label - in_mass(u) * log_p + sums

    def in_slope(u: float) -> Array:
        """As sigmoid(x) - t, or by autodiff through any of those."""
        small, large = np.minimum(p, not_p), np.maximum(p, not_p)
        sigmoid = saturating(in_softplus_slope(u, magnitude(input), large, small), small)
        label = 3 * u * is_soft  # 1 - t, its product with the upstream, and a sum
        return (positive + negative) * sigmoid + label + in_mass(u) + 2 * u * terms

    def target_slopes() -> Exact:
        slope = -input if pos_weight is None else log_not_p - pos_weight * log_p
        # Autodiff subtracts two log-sigmoids, of three steps each, after the upstream meets them.
        lost = steps(4 * unit, magnitude(log_p + log_not_p))
        return Exact(slope, unit * (1 + magnitude(input)), judged=np.isfinite(input), lost=lost)

    return elementwise_loss(
        Exact(loss, scale, cond=product(terms, magnitude(input)), lost=in_loss),
        Exact(
            slope_if_zero + slope_if_one,
            unit,
            terms=terms,
            judged=np.isfinite(input),
            lost=in_slope,
        ),
        reduction,
        weight,
        target_slopes=target_slopes,
    )

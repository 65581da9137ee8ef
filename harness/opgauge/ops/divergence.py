"""Kullback-Leibler divergence, of log-probabilities from a target."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Exact, Kink, Undefined, elementwise_loss
from opgauge.ops.conventions import ELEMENTWISE_REDUCTIONS, both, reducing, scaled
from opgauge.ops.families.distributions import DIVERGENCE_FAMILIES
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.probes import divergence_probe
from opgauge.ops.rounding import steps
from opgauge.ops.tensors import PREDICTION, TARGET
from opgauge.ops.validation import require_shape
from opgauge.ops.whole import uncut
from opgauge.ops.wide import EXP_GAIN, like, magnitude, product

_CLIP = 1e-7


def _same_shape(input: Array, target: Array, **_: object) -> None:
    require_shape("target", target, input.shape)


def _reduced(input: Array, losses: Exact, slopes: Exact, reduction: Any, **more: Any) -> Answer:
    if reduction != "batchmean":
        return elementwise_loss(losses, slopes, reduction, **more)
    rows = len(uncut("input", input)) if input.ndim else 1
    if rows == 0:
        raise Undefined("the mean of no rows")
    return scaled(elementwise_loss(losses, slopes, "sum", **more), 1 / like(input, rows))


def _losses(log_q: Array, p: Array, log_p: Array) -> Exact:
    if np.any(p < 0):
        raise Undefined("a target is negative")
    logs = np.where(p == 0, 0, magnitude(log_p) + magnitude(log_q))
    terms = magnitude(p) * logs
    gain = EXP_GAIN * (
        1 + np.minimum(magnitude(log_p), 1e3) + np.where(np.isinf(log_q), 0, magnitude(log_q))
    )
    # The logarithm or the exponential, a product for each term, and their difference.
    lost = steps(3, terms)
    return Exact(product(p, log_p - log_q), magnitude(p) + terms, terms=terms, gain=gain, lost=lost)


def _target_slopes(log_q: Array, p: Array, log_p: Array, log_target: bool) -> Exact:
    terms = 1 + magnitude(log_p) + magnitude(log_q)
    lost = steps(3, terms)  # the logarithm, or t/t for the 1, and two sums
    slope = Exact(1 + log_p - log_q, terms, terms=terms, judged=np.isfinite(terms), lost=lost)
    return slope.times(p, EXP_GAIN * terms, roundings=2) if log_target else slope


def _clipped(plain: Definition, input: Array, target: Array, **params: Any) -> Answer:
    floor = like(input, _CLIP)
    p = np.minimum(np.maximum(np.exp(target) if params["log_target"] else target, floor), 1)
    log_q = np.minimum(np.maximum(input, np.log(floor)), 0)
    # Whether exp(x) is just inside the bounds depends on how the dtype rounds it.
    edge = Kink(
        (magnitude(input - np.log(floor)) < 0.75) | (magnitude(input) < 0.01), -magnitude(p), 0.0
    )
    slopes = Exact(np.where(log_q == input, -p, 0), magnitude(p), kink=edge)
    # It is computed from probabilities, as t·log(t/q), whose steps are other ones.
    losses = replace(_losses(log_q, p, np.log(p)), lost=None)

    def target_slopes() -> Exact:
        slope = _target_slopes(log_q, p, np.log(p), params["log_target"])
        return replace(slope, judged=(p > 2 * floor) & (p < 0.99), lost=None)  # clear of the clip

    return _reduced(input, losses, slopes, params["reduction"], target_slopes=target_slopes)


_CLIPPED = Convention("probabilities are clipped at 1e-7", _clipped)
_ROW_SUMS = reducing(
    "mean divides by the rows, not the elements", "mean", lambda input, **_: input[..., 0].size
)


@op(
    families=DIVERGENCE_FAMILIES,
    tensors={"input": replace(PREDICTION, masks=True), "target": replace(TARGET, masks=True)},
    validate=_same_shape,
    probe=divergence_probe,
    conventions={
        **ELEMENTWISE_REDUCTIONS,
        "row-sums": _ROW_SUMS,
        "clip=1e-7": _CLIPPED,
        "clipped-row-sums": both(_ROW_SUMS, _CLIPPED),
    },
)
def kl_div(
    input: Array,
    target: Array,
    *,
    reduction: Literal["none", "mean", "sum", "batchmean"] = "mean",
    log_target: bool = False,
) -> Answer:
    """t·(log t - x), where x is a log-probability"""
    p, log_p = (np.exp(target), target) if log_target else (target, np.log(target))
    target_slopes = partial(_target_slopes, input, p, log_p, log_target)
    losses, size = _losses(input, p, log_p), magnitude(p)
    slopes = Exact(-p, size, gain=EXP_GAIN, lost=steps(log_target, size))
    # Autodiff multiplies the upstream by t, and the logarithm's slope then divides it by t.
    gain = None if log_target else 1 + magnitude(input) + magnitude(log_p) + 1 / size
    return _reduced(
        input, losses, slopes, reduction, target_slopes=target_slopes, target_factor_gain=gain
    )

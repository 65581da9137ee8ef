"""Covers all float32 inputs with spans on which the exact answer is very nearly a cubic.

Each binade is fitted at four points and checked at five more. A span that fails the check is cut
in four, and a single block that still fails is left to be judged point by point.
"""

from functools import cache

import numpy as np

from opgauge.cases.case import Case
from opgauge.cases.model import CaseSpec
from opgauge.core.arrays import Array
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.judge.trial import Trial
from opgauge.ops.registry import find_op
from opgauge.worker.sweep import columns as c

CASE = "sweep"
_FIT_ULPS = 1e-4
_LINE_TOLERANCE = 1e-4
_NODES = np.array([0, 0.25, 0.75, 1])
_CHECKS = np.array([0.08, 0.4, 0.5, 0.62, 0.93])
_FLOAT32 = FORMATS["float32"]


def trial_at(name: str, inputs: Array) -> Trial:
    """The op at its defaults, with an upstream of 1 so that the gradient is the derivative."""
    op = find_op(name)
    case, upstream = (
        Case(op, CASE, CaseSpec(name=CASE)),
        dict.fromkeys(op.outputs, np.ones_like(inputs)),
    )
    return Trial(case, inputs.dtype.name, 0, tensors={op.lead: inputs}, upstreams=(upstream,))


def directions(trial: Trial, quantity: Quantity, convention: str | None) -> Array:
    """Which way the exact value moves as the input's bits grow: 1, -1, or 0 for neither."""
    if quantity.is_gradient:
        return np.zeros(trial.lead.size)
    slopes = trial.truths(convention)[gradient_of(trial.op.lead)][0].value
    with np.errstate(invalid="ignore"):
        inputs = trial.lead.astype(np.float64).ravel()
        signs = np.nan_to_num(np.sign(slopes)) * np.copysign(1, inputs)
        return np.where(np.isfinite(inputs), signs, 0)


@cache
def spans(op: str, quantity: Quantity, convention: str | None = None) -> Array:
    starts, length, done = np.arange(0, 2**32, c.BINADE), c.BINADE, []
    while starts.size:
        with np.errstate(all="ignore"):
            fitted = _fitted(op, quantity, convention, starts, length)
        retry = (fitted[:, c.MODE] == c.POINTWISE) & (length > c.BLOCK)
        done.append(fitted[~retry])
        shorter = max(c.BLOCK, length // 4)
        starts, length = (starts[retry, None] + np.arange(0, length, shorter)).ravel(), shorter
    joined = np.concatenate(done)
    return joined[joined[:, c.START].argsort()]


def _fitted(
    op: str, quantity: Quantity, convention: str | None, starts: Array, length: int
) -> Array:
    offsets = np.round(np.r_[_NODES, _CHECKS] * (length - 1))
    t = offsets / length
    inputs = (starts[:, None] + offsets).astype(np.uint32).view(np.float32)
    trial = trial_at(op, inputs)
    truth = trial.truths(convention)[quantity][0]
    value, budget, bound = (
        a.reshape(inputs.shape) for a in (truth.value, truth.budget, truth.accurate)
    )

    spans = np.zeros((starts.size, c.SPAN_COLUMNS))
    spans[:, c.START], spans[:, c.LENGTH] = starts, length
    powers = np.vander(t, 4, increasing=True)
    rise = value - value[:, :1]  # so that a constant is fitted exactly
    spans[:, c.C0 :] = np.linalg.solve(powers[:4], np.nan_to_num(rise[:, :4]).T).T
    ulps = _FLOAT32.ulp(value * (1 + 1e-15))  # float64 noise must not flicker across a binade
    fits = np.abs(spans[:, c.C0 :] @ powers.T - rise) <= _FIT_ULPS * ulps
    spans[:, c.C0] += value[:, 0]
    for column, values in ((c.BUDGET, budget), (c.BOUND, bound)):
        slope = (values[:, 3] - values[:, 0]) / t[3]
        spans[:, column], spans[:, column + 1] = values[:, 0], slope
        fits &= np.abs(values[:, :1] + slope[:, None] * t - values) <= _LINE_TOLERANCE * values
    direction = directions(trial, quantity, convention).reshape(inputs.shape)
    spans[:, c.ULP], spans[:, c.DIRECTION] = ulps[:, 0], direction[:, 0]
    fits &= (ulps == ulps[:, :1]) & (direction == direction[:, :1])
    fits &= np.abs(value) + budget < _FLOAT32.max
    if truth.kink:
        fits &= ~truth.kink.where.reshape(inputs.shape)

    judged = (
        np.full(inputs.shape, True) if truth.judged is None else truth.judged.reshape(inputs.shape)
    )
    modes = [~judged.any(1), (judged & np.isnan(value)).all(1), (judged & fits).all(1)]
    spans[:, c.MODE] = np.select(modes, [c.UNJUDGED, c.MUST_BE_NAN, c.FITTED], c.POINTWISE)
    return spans

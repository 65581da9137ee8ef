"""How far from healthy training the inputs must be, for a fault to show."""

import numpy as np

from opgauge.core.arrays import Array, is_discrete
from opgauge.core.faults import Reach
from opgauge.core.quantities import Quantity
from opgauge.judge.trial import Trial

REACHES = (Reach.ORDINARY, Reach.LARGE, Reach.EXTREME)
_LIMITS = (100, 1.01e4)
"""Of ordinary and of large magnitudes. An offset of 1e4 is large, with its noise and rounding."""
_MASK = -0.99e9
_TAME = 0.5
"""A valid probability, logit or weight."""


def masks(trial: Trial, name: str) -> Array:
    """The classes that are masked, beside one that is not."""
    op, values = trial.op, trial.tensors[name].astype(np.float64)
    if not (op.tensors[name].masks and values.ndim):
        return np.zeros(values.shape, bool)
    is_low = values <= max(_MASK, -trial.precision.storage(name).max)
    return is_low & ~is_low.all(op.class_axis(trial.lead.ndim, trial.case.params), keepdims=True)


def class_axis(trial: Trial) -> int:
    rank = trial.lead.ndim
    return trial.op.class_axis(rank, trial.case.params) % max(1, rank)


def magnitudes(trial: Trial) -> dict[str, Array]:
    """Of each float tensor. A mask's is 0, and a NaN's is infinite."""
    found = {}
    for name, array in trial.tensors.items():
        if not is_discrete(array):
            sizes = np.abs(array.astype(np.float64))
            found[name] = np.where(masks(trial, name), 0, np.where(np.isnan(sizes), np.inf, sizes))
    return found


def demands(trial: Trial, quantity: Quantity) -> Array:
    """For each element of a result, flat: the largest magnitude among the inputs that it needs."""
    op, rank, shape = trial.op, trial.lead.ndim, trial.truths()[quantity][0].shape
    axes, mixed = op.axes(quantity.name, len(shape), rank), trial.mixed_axes
    lengths = {axis: n for axis, n in zip(axes, shape, strict=True) if axes.count(axis) == 1}
    kept = [axis for axis, n in lengths.items() if n > 1 and axis not in mixed]
    largest = np.zeros(shape)
    for name, sizes in magnitudes(trial).items():
        own = op.axes(name, sizes.ndim, rank)
        shared = [a for a in kept if a in own and sizes.shape[own.index(a)] in (1, lengths[a])]
        in_front = np.moveaxis(sizes, [own.index(axis) for axis in shared], range(len(shared)))
        reduced = in_front.max(tuple(range(len(shared), sizes.ndim)), initial=0)
        spread = tuple(slice(None) if axis in shared else None for axis in axes)
        largest = np.maximum(largest, reduced[spread])
    return largest.ravel()


def ranks(trial: Trial, sizes: Array) -> Array:
    """The position in `REACHES` of each magnitude. All of a user's own inputs are ordinary."""
    if trial.case.is_users:
        return np.zeros(sizes.shape, int)
    least = Reach(trial.case.spec.reach) if trial.lead.size else Reach.EXTREME
    return np.maximum(np.searchsorted(_LIMITS, sizes), least.rank)


def of_magnitude(size: float) -> Reach:
    return REACHES[int(np.searchsorted(_LIMITS, size))]


def of_call(trial: Trial) -> Reach:
    largest = max((sizes.max(initial=0) for sizes in magnitudes(trial).values()), default=0)
    return REACHES[int(ranks(trial, np.array(largest)))]


def tamed(trial: Trial) -> Trial | None:
    """The trial without its extreme elements, if it has any and is then no longer extreme."""
    tensors = dict(trial.tensors)
    for name, sizes in magnitudes(trial).items():
        tensors[name] = np.where(
            sizes > _LIMITS[-1], tensors[name].dtype.type(_TAME), tensors[name]
        )
    calm = trial.varied(tensors=tensors)
    return None if calm.undefined or of_call(calm) == Reach.EXTREME else calm

"""How far from healthy training the inputs must be, for a fault to show."""

from collections.abc import Iterator

import numpy as np

from opgauge.core.arrays import Array, is_discrete
from opgauge.core.faults import REACHES, Reach
from opgauge.core.quantities import Quantity
from opgauge.judge.chunks import Chunk
from opgauge.judge.trial import Trial
from opgauge.ops.windows import Window

_LIMITS = (100, 1.01e4)
"""Of ordinary and of large magnitudes. An offset of 1e4 is large, with its noise and rounding."""
_MASK = -0.99e9
_TAME = 0.5
"""A valid probability, logit or weight."""


def masks(trial: Trial, name: str, values: Array) -> Array:
    """The classes that are masked, beside one that is not, among a tensor's float64 values."""
    op = trial.op
    if not (op.tensors[name].masks and values.ndim):
        return np.zeros(values.shape, bool)
    is_low = values <= max(_MASK, -trial.precision.storage(name).max)
    return is_low & ~is_low.all(op.class_axis(trial.lead.ndim, trial.case.params), keepdims=True)


def class_axis(trial: Trial) -> int:
    rank = trial.lead.ndim
    return trial.op.class_axis(rank, trial.case.params) % max(1, rank)


def magnitudes(trial: Trial, window: Window) -> Iterator[tuple[str, Array]]:
    """Of each float tensor, within a window. A mask's is 0, and a NaN's is infinite."""
    for name, array in trial.tensors.items():
        if not is_discrete(array):
            values = trial.windows().cut(window, name, array).astype(np.float64)
            sizes = np.where(np.isnan(values), np.inf, np.abs(values))
            yield name, np.where(masks(trial, name, values), 0, sizes)


def demands(chunk: Chunk, quantity: Quantity) -> Array:
    """For each of a chunk's elements, flat: the largest magnitude among the inputs it needs."""
    trial = chunk.trial
    form, plain = trial.forms(chunk.convention)[quantity], trial.forms()[quantity]
    if form.size != plain.size:  # a convention may reshape it
        return np.full(chunk.truths[quantity][0].size, _largest(trial))
    op, rank = trial.op, trial.lead.ndim
    shape = tuple(map(len, chunk.windows.ranges(chunk.window, quantity.name, plain.shape)))
    axes, mixed = op.axes(quantity.name, len(shape), rank), trial.mixed_axes
    lengths = {axis: n for axis, n in zip(axes, shape, strict=True) if axes.count(axis) == 1}
    kept = [axis for axis, n in lengths.items() if n > 1 and axis not in mixed]
    largest = np.zeros(shape)
    inputs = (each for window in chunk.sources(quantity) for each in magnitudes(trial, window))
    for name, sizes in inputs:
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


def _largest(trial: Trial) -> float:
    each = (sizes for window in trial.windows() for _, sizes in magnitudes(trial, window))
    return float(max((sizes.max(initial=0) for sizes in each), default=0))


def of_call(trial: Trial) -> Reach:
    return REACHES[int(ranks(trial, np.array(_largest(trial))))]


def tamed(trial: Trial) -> Trial | None:
    """The trial without its extreme elements, if it has any and is then no longer extreme."""
    tensors = {name: a if is_discrete(a) else np.array(a) for name, a in trial.tensors.items()}
    for window in trial.windows():
        for name, sizes in magnitudes(trial, window):
            trial.windows().cut(window, name, tensors[name])[sizes > _LIMITS[-1]] = _TAME
    calm = trial.varied(tensors=tensors)
    return None if calm.undefined or of_call(calm) == Reach.EXTREME else calm

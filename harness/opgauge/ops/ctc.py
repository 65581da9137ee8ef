"""Connectionist temporal classification, on frames of shape (T, N, C), or (T, C) for one sequence.

The mathematics takes the log-probabilities as they are, so its gradient is minus the posterior.
No framework does quite that, and each names its way as a convention.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from opgauge.core.arrays import Array, Shape
from opgauge.ops.alignments import aligned
from opgauge.ops.answer import Answer, Exact, Gradients, Reduction, Undefined, computed, reduced
from opgauge.ops.conventions import both, scaled
from opgauge.ops.families.sequences import CTC_FAMILIES, CTC_TARGETS, ctc_probe
from opgauge.ops.op import Convention, Definition, op
from opgauge.ops.rounding import levels, steps
from opgauge.ops.softmax import Distribution
from opgauge.ops.tensors import Tensor
from opgauge.ops.validation import Mismatch, require_shape
from opgauge.ops.whole import uncut
from opgauge.ops.wide import EXP_GAIN, as_float64, drift, finite, like, magnitude, product


def _sequences_fit(
    log_probs: Array,
    targets: Array,
    input_lengths: Array,
    target_lengths: Array,
    blank: int,
    **_: object,
) -> None:
    if log_probs.ndim not in (2, 3) or not log_probs.size:
        raise Mismatch(
            f"log_probs has shape {list(log_probs.shape)}, "
            "not [frames, sequences, classes] or [frames, classes] with at least one of each"
        )
    frames, *batch, classes = log_probs.shape
    if blank >= classes:
        raise Mismatch(f"blank is {blank}, but there are only {classes} classes")
    for name, lengths in (("input_lengths", input_lengths), ("target_lengths", target_lengths)):
        require_shape(name, lengths, tuple(batch), (math.prod(batch),))
        if lengths.min() < 0:
            raise Mismatch(f"{name} holds {lengths.min()}, which is negative")
    if input_lengths.max() > frames:
        raise Mismatch(f"input_lengths holds {input_lengths.max()}, but there are {frames} frames")
    if batch and targets.ndim == 1:
        require_shape("targets, concatenated,", targets, (int(target_lengths.sum()),))
        return
    width = targets.shape[-1] if targets.ndim else 1
    require_shape("targets", targets, (*batch, width))
    if target_lengths.max() > width:
        raise Mismatch(
            f"target_lengths holds {target_lengths.max()}, but targets has room for {width} labels"
        )


def _padded_labels(targets: Array, lengths: Array, blank: int, classes: int) -> Array:
    """(N, S), with the blank in place of whatever the padding held."""
    is_label = np.arange(lengths.max()) < lengths[:, None]
    used = targets[:, : lengths.max()][is_label] if targets.ndim > 1 else targets[: lengths.sum()]
    if np.any((used < 0) | (used >= classes)):
        raise Undefined("a label is out of range")
    if np.any(used == blank):
        raise Undefined("a label is the blank")
    labels = np.full(is_label.shape, blank)
    labels[is_label] = used
    return labels


class _Sequences:
    """The loss of each sequence, and its slopes. A sound kernel keeps its recursion in float32."""

    def __init__(self, x: Array, labels: Array, frames: Array, lengths: Array, blank: int) -> None:
        self.frames, self.states = frames, 2 * lengths[:, None] + 1
        self.levels = levels(2 * int(uncut("target_lengths", lengths).max()) + 1)
        """Of the sum in which a class adds up the shares of its states."""
        self.is_used = (np.arange(len(x))[:, None] < frames)[..., None]
        self.log_probs = self._as_log_probs(np.where(self.is_used, x, 0))
        self.log_likelihood, posterior = aligned(self.log_probs, labels, frames, lengths, blank)
        self.posterior = finite(posterior)
        self.shares = as_float64(self.posterior)

        addends = product(self.posterior, self.log_probs).sum(-1)
        self.size = self.expected(magnitude(self.log_probs))
        """Of the log-probabilities along a path, which bounds every sum of the recursion."""
        self.drift = np.zeros(len(frames))
        for count in np.unique(frames):
            self.drift[frames == count] = drift(addends[:count, frames == count], 0).ravel()

    def _as_log_probs(self, x: Array) -> Array:
        return x

    def expected(self, values: Any) -> Array:
        """Their sum along a path, averaged over the posterior."""
        return product(self.shares, values).sum((0, 2))

    def losses(self) -> Exact:
        """Each frame adds a log-probability, and the logarithm of a sum of up to three paths."""
        losses, scale = -self.log_likelihood, self.frames + self.size
        size = magnitude(losses)
        return Exact(
            losses, scale, np.fmax(self.size, size), drift=self.drift * scale, lost=steps(1, size)
        )

    @cached_property
    def surprise(self) -> Array:
        return finite(-np.log(self.shares))

    def occupancy(self) -> Exact:
        """The posterior, as exp(alpha + beta + loss). It has the absolute error of that sum."""
        scale = self.shares * ((self.frames + self.size)[:, None] + self.surprise)
        roundings = 1 + self.levels
        return Exact(
            self.posterior,
            scale,
            drift=self.drift[:, None] * scale,
            gain=EXP_GAIN * self.states,
            lost=steps(roundings, self.shares),
        )

    def descent(self) -> Exact:
        """Minus the gradient of each sequence's loss."""
        return self.occupancy()


class _WithSoftmaxGradient(_Sequences):
    def descent(self) -> Exact:
        occupancy, p = self.occupancy(), np.where(self.is_used, np.exp(self.log_probs), 0)
        sizes = as_float64(p)
        return replace(
            occupancy,
            value=occupancy.value - p,
            scale=occupancy.scale + sizes,
            terms=self.shares + sizes,
            gain=occupancy.gain + EXP_GAIN,
        ).rounded()


class _OfLogits(_Sequences):
    """Its log_softmax may be taken in the dtype on trial, before the recursion widens it."""

    def _as_log_probs(self, x: Array) -> Array:
        self.row = Distribution(x, 2)
        return self.row.log_p.value

    def losses(self) -> Exact:
        losses, row = super().losses(), self.row
        return replace(
            losses,
            cond=self.expected(row.extent),
            drift=losses.drift + self.expected(row.log_p.drift),
            lost=lambda u: self.expected(row.in_log_p(u)) + u * magnitude(losses.value),
        )

    def descent(self) -> Exact:
        occupancy, row = self.occupancy(), self.row
        # What a frame's classes lose alike leaves the posterior as it is. That leaves x - max and
        # the result, on the paths through a class and on the others. Frames round independently.
        along_path = np.sqrt(self.expected(np.square(magnitude(self.log_probs))))
        moved = 2 * self.shares * (1 - self.shares) * (2 * along_path[:, None] + self.surprise)
        in_sum = (1 + self.levels) * self.shares
        descent = row.pullback(
            self.posterior, np.asarray(occupancy.scale), steps(1, moved + in_sum)
        )
        p = row.p64 * self.is_used
        return replace(
            descent,
            cond=p * row.extent,
            drift=self.drift[:, None] * descent.scale + row.drift * p,
            gain=descent.gain + occupancy.gain,
        )


def _rearranged(exact: Exact, shape: Shape, move: Callable[[Array], Array]) -> Exact:
    """With every field spread to `shape`, and then moved."""

    def moved(field: Any) -> Array:
        return move(np.broadcast_to(field, shape))

    fields = {k: moved(v) for k, v in vars(exact).items() if isinstance(v, np.ndarray)}
    lost = exact.lost
    return replace(exact, **fields, lost=lost and (lambda u: moved(lost(u))))  # type: ignore[arg-type]


def _answer(
    kind: type[_Sequences],
    log_probs: Array,
    targets: Array,
    input_lengths: Array,
    target_lengths: Array,
    blank: int,
    reduction: Reduction,
    zero_infinity: bool,
) -> Answer:
    frames, lengths = (a.astype(np.int64).ravel() for a in (input_lengths, target_lengths))
    x = log_probs.reshape(len(log_probs), len(frames), -1)
    sequences = kind(x, _padded_labels(targets, lengths, blank, x.shape[2]), frames, lengths, blank)
    losses, descent = sequences.losses(), sequences.descent().reused()
    is_zeroed = np.isposinf(as_float64(losses.value)) & zero_infinity
    is_judged = np.isfinite(as_float64(losses.value)) | is_zeroed  # or there is no gradient

    factors = like(x, ~is_zeroed)
    roundings = 0
    if reduction == "mean":  # each length or its reciprocal, and the quotient
        factors, roundings = factors / like(x, np.maximum(lengths, 1)), 2
    losses = losses.times(factors, 0.0, roundings=roundings)

    def gradient(upstream: Array) -> Exact:
        each = -(factors * upstream)[:, None]
        exact = descent.times(each, descent.sizes, roundings=1 + roundings)
        exact = replace(exact, judged=is_judged[:, None])
        return _rearranged(exact, x.shape, lambda array: array.reshape(log_probs.shape))

    losses = _rearranged(losses, frames.shape, lambda array: array.reshape(log_probs.shape[1:-1]))
    return reduced(losses, gradient, reduction)


def _blank_last(plain: Definition, **arguments: Any) -> Answer:
    return plain(**arguments | {"blank": arguments["log_probs"].shape[-1] - 1})


def _batch_first(plain: Definition, log_probs: Array, **rest: Any) -> Answer:
    if log_probs.ndim == 2:
        return plain(log_probs=log_probs, **rest)
    swapped = partial(np.swapaxes, axis1=0, axis2=1)
    frames_first = swapped(log_probs)
    _sequences_fit(frames_first, **rest)
    answer = plain(log_probs=frames_first, **rest)

    def pullback(upstream: Array) -> Gradients:
        gradient = computed(answer.pullback(upstream)["input"])
        return {"input": _rearranged(gradient, frames_first.shape, swapped)}

    return Answer(answer.value, pullback)


def _mean_as(description: str, divisor: Callable[[Array], int]) -> Convention:
    """The mean is the sum, over what `divisor` makes of the target lengths."""

    def define(plain: Definition, **arguments: Any) -> Answer:
        if arguments["reduction"] != "mean":
            return plain(**arguments)
        if not (by := divisor(uncut("target_lengths", arguments["target_lengths"]))):
            raise Undefined("a mean over no labels")
        summed = plain(**arguments | {"reduction": "sum"})
        return scaled(summed, 1 / like(arguments["log_probs"], by))

    return Convention(description, define)


def _computing(description: str, kind: type[_Sequences]) -> Convention:
    return Convention(description, lambda plain, **arguments: _answer(kind, **arguments))


_OF_THE_INPUT = {
    "softmax-gradient": _computing(
        "the gradient is exp(log_probs) - posterior, as if through a log_softmax",
        _WithSoftmaxGradient,
    ),
    "logits": _computing("it takes logits, and normalises them itself", _OfLogits),
}
_OF_THE_CALL = {
    "batch-mean": _mean_as("mean does not divide each loss by its target's length", np.size),
    "label-mean": _mean_as("mean divides the sum by the number of labels in the batch", np.sum),
    "sum-not-mean": _mean_as("sum, not mean", lambda lengths: 1),
    "blank-last": Convention("the blank is the last class", _blank_last),
    "batch-first": Convention(
        "the batch is the first axis, and time the second", _batch_first, whole_axes=list
    ),
}
_COMBINED = {
    f"{name}+{inner}": both(convention, _OF_THE_INPUT[inner])
    for name, convention in _OF_THE_CALL.items()
    for inner in _OF_THE_INPUT
}


@op(
    families=CTC_FAMILIES,
    companions={"targets": CTC_TARGETS},
    tensors={
        "log_probs": Tensor("t ... c", gradient=True, masks=True),
        "targets": Tensor("... s", "index", into="c"),
        "input_lengths": Tensor("...", "index", counts="t"),
        "target_lengths": Tensor("...", "index", counts="s"),
    },
    validate=_sequences_fit,
    conventions={**_OF_THE_INPUT, **_OF_THE_CALL, **_COMBINED},
    ranks=(3,),
    probe=ctc_probe,
)
def ctc_loss(
    log_probs: Array,
    targets: Array,
    input_lengths: Array,
    target_lengths: Array,
    blank: Annotated[int, Ge(0)] = 0,
    reduction: Reduction = "mean",
    zero_infinity: bool = False,
) -> Answer:
    """-log Σ exp(Σ x[t, path[t]]), over the paths that spell the target once repeats and then
    blanks are dropped; the mean first divides each loss by its target's length
    """
    sequences = log_probs, targets, input_lengths, target_lengths
    return _answer(_Sequences, *sequences, blank, reduction, zero_infinity)

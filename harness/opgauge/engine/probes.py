"""Experiments on a failing attempt. Each changes one thing, and names it if the fault goes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from opgauge.cases.case import Case
from opgauge.core.arrays import Array, blocks, is_discrete, shape_text
from opgauge.core.faults import FINITE, Kind
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity
from opgauge.core.usage import Sequence
from opgauge.engine.attempt import Attempt
from opgauge.engine.onsets import onset_in_offset, onset_in_size, onset_in_value
from opgauge.engine.remakes import remade
from opgauge.judge import reach
from opgauge.judge.chunks import chunks, read
from opgauge.judge.clues import Clue
from opgauge.judge.excerpt import Reading
from opgauge.judge.measurement import Measurement
from opgauge.judge.symptoms import is_cancellation, overflow_at
from opgauge.results.rows import ResultRow

CLEAR = 3
"""Of the budget. Nearer the edge than this, any change of the numbers may cure a fault by luck."""
_SEQUENCES = {
    Sequence.INTERLEAVED: Clue.INTERLEAVED,
    Sequence.TWICE: Clue.BACKWARD_TWICE,
    Sequence.EDITED: Clue.EDITED,
    Sequence.INFERENCE: Clue.INFERENCE,
    Sequence.REFILLED: Clue.REFILLED,
}
_FAR_FROM_ZERO = 4


@dataclass(frozen=True)
class Cause:
    clue: Clue
    covers: Callable[[ResultRow, Case], bool]
    """Whether another failing row has the condition too."""
    detail: str = ""
    onset: str = ""
    size: int = 0
    """An input with fewer elements than this must not fail, if the cause is true."""


def cause_of(failing: Attempt, may_resize: bool) -> Iterator[Cause]:
    """The most specific first. `may_resize` is false if the function takes only given shapes."""
    yield from _in_the_call(failing)
    if failing.judgement.budget_used < CLEAR or failing.judgement.clue == Clue.NAN_LOST:
        return
    size = failing.trial.forms()[failing.quantity].size
    if not is_sporadic(failing.judgement.failed, size, failing.judgement.budget_used):
        yield from _in_the_classes(failing)
        yield from _in_the_arguments(failing)
        yield from _in_the_size(failing) if may_resize else ()
    yield from _in_the_values(failing)


def is_sporadic(failed: int, size: int, budget_used: float) -> bool:
    """A few elements that rounding has happened to spoil. Any change may cure those by luck."""
    return failed < size / 50 and budget_used < 1000


def layouts_of(case: Case) -> set[str]:
    named = {case.layout, case.usage.upstream_layout, *(layout for _, layout in case.usage.layouts)}
    return named - {"", "contiguous"}


def _cures(failing: Attempt, other: Attempt | None) -> bool:
    return bool(
        other and other.passes and other.judgement.budget_used < failing.judgement.budget_used / 2
    )


def _truly_cures(failing: Attempt, other: Attempt | None) -> bool:
    """For other numbers. A reference's 16-bit budget may hide a wrong formula on some of them."""
    if not (other and _cures(failing, other)):
        return False
    if not (other.trial.is_simulated and other.trial.format.is_half):
        return True
    sharper = other.varied(dtype="float32")
    return not (sharper and sharper.judgement.kind in FINITE)


def _in_the_call(failing: Attempt) -> Iterator[Cause]:
    """These leave every number as it is."""
    trial, case, usage = failing.trial, failing.trial.case, failing.trial.case.usage
    if usage.sequence and _cures(failing, failing.in_sequence(Sequence.ALONE)):
        yield _of_sequence(failing)
    if case.is_pattern and case.spec.quantities and failing.quantity.is_gradient:
        thawed = case.spec.model_copy(update={"quantities": None})
        if _cures(failing, failing.varied(spec=thawed)):
            yield Cause(Clue.FROZEN, lambda _, other: other.spec.quantities == case.spec.quantities)
    if (layouts := layouts_of(case)) and _cures(failing, failing.made_contiguous()):
        yield _of_layouts(layouts)
    if usage.guard is not None and failing.judgement.kind == Kind.NAN:
        unguarded = failing.varied(usage=replace(usage, guard=0.0))
        if unguarded and unguarded.judgement.kind != Kind.NAN:
            yield Cause(Clue.STRAY_LOAD, lambda row, _: row.kind == Kind.NAN)
    results = failing.outcome.arrays.get(failing.quantity, [])
    if not failing.quantity.is_gradient and len(results) == 2 and trial.call().differentiate:
        for position, clue in enumerate((Clue.INFERENCE, Clue.TRAINING)):
            alone = replace(failing.outcome, arrays={failing.quantity: [results[position]]})
            if _cures(failing, replace(failing, outcome=alone)):
                yield Cause(clue, lambda row, _: clue == Clue.TRAINING or not _is_gradient(row))  # noqa: B023


def _of_sequence(failing: Attempt) -> Cause:
    sequence = failing.trial.case.usage.sequence
    is_inference = sequence == Sequence.INFERENCE
    if is_inference and not _cures(failing, failing.in_sequence(Sequence.INTERLEAVED)):
        sequence = Sequence.INTERLEAVED
    alike = {sequence, Sequence.INFERENCE} if sequence == Sequence.INTERLEAVED else {sequence}
    return Cause(_SEQUENCES[sequence], lambda _, case: case.usage.sequence in alike)


def _of_layouts(layouts: set[str]) -> Cause:
    def having(*names: str) -> Callable[[ResultRow, Case], bool]:
        return lambda _, case: any(layout.startswith(names) for layout in layouts_of(case))

    if layouts & {"offset", "unaligned"}:
        return Cause(Clue.OFFSET, having("offset", "unaligned", "padded", "distant"))
    if "distant" in layouts:
        return Cause(Clue.DISTANT, having("distant"))
    if any(layout.startswith("expanded") for layout in layouts):
        return Cause(Clue.STRIDE_ZERO, having("expanded"))
    return Cause(Clue.STRIDED, having(""))


def _in_the_classes(failing: Attempt) -> Iterator[Cause]:
    trial, op = failing.trial, failing.trial.op
    if not (op.tensors[op.lead].masks and trial.mixed_axes):
        return
    axis, logits = reach.class_axis(trial), trial.lead.astype(np.float64)
    masked = reach.masks(trial, op.lead, logits)
    top = logits.max(axis, keepdims=True, initial=-np.inf)

    def is_right_with(lead: Array) -> bool:
        return _truly_cures(failing, failing.varied(tensors={**trial.tensors, op.lead: lead}))

    def has_logit(row: ResultRow, case: Case, test: Callable[[Array], Array]) -> bool:
        lead = case.tensors(trial.seed, FORMATS[row.dtype])[op.lead]
        return any(test(block.astype(np.float64)).any() for _, block in blocks(lead))

    def has_masks(row: ResultRow, case: Case) -> bool:
        return has_logit(row, case, lambda x: x <= -min(1e8, FORMATS[row.dtype].max))

    if masked.any() and is_right_with(np.where(masked, top - 8, logits)):
        is_first = np.arange(logits.shape[axis]).reshape(-1, *[1] * (logits.ndim - axis - 1)) == 0
        is_leading = is_right_with(np.where(masked & is_first, top - 8, logits))
        yield Cause(Clue.LEADING_MASK if is_leading else Clue.MASKS, has_masks)
    top = np.where(np.isfinite(top), top, 0)
    if np.any(np.abs(top) > _FAR_FROM_ZERO) and is_right_with(logits - top):
        onset = onset_in_offset(failing, axis)
        is_exp = onset is not None and overflow_at(*onset, trial.format) == Clue.EXP_OVERFLOW
        yield Cause(
            Clue.UNSHIFTED if is_exp else Clue.SHARED_OFFSET,
            lambda row, case: has_logit(row, case, lambda x: np.abs(x) > _FAR_FROM_ZERO),
            onset=f"at a largest logit of {_rounded(onset[0])}" if onset else "",
        )


def _in_the_arguments(failing: Attempt) -> Iterator[Cause]:
    trial, op, case = failing.trial, failing.trial.op, failing.trial.case
    if case.usage.loss_scale != 1 and failing.quantity.is_gradient:
        unscaled = failing.varied(upstreams=(), usage=replace(case.usage, loss_scale=1))
        if _cures(failing, unscaled):
            yield Cause(Clue.LOSS_SCALE, lambda _, other: other.usage.loss_scale != 1)
    for tensor, ignored in op.ignored(case.params).items():
        indices = trial.tensors[tensor]
        is_ignored = indices == ignored
        if is_discrete(indices) and is_ignored.any() and not is_ignored.all():
            kept = np.where(is_ignored, indices[~is_ignored][0], indices)
            if _cures(failing, failing.varied(tensors={**trial.tensors, tensor: kept})):
                yield Cause(Clue.IGNORED_ROWS, partial(_ignores, tensor))
    # Unreduced losses show errors that a mean dilutes, which says nothing of the cause.
    for name in [*op.in_play(case.params).keys() - {"reduction", *op.opt_in}, *op.optional]:
        if name in case.params or name in trial.tensors:
            params = {k: v for k, v in case.params.items() if k != name}
            tensors = {k: v for k, v in trial.tensors.items() if k != name}
            if _cures(failing, failing.varied(tensors=tensors, params=params)):
                yield Cause(Clue.ARGUMENT, partial(_has_argument, name), detail=name)
    if failing.quantity.is_gradient and not op.along:  # there a constant upstream gives 0
        with_ones = failing.with_upstream_of_ones()
        is_cured = failing.judgement.kind in FINITE and _cures(failing, with_ones)
        # In a norm, another upstream also changes what cancels.
        if is_cured and _is_sharp(with_ones) and not _cures(failing, _in_wider_dtype(failing)):
            yield Cause(Clue.UPSTREAM, lambda row, _: _is_gradient(row))


def _in_the_size(failing: Attempt) -> Iterator[Cause]:
    if not (found := onset_in_size(failing)):
        return
    right, wrong, first = found
    shape = first.trial.lead.shape
    shorter = tuple(right if length == wrong else length for length in shape)
    onset = f"between the shapes {shape_text(shorter)} and {shape_text(shape)} of one case"
    if first.trial.case.sizes:
        axis = next(axis for axis, length in first.lengths.items() if length == wrong)
        onset = f"between {axis}={right} and {axis}={wrong} of one case"
    # An error that creeps over the edge, or a sum that passes the largest number.
    is_gradual = first.judgement.budget_used < CLEAR or first.judgement.kind not in FINITE
    is_sum = first.trial.format.bits <= 16 and is_gradual and first.judgement.element >= 0
    if is_sum and _cures(failing, failing.varied(dtype="float32")):
        yield Cause(
            Clue.ACCUMULATION, lambda row, _: FORMATS[row.dtype].bits <= 16, onset=onset, size=right
        )
    yield Cause(Clue.SIZE, lambda row, _: row.size > right / 2, onset=onset, size=right)


def _in_the_values(failing: Attempt) -> Iterator[Cause]:
    judgement, format = failing.judgement, failing.trial.format
    onset = onset_in_value(failing)
    starts = f"at {_rounded(onset[0])}" if onset else ""

    def alike(row: ResultRow, case: Case) -> bool:
        return (row.kind in FINITE) == (judgement.kind in FINITE) and row.element >= 0

    if onset and (clue := overflow_at(*onset, format)):
        yield Cause(clue, lambda row, _: abs(row.mildest_input) > 5, onset=starts)
    if failing.trial.is_simulated and failing.trial.op.required[1:]:
        starts = ""  # that would depend on the other tensors
    wider = _in_wider_dtype(failing)
    if _cures(failing, wider):
        if judgement.kind in FINITE and is_cancellation(_measurement(failing)):
            yield Cause(Clue.CANCELLATION, alike, onset=starts)
        if format.bits <= 16:
            yield Cause(Clue.SIXTEEN_BITS, alike, onset=starts)
    for clue, other in remade(failing) if judgement.element >= 0 else ():
        if _truly_cures(failing, other):
            yield Cause(clue, alike, onset=starts)
    is_as_large = wider and 0.75 < wider.judgement.budget_used / judgement.budget_used < 1.25
    if is_as_large and judgement.clue == Clue.UNEXPLAINED:
        yield Cause(Clue.NOT_ROUNDING, alike, onset=starts)
    yield Cause(judgement.clue, alike, onset=starts)


def _in_wider_dtype(failing: Attempt) -> Attempt | None:
    """Its result, rounded back and held to the narrower dtype's budget."""
    bits, quantity = failing.trial.format.bits, failing.quantity
    is_possible = failing.judgement.element >= 0 and bits < 64
    if not (is_possible and (wider := failing.varied(dtype="float64" if bits > 16 else "float32"))):
        return None
    format = failing.trial.forms()[quantity].format
    arrays = [format.round(array) for array in wider.outcome.arrays.get(quantity, [])]
    return replace(failing, outcome=replace(wider.outcome, arrays={quantity: arrays}))


def _measurement(attempt: Attempt) -> Measurement:
    found, reading = attempt.judgement, Reading(attempt.quantity, attempt.arrays)
    read(attempt.trial, found.convention or None, [reading])
    return reading.measurements()[found.upstream if attempt.quantity.is_gradient else -1]


def _is_sharp(attempt: Attempt | None) -> bool:
    """Whether a result of zeros would have failed, so that its passing says something."""
    if not attempt:
        return False
    truths = (c.truths[attempt.quantity][0] for c in chunks(attempt.trial, None, attempt.quantity))
    return any(np.any(np.abs(truth.value) > CLEAR * truth.budget) for truth in truths)


def _is_gradient(row: ResultRow) -> bool:
    return Quantity.parse(row.quantity).is_gradient


def _has_argument(name: str, row: ResultRow, case: Case) -> bool:
    """Inputs that are written out may use a parameter at its default."""
    return not row.family or name in [
        argument.partition("=")[0] for argument in row.arguments.split()
    ]


def _ignores(tensor: str, row: ResultRow, case: Case) -> bool:
    if name := case.op.tensors[tensor].ignored:
        return _has_argument(name, row, case)
    return case.family != "none-ignored"


def _rounded(value: float) -> str:
    return f"{value:.4g}" if math.isfinite(value) else str(value)

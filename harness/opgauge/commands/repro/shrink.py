"""Makes a failing trial smaller and plainer, for as long as it fails in the same way."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from opgauge.core.faults import Kind, Reach, Verdict, identity
from opgauge.core.usage import Sequence
from opgauge.engine.attempt import Attempt, Picks
from opgauge.engine.onsets import narrowed, onset_in_offset, onset_in_value, with_offset, with_value
from opgauge.engine.probes import layouts_of
from opgauge.judge import reach

_SHORT = 8
"""An axis this short is not worth a repeating pattern."""
_Candidate = tuple[str, Callable[[], Attempt | None]]


def shrunk(failing: Attempt, attempts: int) -> Attempt:
    tried: set[object] = set()
    failing = narrowed(failing)
    while True:
        shapes = [array.shape for array in failing.trial.tensors.values()]
        for description, make in _candidates(failing):
            if (key := (description, *shapes)) in tried:
                continue
            if len(tried) >= attempts and len(failing.upstream) < 2:
                return failing
            tried.add(key)
            if (simpler := make()) and _is_alike(simpler, failing):
                failing = simpler
                break
        else:
            return failing


def _manner(attempt: Attempt) -> tuple[Verdict, Kind | None, str, bool, bool]:
    found, mildest = attempt.judgement, attempt.evidence.mildest
    exception = (
        identity(found.kind, found.cause).partition(":")[0] if found.kind == Kind.RAISES else ""
    )
    shown = mildest if mildest.element >= 0 else found
    return (
        found.verdict,
        found.kind if found.element < 0 else None,
        exception,
        bool(np.isfinite(shown.got)),
        bool(np.isinf(shown.expected)),  # as when a sequence is cut too short for its labels
    )


def _is_alike(simpler: Attempt, failing: Attempt) -> bool:
    """The same fault and not another, at no odder inputs."""
    if simpler.judgement.verdict != failing.judgement.verdict:
        return False
    # A much smaller error would make a weak report, and might vanish on another CPU.
    is_clear = simpler.judgement.budget_used >= min(failing.judgement.budget_used, 4)
    is_as_mild = simpler.evidence.reach.rank <= failing.evidence.reach.rank
    return is_clear and is_as_mild and _manner(simpler) == _manner(failing)


def _candidates(failing: Attempt) -> Iterator[_Candidate]:
    """Simpler trials, the boldest first."""
    trial, upstream, usage = failing.trial, failing.upstream, failing.trial.case.usage
    if len(upstream) > 1:  # a script has one
        for name, array in upstream.items():
            yield name, partial(failing.varied, upstreams=({name: array},) * len(trial.upstreams))
        return
    if focus := _around_mildest(failing):
        yield "focus", partial(failing.taking, focus)
    for axis, length in failing.lengths.items():
        everything, half = np.arange(length), (length + 1) // 2
        picks = {"front": everything[:half], "back": everything[-half:]} if length > 1 else {}
        if length > _SHORT:  # where the length matters, the values may not
            picks |= {
                "first": everything * 0,
                "ends": np.where(everything == length - 1, everything, 0),
            }
        for name, positions in picks.items():
            yield f"{name} {axis}", partial(failing.taking, {axis: positions})
    if layouts_of(trial.case):
        yield "contiguous", failing.made_contiguous
    if usage.sequence:
        yield "alone", partial(failing.in_sequence, Sequence.ALONE)
    if any(np.any(array != 1) for array in upstream.values()):
        yield "ones", failing.with_upstream_of_ones
    if trial.lead.size > _SHORT**2:
        zeros = {**trial.tensors, trial.op.lead: np.zeros_like(trial.lead)}
        yield "zeros", partial(failing.varied, tensors=zeros)
    elif failing.evidence.reach != Reach.ORDINARY:
        yield "onset", partial(_at_onset, failing)


def _at_onset(failing: Attempt) -> Attempt | None:
    trial = failing.trial
    if trial.op.tensors[trial.op.lead].masks and trial.mixed_axes:
        axis = reach.class_axis(trial)
        onset = onset_in_offset(failing, axis)
        return with_offset(failing, axis, onset[0]) if onset else None
    onset = onset_in_value(failing)
    return with_value(failing, onset[0]) if onset else None


def _around_mildest(failing: Attempt) -> Picks:
    """Just the mildest wrong element, or its row where the op works on rows."""
    trial, quantity = failing.trial, failing.quantity
    element = failing.evidence.mildest.element if failing.fails else failing.judgement.element
    if element < 0 or (quantity.is_gradient and quantity.name != trial.op.lead):
        return {}
    shape = trial.forms()[quantity].shape
    axes, index = failing.axes(quantity.name, len(shape)), np.unravel_index(element, shape)
    mixed = trial.mixed_axes
    return {axis: np.array([i]) for axis, i in zip(axes, index, strict=True) if axis not in mixed}

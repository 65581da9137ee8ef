"""Where a fault starts, by bisection: in an input's value, in a row's offset, or in a size."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.faults import FINITE, Kind
from opgauge.engine.attempt import Attempt

Onset = tuple[float, Kind]
"""The first value that fails, and how it does."""
_STEPS, _STEPS_IF_COMPILED = 18, 4
_SHORT = 32
"""A fault that shows on axes shorter than this is not one of size."""


def onset_in_value(failing: Attempt) -> Onset | None:
    """Between the mildest wrong element's input and ±1, for an op whose elements stand alone."""
    trial, mildest = failing.trial, failing.evidence.mildest
    is_alone = not trial.mixed_axes
    if not (is_alone and mildest.element >= 0 and trial.follows_lead(failing.quantity)):
        return None

    others = [trial.tensors[name] for name in trial.op.required[1:]]
    paired = [array.flat[mildest.element] for array in others if array.shape == trial.lead.shape]
    if any(value not in (0, 1) for value in paired) and not trial.is_simulated:
        return None  # where it starts would depend on that target
    is_silent = failing.judgement.kind in FINITE
    worst = float(trial.lead.flat[failing.judgement.element])
    start = mildest.input if math.isfinite(mildest.got) == is_silent else worst
    return _bisected(partial(with_value, failing), math.copysign(1, start), start, is_silent)


def with_value(failing: Attempt, value: float) -> Attempt | None:
    """Every element is as the mildest wrong one, but for this value in the first tensor."""
    trial, element = failing.trial, failing.evidence.mildest.element

    def alike(arrays: Mapping[str, Array]) -> dict[str, Array]:
        paired = {name: a for name, a in arrays.items() if a.shape == trial.lead.shape}
        return {**arrays, **{name: np.full_like(a, a.flat[element]) for name, a in paired.items()}}

    tensors = alike(trial.tensors) | {trial.op.lead: np.full(trial.lead.shape, value)}
    return failing.varied(tensors=tensors, upstreams=tuple(map(alike, trial.upstreams)))


def onset_in_offset(failing: Attempt, axis: int) -> Onset | None:
    """First upwards, and then downwards."""
    at = partial(with_offset, failing, axis)
    return _bisected(at, 1, 1e4) or _bisected(at, -1, -1e4)


def with_offset(failing: Attempt, axis: int, offset: float) -> Attempt | None:
    """In each row the first class has this logit, and stands well above the rest."""
    trial = failing.trial
    rows = np.full(trial.lead.shape, offset - 16.0)
    np.moveaxis(rows, axis, 0)[0] = offset
    return failing.varied(tensors={**trial.tensors, trial.op.lead: rows})


def _bisected(
    at: Callable[[float], Attempt | None], right: float, wrong: float, is_silent: bool = True
) -> Onset | None:
    """Unless the fault `is_silent`, a wrong number on the way to it does not count."""
    if not 0 < abs(wrong) < math.inf:
        return None
    start, end = at(right), at(wrong)
    if not (start and start.passes and end and end.fails):
        return None
    for _ in range(_STEPS):
        middle = math.copysign(math.sqrt(abs(right)) * math.sqrt(abs(wrong)), wrong)
        attempt = at(middle)
        if attempt and attempt.fails and (is_silent or attempt.judgement.kind not in FINITE):
            wrong, end = middle, attempt
        else:
            right = middle
        if abs(right / wrong - 1) < 2e-4:
            break
    return float(end.trial.format.round(wrong)), end.judgement.kind


def onset_in_size(failing: Attempt) -> tuple[int, int, Attempt] | None:
    """A length at which it is right, one at which it is wrong, and the attempt with the latter.

    There is none if some short part of the inputs fails by itself.
    """
    while (found := _halved(failing)) is not None:
        failing = found
    axis, wrong = next(iter(failing.lengths.items()), ("", 0))
    if wrong < _SHORT:
        return None
    right, whole = (wrong + 1) // 2, failing
    half = whole.taking({axis: range(right)})
    if not (half and half.passes):
        return None
    del half  # each attempt holds its results, which may be large
    for _ in range(_STEPS_IF_COMPILED if failing.subject.worker.profile.compiles else _STEPS):
        if wrong - right > 1:
            middle = (right + wrong) // 2
            attempt = whole.taking({axis: range(middle)})
            if attempt and attempt.fails:
                wrong, failing = middle, attempt
            else:
                right = middle
            del attempt
    if right < _SHORT or any(part and part.fails for part in _short_parts(whole)):
        return None
    return right, wrong, failing


def _short_parts(failing: Attempt) -> Iterator[Attempt | None]:
    """In a long sum errors may cancel by luck. In a few elements they cannot."""
    long = {axis: length for axis, length in failing.lengths.items() if length > 4}
    for share in np.linspace(0, 1, 3 if failing.subject.worker.profile.compiles else 12):
        yield failing.taking(
            {axis: int(share * (n - 2)) + np.arange(2) for axis, n in long.items()}
        )


def narrowed(failing: Attempt) -> Attempt:
    """A large one is cut to a part that fails in the same way, as each probe makes a copy."""
    while failing.trial.is_large:
        trial, found = failing.trial, failing.judgement
        form = trial.forms().get(failing.quantity)
        place = failing.quantity.name, form.shape if form else (), max(found.element, 0)
        part = failing.taking(trial.windows().around(*place))
        if not _fails_alike(part, failing):
            part = _halved(failing)
        if not (part and _fails_alike(part, failing) and part.trial.lead.size < trial.lead.size):
            break
        failing = part
    return failing


def _fails_alike(part: Attempt | None, failing: Attempt) -> bool:
    if not (part and part.fails):
        return False
    own, other = part.judgement, failing.judgement
    is_clear = own.budget_used >= other.budget_used / 2
    return is_clear and (own.kind, own.clue) == (other.kind, other.clue)


def _halved(failing: Attempt) -> Attempt | None:
    """A half of it, along some long axis, that still fails."""
    for axis, length in failing.lengths.items():
        positions, half = range(length), (length + 1) // 2
        for picked in (positions[:half], positions[-half:]) if length >= _SHORT else ():
            if (attempt := failing.taking({axis: picked})) and attempt.fails:
                return attempt
    return None

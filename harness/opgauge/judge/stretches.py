"""Which elements of a result are wrong, and in what way. A baseline accepts just those."""

from collections.abc import Iterator, Sequence

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.faults import Fault, Kind
from opgauge.judge.truth import Truth

NEAR_THE_EDGE = 0.5
"""Of the budget. Past this, rounding on another CPU may carry an error over it."""
_MOST_STRETCHES = 256


def kind_masks(truth: Truth, got: Array) -> dict[Kind, Array]:
    """For each kind of fault, the elements that would have it if they were wrong."""
    is_number, is_due = np.isfinite(got), np.isfinite(truth.value)
    return {
        Kind.NAN: np.isnan(got),
        Kind.INFINITE: np.isinf(got),
        Kind.HIDDEN: is_number & ~is_due,
        Kind.ZERO: is_due & (got == 0),
        Kind.INEXACT: is_due & is_number & (got != 0),
    }


def stretches(measured: Sequence[tuple[Truth, Array, Array]], order: Array | None) -> list[Fault]:
    """Of several results, each given with its truth and the share of the budget that it uses.

    Elements near the edge of the budget have stretches too, whose `worst` is at most 1.
    """
    worst: dict[Kind, Array] = {}
    for truth, got, used in measured:
        used = np.where(np.isnan(used), np.inf, used)
        is_notable = used > NEAR_THE_EDGE
        for kind, mask in kind_masks(truth, got).items():
            if (mask & is_notable).any():
                worst[kind] = np.maximum(worst.get(kind, 0), np.where(mask, used, 0))
    found: list[Fault] = []
    for kind, used in worst.items():
        used = used if order is None else used[order]
        found += _runs(kind, used, used > 1)
        found += _runs(kind, used, (used > NEAR_THE_EDGE) & (used <= 1))
    return found


def _runs(kind: Kind, used: Array, chosen: Array) -> Iterator[Fault]:
    """Runs of chosen elements. If there are too many, those that lie closest are joined."""
    positions = np.flatnonzero(chosen)
    if not positions.size:
        return
    gaps = np.diff(positions)
    cuts = np.flatnonzero(gaps > 1)
    cuts = np.sort(cuts[np.argsort(-gaps[cuts], kind="stable")[: _MOST_STRETCHES - 1]])
    starts, ends = np.r_[0, cuts + 1], np.r_[cuts, positions.size - 1]
    worst = np.maximum.reduceat(used[positions], starts)
    columns = (positions[starts], positions[ends], ends - starts + 1, worst)
    for first, last, count, largest in zip(*(each.tolist() for each in columns), strict=True):
        yield Fault(kind, "", first, last, count, largest)

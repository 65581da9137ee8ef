"""The faults that a baseline accepts in one row, and whether a later result keeps within them."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from opgauge.cases.document import Strict
from opgauge.cases.model import listed
from opgauge.core.faults import FINITE, NOT_FINITE, OF_ELEMENTS, Fault, Kind, identity

GROWTH = 3
"""An error has clearly grown past this factor, which rounding on another CPU stays below."""
_MOST_STRETCHES = 16
_LUCKY_GAP = 8
"""In a scattered fault, fewer right elements in a row than this may be right by luck."""


class Accepted(Strict):
    kind: Annotated[list[Kind], BeforeValidator(listed), Field(min_length=1)]
    detail: str = ""
    """How the fault's own detail starts, such as an exception's type and message."""
    at: tuple[int, int] | None = None
    """The first and the last element that may have it."""
    count: Annotated[int, Field(ge=0)] | None = None
    worst: Annotated[float, Field(ge=0)] = math.inf

    @classmethod
    def of(cls, fault: Fault) -> Self:
        return cls(kind=[fault.kind], detail=identity(fault.kind, fault.detail))

    def fits(self, fault: Fault) -> bool:
        """Whether the fault is of this kind, and in this place."""
        if fault.kind not in self.kind:
            return False
        if fault.kind in OF_ELEMENTS:
            return self.at is None or self.at[0] <= fault.first <= fault.last <= self.at[1]
        seen, accepted = (identity(fault.kind, text) for text in (fault.detail, self.detail))
        return not accepted or seen == accepted or seen.startswith(f"{accepted}:")

    @property
    def most_elements(self) -> float:
        if self.count is None:
            return math.inf
        return self.count if self.kind[0] in NOT_FINITE else GROWTH * (self.count + 1)


def accepting(faults: Sequence[Fault]) -> list[Accepted]:
    """The least that admits these faults again, also as another CPU would round them."""
    accepted = [Accepted.of(fault) for fault in faults if fault.kind not in OF_ELEMENTS]
    for kind in NOT_FINITE:
        accepted += _joined([fault for fault in faults if fault.kind == kind], least_gap=1)
    finite = [fault for fault in faults if fault.kind in FINITE]
    is_scattered = len(finite) > _MOST_STRETCHES
    if any(fault.worst > 1 for fault in finite):
        accepted += _joined(finite, least_gap=_LUCKY_GAP if is_scattered else 1)
    if is_scattered or any(fault.worst <= 1 for fault in finite):
        # Rounding decides which elements of such a fault are past the edge.
        worst = min(max(fault.worst for fault in finite), GROWTH)
        accepted.append(Accepted(kind=list(FINITE), worst=worst))
    return accepted


def accepted_without_numbers(fault: Fault) -> list[Accepted]:
    """For a fault of format 1, which looked no further unless the inputs were overwritten."""
    if fault.kind == Kind.OVERWRITES:
        return [Accepted.of(fault)]
    unseen = [Kind.NARROWER_DTYPE, Kind.OVERWRITES, *OF_ELEMENTS]
    unseen += [Kind.RAISES] if fault.kind == Kind.WRONG_SHAPE else []
    return [Accepted.of(fault), Accepted(kind=unseen)]


def _joined(faults: Sequence[Fault], least_gap: int) -> list[Accepted]:
    """A few stretches that hold all of these, cut at the widest gaps between them."""
    if not faults:
        return []
    faults = sorted(faults, key=lambda fault: fault.first)
    gaps, end = {}, faults[0].last
    for position, fault in enumerate(faults):
        if fault.first - end > least_gap:
            gaps[position] = fault.first - end
        end = max(end, fault.last)
    cuts = sorted(sorted(gaps, key=gaps.__getitem__, reverse=True)[: _MOST_STRETCHES - 1])
    groups = [faults[a:b] for a, b in zip([0, *cuts], [*cuts, len(faults)], strict=True)]
    return [
        Accepted(
            kind=[kind for kind in Kind if any(fault.kind == kind for fault in group)],
            at=(group[0].first, max(fault.last for fault in group)),
            count=sum(fault.count for fault in group),
            worst=max(fault.worst for fault in group),
        )
        for group in groups
    ]


def excess(faults: Sequence[Fault], accepted: Sequence[Accepted]) -> str:
    """What the faults hold beyond the accepted ones, in words; nothing if they keep within them."""
    counts: Counter[int] = Counter()
    for fault in (fault for fault in faults if fault.worst > 1):
        fitting = [i for i, each in enumerate(accepted) if each.fits(fault)]
        holding = [i for i in fitting if fault.worst <= GROWTH * accepted[i].worst]
        if holding:
            counts[holding[0]] += fault.count
            if counts[holding[0]] > accepted[holding[0]].most_elements:
                return f"{fault}, at more inputs"
        elif any(accepted[i].at for i in fitting):
            return f"{fault}, over {GROWTH} times as large"
        elif fault.kind in OF_ELEMENTS and any(fault.kind in each.kind for each in accepted):
            return f"{fault}, at other inputs"
        else:
            return str(fault)
    return ""

"""A row of each stored table. docs/results.md says what the columns mean.

A column that a later release adds needs a default, which is what older tables then read as.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from math import nan
from typing import Any

from opgauge.core.arrays import parse_shape
from opgauge.core.faults import FAULTY, Kind, Reach, Timing, Verdict, Word
from opgauge.judge.clues import Clue


class Change(Word):
    """Why a row fails its run."""

    NONE = ""
    NEW = "new"
    GROWN = "grown"
    ACCURACY_LOST = "accuracy lost"


@lru_cache(maxsize=4096)
def size_of(shape: str, sizes: str) -> int:
    """Of a case's first tensor, or of a longer axis of a reference's other tensors."""
    lengths = (int(each.partition("=")[2]) for each in sizes.split(",") if each)
    return max([math.prod(parse_shape(shape)), *lengths])


@dataclass(kw_only=True)
class ResultRow:
    op: str
    case: str
    backend: str
    dtype: str
    quantity: str
    verdict: Verdict
    known: bool = False
    budget_used: float = nan
    ulps: float = nan
    expected: float = nan
    got: float = nan
    cause: str = ""
    fails: bool = False
    change: Change = Change.NONE
    reason: str = ""
    report: str = ""
    symptom: str = ""
    fits: str = ""
    input: float = nan
    inaccuracy: float = nan
    kink: float = nan
    element: int = -1
    upstream: int = 0
    failed: int = 0
    shape: str = ""
    layout: str = ""
    family: str = ""
    arguments: str = ""
    convention: str = ""
    composed: bool = False
    native_too: bool = False
    shipped: bool = False
    kind: Kind = Kind.NONE
    clue: Clue = Clue.NONE
    faults: str = ""
    excess: str = ""
    pinned: str = ""
    reach: Reach = Reach.UNKNOWN
    reference: str = ""
    excused: bool = False
    tamed: bool = False
    pattern: str = ""
    returned: str = ""
    mildest_element: int = -1
    mildest_input: float = nan
    mildest_expected: float = nan
    mildest_got: float = nan
    onset: str = ""
    remedy: str = ""
    width: float = nan
    sizes: str = ""

    @property
    def key(self) -> tuple[str, str, str, str, str]:
        return self.op, self.case, self.backend, self.dtype, self.quantity

    @property
    def size(self) -> int:
        return size_of(self.shape, self.sizes)

    @property
    def where(self) -> str:
        """A reference gives the op its name, but is not what is on trial."""
        return f"{'against ' * bool(self.reference)}{self.op} on {self.backend}"

    @property
    def oddity(self) -> tuple[bool, ...]:
        """Puts a reference's plainest cases first."""
        traits = (bool(self.pattern), self.case.startswith("sizes/"), self.family != "normal")
        return traits if self.reference else ()

    @property
    def explanation(self) -> str:
        return self.reason if self.known else self.cause


@dataclass(kw_only=True)
class DisagreementRow:
    op: str
    case: str
    dtype: str
    quantity: str
    backend: str
    other: str
    distance: float
    agree: bool
    both_wrong: bool


@dataclass(kw_only=True)
class SampleRow:
    op: str
    case: str
    backend: str
    dtype: str
    quantity: str
    input: list[float]
    upstream: list[float]
    expected: list[float]
    got: list[float]
    ulps: list[float]
    element: Any = None
    """Each one's flat position. Only a wrong result has this and `budget_used`."""
    budget_used: Any = None
    tensors: str = ""
    """All the inputs of a worked example, as text."""


@dataclass(kw_only=True)
class TimingRow:
    op: str
    backend: str
    dtype: str
    shape: str
    pass_: str
    seconds: float = nan
    low: float = nan
    high: float = nan
    first_call_seconds: float = nan
    bytes_per_second: float = nan
    of_copy: float = nan
    peak_bytes: float = nan
    budget_used: float = nan
    case: str
    status: Timing
    verdict: Verdict
    cause: str = ""
    rank: int = 0
    is_wrong_as_timed: bool = False
    excused: bool = False

    @property
    def is_at_fault(self) -> bool:
        return self.verdict in FAULTY and not self.excused


@dataclass(kw_only=True)
class ComparisonRow:
    op: str
    backend: str
    against: str
    dtype: str
    shape: str
    pass_: str
    outcome: str
    ratio: float
    low: float
    high: float
    pairs: int
    case: str
    cause: str


@dataclass(kw_only=True)
class SweepRow:
    op: str
    backend: str
    dtype: str
    quantity: str
    inputs: int = 0
    max_ulps: float = nan
    worst_input: float = nan
    verdict: Verdict = Verdict.UNSUPPORTED
    known: bool = False
    fails: bool = False
    max_ulps_normal: float = nan
    budget_used: float = math.inf
    input: float = nan
    expected: float = nan
    got: float = nan
    failed: int = 0
    loose: int = 0
    monotonic_breaks: int = 0
    first_break: float = nan
    case: str = "sweep"
    cause: str = ""
    reason: str = ""
    failing_ranges: Any = None
    kind: Kind = Kind.NONE
    reach: Reach = Reach.UNKNOWN
    excused: bool = False


@dataclass(kw_only=True)
class PartRow:
    op: str
    backend: str
    dtype: str
    quantity: str
    first_bits: int
    facts: str


@dataclass(kw_only=True)
class BinadeRow:
    op: str
    backend: str
    dtype: str
    quantity: str
    input: float
    max_ulps: float
    budget_used: float
    failed: int

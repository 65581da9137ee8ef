"""Verdicts, and the kinds of fault or of reason for judging nothing."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from opgauge.core.errors import Unsupported, describe


class Word(str, Enum):  # noqa: UP042  (a worker's Python may be older than StrEnum)
    """An enum whose values are stored, in tables and baselines."""

    __str__ = str.__str__


class Verdict(Word):
    """From the most serious."""

    ERROR = "error"
    WRONG = "wrong"
    LOOSE = "loose"
    ACCURATE = "accurate"
    UNDEFINED = "undefined"
    UNSUPPORTED = "unsupported"

    @property
    def rank(self) -> int:
        return VERDICTS.index(self)


VERDICTS = tuple(Verdict)
FAULTY = (Verdict.ERROR, Verdict.WRONG)
SOUND = (Verdict.LOOSE, Verdict.ACCURATE)


class Reach(Word):
    """The kind of input that a fault needs, from the mildest. docs/verdicts.md defines each."""

    UNKNOWN = ""
    ORDINARY = "ordinary"
    LARGE = "large"
    EXTREME = "extreme"

    @property
    def rank(self) -> int:
        return 0 if self == Reach.UNKNOWN else REACHES.index(self)


REACHES = (Reach.ORDINARY, Reach.LARGE, Reach.EXTREME)


class Timing(Word):
    """What came of timing a call."""

    TIMED = "timed"
    UNSUPPORTED = "unsupported"
    TOO_LARGE = "does not fit in memory"
    ERROR = "error"


class Kind(Word):
    NONE = ""
    # The call gave no result.
    RAISES = "raises"
    CRASHES = "crashes"
    HANGS = "hangs"
    # The result is not of the right form.
    WRONG_SHAPE = "wrong-shape"
    NARROWER_DTYPE = "narrower-dtype"
    # It has a side effect.
    OVERWRITES = "overwrites"
    ALIASES = "aliases"
    STRAY_STORE = "stray-store"
    # Some of its elements are wrong.
    NAN = "nan"
    INFINITE = "infinite"
    HIDDEN = "hidden"
    """A finite number stands where NaN or an infinity is due."""
    ZERO = "zero"
    INEXACT = "inexact"
    TRUNCATED = "truncated"
    # Nothing was judged.
    UNSUPPORTED = "unsupported"
    NO_GRADIENTS = "no-gradients"
    MISSING_GRADIENT = "missing-gradient"
    """Of a tensor, such as a target, for which a function need not give one."""
    NO_ANSWER = "no-answer"
    DECLARED_UNDEFINED = "declared-undefined"
    """The spec says that there is no answer, and asks only what the backend does."""
    GAVE_UP = "gave-up"
    BLUNT = "blunt"
    """A reference's budget is so wide that a result of zeros would have passed too."""


DEATHS = (Kind.CRASHES, Kind.HANGS, Kind.GAVE_UP)
SIDE_EFFECTS = (Kind.OVERWRITES, Kind.ALIASES, Kind.STRAY_STORE)
UNASKED = (Kind.NO_GRADIENTS, Kind.MISSING_GRADIENT)
LOUD = (Kind.NAN, Kind.INFINITE, Kind.RAISES)
NOT_FINITE = (Kind.NAN, Kind.INFINITE, Kind.HIDDEN)
FINITE = (Kind.ZERO, Kind.INEXACT)
OF_ELEMENTS = (*NOT_FINITE, *FINITE)

_SENTENCES = {
    Kind.RAISES: "raises {}",
    Kind.CRASHES: "crashes: {}",
    Kind.HANGS: "hangs: {}",
    Kind.WRONG_SHAPE: "wrong shape: {}",
    Kind.NARROWER_DTYPE: "narrower dtype: {}",
    Kind.OVERWRITES: "overwrites its {}",
    Kind.ALIASES: "the result shares memory with its {}",
    Kind.STRAY_STORE: "a stray store: it writes outside the elements of its {}",
    Kind.MISSING_GRADIENT: "there is no gradient for {}",
    Kind.NAN: "NaN where the exact answer is a number",
    Kind.INFINITE: "a false infinity",
    Kind.HIDDEN: "a finite number where NaN or an infinity is due",
    Kind.ZERO: "0 where the exact answer is not",
    Kind.INEXACT: "an error past the budget",
    Kind.TRUNCATED: "truncation: results are cut towards zero, not rounded",
    Kind.NO_GRADIENTS: "no gradients were taken",
    Kind.GAVE_UP: "not run: gave up after {}",
    Kind.BLUNT: "zeros would pass too, as the reference's rounding is as large as its result",
}
_INCIDENTAL = re.compile(r"\b0x[\da-f]+|\S*[/\\]\S*|(?<![A-Za-z])\d[\d.e+-]*|\.\.\.$")
"""Addresses, paths and numbers, which differ between two occurrences of one failure."""
_COMPARED_LETTERS = 120


@dataclass(frozen=True)
class Fault:
    """One thing that is amiss with a result. A fault of elements is a stretch of them."""

    kind: Kind
    detail: str = ""
    first: int = 0
    last: int = 0
    """By position; but an elementwise op's elements are in the order of their inputs' values."""
    count: int = 0
    """How many elements of the stretch have it."""
    worst: float = math.inf
    """Their largest error, over its budget."""
    reach: Reach = Reach.UNKNOWN

    def is_excused(self, limit: Reach) -> bool:
        """Past the limit a model has diverged already, and a loud failure misleads no one."""
        return self.kind in LOUD and self.reach.rank > limit.rank

    def __str__(self) -> str:
        return _SENTENCES.get(self.kind, "{}").format(self.detail)

    @classmethod
    def of_exception(cls, error: BaseException) -> "Fault":
        if isinstance(error, Unsupported):
            return cls(Kind.UNSUPPORTED, str(error) or "the backend lacks this call")
        return cls(Kind.RAISES, describe(error))


def identity(kind: Kind, detail: str) -> str:
    """What two occurrences of one fault have in common."""
    if kind == Kind.HANGS:
        return ""
    if kind == Kind.CRASHES:  # its last words and its stack follow the cause of death
        return re.sub(r"(SIG\w+\)|status \d+).*", r"\1", detail)
    if kind == Kind.RAISES:
        return _INCIDENTAL.sub("_", detail)[:_COMPARED_LETTERS]
    return detail


def all_excused(faults: Iterable[Fault], limit: Reach) -> bool:
    excused = [fault.is_excused(limit) for fault in faults if fault.worst > 1]
    return bool(excused) and all(excused)


def faults_as_text(faults: Iterable[Fault]) -> str:
    """For the `faults` column."""
    rows = [[f.kind.value, f.detail, f.first, f.last, f.count, f.worst, f.reach] for f in faults]
    return json.dumps(rows, separators=(",", ":")) if rows else ""


def faults_from_text(text: str) -> list[Fault]:
    rows = json.loads(text or "[]")
    return [Fault(Kind(row[0]), *row[1:6], *map(Reach, row[6:])) for row in rows]

"""Verdicts, and the kinds of fault or of reason for judging nothing."""

import json
import math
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
        return max(0, list(Reach).index(self) - 1)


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
    OVERWRITES = "overwrites"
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
    NO_ANSWER = "no-answer"
    DECLARED_UNDEFINED = "declared-undefined"
    """The spec says that there is no answer, and asks only what the backend does."""
    GAVE_UP = "gave-up"


DEATHS = (Kind.CRASHES, Kind.HANGS, Kind.GAVE_UP)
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
    Kind.NAN: "NaN where the exact answer is a number",
    Kind.INFINITE: "a false infinity",
    Kind.HIDDEN: "a finite number where NaN or an infinity is due",
    Kind.ZERO: "0 where the exact answer is not",
    Kind.INEXACT: "an error past the budget",
    Kind.TRUNCATED: "truncation: results are cut towards zero, not rounded",
    Kind.NO_GRADIENTS: "no gradients were taken",
    Kind.GAVE_UP: "not run: gave up after {}",
}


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

    def __str__(self) -> str:
        return _SENTENCES.get(self.kind, "{}").format(self.detail)

    @classmethod
    def of_exception(cls, error: BaseException) -> "Fault":
        if isinstance(error, Unsupported):
            return cls(Kind.UNSUPPORTED, str(error) or "the backend lacks this call")
        return cls(Kind.RAISES, describe(error))


def faults_as_text(faults: Iterable[Fault]) -> str:
    """For the `faults` column."""
    rows = [[f.kind.value, f.detail, f.first, f.last, f.count, f.worst] for f in faults]
    return json.dumps(rows, separators=(",", ":")) if rows else ""


def faults_from_text(text: str) -> list[Fault]:
    return [Fault(Kind(kind), *rest) for kind, *rest in json.loads(text or "[]")]

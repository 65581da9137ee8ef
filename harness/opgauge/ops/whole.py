"""What a definition needs of the whole call, when it is given only a chunk.

Most of a definition works row by row and needs nothing. A sum over the rows goes through `sums()`:
a first pass over the chunks gathers its parts, and each later pass reads it.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from typing import Any, TypeVar

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops import wide

T = TypeVar("T")


class Sums:
    """Along an axis, or over all elements, whose addends are all at hand."""

    def count(self, own: int) -> int:
        """Of the addends, of which `own` are at hand."""
        return own

    def total(self, name: str, part: Callable[[], Array]) -> Array:
        """The sum, of which `part` gives what is at hand."""
        return part()

    def share(self, name: str, sum_over: Callable[[Any], Array], divisor: Array) -> Array:
        """A sum whose addends are divided first, as it might otherwise overflow."""
        return sum_over(divisor)

    def drift(self, addends: Array, axis: int | None = None) -> Array:
        return wide.drift(addends, axis)


@dataclass
class _Gathered:
    parts: dict[str, list[Array]] = field(default_factory=dict)
    sizes: Array | None = None
    """Of the addends so far, where only sorting them can tell their drift."""
    filled: int = 0
    drift: Array | None = None


@dataclass
class Whole:
    """One call, with all that has been gathered from its chunks."""

    tensors: Mapping[str, Array]
    gathered: dict[Hashable, _Gathered] = field(default_factory=dict)
    facts: dict[Hashable, Any] = field(default_factory=dict)

    @contextmanager
    def computing(self, what: Hashable, ratio: Fraction, is_gathering: bool) -> Iterator[None]:
        """The chunks that compute the same `what` share sums, with `ratio` times their addends."""
        token = _SCOPE.set(_Scope(self, what, ratio, is_gathering, count()))
        try:
            yield
        finally:
            _SCOPE.reset(token)


@dataclass(frozen=True)
class _Scope:
    whole: Whole
    what: Hashable
    ratio: Fraction
    is_gathering: bool
    ordinals: Iterator[int]


_SCOPE: ContextVar[_Scope | None] = ContextVar("scope", default=None)


class _OverChunks(Sums):
    """While they are being gathered, the totals are all 1 and the drift is 0."""

    def __init__(self, scope: _Scope) -> None:
        self._ratio, self._is_gathering = scope.ratio, scope.is_gathering
        key = scope.what, next(scope.ordinals)
        self._gathered = scope.whole.gathered.setdefault(key, _Gathered())
        self._added: set[str] = set()

    def count(self, own: int) -> int:
        return int(own * self._ratio)

    def total(self, name: str, part: Callable[[], Array]) -> Array:
        parts = self._gathered.parts.setdefault(name, [])
        if not self._is_gathering:
            parts[:] = [np.asarray(wide.total(np.stack(parts), 0)[0])]
            return parts[0]
        if name not in self._added:
            self._added.add(name)
            parts.append(np.asarray(part()))
        return np.ones_like(parts[-1])

    def share(self, name: str, sum_over: Callable[[Any], Array], divisor: Array) -> Array:
        # The divisor may be a sum that is not yet known.
        return np.asarray(self.total(name, lambda: sum_over(_GUARD)) * (_GUARD / divisor))

    def drift(self, addends: Array, axis: int | None = None) -> Array:
        rows, gathered = wide.in_rows(addends, axis), self._gathered
        length, eps = self.count(rows.shape[-1]), wide.accumulator_eps(addends)
        if (known := wide.drift_of_any(length, eps)) is not None:
            return known
        if not self._is_gathering:
            assert gathered.drift is not None
            return gathered.drift
        if gathered.sizes is None:
            gathered.sizes = np.empty((*rows.shape[:-1], length))
        start, gathered.filled = gathered.filled, gathered.filled + rows.shape[-1]
        gathered.sizes[..., start : gathered.filled] = wide.magnitude(rows)
        if gathered.filled == length:
            gathered.drift, gathered.sizes = wide.drift_of(gathered.sizes, eps, axis), None
        return np.asarray(0.0)


_GUARD = 2.0**25
"""More than the addends of any sum, and a power of two, so that dividing by it rounds nothing."""


def sums() -> Sums:
    """For sums over axes that may have been cut. Each call is for one set of addends."""
    scope = _SCOPE.get()
    return _OverChunks(scope) if scope and scope.ratio > 1 else Sums()


def uncut(name: str, array: Array) -> Array:
    """The tensor that `array` is a chunk of. It is in its own dtype, which may not be wide."""
    scope = _SCOPE.get()
    return scope.whole.tensors[name] if scope else array


def once(name: str, compute: Callable[[], T]) -> T:
    """For a fact of the uncut tensors, which would be slow to find again for each chunk."""
    if not (scope := _SCOPE.get()):
        return compute()
    if name not in scope.whole.facts:
        scope.whole.facts[name] = compute()
    return scope.whole.facts[name]

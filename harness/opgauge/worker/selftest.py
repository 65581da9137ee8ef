"""Tests an adapter on work that no framework gets wrong, so that its mistakes are blamed on it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from opgauge.adapter import Adapter, Function
from opgauge.core.arrays import Array, is_discrete
from opgauge.core.errors import BackendError, Unsupported, describe
from opgauge.worker.call import Call
from opgauge.worker.layouts import laid_out

_SMALL = np.array([[1, 2, 3], [4, 5, 6]])
"""Its small multiples are exact in every format of 16 bits or more."""
_FLOATS = [1 / 3, -0.0, np.nan, np.inf, -np.inf, -np.pi, 1e-7, 6e4, 1e-40, 1e38, 1e-310, 1e300]
"""With a subnormal and a large number of each format."""


class _Mistake(Exception):
    pass


class _NoArithmetic(Exception):
    """The framework's tensors have no operators, so no function can be written for them here."""


class SelfTest:
    """Each part runs once, before the first call that relies on it."""

    def __init__(
        self, name: str, adapter: Adapter, scope: Callable[[str], AbstractContextManager[Any]]
    ) -> None:
        self._name, self._adapter, self._scope = name, adapter, scope
        self._done: set[Hashable] = set()

    def before(self, call: Call, copies: bool) -> None:
        """Raises `BackendError` for a mistake. `copies` says that the call itself uses `copy`."""
        adapter = self._adapter
        for array in call.tensors.values():
            own = call.dtype if is_discrete(array) else array.dtype.name
            self._once(array.dtype, own, "`place` and `fetch`", _round_trips, array.dtype)
        # Where each new shape costs a compilation, so would these.
        if copies or not adapter.compiles:
            self._once("copy", "float32", "`copy`", _copies)
        takes_gradients = call.differentiate and adapter.differentiates
        if takes_gradients and not adapter.compiles and len(call.outputs) == 1:
            key = (tuple(call.tensors), call.differentiate)
            self._once(key, "float32", "`backward`", _differentiates, call)

    def _once(self, key: Hashable, dtype: str, part: str, test: Function, *arguments: Any) -> None:
        if key in self._done:
            return
        try:
            with self._scope(dtype):
                test(self._adapter, *arguments)
        except (Unsupported, _NoArithmetic):
            pass
        except Exception as error:
            what = error if isinstance(error, _Mistake) else describe(error)
            raise BackendError(
                f"the adapter of {self._name} failed its own test of {part}: {what}. The fault is "
                f"in {type(self._adapter).__name__}, and says nothing of its framework"
            ) from None
        self._done.add(key)


def _samples(dtype: np.dtype[Any]) -> Iterator[tuple[str, Array]]:
    numbers = {"b": [1, 0, 0, 1, 1, 0], "u": [3, 0, 1, 127, 2, 5], "i": [3, 0, 1, 127, -100, 5]}
    array = np.array(numbers.get(dtype.kind, _FLOATS)).astype(dtype).reshape(2, -1)
    yield f"an array of {dtype}", array.copy()
    yield f"a scalar of {dtype}", np.array(array[0, 0])
    yield f"an empty array of {dtype}", np.empty((0, 3), dtype)
    for layout in ("transposed", "sliced", "padded"):
        yield f"a {layout} array of {dtype}", laid_out(array, layout)


def _round_trips(adapter: Adapter, dtype: np.dtype[Any]) -> None:
    for what, array in _samples(dtype):
        expected = array.copy()
        try:
            got = adapter.fetch(adapter.place(array))
        except Unsupported:
            continue
        except Exception as error:
            raise _Mistake(f"{what} raises {describe(error)}") from None
        _require_same(what, got, expected)


def _copies(adapter: Adapter) -> None:
    array = _SMALL.astype(np.float32)
    tensor = adapter.place(array.copy())
    copy = adapter.copy(tensor)
    _require_same("a copy", adapter.fetch(copy), array)
    if adapter.share_memory(copy, tensor):
        raise _Mistake("a copy shares its original's memory")


def _differentiates(adapter: Adapter, call: Call) -> None:
    """Of a weighted sum, which takes as many tensors as the call does."""
    positions = tuple(map(list(call.tensors).index, call.differentiate))
    array, upstream = _SMALL.astype(np.float32), np.flip(_SMALL).astype(np.float32)
    arrays = [
        np.zeros(array.shape, each.dtype) if is_discrete(each) else array
        for each in call.tensors.values()
    ]

    def gradients(first: int) -> tuple[list[Array], range]:
        slopes = range(first, first + len(positions))
        program = adapter.backward(_weighted_sum(positions, slopes), positions)
        value, tensors = program(*(adapter.place(a.copy()) for a in (upstream, *arrays)))
        _require_same("the value of a sum", adapter.fetch(value), array * sum(slopes))
        if len(tensors) != len(positions):
            raise _Mistake(f"it returns {len(tensors)} gradients for {len(positions)} positions")
        return [np.array(adapter.fetch(tensor)) for tensor in tensors], slopes

    (got, slopes), (steeper, _) = gradients(2), gradients(3)
    if np.array_equal(got, steeper) and np.any(got):
        return  # its gradients are written for its own ops, so they are what is on trial
    for gradient, slope in zip(got, slopes, strict=True):
        _require_same(f"the gradient of {slope}·x", gradient, upstream * slope)


def _weighted_sum(positions: tuple[int, ...], slopes: range) -> Function:
    def function(*tensors: Any) -> Any:
        try:
            first, *rest = (tensors[i] * float(s) for i, s in zip(positions, slopes, strict=True))
            return sum(rest, first)
        except TypeError:
            raise _NoArithmetic from None

    return function


def _require_same(what: str, got: Any, expected: Array) -> None:
    """Bit for bit, but it may narrow labels, rewrite a NaN and widen a format that NumPy lacks."""
    if not isinstance(got, np.ndarray | np.generic):
        raise _Mistake(f"{what} comes back as a {type(got).__name__}, not a NumPy array")
    if got.shape != expected.shape:
        raise _Mistake(f"{what} comes back with shape {got.shape}, not {expected.shape}")
    are_integers = {got.dtype.kind, expected.dtype.kind} <= {"i", "u"}
    is_widened = expected.dtype.kind == "V" and got.dtype == np.float32
    if got.dtype != expected.dtype and not (are_integers or is_widened):
        raise _Mistake(f"{what} comes back as {got.dtype}")
    for ours, theirs in zip(*(np.ravel(a).astype(float) for a in (expected, got)), strict=True):
        if ours.tobytes() != theirs.tobytes() and not (np.isnan(ours) and np.isnan(theirs)):
            raise _Mistake(f"{what} comes back with {theirs} in place of {ours}")

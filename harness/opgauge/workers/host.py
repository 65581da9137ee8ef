"""Holds a loaded backend, and perhaps a user's function, and runs calls on them."""

import importlib.util
import pkgutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from opgauge.adapter import Adapter, Function
from opgauge.backend import Backend
from opgauge.dtypes import Array
from opgauge.errors import Unavailable, Unsupported, describe
from opgauge.workers.call import Call, Outcome, Step
from opgauge.workers.function import FunctionFacts, facts_of, import_function
from opgauge.workers.layouts import layout_of

_MOST_PROGRAMS = 400
"""How many compiled programs are kept, which bounds a worker's memory."""


@dataclass(frozen=True)
class Profile:
    """What a started backend says of itself."""

    versions: dict[str, str]
    device: str
    differentiates: bool
    composed: Mapping[str, tuple[str, ...]]
    ports: tuple[str, ...]
    """The ops for which it knows the framework's usual call."""
    has_bfloat16: bool
    function: FunctionFacts | None
    """Of the user's function, if there is one."""


class Host:
    def __init__(
        self, backend: Backend, function: Function | str | None = None, in_place: bool = False
    ) -> None:
        self.target = function if isinstance(function, str) else None
        self.module: ModuleType | None = None
        if isinstance(function, str):
            self.module, function = import_function(function)
        self.function = function
        self.in_place = in_place
        try:
            adapter = pkgutil.resolve_name(backend.adapter)
        except ModuleNotFoundError as error:
            if error.name in backend.requires:
                raise Unavailable(backend.lacks(error.name)) from None
            raise
        self.adapter: Adapter = adapter(backend.device, backend.mode)
        self._programs: dict[Any, Function] = {}
        self._compiled: set[Any] = set()
        self.held: dict[str, Any] = {}
        """What one request leaves for the next, such as a benchmark's tensors."""

    def profile(self) -> Profile:
        adapter = self.adapter
        return Profile(
            adapter.versions(),
            adapter.device_name(),
            adapter.differentiates,
            dict(adapter.composed),
            tuple(adapter.usual.calls),
            importlib.util.find_spec("ml_dtypes") is not None,
            None if self.function is None else facts_of(self.function),
        )

    @contextmanager
    def scope(self, dtype: str) -> Iterator[None]:
        # Hard inputs overflow on purpose, and a caller's filters must not turn that into an error.
        with warnings.catch_warnings(), np.errstate(all="ignore"), self.adapter.scope(dtype):
            warnings.simplefilter("ignore")
            yield

    def place(self, call: Call) -> list[Any]:
        arranged = (layout_of(name, call.layout)(array) for name, array in call.tensors.items())
        return [self.adapter.place(array) for array in arranged]

    def program(self, call: Call, *, backward: bool) -> Function:
        """The call's function of its tensors, as this backend's mode runs it."""
        names = tuple(call.tensors)
        positions = tuple(map(names.index, call.differentiate)) if backward else ()
        key = (call.steps, call.source, names, positions, call.native)
        self._compiled.add((key, call.dtype, call.tensors["input"].shape))
        if len(self._compiled) > _MOST_PROGRAMS:
            self._compiled.clear()
            self._programs.clear()
            self.adapter.forget()
        if key not in self._programs:
            chain = (
                _defined(call.source)
                if call.source
                else self.chain(call.steps, names, call.native, backward)
            )
            self._programs[key] = (
                self.adapter.backward(chain, positions) if backward else self.adapter.forward(chain)
            )
        return self._programs[key]

    def execute(self, call: Call) -> Outcome:
        outcome = Outcome()
        try:
            with self.scope(call.dtype):
                self._execute(call, outcome)
        except Unsupported as error:
            return Outcome(unsupported=str(error) or "the backend lacks this call")
        if outcome.value_error or outcome.gradient_error:
            try:
                self.adapter.synchronize()
            except Exception:
                outcome.device_failed = True
        return outcome

    def _execute(self, call: Call, outcome: Outcome) -> None:
        def fetch(tensor: Any) -> Array:
            return np.array(self.adapter.fetch(tensor))  # a kernel may reuse its output buffer

        if call.differentiate and self.adapter.differentiates:
            with _recorded(outcome, "gradient_error"):
                program = self.program(call, backward=True)
                for upstream in call.upstreams:
                    tensors = self.place(call)
                    placed = self.adapter.place(layout_of("upstream", call.layout)(upstream))
                    value, gradients = program(placed, *tensors)
                    fetched = zip(call.differentiate, map(fetch, gradients), strict=True)
                    outcome.gradients.append(dict(fetched))
                    outcome.values = [fetch(value)]
                    before = {**call.tensors, "upstream": upstream}
                    self._note_overwritten(before, [*tensors, placed], outcome)
            if self.adapter.compiles and not outcome.gradient_error:
                return  # the value came with the gradients, which saves a compilation
        with _recorded(outcome, "value_error"):
            tensors = self.place(call)
            value = fetch(self.program(call, backward=False)(*tensors))
            if not any(_same_bits(value, other) for other in outcome.values):
                outcome.values.append(value)
            self._note_overwritten(call.tensors, tensors, outcome)

    def _note_overwritten(
        self, arrays: Mapping[str, Array], tensors: list[Any], outcome: Outcome
    ) -> None:
        for (name, before), tensor in zip(arrays.items(), tensors, strict=True):
            if self.in_place and name in ("input", "upstream"):
                continue
            after = self.adapter.fetch(tensor)
            if name not in outcome.overwritten and not _same_values(before, after):
                outcome.overwritten.append(name)

    def op_function(self, op: str, native: bool) -> Function:
        if self.function is not None and not native:
            return self.function
        if op not in self.adapter.ops:
            raise Unsupported(f"the backend has no {op}")
        return self.adapter.ops[op]

    def chain(
        self, steps: tuple[Step, ...], names: tuple[str, ...], native: bool, backward: bool = False
    ) -> Function:
        stages = [
            (step, self.op_function(step.op, native) if step.op else None, dict(step.params))
            for step in steps
        ]
        # torch refuses to overwrite the very tensor whose gradient is wanted.
        copy = self.adapter.copy if self.in_place and backward else None

        def chain(*tensors: Any) -> Any:
            named = dict(zip(names, tensors, strict=True))
            result = copy(tensors[0]) if copy else tensors[0]
            for step, function, params in stages:
                if function is not None:
                    keywords = {name: named[name] for name in step.keywords}
                    rest = [named[name] for name in step.positional]
                    result = function(result, *rest, **keywords, **params)
                else:
                    result = result * step.scale + step.shift
            return result

        return chain


def _defined(source: str) -> Function:
    namespace: dict[str, Any] = {}
    exec(source, namespace)  # written by `port` from the backend's phrasebook, never by a spec
    return namespace["call"]


@contextmanager
def _recorded(outcome: Outcome, field: str) -> Iterator[None]:
    try:
        yield
    except Unsupported:
        raise
    except (Exception, SystemExit) as error:
        setattr(outcome, field, f"raises {describe(error)}")


def _same_bits(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()


def _same_values(a: Array, b: Array) -> bool:
    """Placing an array may narrow its labels or rewrite a NaN's payload."""
    return _same_bits(a, b) or np.array_equal(a.astype(float), b.astype(float), equal_nan=True)

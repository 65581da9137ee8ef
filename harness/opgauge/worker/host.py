"""Holds a loaded backend, and perhaps a user's function, and runs calls on them."""

import importlib.util
import os
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from opgauge.adapter import Adapter, Function
from opgauge.core.arrays import Array
from opgauge.core.backend import Backend
from opgauge.core.errors import Unavailable, Unsupported
from opgauge.core.faults import Fault
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.core.quiet import without_warnings
from opgauge.worker.call import Call, Outcome, Step, Upstream
from opgauge.worker.function import FunctionFacts, facts_of, import_function
from opgauge.worker.layouts import LAYOUTS
from opgauge.worker.provenance import Witness, code_digest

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
    code: str
    """A digest of the plugin and of the user's modules; empty in the caller's process."""


class Host:
    def __init__(
        self,
        backend: Backend,
        function: Function | str | None = None,
        in_place: bool = False,
        witnessed: bool = False,
    ) -> None:
        """A function is named in a worker, and given itself in the caller's process."""
        self.witness = Witness(backend.requires) if witnessed else None
        self._is_guest = callable(function)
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
        self._programs: dict[Any, Any] = {}
        self._compiled: set[Any] = set()
        self.held: dict[str, Any] = {}
        """What one request leaves for the next, such as a benchmark's tensors."""

    def profile(self) -> Profile:
        adapter = self.adapter
        modules = [type(adapter).__module__, *([self.module.__name__] if self.module else [])]
        return Profile(
            adapter.versions(),
            adapter.device_name(),
            adapter.differentiates,
            dict(adapter.composed),
            tuple(adapter.usual.calls),
            importlib.util.find_spec("ml_dtypes") is not None,
            None if self.function is None else facts_of(self.function),
            "" if self._is_guest else code_digest({name.partition(".")[0] for name in modules}),
        )

    @contextmanager
    def scope(self, dtype: str) -> Iterator[None]:
        process = os.getpid()
        with ExitStack() as stack:
            # Hard inputs overflow on purpose, and a caller's filters must not make that an error.
            stack.enter_context(without_warnings())
            stack.enter_context(np.errstate(all="ignore"))
            if self._is_guest:
                stack.enter_context(self.adapter.without_callers_settings())
            if self.function is not None:
                stack.enter_context(self.adapter.without_caches())
            stack.enter_context(self.adapter.scope(dtype))
            try:
                yield
            finally:
                if os.getpid() != process:  # a kernel has forked, and only its parent may go on
                    os._exit(0)

    def place(self, call: Call) -> list[Any]:
        return [self.adapter.place(array) for array in call.laid_out().values()]

    def place_upstream(self, call: Call, upstream: Upstream) -> Any:
        """A tensor, or for several outputs a tuple, with None for each that is left out."""
        placed = {
            k: self.adapter.place(LAYOUTS[call.upstream_layout](a)) for k, a in upstream.items()
        }
        return tuple(map(placed.get, call.outputs)) if call.outputs[1:] else placed[call.outputs[0]]

    def program(self, call: Call, *, backward: bool) -> Function:
        """The call's function of its tensors, as this backend's mode runs it."""
        if backward:
            return self._made(call, self.adapter.backward, call.differentiate)
        return self._made(call, self._forward, ())

    def _forward(self, function: Function, positions: tuple[int, ...]) -> Function:
        return self.adapter.forward(function)

    def _made(self, call: Call, make: Function, differentiate: tuple[str, ...]) -> Any:
        names = tuple(call.tensors)
        positions = tuple(map(names.index, differentiate))
        key = (call.steps, call.source, names, positions, call.native)
        self._compiled.add((key, call.dtype, call.tensors[names[0]].shape))
        if len(self._compiled) > _MOST_PROGRAMS:
            self._compiled.clear()
            self._programs.clear()
            self.adapter.forget()
        if (key, make) not in self._programs:
            chain = (
                _defined(call.source)
                if call.source
                else self.chain(call.steps, names, call.native, bool(positions))
            )
            self._programs[key, make] = make(chain, positions)
        return self._programs[key, make]

    def execute(self, call: Call) -> Outcome:
        outcome = Outcome()
        with self.scope(call.dtype):
            if call.differentiate and self.adapter.differentiates:
                outcome.gradient_failure = _failure_of(self._take_gradients, call, outcome)
            # A framework's own value came with its gradients, which saves a compilation. A user's
            # function may have another path for inference.
            is_known = self.adapter.compiles and self.function is None and outcome.arrays
            if outcome.gradient_failure or not is_known:
                outcome.value_failure = _failure_of(self._take_value, call, outcome)
        if outcome.value_failure or outcome.gradient_failure:
            try:
                self.adapter.synchronize()
            except Exception:
                outcome.device_failed = True
        return outcome

    def _take_value(self, call: Call, outcome: Outcome) -> None:
        tensors = self.place(call)
        self.keep_value(call, self.program(call, backward=False)(*tensors), outcome)
        self._note_overwritten(call, tensors, outcome)

    def _take_gradients(self, call: Call, outcome: Outcome) -> None:
        recorder = self._made(call, self.adapter.recorder, call.differentiate)
        for upstream in call.upstreams:
            tensors, placed = self.place(call), self.place_upstream(call, upstream)
            if recorder:
                value, pullback = recorder(*tensors)
                self.keep_value(call, value, outcome)
                gradients = pullback(placed)
            else:
                value, gradients = self.program(call, backward=True)(placed, *tensors)
            self.keep_value(call, value, outcome)
            self.keep_gradients(call, gradients, outcome)
            self._note_overwritten(call, tensors, outcome)
            for name, tensor in _by_output(call, placed).items():
                if name in upstream and not self.in_place and self._differs(upstream[name], tensor):
                    outcome.is_upstream_overwritten = True

    def keep_value(self, call: Call, result: Any, outcome: Outcome) -> None:
        for name, tensor in _by_output(call, result).items():
            value, kept = self.adapter.fetch(tensor), outcome.arrays.setdefault(Quantity(name), [])
            if not any(_same_bits(value, other) for other in kept):
                kept.append(np.array(value))  # a kernel may reuse its output buffer

    def keep_gradients(self, call: Call, gradients: Any, outcome: Outcome) -> None:
        fetched = [np.array(self.adapter.fetch(gradient)) for gradient in gradients]
        for name, gradient in zip(call.differentiate, fetched, strict=True):
            outcome.arrays.setdefault(gradient_of(name), []).append(gradient)

    def _note_overwritten(self, call: Call, tensors: list[Any], outcome: Outcome) -> None:
        guarded = list(zip(call.tensors.items(), tensors, strict=True))
        for (name, before), tensor in guarded[1:] if self.in_place else guarded:
            if name not in outcome.overwritten and self._differs(before, tensor):
                outcome.overwritten.append(name)

    def _differs(self, before: Array, tensor: Any) -> bool:
        after = self.adapter.fetch(tensor)
        # Placing an array may narrow its labels or rewrite a NaN's payload.
        return not _same_bits(before, after) and not np.array_equal(
            before.astype(float), after.astype(float), equal_nan=True
        )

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


def _by_output(call: Call, result: Any) -> dict[str, Any]:
    if len(call.outputs) == 1:
        return {call.outputs[0]: result}
    if not isinstance(result, tuple | list) or len(result) != len(call.outputs):
        raise TypeError(f"the result should be a tuple of {', '.join(call.outputs)}")
    return dict(zip(call.outputs, result, strict=True))


def _failure_of(action: Function, *arguments: Any) -> Fault | None:
    try:
        action(*arguments)
    except (Exception, SystemExit) as error:
        return Fault.of_exception(error)
    return None


def _same_bits(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()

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
from opgauge.core.backend import Backend
from opgauge.core.errors import Unavailable, Unsupported
from opgauge.core.quiet import without_warnings
from opgauge.core.usage import Sequence
from opgauge.worker.call import Call, InPlace, Outcome, Step, Upstream, writable
from opgauge.worker.function import FunctionFacts, facts_of, import_function
from opgauge.worker.layouts import laid_out
from opgauge.worker.observer import Observer
from opgauge.worker.provenance import Witness, code_digest
from opgauge.worker.selftest import SelfTest

_MOST_PROGRAMS = 400
"""How many compiled programs are kept, which bounds a worker's memory."""


@dataclass(frozen=True)
class Profile:
    """What a started backend says of itself."""

    versions: dict[str, str]
    device: str
    differentiates: bool
    compiles: bool
    has_strides: bool
    has_inference: bool
    ops: frozenset[str]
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
        in_place: InPlace = False,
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
        self._self_test = SelfTest(backend.name, self.adapter, self.scope)
        self._has_strides = function is not None and self._probe_strides()
        self._programs: dict[Any, Any] = {}
        self._compiled: set[Any] = set()
        self._last_ops: set[str | None] = set()
        self.held: dict[str, Any] = {}
        """What one request leaves for the next, such as a benchmark's tensors."""

    def _probe_strides(self) -> bool:
        with self.scope("float32"):
            return self.adapter.memory(self.adapter.place(np.zeros(1, np.float32))) is not None

    def profile(self) -> Profile:
        adapter = self.adapter
        modules = [type(adapter).__module__, *([self.module.__name__] if self.module else [])]
        return Profile(
            adapter.versions(),
            adapter.device_name(),
            adapter.differentiates,
            adapter.compiles,
            self._has_strides,
            bool(adapter.inference(print)),
            frozenset(adapter.ops),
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

    def guard(self, call: Call) -> float | None:
        return call.guard if self._has_strides else None

    def place(self, call: Call) -> list[Any]:
        return [self.adapter.place(array) for array in call.laid_out(self.guard(call)).values()]

    def place_upstream(self, call: Call, upstream: Upstream) -> Any:
        """A tensor, or for several outputs a tuple, with None for each that is left out."""
        layout, guard = call.upstream_layout, self.guard(call)
        placed = {k: self.adapter.place(laid_out(a, layout, guard)) for k, a in upstream.items()}
        return tuple(map(placed.get, call.outputs)) if call.outputs[1:] else placed[call.outputs[0]]

    def program(self, call: Call, *, backward: bool) -> Function:
        """The call's function of its tensors, as this backend's mode runs it."""
        if backward:
            return self._made(call, self.adapter.backward, call.differentiate)
        return self._made(call, self._forward, ())

    def recorder(self, call: Call) -> Function | None:
        make = self._retaining if call.sequence == Sequence.TWICE else self.adapter.recorder
        return self._made(call, make, call.differentiate)

    def second_order(self, call: Call) -> Function:
        """`(directions, *upstreams, *tensors) -> (gradients, second derivatives)`."""
        given = tuple(name in call.upstreams[0] for name in call.outputs)
        first, count = self.program(call, backward=True), sum(given)

        def gradients(*arguments: Any) -> Any:
            upstreams = iter(arguments[:count])
            each = tuple(next(upstreams) if is_given else None for is_given in given)
            return tuple(first(each if each[1:] else each[0], *arguments[count:])[1])

        names = list(call.tensors)
        positions = (*range(count), *(count + names.index(name) for name in call.differentiate))
        return self.adapter.second_order(gradients, positions)

    def _retaining(self, function: Function, positions: tuple[int, ...]) -> Function | None:
        return self.adapter.recorder(function, positions, retain=True)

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
        ops = {step.op for step in call.steps}
        # Cases come op by op, and JAX holds 2 MB for each program.
        if ops and ops.isdisjoint(self._last_ops):
            self._programs.clear()
        self._last_ops = ops
        if (key, make) not in self._programs:
            chain = (
                _defined(call.source)
                if call.source
                else self.chain(call.steps, names, call.native, bool(positions))
            )
            self._programs[key, make] = make(chain, positions)
        return self._programs[key, make]

    def execute(self, call: Call) -> Outcome:
        self._self_test.before(call, copies=bool(self.in_place and call.differentiate))
        with self.scope(call.dtype):
            outcome = self.adapter.observed(call, Observer(self, call).observe)
        if outcome.value_failure or outcome.gradient_failure or outcome.second_failure:
            try:
                self.adapter.synchronize()
            except Exception:
                outcome.device_failed = True
        return outcome

    def op_function(self, op: str, native: bool) -> Function:
        if self.function is not None and not native:
            return self.function
        if op not in self.adapter.ops:
            raise Unsupported(f"the backend has no {op}")
        return self.adapter.ops[op]

    def _stage(self, step: Step, native: bool) -> Function | None:
        function = self.op_function(step.op, native) if step.op else None
        if function is None or step.parameters is None:
            return function
        return self.adapter.with_parameters(function, step.parameters)

    def chain(
        self, steps: tuple[Step, ...], names: tuple[str, ...], native: bool, backward: bool = False
    ) -> Function:
        stages = [(step, self._stage(step, native), dict(step.params)) for step in steps]
        # torch refuses to overwrite the very tensor whose gradient is wanted.
        copied, copy = writable(self.in_place, names) if backward else [], self.adapter.copy

        def chain(*tensors: Any) -> Any:
            named = dict(zip(names, tensors, strict=True))
            for name in copied:
                named[name] = copy(named[name])
            result = named[names[0]]
            for step, function, params in stages:
                if function is not None:
                    keywords = {name: named[name] for name in step.keywords}
                    rest = [named[name] for name in step.positional]
                    result = function(result, *rest, **keywords, **params)
                elif isinstance(result, np.ndarray):  # some ml_dtypes widen bfloat16 for a float
                    result = (result * step.scale + step.shift).astype(result.dtype)
                else:
                    result = result * step.scale + step.shift
            return result

        return chain


def _defined(source: str) -> Function:
    namespace: dict[str, Any] = {}
    exec(source, namespace)  # written by `port` from the backend's phrasebook, never by a spec
    return namespace["call"]

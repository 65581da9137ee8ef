"""Makes one call in its sequence, and keeps all that it returns and all that it changes."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from opgauge.adapter import Function
from opgauge.core.arrays import Array, is_discrete, same_bits
from opgauge.core.faults import Fault, Kind
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.core.usage import Sequence
from opgauge.worker.call import Call, Outcome, Upstream, writable
from opgauge.worker.layouts import in_memory, laid_out, view_of

if TYPE_CHECKING:
    from opgauge.worker.host import Host

EDIT = 0.25
"""What a result is overwritten with."""


def decoy(call: Call) -> Call:
    """The same call with other valid values."""
    tensors = {name: np.flip(array).copy() for name, array in call.tensors.items()}
    name, lead = next(iter(tensors.items()))
    halved = lead if is_discrete(lead) else np.asarray(lead.astype(np.float64) / 2, lead.dtype)
    return replace(call, tensors=tensors | {name: halved})


def retuned(call: Call) -> Call | None:
    """A decoy with its free parameters halved, if it has any."""
    names = call.retuned
    steps = tuple(
        replace(step, params=tuple((k, v / 2 if k in names else v) for k, v in step.params))
        for step in call.steps
    )
    return None if steps == call.steps else replace(decoy(call), steps=steps)


class Observer:
    def __init__(self, host: "Host", call: Call) -> None:
        self.host, self.adapter, self.call = host, host.adapter, call
        self.outcome = Outcome()

    def observe(self) -> Outcome:
        outcome = self.outcome
        if self.call.differentiate and self.adapter.differentiates:
            outcome.gradient_failure = _failure_of(self._take_gradients)
            if self.call.directions and not outcome.gradient_failure:
                outcome.second_failure = _failure_of(self._take_second_derivatives)
        # A framework's own value came with its gradients, which saves a compilation. A user's
        # function may have another path for inference.
        is_known = self.adapter.compiles and self.host.function is None and outcome.arrays
        if outcome.gradient_failure or not is_known:
            outcome.value_failure = _failure_of(self._take_value)
        return outcome

    def _take_value(self) -> None:
        host, call, sequence = self.host, self.call, self.call.sequence
        forward = host.program(call, backward=False)
        for run in self.adapter.inference(forward) if sequence == Sequence.INFERENCE else [forward]:
            tensors = host.place(call)
            if sequence == Sequence.REFILLED:
                tensors, values = host.place(decoy(call)), tensors
                run(*tensors)
                for tensor, value in zip(tensors, values, strict=True):
                    self.adapter.refill(tensor, value)
            value = run(*tensors)
            if sequence in (Sequence.INTERLEAVED, Sequence.INFERENCE):
                run(*host.place(decoy(call)))
            self.keep_value(value)
            self._inspect(tensors, value)

    def _take_gradients(self) -> None:
        host, call = self.host, self.call
        is_fused = self.adapter.fuses_passes and call.sequence == Sequence.ALONE
        record = None if is_fused else host.recorder(call)
        if record and call.sequence == Sequence.TWICE:
            return self._backward_twice(record)
        if record and call.sequence == Sequence.EDITED:
            return self._backward_after_edit(record)
        for upstream in call.upstreams:
            tensors, placed = host.place(call), host.place_upstream(call, upstream)
            if not record:
                value, gradients = host.program(call, backward=True)(placed, *tensors)
            else:
                value, pullback = record(*tensors)
                other = self._interleave(record) if call.sequence else None
                self.keep_value(value)
                gradients = pullback(placed)
                if other:
                    other(host.place_upstream(call, upstream))
            if not (record and host.in_place):  # then its backward pass may reuse the buffer
                self.keep_value(value)
            self.keep_gradients(gradients)
            self._inspect(tensors, value)
            self._inspect_upstream(upstream, placed)

    def _take_second_derivatives(self) -> None:
        call, place = self.call, self.adapter.place
        program = self.host.second_order(call)
        for upstream in call.upstreams:
            directions = tuple(place(call.directions[name].copy()) for name in call.differentiate)
            upstreams = [place(array.copy()) for array in upstream.values()]
            _, seconds = program(directions, *upstreams, *self.host.place(call))
            for name, tensor in zip([*upstream, *call.differentiate], seconds, strict=True):
                kept = self.outcome.arrays.setdefault(gradient_of(name, 2), [])
                kept.append(np.array(self.adapter.fetch(tensor)))

    def _interleave(self, record: Function) -> Function:
        """Returns the decoy's pullback."""
        _, pullback = record(*self.host.place(decoy(self.call)))
        if other := retuned(self.call):
            with suppress(Exception):  # the function may support only the given parameters
                self.host.program(other, backward=False)(*self.host.place(other))
        return pullback

    def _backward_after_edit(self, record: Function) -> None:
        """It may raise, as torch does if it has saved the result. It may not be wrong."""
        host, call = self.host, self.call
        for upstream in call.upstreams:
            value, pullback = record(*host.place(call))
            self.keep_value(value)
            try:
                for tensor in self._by_output(value).values():
                    self.adapter.refill(tensor, EDIT)
                gradients = pullback(host.place_upstream(call, upstream))
            except Exception:
                gradients = record(*host.place(call))[1](host.place_upstream(call, upstream))
            self.keep_gradients(gradients)

    def _backward_twice(self, record: Function) -> None:
        """It may raise, as torch does once it has freed its saved tensors. It may not be wrong."""
        value, pullback = record(*self.host.place(self.call))
        passes = []
        with suppress(Exception):
            for upstream in self.call.upstreams:
                passes.append(pullback(self.host.place_upstream(self.call, upstream)))
        self.keep_value(value)
        for gradients in passes:
            self.keep_gradients(gradients)

    def keep_value(self, result: Any) -> None:
        for name, tensor in self._by_output(result).items():
            value = self.adapter.fetch(tensor)
            kept = self.outcome.arrays.setdefault(Quantity(name), [])
            if not any(same_bits(value, other) for other in kept):
                kept.append(np.array(value))  # a kernel may reuse its output buffer

    def keep_gradients(self, gradients: Any) -> None:
        fetched = [np.array(self.adapter.fetch(gradient)) for gradient in gradients]
        for name, gradient in zip(self.call.differentiate, fetched, strict=True):
            self.outcome.arrays.setdefault(gradient_of(name), []).append(gradient)

    def _by_output(self, result: Any) -> dict[str, Any]:
        names = self.call.outputs
        if len(names) == 1:
            return {names[0]: result}
        if not isinstance(result, tuple | list) or len(result) != len(names):
            listed = f"{len(names)} tensors" if names[0].isdecimal() else ", ".join(names)
            raise TypeError(f"the result should be a tuple of {listed}")
        return dict(zip(names, result, strict=True))

    def _inspect(self, tensors: list[Any], result: Any) -> None:
        call, effects, outputs = self.call, self.outcome.side_effects, self._by_output(result)
        for name, tensor in zip(call.tensors, tensors, strict=True):
            before, layout = call.tensors[name], call.layouts.get(name, "contiguous")
            if self._strays(before, layout, tensor):
                effects[Fault(Kind.STRAY_STORE, name)] = False
            if name in writable(self.host.in_place, call.tensors):
                continue
            if self._differs(before, tensor):
                effects[Fault(Kind.OVERWRITES, name)] = False
            elif before.size and any(
                self.adapter.share_memory(y, tensor) for y in outputs.values()
            ):
                effects[Fault(Kind.ALIASES, name)] = False

    def _inspect_upstream(self, upstream: Upstream, placed: Any) -> None:
        effects, tensors = self.outcome.side_effects, self._by_output(placed)
        for name, before in upstream.items():
            if self._strays(before, self.call.upstream_layout, tensors[name]):
                effects[Fault(Kind.STRAY_STORE, "upstream")] = True
            if not self.host.in_place and self._differs(before, tensors[name]):
                effects[Fault(Kind.OVERWRITES, "upstream")] = True

    def _differs(self, before: Array, tensor: Any) -> bool:
        after = self.adapter.fetch(tensor)
        # Placing an array may narrow its labels or rewrite a NaN's payload.
        return not same_bits(before, after) and not np.array_equal(
            before.astype(float), after.astype(float), equal_nan=True
        )

    def _strays(self, before: Array, layout: str, tensor: Any) -> bool:
        """Whether anything in a tensor's buffer has changed, other than its own elements."""
        guard = self.host.guard(self.call)
        if guard is None or layout == "distant" or not before.size:
            return False
        expected, strides, offset = in_memory(laid_out(before, layout, guard))
        after = np.array(self.adapter.memory(tensor))
        if after.shape != expected.shape or after.dtype != expected.dtype:
            return False  # it has another buffer now
        view_of(after, before, strides, offset)[...] = before
        return not same_bits(after, expected)


def _failure_of(action: Function) -> Fault | None:
    try:
        action()
    except (Exception, SystemExit) as error:
        return Fault.of_exception(error)
    return None

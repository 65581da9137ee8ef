import math
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import torch

from opgauge import Adapter, Unavailable, Unsupported
from opgauge.adapter import Dialect, Function, Listener, with_upstreams
from opgauge.core.arrays import Array, numpy_dtype
from opgauge.worker.call import Call, Outcome
from opgauge.worker.layouts import in_memory
from opgauge.worker.simulation import Simulation, Survey
from opgauge_backends.torch import interpreter, modules
from opgauge_backends.torch.ops import OPS
from opgauge_backends.torch.simulation.errors import simulation
from opgauge_backends.torch.simulation.runs import survey
from opgauge_backends.torch.usual import USUAL

# Past its limit on recompilations torch would go on in eager mode, and say nothing.
_ALWAYS_COMPILE = {
    "recompile_limit": 10_000,
    "accumulated_recompile_limit": 10_000,
    "fail_on_recompile_limit_hit": True,
}

_HUGE = 2**30
_WITH_EVENTS = ("cuda", "xpu")
"""The devices that are timed by their own clock."""
# The formats that NumPy lacks.
_BITS_OF = {
    torch.bfloat16: torch.int16,
    torch.float8_e4m3fn: torch.int8,
    torch.float8_e5m2: torch.int8,
}


@cache
def _counting(count: int, device: str) -> tuple[Any, Any]:
    """A column and a row whose sums count from 0. They stay in cache, as one long row would not."""
    width = math.gcd(count, 4096)
    arange = partial(torch.arange, dtype=torch.int32, device=device)
    return arange(0, count, width)[:, None], arange(width)


def _has_strided_view(outputs: list[Any]) -> bool:
    """Whether autograd has recorded an `as_strided`."""
    nodes = [output.grad_fn for output in outputs]
    seen = set(nodes)
    while nodes:
        if node := nodes.pop():
            fresh = {source for source, _ in node.next_functions} - seen
            seen |= fresh
            nodes += fresh
    return any(
        node and node.name().startswith(("AsStrided", "torch::autograd::CopySlices"))
        for node in seen
    )


def _found(name: str) -> tuple[Any, Any]:
    """The device, and the module that drives its kind, such as `torch.cuda`."""
    try:
        device = torch.device(name)
        runtime = getattr(torch, device.type)
        is_there = runtime.is_available() and (device.index or 0) < runtime.device_count()
    except (RuntimeError, AttributeError):
        is_there = False
    if not is_there:
        raise Unavailable(f"torch {torch.__version__} sees no device {name!r}")
    return device, runtime


class Torch(Adapter):
    ops = OPS
    usual = USUAL
    differentiates = True

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        super().__init__(device, mode)
        self.compiles = mode == "compile"
        self._where, self._runtime = _found(device)

    @property
    def _has_float64(self) -> bool:
        return self._where.type != "mps"

    @property
    def _for_float64(self) -> str:
        return self.device if self._has_float64 else "cpu"

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def device_name(self) -> str:
        is_named = hasattr(self._runtime, "get_device_name")
        return self._runtime.get_device_name(self._where) if is_named else self.device

    @contextmanager
    def scope(self, dtype: str) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))  # which turns gradients on, too
            if self._where.index is not None:  # a Triton kernel is launched on the current device
                stack.enter_context(torch.accelerator.device_index(self._where.index))
            if self.compiles:
                stack.enter_context(torch._dynamo.config.patch(_ALWAYS_COMPILE))
            yield

    def without_caches(self) -> AbstractContextManager[Any]:
        # AOTAutograd's key leaves out the backward pass of a `torch.library` op. A function may
        # also call `torch.compile` itself.
        if not hasattr(torch.compiler, "config"):
            return nullcontext()
        return torch.compiler.config.patch(force_disable_caches=True)

    @contextmanager
    def without_callers_settings(self) -> Iterator[None]:
        with ExitStack() as stack:
            for device in {"cpu", self._where.type}:
                if torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, enabled=False))
            if torch.is_anomaly_enabled():
                stack.enter_context(torch.autograd.set_detect_anomaly(False))
            if (dtype := torch.get_default_dtype()) != torch.float32:
                torch.set_default_dtype(torch.float32)
                stack.callback(torch.set_default_dtype, dtype)
            for matmul in (torch.backends.mkldnn.matmul, torch.backends.cuda.matmul):
                if (precision := matmul.fp32_precision) in ("tf32", "bf16"):
                    matmul.fp32_precision = "ieee"
                    stack.callback(setattr, matmul, "fp32_precision", precision)
            yield

    def observed(self, call: Call, observe: Callable[[], Outcome]) -> Outcome:
        return interpreter.observed(call, observe)

    def place(self, array: Array) -> Any:
        if array.dtype.name == "float64" and not self._has_float64:
            raise Unsupported(f"{self._where.type} has no float64")
        if array.size == 0:
            return torch.empty(
                array.shape, dtype=getattr(torch, array.dtype.name), device=self.device
            )
        # The whole buffer moves, as `to` would close the gaps of a sliced view.
        memory, strides, offset = in_memory(array)
        if memory.dtype.isbuiltin == 2:  # of ml_dtypes, which torch does not take from NumPy
            bits = torch.from_numpy(memory.view(f"i{memory.itemsize}"))
            buffer = bits.view(getattr(torch, memory.dtype.name))
        else:
            buffer = torch.from_numpy(memory)
        if memory.size < _HUGE:
            return (
                buffer.to(self.device, copy=True).as_strided(array.shape, strides, offset).detach()
            )
        view = buffer.as_strided(array.shape, strides, offset)
        if self.device == "cpu":  # a copy would touch every page
            return view.detach()
        is_told = hasattr(self._runtime, "mem_get_info")
        if not is_told or memory.nbytes > self._runtime.mem_get_info(self._where)[0] / 2:
            raise Unsupported("there is no room on the device for rows that lie so far apart")
        room = torch.zeros(memory.size, dtype=buffer.dtype, device=self.device)
        return room.as_strided(array.shape, strides, offset).copy_(view.contiguous()).detach()

    def fetch(self, tensor: Any) -> Array:
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"the result is a {type(tensor).__name__}, not a tensor")
        is_elsewhere = self._where.index not in (None, tensor.device.index)
        if tensor.device.type != self._where.type or is_elsewhere:
            raise TypeError(f"the result is on {tensor.device}, not on {self.device}")
        if tensor.dtype in _BITS_OF:
            bits = tensor.detach().cpu().view(_BITS_OF[tensor.dtype]).numpy()
            return bits.view(numpy_dtype(str(tensor.dtype).removeprefix("torch.")))
        return tensor.numpy(force=True)

    def memory(self, tensor: Any) -> Array:
        count = tensor.untyped_storage().nbytes() // tensor.element_size()
        return self.fetch(tensor.detach().as_strided((count,), (1,), 0))

    def share_memory(self, result: Any, tensor: Any) -> bool:
        return result.untyped_storage().data_ptr() == tensor.untyped_storage().data_ptr()

    def copy(self, tensor: Any) -> Any:
        if tensor.is_contiguous():
            return tensor.clone()
        # `clone` would close the gaps of a sliced view.
        span = 1 + sum(
            (n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
        if span >= _HUGE:  # its backward pass would fill a buffer of that size
            return tensor.contiguous()
        return tensor.new_zeros(span).as_strided(tensor.shape, tensor.stride()).copy_(tensor)

    def forward(self, function: Function) -> Function:
        if self.compiles:
            # Dynamo keeps what it has compiled on the code object, which every chain shares.
            function.__code__ = function.__code__.replace()
            return torch.compile(function, fullgraph=True, dynamic=False)
        return function

    def backward(self, function: Function, positions: tuple[int, ...]) -> Function:
        record = self.recorder(function, positions)

        def with_gradients(upstream: Any, *tensors: Any) -> Any:
            value, pullback = record(*tensors)
            return value, pullback(upstream)

        return with_gradients

    def recorder(
        self, function: Function, positions: tuple[int, ...], retain: bool = False
    ) -> Function:
        forward = self.forward(function)

        def record(*tensors: Any) -> Any:
            leaves = [tensors[position].requires_grad_() for position in positions]
            value = forward(*tensors)

            def pullback(upstream: Any) -> Any:
                outputs, upstreams = with_upstreams(value, upstream)
                if leaves[0].storage_offset() >= _HUGE and _has_strided_view(outputs):
                    raise Unsupported("torch's backward pass would fill the gaps between the rows")
                pairs = list(zip(outputs, upstreams, strict=True))
                # One of several outputs may depend on none of the leaves.
                pairs = [(y, u) for y, u in pairs if y.requires_grad] or pairs
                outputs, upstreams = [y for y, _ in pairs], [u.to(y.dtype) for y, u in pairs]
                again = any(u.requires_grad for u in upstreams)  # for a second derivative
                return torch.autograd.grad(
                    outputs, leaves, upstreams, retain or again, again, materialize_grads=True
                )

            return value, pullback

        return record

    def second_order(self, gradients: Function, positions: tuple[int, ...]) -> Function:
        if self.compiles:
            raise Unsupported("torch.compile takes no second derivatives")
        return super().second_order(gradients, positions)

    def parameters(self, function: Function) -> dict[str, tuple[Array, bool]] | None:
        return modules.parameters(function)

    def with_parameters(self, function: Function, names: tuple[str, ...]) -> Function:
        return modules.with_parameters(function, names)

    def survey(self, reference: Function, call: Call) -> Survey:
        return survey(reference, call, self._for_float64)

    def simulate(self, reference: Function, call: Call, runs: int, bold_runs: int) -> Simulation:
        return simulation(reference, call, self._for_float64, runs, bold_runs)

    def watch(self, ops: Collection[str], listener: Listener) -> AbstractContextManager[Any]:
        from opgauge_backends.torch.capture.watcher import watch  # which no worker needs

        return watch(ops, listener)

    def refill(self, tensor: Any, values: Any) -> None:
        tensor.detach()[...] = values  # outside the graph, but autograd counts it as a change

    def inference(self, function: Function) -> list[Function]:
        @torch.no_grad()  # type: ignore[untyped-decorator]
        def in_evaluation(lead: Any, *rest: Any) -> Any:
            return function(lead.requires_grad_(lead.is_floating_point()), *rest)

        return [in_evaluation, torch.inference_mode()(function)]

    def synchronize(self, outputs: Any = None) -> None:
        if self.device != "cpu":
            torch.accelerator.synchronize(self._where)

    def float32_range(self, first_bits: int, count: int) -> Any:
        signed = first_bits - 2**32 * (first_bits >= 2**31)
        starts, steps = _counting(count, self.device)
        return (starts + signed + steps).view(-1).view(torch.float32)

    def time(self, run: Callable[[], Any], count: int, prepare: Function | None) -> list[float]:
        if self._where.type not in _WITH_EVENTS:
            return super().time(run, count, prepare)
        events = [[self._runtime.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
        for start, end in events:
            if prepare:  # queued with the rest, so that the launch hides behind it
                prepare()
            start.record()
            run()
            end.record()
        self.synchronize()
        return [start.elapsed_time(end) / 1000 for start, end in events]

    def peak_bytes(self, program: Function, *tensors: Any) -> float:
        if self.device == "cpu":
            return super().peak_bytes(program, *tensors)
        if not hasattr(self._runtime, "reset_peak_memory_stats"):
            return math.nan
        self._runtime.reset_peak_memory_stats(self._where)
        before = self._runtime.memory_allocated(self._where)
        program(*tensors)
        return self._runtime.max_memory_allocated(self._where) - before

    def forget(self) -> None:
        if self.compiles:
            torch.compiler.reset()

    def dialect(self, dtype: str) -> Dialect:
        device = "" if self.device == "cpu" else f", device={self.device!r}"
        flat = f"torch.tensor({{values}}, dtype=torch.{{dtype}}{device})"
        call = "torch.compile(call, fullgraph=True)" if self.compiles else "call"
        return Dialect(
            imports="import torch",
            tensor=flat + ".reshape({shape})",
            strided=flat + ".as_strided({shape}, {strides}, {offset})",
            forward=f"result = {call}({{tensors}})",
            backward=f"{{wrt}}.requires_grad_()\nvalue = {call}({{tensors}})\n"
            "(result,) = torch.autograd.grad(value, {wrt}, upstream.to(value.dtype), "
            "materialize_grads=True)",
            second="leaves = [each.requires_grad_() for each in ({leaves}, upstream)][:-1]\n"
            "value = call({tensors})\n"
            "gradients = torch.autograd.grad(\n"
            "    value, leaves, upstream.to(value.dtype), create_graph=True, materialize_grads=True"
            "\n)\n"
            "(result,) = torch.autograd.grad(\n"
            "    gradients, {wrt}, [{directions}], materialize_grads=True\n)",
            with_parameters="torch.func.functional_call({module}, {parameters}, ({tensors},))",
            record="def record({tensors}):\n"
            f"    {{wrt}}.requires_grad_()\n    value = {call}({{tensors}})\n"
            "    return value, lambda upstream: torch.autograd.grad(\n"
            "        value, {wrt}, upstream.to(value.dtype), retain_graph=True\n    )[0]",
            refill="{tensor}.detach()[...] = {values}",
            inference=f"with torch.inference_mode():\n    result = {call}({{tensors}})\n"
            f"    {call}({{others}})",
            scattered=f"torch.empty({{size}}, dtype=torch.{{dtype}}{device})"
            ".as_strided({shape}, {strides}, {offset}).copy_({tensor}).detach()",
            memory="{tensor}.as_strided(({size},), (1,), 0).tolist()",
            numbers="{tensor}.flatten().tolist()",
        )

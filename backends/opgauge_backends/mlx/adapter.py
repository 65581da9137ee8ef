from contextlib import AbstractContextManager
from typing import Any

import mlx.core as mx
import numpy as np

from opgauge import Adapter, Unavailable, Unsupported
from opgauge.adapter import Dialect, Function, with_upstreams
from opgauge.core.arrays import Array, numpy_dtype
from opgauge.worker.layouts import in_memory
from opgauge_backends.mlx import ops as calls
from opgauge_backends.mlx.usual import USUAL


class Mlx(Adapter):
    ops = vars(calls)  # each op is the function of its name
    composed = calls.COMPOSED
    usual = USUAL
    differentiates = True

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        super().__init__(device, mode)
        self._device = mx.Device(mx.cpu if device == "cpu" else mx.gpu)
        if not mx.is_available(self._device):
            raise Unavailable(f"MLX {self.versions()['mlx']} sees no GPU")

    def versions(self) -> dict[str, str]:
        return {"mlx": mx.__version__}

    def device_name(self) -> str:
        if self.device == "cpu":
            return self.device
        return str(mx.device_info(self._device)["device_name"])

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        return mx.stream(self._device)

    def place(self, array: Array) -> Any:
        name = array.dtype.name
        if name.startswith("float8"):
            raise Unsupported(f"MLX has no {name} arrays")
        if name == "float64" and self.device != "cpu":
            raise Unsupported("MLX has float64 on the CPU alone")
        dtype = mx.bool_ if name == "bool" else getattr(mx, name)  # or it would narrow float64
        if array.flags.c_contiguous:
            return mx.array(array, dtype)
        memory, strides, offset = in_memory(array)
        return mx.as_strided(mx.array(memory, dtype), array.shape, strides, offset)

    def fetch(self, tensor: Any) -> Array:
        if not isinstance(tensor, mx.array):
            raise TypeError(f"the result is a {type(tensor).__name__}, not an MLX array")
        mx.eval(tensor)  # here a failure is an exception, which it cannot be in NumPy's conversion
        if tensor.dtype == mx.bfloat16:
            return np.array(tensor.view(mx.uint16)).view(numpy_dtype("bfloat16"))
        return np.array(tensor)

    def copy(self, tensor: Any) -> Any:
        # `mx.array(tensor)` would share the buffer, and timing needs the bytes to move.
        return mx.where(True, tensor, mx.zeros_like(tensor))

    def backward(self, function: Function, positions: tuple[int, ...]) -> Function:
        def with_gradients(upstream: Any, *tensors: Any) -> Any:
            values = []  # every output, as `vjp` returns only those with an upstream

            def of_chosen(*chosen: Any) -> list[Any]:
                replaced = dict(zip(positions, chosen, strict=True))
                values.append(function(*(replaced.get(i, t) for i, t in enumerate(tensors))))
                outputs = with_upstreams(values[0], upstream)[0]
                # `vjp` gives the upstream of a bare `stop_gradient` to the next output.
                return [mx.contiguous(y) for y in outputs] if outputs[1:] else outputs

            upstreams = with_upstreams(upstream, upstream)[1]
            _, gradients = mx.vjp(of_chosen, [tensors[i] for i in positions], upstreams)
            return values[0], gradients

        return with_gradients

    def synchronize(self, outputs: Any = None) -> None:
        mx.eval(mx.zeros(1) if outputs is None else outputs)  # nothing is computed until then

    def peak_bytes(self, program: Function, *tensors: Any) -> float:
        # MLX reuses freed buffers, which the process's own peak would not show.
        mx.synchronize()
        mx.reset_peak_memory()
        before = mx.get_active_memory()
        self.synchronize(program(*tensors))
        return max(0, mx.get_peak_memory() - before)

    def dialect(self, dtype: str) -> Dialect:
        flat = "mx.array({values}, getattr(mx, '{dtype}', mx.bool_))"
        return Dialect(
            imports=f"import mlx.core as mx\nmx.set_default_device(mx.{self.device})",
            tensor=flat + ".reshape({shape})",
            strided=f"mx.as_strided({flat}, {{shape}}, {{strides}}, {{offset}})",
            backward="_, (result,) = mx.vjp(lambda {wrt}: call({tensors}), [{wrt}], [upstream])",
            second="def gradients(upstream, {tensors}):\n"
            "    return mx.vjp(lambda {leaves}: call({tensors}), [{leaves}], [upstream])[1]\n"
            "_, (result,) = mx.vjp(\n"
            "    lambda {wrt}: gradients(upstream, {tensors}), [{wrt}], [{directions}]\n)",
            numbers="{tensor}.flatten().tolist()",
        )

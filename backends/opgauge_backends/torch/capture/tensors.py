"""Reads the tensors of a call in a running model, and leaves no trace in it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import _disable_current_modes

from opgauge import Unsupported
from opgauge.adapter import LiveTensors, Window
from opgauge.core.arrays import Array, Shape
from opgauge.core.quiet import without_warnings

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_WITH_ONE_LABEL = ("nll_loss", "cross_entropy", "multi_margin_loss")
"""Without a batch, these take it as a scalar or as a list of one."""


def require_readable(tensor: torch.Tensor) -> None:
    if tensor.is_nested or tensor.layout != torch.strided:
        raise Unsupported("a tensor is nested or sparse")
    if tensor.is_meta or type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise Unsupported("a tensor has no plain data, as a meta, fake or distributed one")
    if torch._C._are_functorch_transforms_active() or torch.jit.is_tracing():
        raise Unsupported("it is traced, by torch.func or torch.jit")


@contextmanager
def opened(op: str, arguments: Mapping[str, Any]) -> Iterator[LiveTensors]:
    # Selective checkpointing, for one, is a mode that counts on seeing the same ops twice.
    with torch._C.DisableTorchFunction(), _disable_current_modes(), without_warnings():
        yield _Tensors(op, arguments)


class _Tensors(LiveTensors):
    def __init__(self, op: str, arguments: Mapping[str, Any]) -> None:
        self._function = getattr(F, op)
        given = _in_full(op, dict(arguments))
        self._cast = given.pop("dtype", None)
        tensors = {k: v for k, v in given.items() if isinstance(v, torch.Tensor)}
        self._params = {k: v for k, v in given.items() if k not in tensors}
        self._tensors = {name: tensor.detach() for name, tensor in tensors.items()}
        self.shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        self.strides = {name: tensor.stride() for name, tensor in tensors.items()}
        self.trained = [name for name, tensor in tensors.items() if tensor.requires_grad]
        lead = next(iter(tensors.values()))
        self._device = lead.device.type
        if lead.is_cuda and torch.cuda.is_current_stream_capturing():
            raise Unsupported("a CUDA graph is being recorded")
        if lead.is_complex() or (self._cast or lead.dtype) not in _FLOATS:
            raise Unsupported(f"its input is {_name(lead.dtype)}")

    def extremes(self, name: str) -> list[tuple[float, Shape]]:
        tensor = self._tensors[name]
        flat = (int(tensor.argmax()), int(tensor.argmin()))
        positions = [tuple(map(int, np.unravel_index(each, tensor.shape))) for each in flat]
        return [(float(tensor[position]), position) for position in positions]

    def read(self, window: Window) -> dict[str, Array]:
        return {name: _array(tensor) for name, tensor in self._parts(window).items()}

    def dtypes(self, window: Window) -> dict[str, str]:
        tensors, value = self._as_computed(self._parts(window))
        floats = {name: tensor for name, tensor in tensors.items() if tensor.is_floating_point()}
        return {name: _name(each.dtype) for name, each in (floats | {"value": value}).items()}

    def _parts(self, window: Window) -> dict[str, Any]:
        parts = {name: self._tensors[name][slices] for name, slices in window.items()}
        return {name: part.to(self._cast or part.dtype) for name, part in parts.items()}

    def _as_computed(self, given: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """The tensors that give the same result without autocast, and that result.

        Autocast widens the inputs of some ops, and only the later steps of others, by rules that
        differ with the device and the release. So the call is made both ways.
        """
        value = self._call(given)
        if not torch.is_autocast_enabled(self._device):
            return given, value
        cast = {k: t.to(value.dtype) if t.is_floating_point() else t for k, t in given.items()}
        with torch.autocast(self._device, enabled=False):
            if torch.allclose(self._call(cast), value, rtol=0, atol=0, equal_nan=True):
                return cast, value
            try:
                return given, self._call(given)
            except RuntimeError:  # it takes these dtypes only under autocast
                return cast, value

    def _call(self, tensors: Mapping[str, Any]) -> Any:
        # A GPU may sum in another order each time.
        unreduced = {"reduction": "none"} if "reduction" in self._params else {}
        return self._function(**tensors, **(self._params | unreduced))


def _in_full(op: str, given: dict[str, Any]) -> dict[str, Any]:
    """With torch's other forms of an argument made tensors that have an entry for each row."""
    if op == "gaussian_nll_loss":
        input, var = given["input"], given["var"]
        if not isinstance(var, torch.Tensor):
            given["var"] = input.new_full((), var).expand(input.shape)
        elif var.shape == input.shape[:-1]:
            given["var"] = var.unsqueeze(-1)
    elif op in _WITH_ONE_LABEL:
        if given["input"].ndim == 1 and not given["target"].is_floating_point():
            given["target"] = given["target"].reshape(())
    elif op == "ctc_loss":
        rows = given["log_probs"].shape[1:-1]
        for name in ("input_lengths", "target_lengths"):
            given[name] = torch.as_tensor(given[name]).reshape(rows)
        if rows and given["targets"].ndim == 1:
            each = given["targets"].split(given["target_lengths"].tolist())
            given["targets"] = torch.nn.utils.rnn.pad_sequence(each, batch_first=True)
    return given


def _array(tensor: torch.Tensor) -> Array:
    """A .npy file has no bfloat16."""
    wide = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return np.array(wide.numpy(force=True), order="C")


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")

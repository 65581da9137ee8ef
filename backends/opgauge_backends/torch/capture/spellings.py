"""The many ways to call one op in torch, and how to read the arguments of each."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from opgauge.adapter import Function

_NAMESPACES = (F, torch, torch.Tensor, torch.special, torch._C._nn, torch.ops.aten)
_OTHER_NAMES = {
    "sigmoid": ("expit",),
    "logsigmoid": ("log_sigmoid",),
    "cross_entropy": ("cross_entropy_loss",),
    "nll_loss": ("nll_loss_nd",),
}
# ATen's name for the first tensor, and NumPy's names, which torch's built-in functions accept.
_KEYWORDS = {"self": "input", "x": "input", "a": "input", "axis": "dim"}
_REDUCTIONS = ("none", "mean", "sum")
_NO_EFFECT_ON_VALUES = ("inplace", "out", "_stacklevel")
_ONLY_IN_ATEN = {"scale": 1, "input_scale": 1}
"""Arguments of `elu_`, each with the value at which it does nothing."""
_NO_OP_OF_OURS = (
    *(name for name in dir(F) if name.endswith("_loss")),
    *("rrelu", "gumbel_softmax", "linear_cross_entropy", "scaled_dot_product_attention"),
    *("layer_norm", "rms_norm", "group_norm", "batch_norm", "instance_norm"),
    *("lstm", "gru", "rnn_tanh", "rnn_relu", "lstm_cell", "gru_cell"),
    *("multi_head_attention_forward", "_native_multi_head_attention"),
    "_transformer_encoder_layer_fwd",
)
"""What a user may look for in a capture. The attention and recurrent ones hide activations."""


@dataclass(frozen=True)
class Spelling:
    op: str
    positional: tuple[str, ...]
    """The names of its arguments."""
    is_built_in: bool

    def arguments(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """As `torch.nn.functional` takes them today, without those that are None."""
        given: dict[str, Any] = dict.fromkeys(self.positional)  # which sets their order
        given.update(zip(self.positional, args, strict=False))
        given.update((_KEYWORDS.get(name, name), value) for name, value in kwargs.items())
        given = {k: v for k, v in given.items() if v is not None and k not in _NO_EFFECT_ON_VALUES}
        if "size_average" in given or "reduce" in given:
            averages, reduces = given.pop("size_average", True), given.pop("reduce", True)
            given["reduction"] = ("mean" if averages else "sum") if reduces else "none"
        elif isinstance(given.get("reduction"), int):
            given["reduction"] = _REDUCTIONS[given["reduction"]]
        elif self.is_built_in and "reduction" in self.positional:
            given["reduction"] = "none"  # `torch.kl_div`'s default, whatever its schema says
        elif given.get("reduction") == "elementwise_mean":
            given["reduction"] = "mean"
        if "dim" in self.positional and "dim" not in given and "dtype" in self.positional:
            given["dim"] = 0 if given["input"].ndim in (0, 1, 3) else 1  # as `F._get_softmax_dim`
        for name, neutral in _ONLY_IN_ATEN.items():
            if given.get(name) == neutral:
                del given[name]
        return given


def spellings(ops: Collection[str]) -> dict[Function, Spelling]:
    """Of those ops that `torch.nn.functional` has."""
    return {
        function: Spelling(op, _positional(function, name), inspect.isbuiltin(function))
        for op in ops
        if hasattr(F, op)
        for name, function in _functions(op)
    }


def other_functions() -> dict[Function, str]:
    """The losses, activations and norms, by name, of which some are no op of ours."""
    return {function: name for name in _NO_OP_OF_OURS for _, function in _functions(name)}


def _functions(op: str) -> Iterator[tuple[str, Function]]:
    for name in (op, *_OTHER_NAMES.get(op, ())):
        for namespace in _NAMESPACES:
            for spelled in (name, f"{name}_"):
                if function := getattr(namespace, spelled, None):
                    yield name, function
                    # An exported model calls these.
                    for overload in function.overloads() if namespace is torch.ops.aten else ():
                        yield name, getattr(function, overload)


def _positional(function: Function, name: str) -> tuple[str, ...]:
    """A built-in function has no signature, and takes the arguments of its ATen op."""
    names: list[str] = []
    if inspect.isfunction(function):
        names = list(inspect.signature(function).parameters)
    else:
        with suppress(AttributeError):
            names = [argument.name for argument in _schema(function, name).arguments]
    return tuple(_KEYWORDS.get(each, each) for each in names or ["input"])


def _schema(function: Any, name: str) -> Any:
    if hasattr(function, "_schema"):
        return function._schema
    packet = getattr(torch.ops.aten, name)
    overloads = packet.overloads()
    return getattr(packet, "default" if "default" in overloads else overloads[0])._schema

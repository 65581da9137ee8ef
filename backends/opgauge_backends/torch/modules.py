"""A torch module as a function of its inputs and its parameters. The module never changes."""

from typing import Any

import torch

from opgauge.adapter import Function
from opgauge.core.arrays import Array
from opgauge.worker.call import matched


def parameters(function: Any) -> dict[str, tuple[Array, bool]] | None:
    if not isinstance(function, torch.nn.Module):
        return None
    named = function.named_parameters()
    return {name: (p.detach().double().cpu().numpy(), p.requires_grad) for name, p in named}


def with_parameters(function: Any, names: tuple[str, ...]) -> Function:
    if not isinstance(function, torch.nn.Module):
        return function
    names = matched(dict(function.named_parameters()), names)
    buffers = dict(function.named_buffers())

    def call(*tensors: Any) -> Any:
        inputs, given = tensors[: len(tensors) - len(names)], tensors[len(tensors) - len(names) :]
        like = next(tensor for tensor in tensors if tensor.is_floating_point())
        # As after `module.to(x)`. They are copies, since a norm updates its running statistics.
        state = {
            name: buffer.to(like.device, like.dtype if buffer.is_floating_point() else None).clone()
            for name, buffer in buffers.items()
        }
        state.update(zip(names, given, strict=True))
        return torch.func.functional_call(function, state, inputs)

    return call

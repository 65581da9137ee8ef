"""Where torch acts differently under any `TorchFunctionMode`, this keeps it from doing so."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType, ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import _get_current_function_mode, _pop_mode_temporarily, has_torch_function

_WITH_FAST_PATHS = ("torch.nn.modules.activation", "torch.nn.modules.transformer")


class UnseenMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A mode for which no module leaves its fast path, while `fast_paths_kept` lasts."""


def _has_other_torch_function(tensors: Any) -> bool:
    with ExitStack() as stack:
        while isinstance(_get_current_function_mode(), UnseenMode):
            stack.enter_context(_pop_mode_temporarily())
        return has_torch_function(tensors)


class _Overrides(ModuleType):
    """`torch.overrides`, with another `has_torch_function` for the modules that have a fast path.

    All others get torch's own, as dynamo and TorchScript know that by its identity.
    """

    @property
    def has_torch_function(self) -> Any:
        asks_for_fast_path = sys._getframe(1).f_globals.get("__name__") in _WITH_FAST_PATHS
        return _has_other_torch_function if asks_for_fast_path else has_torch_function


@contextmanager
def fast_paths_kept() -> Iterator[None]:
    """Those of `nn.MultiheadAttention` and `nn.TransformerEncoder` round differently."""
    before, torch.overrides.__class__ = type(torch.overrides), _Overrides
    try:
        yield
    finally:
        torch.overrides.__class__ = before


def l1_weight() -> dict[str, Any]:
    """`F.l1_loss` does not hand its weight to a mode, so the loss would be the unweighted one."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not F.l1_loss.__code__:
        frame = frame.f_back
    return {"weight": frame.f_locals["weight"]} if frame else {}


def skip_compiling(function: Any) -> None:
    """Between the graphs of a compiled model, dynamo would compile this and all that it calls."""
    frames = torch._C._dynamo.eval_frame
    never = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(function.__code__, never)

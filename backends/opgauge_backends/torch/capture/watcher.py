"""Tells a listener of each loss and activation that a model calls.

torch hands a mode each outermost call, and turns the mode off while that runs. So the
`log_softmax` within a `cross_entropy` is not seen, nor what a backward pass computes again.
"""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from opgauge import Unsupported
from opgauge.adapter import Function, Listener, ModelCall
from opgauge.core.errors import describe
from opgauge_backends.torch.capture import tensors, unseen
from opgauge_backends.torch.capture.callers import Callers, innermost_module
from opgauge_backends.torch.capture.spellings import Spelling, other_functions, spellings

_redispatch = getattr(torch.overrides, "redispatch_function", None)  # older releases lack it
_LOOKED_INTO = (F.multi_head_attention_forward, F.gumbel_softmax) if _redispatch else ()
"""Functions that are no op of ours, but call one."""
_COMPILED = (
    "This process has used torch.compile, and calls in compiled kernels are not seen. To run that "
    'code eagerly, add `torch.compiler.set_stance("force_eager")` to the `with` statement.'
)


@contextmanager
def watch(ops: Collection[str], listener: Listener) -> Iterator[None]:
    unseen.skip_compiling(_Watcher.__torch_function__)
    watcher = _Watcher(ops, listener)
    try:
        with unseen.fast_paths_kept(), watcher:
            yield
    finally:
        if _has_compiled() and not watcher.saw_forced_eager:
            listener.remarks.append(_COMPILED)


class _Watcher(unseen.UnseenMode):
    def __init__(self, ops: Collection[str], listener: Listener) -> None:
        super().__init__()
        self._spellings, self._others = spellings(ops), other_functions()
        self._listener, self._callers = listener, Callers()
        self.saw_forced_eager = False

    def __torch_function__(
        self, func: Function, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():  # anything more would change the compiled graph
            return func(*args, **kwargs)
        if func is F.l1_loss:
            kwargs = unseen.l1_weight() | kwargs
        if spelling := self._spellings.get(func):
            self._report(spelling, args, kwargs)  # first, as it may overwrite its input
        elif _redispatch and func in _LOOKED_INTO and set(types) <= {torch.Tensor}:
            with self:
                return _redispatch(func, types, args, kwargs)
        elif name := self._others.get(func):
            self._listener.missed(name, "opgauge has no such op")
        return func(*args, **kwargs)

    def _report(self, spelling: Spelling, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        """Nothing that goes wrong here may stop the model."""
        self.saw_forced_eager |= _is_forced_eager()
        try:
            with torch._C.DisableTorchFunction():
                self._listener.called(self._call(spelling.op, spelling.arguments(args, kwargs)))
        except Unsupported as reason:
            self._listener.missed(spelling.op, str(reason))
        except Exception as error:
            self._listener.missed(spelling.op, describe(error))

    def _call(self, op: str, arguments: dict[str, Any]) -> ModelCall:
        if op == "hardtanh" and isinstance(innermost_module(), torch.nn.ReLU6):
            op, arguments = "relu6", {"input": arguments["input"]}
        given = {k: v for k, v in arguments.items() if isinstance(v, torch.Tensor)}
        if not given:
            raise Unsupported("it is given no tensor")
        for tensor in given.values():
            tensors.require_readable(tensor)
        lead = next(iter(given.values()))
        device = lead.device.type
        autocast = torch.is_autocast_enabled(device) and (device, torch.get_autocast_dtype(device))
        dtypes = tuple((name, tensor.dtype) for name, tensor in given.items())
        return ModelCall(
            op,
            {k: v for k, v in arguments.items() if k not in given and k != "dtype"},
            (dtypes, arguments.get("dtype"), autocast),
            tuple(tuple(tensor.shape) for tensor in given.values()),
            lead.stride(),
            *self._callers.find(),
            partial(tensors.opened, op, arguments),
        )


def _has_compiled() -> bool:
    utils = sys.modules.get("torch._dynamo.utils")  # which is slow to import
    return bool(utils and utils.counters["stats"]["unique_graphs"])


def _is_forced_eager() -> bool:
    frames = sys.modules.get("torch._dynamo.eval_frame")
    return bool(frames and frames._stance.stance == "force_eager")

"""Computes in float64, while the reference sees the dtypes that it would have had.

So its casts are harmless, and whatever it makes of `x.dtype`, such as an epsilon, is as on trial.
Only a round trip through eight bits really rounds, as that is meant to quantise.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

from opgauge.worker.simulation import TooLarge
from opgauge_backends.torch.simulation import rules
from opgauge_backends.torch.simulation.tape import Tape, mapped, tensors_in

aten = torch.ops.aten
_SOFTMAXES = (aten._softmax.default, aten._log_softmax.default)
_STAND_INS = {
    aten.lift_fresh.default: aten.clone.default,  # or each replay would write to one constant
    aten._efficientzerotensor.default: aten.zeros.default,  # whose own result has no memory
}


class Written(NamedTuple):
    """What is noted of an op as the user wrote it."""

    dtype: Any
    """That its result would have had."""
    is_statistic: bool
    """Whether it is a reduction, or is made from reductions alone."""
    source: Any = None
    """The dtype that a cast starts from."""


class Wide(torch.Tensor):  # type: ignore[misc]
    """It claims any floating-point dtype, and holds `numbers` in float64."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    numbers: Any
    is_statistic: bool

    @staticmethod
    def __new__(cls: Any, numbers: Any, dtype: Any, is_statistic: bool = False) -> Any:
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            numbers.shape,
            strides=numbers.stride(),
            storage_offset=numbers.storage_offset(),
            dtype=dtype,
            device=numbers.device,
        )
        self.numbers, self.is_statistic = numbers, is_statistic
        return self

    def __repr__(self) -> str:
        return repr(self.numbers)

    @property
    def data(self) -> Any:
        return self.detach()

    @data.setter
    def data(self, values: Any) -> None:
        self.detach().copy_(values)  # torch's own setter is not dispatched

    def tolist(self) -> Any:
        return self.numbers.tolist()

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Outside a run, as when the reference has cached a table, it is what it claims to be."""
        plain = partial(mapped, lambda wide: wide.numbers.to(wide.dtype), kind=Wide)
        return func(*plain(args), **{key: plain(value) for key, value in (kwargs or {}).items()})


class Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first op would import Dynamo, which takes over a second


class Widening(Mode):
    def __init__(self, tape: Tape, most_elements: float) -> None:
        super().__init__()
        self.tape, self.elements, self.most_elements = tape, 0, most_elements
        self._constants: dict[int, tuple[Any, Any]] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        func = _STAND_INS.get(func, func)
        if func in _SOFTMAXES and args[2]:  # on a GPU, a softmax may widen 16 bits as it goes
            args = (Wide(self.widened(args[0]), torch.float32), args[1], False)
        args, kwargs = rules.with_defaults_of_dtype(func, args), kwargs or {}
        floats = [t for t in tensors_in((*args, *kwargs.values())) if t.is_floating_point()]
        asked = [v for v in (*args, *kwargs.values()) if _is_float_dtype(v)]
        wide_args = self.widened(rules.with_masks_frozen(func, args))
        wide_kwargs = {key: self.widened(value) for key, value in kwargs.items()}
        if func is aten._to_copy.default and floats and floats[0].dtype.itemsize == 1:
            wide_args = (self._copied(self._copied(wide_args[0], floats[0].dtype)),)
        if not func.is_view:
            self._require_room(func, wide_args, wide_kwargs)
        if func is aten.empty.memory_format and (asked or not kwargs.get("dtype")):
            return func(*args, **kwargs)  # torch's C++ may fill it, and then it is a constant
        result = func(*wide_args, **wide_kwargs)

        is_in_place = rules.is_in_place(func)
        dtype = args[0].dtype if is_in_place else asked[0] if asked else _promoted(floats)
        first = next(tensors_in(result), None)
        is_statistic = first is not None and _is_statistic(func, floats, first)
        source = floats[0].dtype if func is aten._to_copy.default and floats else None
        self.tape.add(func, wide_args, wide_kwargs, result, Written(dtype, is_statistic, source))
        if torch.Tag.inplace_view in func.tags and isinstance(args[0], Wide):
            return return_and_correct_aliasing(func, args, kwargs, Wide(result, dtype))
        if is_in_place or "out" in kwargs:
            return args[0] if is_in_place else kwargs["out"]
        if not func.is_view:
            self.elements += sum(tensor.numel() for tensor in tensors_in(result))

        def wrapped(tensor: Any) -> Any:
            if not tensor.is_floating_point():
                return tensor
            wide = tensor if tensor.dtype == torch.float64 else self._copied(tensor)
            return Wide(wide, dtype or tensor.dtype, is_statistic)

        return mapped(wrapped, result)

    def widened(self, value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return torch.float64 if value.is_floating_point else value
        if isinstance(value, list | tuple):
            return type(value)(map(self.widened, value))
        if isinstance(value, Wide):
            return value.numbers
        if not (isinstance(value, torch.Tensor) and value.is_floating_point()):
            return value
        if id(value) not in self._constants:  # a copy, so that the user's own is never written to
            self._constants[id(value)] = value, self._copied(value.detach())
        return self._constants[id(value)][1]

    def _copied(self, tensor: Any, dtype: Any = torch.float64) -> Any:
        arguments = {"dtype": dtype}
        copy = aten._to_copy.default(tensor, **arguments)
        return self.tape.add(aten._to_copy.default, [tensor], arguments, copy, Written(None, False))

    def _require_room(self, func: Any, args: Any, kwargs: Any) -> None:
        if self.elements + rules.most_elements(func, args, kwargs) > self.most_elements:
            raise TooLarge


def _is_float_dtype(value: Any) -> bool:
    return isinstance(value, torch.dtype) and value.is_floating_point


def _promoted(floats: list[Any]) -> Any:
    """As in torch, a scalar gives way to a tensor with axes."""
    dtypes = {t.dtype for t in floats if t.dim()} or {t.dtype for t in floats}
    return reduce(torch.promote_types, dtypes) if dtypes else None


def _is_statistic(func: Any, floats: list[Any], result: Any) -> bool:
    sizes = [t.numel() for t in floats if isinstance(t, Wide) and not t.is_statistic and t.dim()]
    if not sizes:
        return bool(floats)
    return not func.is_view and not rules.is_product(func) and result.numel() < max(sizes)

"""Breaks a reference's ops into primitives, and puts a rounding after each."""

from collections.abc import Sequence
from typing import Any

import torch

from opgauge.core.errors import UsageError
from opgauge.worker.simulation import MOST_ELEMENTS, TooLarge
from opgauge_backends.torch.simulation import rules
from opgauge_backends.torch.simulation.noise import Noise
from opgauge_backends.torch.simulation.tape import Step, Tape, mapped, tensors_in
from opgauge_backends.torch.simulation.widening import Mode, Written

_IN_FLOAT32 = 4
"""Roundings. A library's exp is a few ulps off, and other algebra cancels in other places."""
_WITHIN_FUSED = 1 / 2
"""Of a 16-bit rounding. Twelve deviations of that hold the worst case of a few real ones."""
_ONLY_RESULT_IS_ROUNDED = (
    *("native_layer_norm", "native_group_norm", "native_batch_norm", "_fused_rms_norm"),
    *("nll_loss_forward", "nll_loss2d_forward"),
)
"""Their other outputs are statistics, which are saved for the backward pass."""


class Opening(Mode):
    """Replays the ops as they were written, and records them with their noise on a new tape."""

    def __init__(self, inputs: Sequence[Any], on_trial: Any, noise: Noise) -> None:
        super().__init__()
        self.tape, self.noise = Tape(inputs), noise
        self._on_trial = on_trial
        self.accumulator = torch.promote_types(on_trial, torch.float32)
        self.eps = _IN_FLOAT32 * torch.finfo(self.accumulator).eps
        self.has_branches = False
        self._roundings = 0
        self._open: list[Any] = []
        self._within: tuple[Any, int] = (None, 0)
        """The 16-bit dtype of the fused op that is open, and the size of its largest argument."""

    def written(self, step: Step, args: Any, kwargs: Any) -> Any:
        func: Any = step.function
        note = step.note
        dtype = self._narrow_dtype(note)
        if rules.is_exact(func, args, kwargs):
            result = self._primitive(func, args, kwargs)
            cast = _lost_in_cast(note)
            return self._rounded(result, cast) if cast and not _is_whole(result) else result
        if rules.rounds_once(func):  # a wider rounding would be lost in a narrower one
            return self._once(func, args, kwargs, dtype)
        largest = max((t.numel() for t in tensors_in(args)), default=0)
        # An op on rows that the reference runs in float32 holds its sums to that, term by term.
        inner = dtype if torch.Tag.pointwise in func.tags else note.dtype
        self._within = (inner if _is_half(inner) else None, largest)
        before = self._roundings
        result = self._opened(func, args, kwargs)
        if not _is_half(dtype) or self._roundings == before:
            return result
        if rules.name_of(func) in _ONLY_RESULT_IS_ROUNDED:
            return (self._rounded(result[0], dtype), *result[1:])
        return mapped(lambda tensor: self._rounded(tensor, dtype, in_place=func), result)

    def _narrow_dtype(self, note: Written) -> Any:
        """A kernel may hold anything in 16 bits, but a statistic that the reference holds wider."""
        if _is_half(note.dtype):
            return note.dtype
        if _is_half(self._on_trial) and not note.is_statistic:
            return self._on_trial
        return self.accumulator

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if rules.is_exact(func, args, kwargs):
            return self._primitive(func, args, kwargs)
        if not rules.rounds_once(func):
            return self._opened(func, args, kwargs)
        half, size = self._within
        # What is much smaller than the op's arguments is a statistic. glu's halves are not.
        if half and 2 * rules.most_elements(func, args, kwargs) >= size:
            return self._once(func, args, kwargs, half, _WITHIN_FUSED)
        return self._once(func, args, kwargs, self.accumulator)

    def _once(self, func: Any, args: Any, kwargs: Any, dtype: Any, share: float = 1) -> Any:
        is_on_whole = all(map(_is_whole, tensors_in(args)))
        result = self._primitive(func, args, kwargs)
        if is_on_whole and rules.is_arithmetic(func) and _is_whole(result):
            return result  # as in 2·target - 1, which may then be compared with 1
        return self._rounded(result, dtype, share if _is_half(dtype) else _IN_FLOAT32, func)

    def _opened(self, func: Any, args: Any, kwargs: Any) -> Any:
        if spread_of := rules.spread_of(func):
            before = mapped(torch.clone, args) if rules.is_in_place(func) else args
            result = self._primitive(func, args, kwargs)
            spreads = list(tensors_in(spread_of(func, before, kwargs, result)))
            return mapped(lambda total: self._summed(total, spreads.pop(0), func), result)
        floats = [t for t in tensors_in(args) if t.is_floating_point()]
        # The parts of an op that torch takes for a primitive lead back to itself.
        if floats and func not in self._open and (parts := rules.parts_of(func)):
            self._open.append(func)
            had_branches = self.has_branches
            with self:
                result = parts(*args, **kwargs)
            self.has_branches = had_branches if rules.is_smooth(func) else self.has_branches
            self._open.pop()
            if result is not NotImplemented:
                return result
        result = self._primitive(func, args, kwargs)
        if func is torch.ops.aten.view.dtype or (floats and _has_floats(result)):
            raise UsageError(
                f"the reference calls {func.name()}, whose rounding cannot be simulated; "
                "write that step in plain torch ops"
            )
        return result

    def _primitive(self, func: Any, args: Any, kwargs: Any) -> Any:
        if not func.is_view and rules.most_elements(func, args, kwargs) > MOST_ELEMENTS:
            raise TooLarge
        result = func(*args, **kwargs)
        if not self.has_branches:
            is_noisy = any(t.is_floating_point() and self.tape.has(t) for t in tensors_in(args))
            self.has_branches = is_noisy and rules.branches(func, args, kwargs, result)
        return self.tape.add(rules.FOLDED.get(func, func), args, kwargs, result)

    def _rounded(self, result: Any, dtype: Any, share: float = 1, in_place: Any = None) -> Any:
        if not (isinstance(result, torch.Tensor) and result.dtype == torch.float64):
            return result
        info = torch.finfo(dtype)
        # Hardware flushes subnormals to zero, but not those that are normal in float32.
        is_flushed = info.tiny <= torch.finfo(torch.float32).tiny
        underflow = info.tiny if is_flushed else info.tiny * info.eps / 2
        if not _has_small(result, underflow / info.eps * 8):
            underflow = 0
        return self._noised(
            self.noise.rounded, result, (share * info.eps, min(1, share) * underflow), in_place
        )

    def _summed(self, total: Any, spread: Any, func: Any) -> Any:
        if total.dtype != torch.float64:
            return total
        spread = torch.empty_like(total).copy_(spread)  # so that the noisy sum has these strides
        arguments = spread.nan_to_num_(0, 0, 0), self.eps
        return self._noised(self.noise.summed, total, arguments, func)

    def _noised(self, noise: Any, numbers: Any, arguments: Any, func: Any) -> Any:
        """This run has no noise. It only notes where the later ones will."""
        self._roundings += 1
        noisy = self.tape.add(noise, (numbers, *arguments), {}, numbers.detach())
        if func is not None and rules.is_in_place(func):
            return self.tape.add(torch.Tensor.copy_, (numbers, noisy), {}, numbers)
        return noisy


def _is_half(dtype: Any) -> bool:
    return dtype in (torch.float16, torch.bfloat16)


def _has_floats(result: Any) -> bool:
    return any(tensor.is_floating_point() for tensor in tensors_in(result))


def _is_whole(numbers: Any) -> bool:
    """Whether they are all small integers, which every dtype holds."""

    def are_whole(some: Any) -> bool:
        return bool((some.clamp(-256, 256).round() == some).all())

    if not numbers.is_floating_point():
        return True
    return are_whole(numbers[(slice(2),) * numbers.dim()]) and are_whole(numbers)


def _has_small(numbers: Any, limit: float) -> bool:
    return bool(numbers.abs().add_(numbers == 0).lt_(limit).any())


def _lost_in_cast(note: Written) -> Any:
    """The 16-bit dtype that a cast rounds to, if it does."""
    is_narrowed = note.source and note.source != note.dtype and note.source.itemsize > 1
    return note.dtype if is_narrowed and _is_half(note.dtype) else None

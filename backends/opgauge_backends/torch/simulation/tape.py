"""A list of torch calls that can be made again on other inputs."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

_NUMBERS = itertools.count()


class Slot(int):
    """Stands for a tensor among a step's arguments."""


@dataclass
class Step:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Slot]
    note: Any = None
    last_reads: list[Slot] = field(default_factory=list)
    """The tensors that no later step needs."""


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def mapped(function: Callable[[Any], Any], value: Any, kind: type = torch.Tensor) -> Any:
    """An op's arguments or results, with `function` applied to each one of that kind."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, list):
        return [mapped(function, item, kind) for item in value]
    if isinstance(value, tuple):
        return tuple(mapped(function, item, kind) for item in value)
    return value


class Tape:
    """It keeps none of the tensors that it has named. Any other is a constant, and is kept."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.steps: list[Step] = []
        self._size = 0
        self._key = f"_slot_{next(_NUMBERS)}"
        self._inputs = list(map(self._name, inputs))
        self._outputs: list[Any] = []

    def _name(self, tensor: Any) -> Slot:
        setattr(tensor, self._key, slot := Slot(self._size))
        self._size += 1
        return slot

    def _slot(self, tensor: Any) -> Any:
        return getattr(tensor, self._key, tensor)

    def has(self, tensor: Any) -> bool:
        return hasattr(tensor, self._key)

    def add(self, function: Any, args: Any, kwargs: Any, result: Any, note: Any = None) -> Any:
        args = mapped(self._slot, tuple(args))
        kwargs = {key: mapped(self._slot, value) for key, value in kwargs.items()}
        results = list(map(self._name, tensors_in(result)))
        self.steps.append(Step(function, args, kwargs, results, note))
        return result

    def close(self, outputs: Sequence[Any]) -> None:
        self._outputs = list(map(self._slot, outputs))
        needed = {slot for slot in self._outputs if isinstance(slot, Slot)}
        for step in reversed(self.steps):
            used = set(step.results)
            mapped(used.add, (step.args, *step.kwargs.values()), Slot)
            step.last_reads = list(used - needed)
            needed |= used

    def replay(self, inputs: Sequence[Any], through: Callable[..., Any] | None = None) -> list[Any]:
        """`through(step, args, kwargs)` makes each call, in place of the step's function."""
        held = dict(zip(self._inputs, inputs, strict=True))
        read = held.__getitem__
        for step in self.steps:
            args = mapped(read, step.args, Slot)
            kwargs = {key: mapped(read, value, Slot) for key, value in step.kwargs.items()}
            result = through(step, args, kwargs) if through else step.function(*args, **kwargs)
            held.update(zip(step.results, tensors_in(result), strict=False))
            for slot in step.last_reads:
                held.pop(slot, None)
        return mapped(read, self._outputs, Slot)

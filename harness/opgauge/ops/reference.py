"""An op that a user's own reference defines."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from opgauge.core.quantities import Quantity, gradient_of
from opgauge.ops.inputs import Inputs
from opgauge.ops.op import Op
from opgauge.ops.tensors import Tensor
from opgauge.worker.call import Step
from opgauge.worker.simulation import simulate

T = TypeVar("T")
_KEPT = 4


@dataclass(frozen=True, kw_only=True)
class Reference(Op):
    """It has no exact definition. Its truths come from a backend, by `ask`."""

    label: str
    ask: Callable[..., Any]
    """Runs a function of `worker.simulation` beside the reference."""
    inputs: Inputs
    parameters: tuple[str, ...] = ()
    """The last tensors, which are a module's."""
    mixed: frozenset[str] = frozenset()
    order: int = 1
    _recent: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of_tensors(cls, name: str, tensors: Mapping[str, Tensor]) -> "Reference":
        """Enough of one to read specs by."""
        return cls(simulate, name, {}, tensors, label=name, ask=simulate, inputs={})

    @property
    def name(self) -> str:
        return self.label

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.Signature()

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(self.tensors)

    @property
    def step(self) -> Step:
        return Step(self.name, self.required[1:], parameters=self.parameters)

    @cached_property
    def second_derivatives(self) -> tuple[Quantity, ...]:
        named = {**self.tensors, **self.outputs} if self.order == 2 else {}
        return tuple(gradient_of(name, 2) for name, tensor in named.items() if tensor.gradient)

    def recalled(self, key: tuple[Any, ...], compute: Callable[[], T]) -> T:
        """The call patterns share inputs and truths. The last few of each sort, `key[0]`, are kept."""
        kept = self._recent.setdefault(key[0], {})
        kept[key] = kept.pop(key) if key in kept else compute()
        if len(kept) > _KEPT:
            del kept[next(iter(kept))]
        return kept[key]

    def mixed_axes(self, rank: int, params: Mapping[str, Any]) -> set[str]:
        return set(self.mixed)

    def class_axis(self, rank: int, params: Mapping[str, Any]) -> int:
        return -1

    def ignored(self, params: Mapping[str, Any]) -> dict[str, int]:
        return {k: each.ignored for k, each in self.inputs.items() if each.ignored is not None}

"""An op that a user's own reference defines."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from opgauge.core.quantities import Quantity, gradient_of
from opgauge.ops.answer import Undefined
from opgauge.ops.families.draw import Family
from opgauge.ops.inputs import Inputs
from opgauge.ops.op import Definition, Op
from opgauge.worker.call import Step

T = TypeVar("T")
_KEPT = 4


def op_name(reference: str) -> str:
    """`kernels:swiglu` is the op `swiglu`."""
    name = re.split("[:.]", reference.rstrip(")"))[-1].lower()
    return name if name.isidentifier() else "reference"


def _no_definition(*_: Any, **__: Any) -> NoReturn:
    raise Undefined("a reference has no exact definition")


@dataclass(frozen=True, kw_only=True)
class Reference(Op):
    """Its `formula` is the reference's full name. Its truths come from a backend, by `ask`."""

    define: Definition = _no_definition
    families: Mapping[str, Family] = field(default_factory=dict)
    ask: Callable[..., Any] = _no_definition
    """Runs a function of `worker.simulation` beside the reference."""
    inputs: Inputs = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    """The last tensors, which are a module's."""
    mixed: frozenset[str] = frozenset()
    order: int = 1
    _recent: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        return op_name(self.formula)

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
        """The call patterns share inputs and truths. The last few for each `key[0]` are kept."""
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

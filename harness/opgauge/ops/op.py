"""An op: its exact definition, the shapes that it takes and the inputs that are hard for it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.ops.answer import Answer, Undefined
from opgauge.ops.families.classes import class_axis
from opgauge.ops.families.draw import Companion, Family
from opgauge.ops.wide import rough

Definition = Callable[..., Answer]


class Mismatch(Undefined):
    """The arguments do not fit together."""


@dataclass(frozen=True)
class Convention:
    """A documented departure from the mathematics, with a definition of its own."""

    description: str
    define: Definition
    """Takes the op's own definition, and then every one of its arguments by keyword."""


@dataclass(frozen=True)
class Op:
    """The signature of `define` gives the op's name, tensors, parameters and defaults."""

    define: Definition
    formula: str
    families: Mapping[str, Family]
    companions: Mapping[str, Mapping[str, Companion]] = field(default_factory=dict)
    """Named ways to draw a tensor, such as a weight, to go with a family's inputs."""
    validate: Callable[..., None] | None = None
    """Takes every argument by keyword, and raises `Mismatch` if they do not fit together."""
    differentiable: tuple[str, ...] = ("input",)
    labels: str | None = None
    """The tensor that may hold class indices."""
    elementwise: bool = False
    ranks: tuple[int, ...] = (1, 2, 3, 4)
    """The ranks that `check` passes unless it is told others."""
    conventions: Mapping[str, Convention] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.define.__name__

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.define, eval_str=True)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The tensors that every call has, and passes by position."""
        return tuple(n for n, p in self.signature.parameters.items() if p.default is p.empty)

    @cached_property
    def tensors(self) -> tuple[str, ...]:
        optional = (n for n, p in self.signature.parameters.items() if p.default is None)
        return (*self.required, *optional)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The parameters that are not tensors."""
        parameters = self.signature.parameters.items()
        return {name: p.default for name, p in parameters if name not in self.tensors}

    @property
    def quantities(self) -> tuple[str, ...]:
        return ("value", *(f"grad:{name}" for name in self.differentiable))

    @property
    def has_channels(self) -> bool:
        """Whether axis 1 holds classes or channels, along which a weight runs."""
        return 1 not in self.ranks

    def axes(self, tensor: str, rank: int, input_shape: Shape) -> list[int]:
        """The input's axis that each axis of a tensor, or of the result, runs along."""
        axes = list(range(len(input_shape)))
        if tensor == "weight" and self.has_channels:
            return [class_axis(input_shape)][:rank]
        if self.labels and rank == len(axes) - 1:
            axes.remove(class_axis(input_shape))
        return axes[len(axes) - rank :]

    def require_fit(self, tensors: Mapping[str, Array], params: Mapping[str, Any]) -> None:
        if self.validate:
            self.validate(**{**dict.fromkeys(self.tensors), **self.defaults, **tensors, **params})

    def evaluate(
        self,
        tensors: Mapping[str, Array],
        params: Mapping[str, Any],
        wide: Any,
        convention: str | None = None,
    ) -> Answer:
        """The exact answer in the type `wide`. Raises `Undefined` if there is none."""
        self.require_fit(tensors, params)
        define = self.define
        if convention:
            unstated = {**dict.fromkeys(self.tensors), **self.defaults}
            define = partial(self.conventions[convention].define, self.define, **unstated)
        with np.errstate(all="ignore"):
            widened = {name: _widen(array, wide) for name, array in tensors.items()}
            answer = define(**widened, **params)
            if np.isnan(answer.value.value).any() and not any(
                np.isnan(rough(array)).any() for array in tensors.values()
            ):
                raise Undefined("the infinite inputs leave no limit")
        return answer


def _widen(array: Array, wide: Any) -> Array:
    return array if is_discrete(array) or array.dtype == wide else rough(array).astype(wide)


def op(formula: str, families: Mapping[str, Family], **more: Any) -> Callable[[Definition], Op]:
    """Makes an `Op` of the definition that it decorates."""
    return lambda define: Op(define, formula, families, **more)


def require_shape(name: str, array: Array | None, *shapes: Shape) -> None:
    if array is not None and array.shape not in shapes:
        wanted = " or ".join(dict.fromkeys(str(list(shape)) for shape in shapes))
        raise Mismatch(f"mismatched shapes: {name} has shape {list(array.shape)}, not {wanted}")


def require_broadcast(name: str, array: Array | None, shape: Shape) -> None:
    if array is None:
        return
    pairs = zip(array.shape[::-1], shape[::-1], strict=False)
    if array.ndim > len(shape) or any(own not in (1, length) for own, length in pairs):
        raise Mismatch(
            f"mismatched shapes: {name} has shape {list(array.shape)}, "
            f"which does not broadcast to {list(shape)}"
        )

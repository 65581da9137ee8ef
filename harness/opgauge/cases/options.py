"""What a user says about a function, and what its signature says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from opgauge.cases.model import MAX_RANK, checked_shape
from opgauge.cases.parameters import checked_param
from opgauge.cases.selection import as_list
from opgauge.core.arrays import Shape, shape_text
from opgauge.core.errors import UsageError, choose, unknown
from opgauge.ops.op import Op
from opgauge.worker.call import InPlace
from opgauge.worker.function import Parameter
from opgauge.worker.layouts import LAYOUTS

_OF_THE_CHECK = ("dtypes", "framework", "device", "examples", "inputs", "sizes", "order")


def as_in_place(given: Any) -> InPlace:
    return bool(given) if isinstance(given, int) else tuple(as_list(given))


@dataclass(frozen=True)
class CheckOptions:
    params: Mapping[str, Any] = field(default_factory=dict)
    """Parameters and weights to hold at these values."""
    ranks: Sequence[int] = ()
    shapes: Sequence[Shape] = ()
    """Generate the inputs in these shapes only."""
    max_size: int | None = None
    """The most elements in an input."""
    layouts: Sequence[str] = ()
    in_place: InPlace = False
    """The function may overwrite its first argument, or else the tensors of these names."""
    gradients: bool | Sequence[str] = True
    """Whether to judge them, or else the tensors that must each have one."""
    probability_targets: bool = False
    convention: str | None = None
    """A named departure from the mathematics that is intended."""

    @classmethod
    def of(cls, op: Op, given: Mapping[str, Any]) -> Self:
        """From keyword arguments, as plain data. Raises `UsageError` for a bad one."""
        names = [each.name for each in fields(cls)]
        for name in set(given) - set(names):
            if name in op.signature.parameters:
                raise UsageError(f"give {name} as params={{{name!r}: ...}}")
            raise UsageError(unknown("option", name, [*names, *_OF_THE_CHECK]))
        options = cls(**{name: value for name, value in given.items() if value is not None})
        if not isinstance(options.params, Mapping):
            raise UsageError(f"params should be a dict, not {options.params!r:.40}")
        params = {
            name: _plain_array(name, value)
            if name in op.optional
            else checked_param(op, name, value)
            for name, value in options.params.items()
            if value is not None
        }
        if options.probability_targets and not (op.labels and op.tensors[op.labels].otherwise):
            raise UsageError(f"{op.name} has no form with probability targets")
        ranks = as_list(options.ranks)
        if any(rank not in range(1, MAX_RANK + 1) for rank in ranks):
            raise UsageError(f"ranks should be from 1 to {MAX_RANK}, not {ranks}")
        cls.checked_max_size(options.max_size)
        try:
            shapes = [tuple(checked_shape([int(n) for n in shape])) for shape in options.shapes]
        except (TypeError, ValueError) as error:
            raise UsageError(f"shapes should be like [(8, 1024)]: {error}") from None
        if not all(shape and min(shape) > 0 for shape in shapes):
            raise UsageError("each of the shapes needs at least one axis, and no empty one")
        gradients = options.gradients
        if not isinstance(gradients, bool):
            offered = [q.name for q in op.quantities + op.optional_gradients if q.is_gradient]
            gradients = [
                choose(f"{op.name} gradient", name, offered) for name in as_list(gradients)
            ]
        in_place = as_in_place(options.in_place)
        if isinstance(in_place, tuple):
            for name in set(in_place) - set(op.required):
                raise UsageError(f"in_place: {unknown('tensor', name, op.required)}")
        return replace(
            options,
            in_place=in_place,
            gradients=gradients,
            params=params,
            ranks=ranks,
            shapes=shapes,
            layouts=[choose("layout", layout, LAYOUTS) for layout in as_list(options.layouts)],
            convention=options.convention
            and choose(f"{op.name} convention", options.convention, op.conventions),
        )

    @staticmethod
    def checked_max_size(max_size: Any) -> int | None:
        if max_size is not None and not (isinstance(max_size, int) and max_size > 0):
            raise UsageError(f"max_size should be a whole number above 0, not {max_size!r}")
        return max_size

    @property
    def named_gradients(self) -> Sequence[str] | None:
        """The tensors whose gradients were asked for by name, if any were."""
        return None if isinstance(self.gradients, bool) else self.gradients

    def flags(self) -> dict[str, Any]:
        """As options of `opgauge check`."""
        return {
            "param": [f"{name}={value}" for name, value in self.params.items()],
            "rank": self.ranks,
            "shape": [shape_text(shape) for shape in self.shapes],
            "max_size": self.max_size,
            "layout": self.layouts,
            "overwrites" if isinstance(self.in_place, tuple) else "in_place": self.in_place,
            "no_gradients": not self.gradients,
            "gradient": self.named_gradients or (),
            "probability_targets": self.probability_targets,
            "convention": self.convention,
        }


def _plain_array(name: str, value: Any) -> Any:
    try:
        return np.asarray(value.tolist() if hasattr(value, "tolist") else value, float).tolist()
    except (TypeError, ValueError):
        raise UsageError(f"{name} should be an array of numbers, not {value!r:.40}") from None


@dataclass(frozen=True)
class Signature:
    named: frozenset[str]
    """The op's parameters and weights that the function takes by keyword."""
    needed: frozenset[str]
    """The weights among them that it cannot do without."""

    @classmethod
    def of(cls, op: Op, parameters: Sequence[Parameter]) -> "Signature":
        filled = [p for p in parameters if p.positional][: len(op.required)]
        rest = [p for p in parameters if p not in filled]
        own = [*op.defaults, *op.optional]
        named = {p.name for p in rest if p.keyword and p.name in own}
        if strangers := [p.name for p in rest if p.required and p.name not in named]:
            passes = f"passes {', '.join(op.required)} by position"
            passes += f" and can pass {', '.join(own)} by keyword" if own else ""
            raise UsageError(
                f"the function needs {strangers[0]!r}, but for {op.name} opgauge {passes}; "
                "wrap it in a lambda or functools.partial"
            )
        needed = {p.name for p in rest if p.required and p.name in op.tensors}
        return cls(frozenset(named), frozenset(needed))

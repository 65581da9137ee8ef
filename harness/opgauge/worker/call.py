"""What is sent to a backend, and what comes back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from opgauge.core.arrays import Array
from opgauge.core.faults import Fault
from opgauge.core.quantities import Quantity
from opgauge.core.usage import Sequence
from opgauge.worker.layouts import laid_out


@dataclass(frozen=True)
class Step:
    """One op of a chain, or else `scale·x + shift`. It takes the previous step's result."""

    op: str | None = None
    positional: tuple[str, ...] = ()
    """The tensors that follow the first."""
    keywords: tuple[str, ...] = ()
    """The tensors that are passed by name."""
    params: tuple[tuple[str, Any], ...] = ()
    scale: float = 1
    shift: float = 0
    parameters: tuple[str, ...] | None = None
    """If the function is a module, the last tensors stand in for its parameters of these names."""


def matched(own: Iterable[str], given: tuple[str, ...]) -> tuple[str, ...]:
    """A module's own parameters for the given ones: by name, or else in their order."""
    return given if set(own) == set(given) else tuple(own)


Upstream = Mapping[str, Array]
"""By output. One that is left out takes no part in the backward pass."""


@dataclass(frozen=True)
class Call:
    steps: tuple[Step, ...]
    dtype: str
    tensors: Mapping[str, Array]
    outputs: tuple[str, ...] = ("value",)
    differentiate: tuple[str, ...] = ()
    upstreams: tuple[Upstream, ...] = ()
    """One for each backward pass."""
    layouts: Mapping[str, str] = field(default_factory=dict)
    """By tensor, where that is not contiguous."""
    upstream_layout: str = "contiguous"
    sequence: Sequence = Sequence.ALONE
    guard: float | None = None
    retuned: tuple[str, ...] = ()
    """The parameters that a call in between may change."""
    source: str = ""
    """A program that defines `call(*tensors)`, to be run in place of the steps."""
    native: bool = False
    """Run the framework's own op, even where a user's function is on trial."""
    directions: Mapping[str, Array] = field(default_factory=dict)
    """For second derivatives: by tensor, the upstream of its gradient."""

    @property
    def dtypes(self) -> list[str]:
        """The one on trial, and then that of each array."""
        groups = (self.tensors, *self.upstreams)
        return [self.dtype, *(array.dtype.name for group in groups for array in group.values())]

    def forward_only(self) -> "Call":
        return replace(self, differentiate=(), upstreams=(), directions={})

    def laid_out(self, guard: float | None = None) -> dict[str, Array]:
        """Fresh copies of the tensors, each in its layout."""
        layouts = dict.fromkeys(self.tensors, "contiguous") | dict(self.layouts)
        return {name: laid_out(array, layouts[name], guard) for name, array in self.tensors.items()}


@dataclass
class Outcome:
    arrays: dict[Quantity, list[Array]] = field(default_factory=dict)
    """Each distinct result that an output had in any call; a gradient for each backward pass."""
    value_failure: Fault | None = None
    gradient_failure: Fault | None = None
    second_failure: Fault | None = None
    side_effects: dict[Fault, bool] = field(default_factory=dict)
    """Each with whether it is one of the backward pass."""
    device_failed: bool = False
    """Every later call in this process would fail too, as after a CUDA assertion."""

    def with_failures(self, change: Callable[[Fault], Fault]) -> "Outcome":
        value, gradient, second = self.value_failure, self.gradient_failure, self.second_failure
        return replace(
            self,
            value_failure=value and change(value),
            gradient_failure=gradient and change(gradient),
            second_failure=second and change(second),
        )

    def failure_of(self, quantity: Quantity) -> Fault | None:
        second = self.gradient_failure or self.second_failure
        return (self.value_failure, self.gradient_failure, second)[quantity.order]


InPlace = bool | tuple[str, ...]
"""The tensors that a function may overwrite. True stands for its first."""


def writable(in_place: InPlace, names: Iterable[str]) -> list[str]:
    return list(in_place) if isinstance(in_place, tuple) else list(names)[: int(in_place)]

"""What is sent to a backend, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from opgauge.core.arrays import Array
from opgauge.core.faults import Fault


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


@dataclass(frozen=True)
class Call:
    steps: tuple[Step, ...]
    dtype: str
    tensors: Mapping[str, Array]
    layout: str = "contiguous"
    differentiate: tuple[str, ...] = ()
    upstreams: tuple[Array, ...] = ()
    source: str = ""
    """A program that defines `call(*tensors)`, to be run in place of the steps."""
    native: bool = False
    """Run the framework's own op, even where a user's function is on trial."""


@dataclass
class Outcome:
    values: list[Array] = field(default_factory=list)
    """Each distinct result, of all the calls that were made."""
    gradients: list[dict[str, Array]] = field(default_factory=list)
    """For each upstream."""
    value_failure: Fault | None = None
    gradient_failure: Fault | None = None
    overwritten: list[str] = field(default_factory=list)
    device_failed: bool = False
    """Every later call in this process would fail too, as after a CUDA assertion."""

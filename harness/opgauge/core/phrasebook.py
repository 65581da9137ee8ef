"""The call that a framework's users would write for an op. Each backend lists its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Keyword = str | Callable[[Any], str]


@dataclass(frozen=True)
class Usual:
    call: str
    """An expression of the op's tensors, with `{}` where more keywords go, or `{name}` for one."""
    keywords: Mapping[str, Keyword] = field(default_factory=dict)
    """For each parameter that it takes: its own name, or a way to write the keyword."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Its defaults, in the op's terms, where they are not torch's."""
    quirks: tuple[str, ...] = ()
    """Its other departures from torch's meaning, by their names in `ops.quirks`."""
    unreduced: bool = False
    """It returns every loss, and its users reduce them."""
    mended: tuple[str, ...] = ()
    """Short calls that do away with its quirks."""


@dataclass(frozen=True)
class Phrasebook:
    """A framework's usual calls, and its names for the primitives that quirks use."""

    imports: str = ""
    calls: Mapping[str, Usual] = field(default_factory=dict)
    primitives: Mapping[str, str] = field(default_factory=dict)
    """mean, sum, clip, moveaxis, log, log1p, exp, where and stop, with NumPy's arguments."""


@dataclass(frozen=True)
class Quirk:
    """Statements around the plain op, with `{name}` for a primitive or a parameter."""

    description: str
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    unreduced: bool = False
    """`after` works on every loss, and the reduction follows it."""
    replaces: bool = False
    """`before` computes the unweighted losses itself."""
    only_with: Mapping[str, Any] = field(default_factory=dict)
    """The arguments that it needs, each with its value or else None."""
    unless: Mapping[str, Any] = field(default_factory=dict)

    def applies(self, arguments: Mapping[str, Any]) -> bool:
        if any(arguments[name] == value for name, value in self.unless.items()):
            return False
        return all(
            name in arguments and (value is None or arguments[name] == value)
            for name, value in self.only_with.items()
        )

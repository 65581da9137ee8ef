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
    """Its other departures from torch's meaning, by their names in `porting.quirks`."""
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

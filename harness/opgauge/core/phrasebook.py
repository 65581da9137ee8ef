"""What `port` writes code from: each framework's usual calls, and formulas in neutral words.

Code is held as lines of Python. A parameter's name stands for its value, and a call of one of the
`PRIMITIVES` for the framework's own. A line may be a comment.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Keyword = str | Callable[[Any], str]
Lines = tuple[str, ...]

AS_IN_NUMPY = (
    *("abs", "clip", "exp", "expm1", "log", "log1p", "maximum", "mean", "minimum", "moveaxis"),
    *("reshape", "sqrt", "square", "sum", "take", "tanh", "where"),
)
PRIMITIVES = (
    *AS_IN_NUMPY,
    *("log_sigmoid", "log_softmax", "relu", "sigmoid", "softmax", "softplus"),
    "any",  # (mask, axis=)
    "at_least",  # (x, number)
    "cast",  # (x, like): in the dtype of the other
    "count",  # (mask, like): how many are true, as a divisor of the other
    "filled",  # (mask, number, x): `where`, with a number as its first branch
    "gather",  # (x, indices): NumPy's take_along_axis, on the last axis
    "halves",  # (x, axis=)
    "positions",  # (x, like): 0, 1, ... along its last axis, to be compared with the other
    "rows",  # (x): the length of its first axis, as a divisor of it
    "running_count",  # (mask): along the last axis
    "stop",  # (x): without a gradient
)


@dataclass(frozen=True)
class Usual:
    call: str
    """An expression of the op's tensors, with `{}` where more keywords go, or `{name}` for one.

    Lines of statements may go before it.
    """
    keywords: Mapping[str, Keyword] = field(default_factory=dict)
    """For each parameter that it takes: its own name, or a way to write the keyword."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Its defaults, in the op's terms, where they are not torch's."""
    quirks: tuple[str, ...] = ()
    """Its other departures from torch's meaning, by their names in `ops.quirks`."""
    unreduced: bool = False
    """It returns every loss, and its users reduce them."""
    mended: tuple[str, ...] = ()
    """Short calls that do away with its quirks, for a source that lacks them."""
    instead: Mapping[str, "Usual"] = field(default_factory=dict)
    """By parameter, the call that users make when they set it."""
    behind: "Behind | None" = None


@dataclass(frozen=True)
class Behind:
    """A loss that finds the logits behind its framework's activation, and so becomes another op."""

    activation: str
    op: str
    usual: Usual
    """The activation and the loss together, as a call of that op."""


@dataclass(frozen=True)
class Phrasebook:
    """A framework's usual calls, and its words for the primitives."""

    imports: str = ""
    calls: Mapping[str, Usual] = field(default_factory=dict)
    primitives: Mapping[str, str] = field(default_factory=dict)
    """Each is a function's name, or an expression with `{0}`, `{1}` and `{axis}` for arguments."""
    axis: str = "axis"
    """What those functions call that keyword."""


@dataclass(frozen=True)
class Quirk:
    """A departure from torch's meaning, as statements around a call that lacks it."""

    description: str
    before: Lines = ()
    after: Lines = ()
    """They change `losses`, or `output` if the op has no reduction."""
    unreduced: bool = False
    """It needs every loss, and the reduction follows it."""
    inside: bool = False
    """No statements around a call give it, so the op's formula must."""
    subtle: bool = False
    """A few inputs may not show it, so a call that has it is offered only to a source that does."""
    reductions: Mapping[str, str] = field(default_factory=dict)
    """For a reduction of torch's, the one that users of such a call ask for."""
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


@dataclass(frozen=True)
class Formula:
    """An op with chosen arguments. A framework's own call may stand in for the `core`."""

    core: Lines = ()
    """Statements, and then an expression of the unreduced op. Empty if no short one exists."""
    before: Lines = ()
    after: Lines = ()
    """As a quirk's."""
    mean: str = "mean(losses)"
    around: tuple[str, ...] = ()
    """The arguments that `before` and `after` see to, so that a call need not take them."""
    follows: tuple[str, ...] = ()
    """The quirks that the core has already."""

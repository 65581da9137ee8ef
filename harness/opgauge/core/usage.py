"""How a function is called, apart from the numbers that it is given."""

from dataclasses import dataclass

from opgauge.core.faults import Word


class Sequence(Word):
    """The calls that are made around the one that is judged."""

    ALONE = ""
    INTERLEAVED = "interleaved"
    """Forward A, forward B, and only then is A read and run backward."""
    TWICE = "backward-twice"
    EDITED = "edited"
    """The result is overwritten before the backward pass, as by a dropout in place."""
    INFERENCE = "inference"
    """Interleaved too, as a path for inference may pool its results."""
    REFILLED = "refilled"
    """Forward B, and then forward A in the very same buffers."""


@dataclass(frozen=True)
class Usage:
    sequence: Sequence = Sequence.ALONE
    layouts: tuple[tuple[str, str], ...] = ()
    """Of single tensors, each with its name."""
    upstream_layout: str = ""
    loss_scale: float = 1
    retuned: tuple[str, ...] = ()
    """The parameters that a call in between may change."""
    guard: float | None = None
    """The value that surrounds each buffer, to show stray loads and stores."""

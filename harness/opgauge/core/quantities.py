"""What is judged of a call."""

from typing import NamedTuple

_WORDS = ("value", "grad", "grad2")


class Quantity(NamedTuple):
    """An output, or a derivative for a tensor.

    Tables spell it `value`, `value:NAME`, `grad:NAME` or `grad2:NAME`. A second derivative that is
    named for an output is that for the output's upstream.
    """

    name: str
    order: int = 0

    @property
    def is_gradient(self) -> bool:
        return self.order > 0

    def __str__(self) -> str:
        return "value" if self == ("value", 0) else f"{_WORDS[self.order]}:{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Quantity":
        word, _, name = text.rpartition(":")
        return cls(name, _WORDS.index(word) if word in _WORDS else 0)


def gradient_of(tensor: str, order: int = 1) -> Quantity:
    return Quantity(tensor, order)

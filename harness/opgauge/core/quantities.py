"""What is judged of a call."""

from typing import NamedTuple


class Quantity(NamedTuple):
    """An output, or a tensor's gradient. Tables spell it `value`, `value:NAME` or `grad:NAME`."""

    name: str
    is_gradient: bool = False

    def __str__(self) -> str:
        if self.is_gradient:
            return f"grad:{self.name}"
        return "value" if self.name == "value" else f"value:{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Quantity":
        return cls(text.rpartition(":")[2], is_gradient=text.startswith("grad:"))


def gradient_of(tensor: str) -> Quantity:
    return Quantity(tensor, is_gradient=True)

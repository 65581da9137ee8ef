"""What an op declares of each of its tensors and outputs."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Tensor:
    axes: str = "..."
    """Their names, such as `n c ...`, where `...` stands for any number of axes."""
    kind: Literal["float", "index", "boolean"] = "float"
    gradient: bool = False
    """A tensor's is judged. An output's is passed in, as its upstream."""
    optional_gradient: bool = False
    """It is judged where a case asks for it, and a function may give none."""
    masks: bool = False
    """Whether it holds classes, some of which may be masked by -inf or a huge negative number."""
    dtype: str | None = None
    """The format that it has, whichever is on trial."""
    into: str = ""
    """The axis that an index points into."""
    counts: str = ""
    """The padded axis of which it says how much each sequence uses."""
    ignored: str = ""
    """The parameter whose value marks an index to be left out."""
    otherwise: "Tensor | None" = None
    """What an index tensor is if it has the shape of the op's first tensor."""
    lacks_last: bool = False
    """Whether, with fewer axes than the op's first tensor, it lacks the last and not the first."""

    def axis_names(self, rank: int) -> list[str]:
        """As in broadcasting, a tensor with too few axes lacks the leading ones.

        Those under `...` are named from the right, so that they match between tensors.
        """
        before, _, after = (part.split() for part in self.axes.partition("..."))
        unnamed = [f"...{i}" for i in range(len(before) + len(after) - rank, 0)]
        names = [*before, *unnamed, *after]
        return names[len(names) - rank :]


PREDICTION = Tensor(gradient=True)
TARGET = Tensor(optional_gradient=True)
PER_CHANNEL = Tensor("n c ...", gradient=True)
CLASS_INDICES = Tensor("n ...", "index", into="c", ignored="ignore_index")

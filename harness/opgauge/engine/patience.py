"""When to stop restarting a worker."""

from dataclasses import dataclass

from opgauge.core.faults import Fault, Kind

_MOST_DEATHS_IN_A_ROW = 10
"""More than one case has in all of its dtypes and both passes."""
_MOST_LOST_SECONDS = 240


@dataclass
class Patience:
    lost_seconds: float = 0
    """On calls that died, and on restarts."""
    useful_seconds: float = 0
    exhausted: Fault | None = None
    """What every further call comes to, once it has given up."""
    _deaths_in_a_row: int = 0

    def survived(self) -> None:
        self._deaths_in_a_row = 0

    def died(self, cause: Fault | None) -> None:
        self._deaths_in_a_row += 1
        if self._deaths_in_a_row >= _MOST_DEATHS_IN_A_ROW:
            why = f"the worker was lost {self._deaths_in_a_row} times in a row"
        elif self.lost_seconds >= max(_MOST_LOST_SECONDS, self.useful_seconds):
            why = f"lost workers had cost {self.lost_seconds / 60:.0f} minutes"
        else:
            return
        self.exhausted = Fault(Kind.GAVE_UP, f"{why}; the last call {cause}")

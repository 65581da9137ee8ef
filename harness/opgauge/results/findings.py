"""Rows with one cause, as one finding."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from opgauge.core.arrays import parse_shape
from opgauge.core.faults import DEATHS, FAULTY, LOUD, Kind, Reach
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS
from opgauge.core.quantities import Quantity
from opgauge.judge.clues import Clue
from opgauge.judge.evidence import oddness
from opgauge.results.rows import Change, ResultRow, SweepRow
from opgauge.results.tables import rows_of

_DIGITS = {"float16": 5, "bfloat16": 4, "float32": 9, "float64": 17}
_SLIGHT_SHARE, _SLIGHT_ERROR, _LONG = 0.1, 1e-3, 1000
_LOOK = "On the mildest input, hold each step against the same step in float64."
_WHERE_TO_LOOK: dict[Clue | Kind, str] = {
    Clue.SIZE: "Look at what changes at that size: a last, partial block, or a sum that overflows.",
    Clue.RANK: "Look at how the leading axes are flattened, or check only your ranks with `ranks`.",
    Clue.ARGUMENT: "Hold the handling of that argument against its definition in torch.",
    Kind.RAISES: "Handle this input, or raise opgauge.Unsupported if it is not meant to work.",
    Kind.CRASHES: "Look for a load or a store out of bounds at this shape and layout.",
    Kind.HANGS: "Look for a loop that this input never ends, or raise the timeout.",
    Kind.GAVE_UP: "Mend the crashes or hangs that came before these cases.",
    Kind.WRONG_SHAPE: "Check the reduction, and which axes are kept.",
    Kind.NARROWER_DTYPE: "Return the input's dtype.",
    Kind.NAN: "Find the first step that gives NaN: 0·inf, inf - inf, 0/0 or log(-x).",
    Kind.INFINITE: "Find the first step that overflows or takes the log of 0, and reorder it.",
}


@dataclass(frozen=True, eq=False)
class Finding:
    rows: list[ResultRow]
    worst: ResultRow
    """The row that shows it best."""

    @property
    def cause(self) -> str:
        return self.worst.explanation

    @property
    def fails(self) -> bool:
        return self.worst.fails

    @property
    def status(self) -> str:
        return (
            "known"
            if self.worst.known
            else "excused"
            if self.worst.excused
            else self.worst.change.value or "new"
        )

    @property
    def reach(self) -> Reach:
        return self.mildest.reach

    @cached_property
    def mildest(self) -> ResultRow:
        """The row with the mildest input that fails."""
        return min(self.rows, key=lambda row: (_hides_another(row), *_mildness(row)))

    @property
    def mildest_text(self) -> str:
        row = self.mildest
        if row.mildest_element < 0:
            return f"{row.case}, {row.dtype}, {row.quantity}"
        x, expected, got = (
            number(v, row.dtype) for v in (row.mildest_input, row.mildest_expected, row.mildest_got)
        )
        return f"{row.case}, {row.dtype}, {row.quantity}, input {x}: expected {expected}, got {got}"

    @property
    def is_slight(self) -> bool:
        """Whether the mildest inputs of its reach give errors that training would hardly feel."""
        own = (row for row in self.rows if row.reach == self.reach and not _hides_another(row))
        return all(map(_is_slight, own))

    def within(self, dtype: str) -> Self:
        """As a user of one dtype meets it. Its reach may be farther, and its id is not kept."""
        rows = [row for row in self.rows if row.dtype == dtype]
        return replace(self, rows=rows, worst=max(rows, key=_clarity))

    @property
    def onset(self) -> str:
        return self.mildest.onset or max(row.onset for row in self.rows)

    @property
    def remedy(self) -> str:
        """What fails a run always has one, if only where to look."""
        row = self.worst
        if row.remedy or not row.fails:
            return row.remedy
        return (
            row.clue.remedy or _WHERE_TO_LOOK.get(row.clue) or _WHERE_TO_LOOK.get(row.kind, _LOOK)
        )

    @property
    def id(self) -> str:
        """Short, and the same from run to run."""
        backend = self.worst.backend.partition(" (")[0]  # a joined report may add a folder
        return _digest(self.worst.op, backend, self.worst.verdict, self.status, self.cause)

    @property
    def anchor(self) -> str:
        """Unique in a report, even a joined one."""
        is_joined = " (" in self.worst.backend
        return f"finding-{self.id}" + (f"-{_digest(self.worst.backend)}" if is_joined else "")

    @property
    def dtypes(self) -> list[str]:
        held = {row.dtype for row in self.rows}
        return [dtype for dtype in FORMATS if dtype in held]

    @property
    def title(self) -> str:
        quantities = " and ".join(sorted({row.quantity for row in self.rows}, reverse=True))
        dtypes = "every dtype" if tuple(self.dtypes) == DEFAULT_DTYPES else ", ".join(self.dtypes)
        return f"{self.worst.where}, {quantities}, {dtypes}"

    @property
    def simplest(self) -> ResultRow:
        """Among the rows of the mildest reach, that which makes the shortest reproducer."""

        def length(row: ResultRow) -> tuple[object, ...]:
            repeats = row.family in ("", "constant", "flat")
            is_long = row.size > (64 if math.isnan(row.input) else 5000)  # or it has no focus
            is_gradient = Quantity.parse(row.quantity).is_gradient
            return not row.fails, row.reach.rank, is_long and not repeats, is_gradient, row.size

        return min([row for row in self.rows if row.budget_used >= 2] or self.rows, key=length)

    def worst_rows(self, count: int) -> list[ResultRow]:
        return sorted(self.rows, key=_clarity, reverse=True)[:count]

    @property
    def worst_text(self) -> str:
        return row_text(self.worst)


@dataclass(frozen=True, eq=False)
class SweepFinding(Finding):
    """A sweep at fault, as a finding of one row, so that one list and one count hold both."""

    sweep: SweepRow

    @property
    def id(self) -> str:
        return _digest(super().id, self.sweep.dtype, self.sweep.quantity)

    @property
    def is_slight(self) -> bool:
        return False  # a sweep keeps no mildest element to tell by

    @property
    def mildest_text(self) -> str:
        return f"a sweep. {ranges_of_sweep(self.sweep)}".strip()

    @property
    def worst_text(self) -> str:
        return worst_of_sweep(self.sweep)


def worst_of_sweep(row: SweepRow) -> str:
    x, expected, got = (number(v, row.dtype) for v in (row.input, row.expected, row.got))
    return f"At {x}: expected {expected}, got {got}." if row.failed and row.inputs else ""


def ranges_of_sweep(row: SweepRow) -> str:
    if not (row.failed and row.inputs):
        return ""
    ends = [dict.fromkeys(number(end, row.dtype) for end in pair) for pair in row.failing_ranges]
    ranges = [" to ".join(pair) for pair in ends]
    more = f" and {len(ranges) - 4} more ranges" if len(ranges) > 4 else ""
    return f"Fails within {', '.join(ranges[:4])}{more}."


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:8]


def number(value: float, dtype: str = "float32") -> str:
    return f"{value + 0.0:.{_DIGITS.get(dtype, 4)}g}"


def row_text(row: ResultRow) -> str:
    """A row's case and worst element, in one line."""
    text = f"{row.case}, {row.dtype}, {row.quantity}"
    if row.element < 0:
        return text
    if not math.isnan(row.input):
        index = np.unravel_index(row.element, parse_shape(row.shape))
        text += f", input[{', '.join(map(str, index))}] = {number(row.input, row.dtype)}"
    elif row.element:
        text += f", element {row.element}"
    text += f": expected {number(row.expected, row.dtype)}, got {number(row.got, row.dtype)}"
    return f"{text} ({row.budget_used:.3g}× the budget)" if math.isfinite(row.budget_used) else text


def findings(frame: pd.DataFrame) -> list[Finding]:
    groups: dict[tuple[Any, ...], list[ResultRow]] = {}
    rows = rows_of(frame[frame["verdict"].isin(FAULTY) | frame["fails"]], ResultRow)
    for row in rows:
        is_new = row.change == Change.NEW or (row.excused and not row.known)
        change = Change.NEW if is_new else row.change  # an excused row joins others of its cause
        key = (row.op, row.backend, row.verdict in FAULTY, row.known, change, row.explanation)
        groups.setdefault(key, []).append(row)
    return by_harm(Finding(rows, max(rows, key=_clarity)) for rows in groups.values())


def sweep_findings(sweeps: pd.DataFrame) -> list[Finding]:
    found: list[Finding] = []
    if sweeps.empty:
        return found
    for sweep in rows_of(sweeps[sweeps["verdict"].isin(FAULTY) | sweeps["fails"]], SweepRow):
        shared = {k: v for k, v in vars(sweep).items() if k in ResultRow.__dataclass_fields__}
        row = ResultRow(**shared, shape=str(sweep.inputs))
        found.append(SweepFinding([row], row, sweep))
    return found


def by_harm(found: Iterable[Finding]) -> list[Finding]:
    """The order of every list of findings."""
    return sorted(found, key=_harm)


def _clarity(row: ResultRow) -> tuple[Any, ...]:
    """The largest error; among equals, a value before a gradient, and float32 before the rest."""
    is_value = not Quantity.parse(row.quantity).is_gradient
    return not row.excused, row.budget_used, is_value, row.dtype == "float32", -len(row.shape)


def _hides_another(row: ResultRow) -> bool:
    """A known row is filed under its worst fault. A mild, silent one in it has another reason."""
    return row.known and row.kind in LOUD and math.isfinite(row.mildest_got)


def _is_slight(row: ResultRow) -> bool:
    """A tail may be all wrong and still tiny. A long softmax of zeros is not such a tail."""
    error = abs(row.mildest_got - row.mildest_expected)
    is_tail = error < _SLIGHT_ERROR and row.failed < max(row.size, _LONG)
    return is_tail or error < _SLIGHT_SHARE * abs(row.mildest_expected)


def _mildness(row: ResultRow) -> tuple[Any, ...]:
    is_gradient = Quantity.parse(row.quantity).is_gradient
    return (
        row.excused,
        row.reach.rank,
        row.oddity,
        float(np.round(oddness(row.mildest_input))),
        is_gradient,
        row.size,
    )


def _harm(finding: Finding) -> tuple[Any, ...]:
    """What fails the run; crashes; the mildest reach; gross, and silent, first; the most rows."""
    worst = finding.worst
    is_crash = worst.kind in (*DEATHS, Kind.STRAY_STORE) and worst.kind != Kind.GAVE_UP
    is_minor = worst.verdict not in FAULTY or worst.kind == Kind.GAVE_UP
    is_loud = finding.reach == Reach.EXTREME and all(row.kind in LOUD for row in finding.rows)
    # Whatever fails a run must be mended, and there the most rows show the main fault.
    is_slight = not worst.fails and finding.is_slight
    order = not worst.fails, not is_crash, is_minor, finding.reach.rank, is_slight, is_loud
    return *order, -len(finding.rows)

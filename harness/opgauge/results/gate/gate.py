"""Marks the rows that are known, and those that fail the run."""

import math
import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from opgauge.cases.selection import Selection, without_python
from opgauge.core.errors import UsageError, choose
from opgauge.core.faults import (
    FAULTY,
    Fault,
    Kind,
    Reach,
    Verdict,
    all_excused,
    faults_as_text,
    faults_from_text,
)
from opgauge.core.formats import FORMATS
from opgauge.results.gate import ledger
from opgauge.results.gate.baseline import comparable, is_clearly_loose
from opgauge.results.gate.coverage import lost_coverage
from opgauge.results.gate.known import expired, shipped_findings
from opgauge.results.gate.ledger import RULES, Entry, Faulty, Key, Ledger
from opgauge.results.gate.passing import nothing_judged
from opgauge.results.results import Meta
from opgauge.results.rows import Change, ResultRow
from opgauge.results.tables import KEY, rows_of
from opgauge.results.wording import count

MAX_BASELINE_ROWS = 5_000_000
DEFAULT_REACH = Reach.LARGE.value


@dataclass(frozen=True)
class Mark:
    """The gate's columns of one row."""

    known: bool = False
    fails: bool = False
    change: Change = Change.NONE
    reason: str = ""
    report: str = ""
    excess: str = ""
    excused: bool = False


class Gate:
    def __init__(
        self,
        selection: Selection,
        seed: int,
        strict: bool = False,
        baseline: Ledger | str | os.PathLike[str] | None = None,
        reach: str = DEFAULT_REACH,
        name: str = "the old run",
    ) -> None:
        """`reach` is the farthest at which a loud failure fails the run."""
        self.reach = checked_reach(reach)
        self._rules = RULES
        self.selection, self.strict, self._seed = selection, strict, seed
        self.name = name if isinstance(baseline, Ledger) else str(baseline or "")
        self._path = None if isinstance(baseline, Ledger) else baseline
        self._held: dict[Key, str] = {}
        self._accepted: dict[Key, tuple[Entry, Faulty]] = {}
        self._made_for: str | None = None
        if baseline is None:
            return
        accepted = baseline if isinstance(baseline, Ledger) else ledger.read(Path(baseline))
        if accepted.seed != seed:
            raise UsageError(f"{self.name} has seed {accepted.seed}, and this run seed {seed}")
        self._made_for, self._rules = accepted.function, accepted.rules
        blocks = [*accepted.coverage, *(rows for entry in accepted.findings for rows in entry.rows)]
        if sum(block.size for block in blocks) > MAX_BASELINE_ROWS:
            raise UsageError(f"{self.name} names more rows than the limit of {MAX_BASELINE_ROWS:,}")
        self._held = {
            key: block.held for block in accepted.coverage for key in block.combinations()
        }
        for entry in accepted.findings:
            self._accepted |= {
                key: (entry, rows) for rows in entry.rows for key in rows.combinations()
            }
        if self._held and not any(map(self._is_due, self._held)):
            raise UsageError(f"{self.name} holds none of the ops, backends and dtypes of this run")

    def holding(self, baseline: Ledger, name: str) -> "Gate":
        return Gate(self.selection, self._seed, self.strict, baseline, self.reach.value, name)

    @property
    def minds_loose(self) -> bool:
        return self.strict or bool(self.name)

    def flags(self) -> dict[str, Any]:
        return {
            "strict": self.strict,
            "baseline": self._path,
            "reach": reach_flag(self.reach),
        }

    def apply(self, frame: pd.DataFrame, meta: Meta) -> Meta:
        """Fills in the gate's columns, and returns what it adds to the run's facts."""
        own_ops, is_whole = not meta.get("function"), meta["complete"] and not meta["shard"]
        plain = comparable(frame)
        suspects = frame["verdict"].isin([*FAULTY, "loose"] if self.minds_loose else FAULTY)
        marks = [self.mark(row, own_ops) for row in rows_of(plain[suspects], ResultRow)]
        for column, blank in vars(Mark()).items():
            frame[column] = pd.Series(blank, frame.index, frame[column].dtype)
            if marks:
                frame.loc[suspects, column] = [getattr(mark, column) for mark in marks]
        facts: Meta = {"strict": self.strict, "baseline": self.name, "fixed": [], "problems": []}
        facts |= {"reach": self.reach.value, "rules": RULES}
        if self.name:
            keys = plain[KEY].itertuples(index=False, name=None)
            verdicts = dict(zip(keys, plain["verdict"], strict=True))
            facts["fixed"] = self._fixed(verdicts)
            facts["remarks"] = [*meta.get("remarks", ()), *self.remarks(meta.get("function") or "")]
            if is_whole:
                judged = {key for key, verdict in verdicts.items() if verdict != "unsupported"}
                # Whether a reference's row is blunt depends on how many runs it was given.
                blunt = plain.loc[plain["kind"] == Kind.BLUNT, KEY]
                judged.update(blunt.itertuples(index=False, name=None))
                due = filter(self._is_due, self._held)
                facts["problems"] = lost_coverage(due, judged - self._unanswered(plain))
        if self._rules < RULES and frame["fails"].any():
            facts["remarks"].append(self.older_rules)
        if own_ops and is_whole:
            facts["fixed"] += expired(frame, self.selection)
        facts["problems"] += nothing_judged("run", frame, meta)
        return facts

    @property
    def older_rules(self) -> str:
        if self._rules == RULES:
            return ""
        update = f"opgauge baseline FOLDER --out {shlex.quote(self.name)}"
        return (
            f"Baseline: {self.name} was made under older rules, which could not see every finding"
            f" that these do. To accept those of a stored run, update it: {update}"
        )

    def holds(self, key: Key) -> bool:
        return (*key[:-1], key[-1].lower()) in self._held

    def remarks(self, function: str) -> list[str]:
        """A baseline's rows do not say whose they are, so another function's would fit them too."""
        if self._made_for is None or _plain_name(self._made_for) == _plain_name(function):
            return []
        old, new = (name or "the backends' own ops" for name in (self._made_for, function))
        return [f"Baseline: {self.name} was made for {old}, and is applied to {new}."]

    def _unanswered(self, frame: pd.DataFrame) -> set[Key]:
        """The rows that were judged for the baseline, and whose inputs now have no answer."""
        rows = frame.loc[frame["verdict"] == "undefined", KEY]
        keys = rows.itertuples(index=False, name=None)
        return {key for key in keys if self._held.get(key) in ("accurate", "loose")}

    def mark(self, row: ResultRow, own_ops: bool) -> Mark:
        """`own_ops` says that the row is of a backend's op, and not of a user's function."""
        held, accepted = self._held.get(row.key), self._accepted.get(row.key)
        if row.verdict == Verdict.LOOSE:
            if held == "accurate" and is_clearly_loose(row) and self._is_comparable(row):
                return Mark(fails=True, change=Change.ACCURACY_LOST)
            return Mark(fails=self.strict and held != "loose" and not accepted)
        if row.verdict not in FAULTY:
            return Mark()
        if row.kind == Kind.GAVE_UP:
            return Mark(fails=True, change=Change.NEW)
        named = [accepted] if accepted else []
        # A baseline that holds a row knows better than the known findings, if it could see as much.
        if own_ops and row.shipped and (not (accepted or held) or self._rules < RULES):
            named += shipped_findings(row)
        faults = faults_from_text(row.faults)
        is_excused, grave = (
            all_excused(faults, self.reach),
            _without_excused(row, faults, self.reach),
        )
        for entry, rows in named:
            if not self._excess(rows, row) or (not is_excused and not self._excess(rows, grave)):
                reason = row.cause if rows.verdict == "loose" else entry.reason
                return Mark(known=True, reason=reason, report=entry.report, excused=is_excused)
        if is_excused:
            return Mark(excused=True)
        for entry, rows in named:
            if rows.verdict != "loose":
                excess = self._excess(rows, grave)
                return Mark(fails=True, change=Change.GROWN, reason=entry.reason, excess=excess)
        return Mark(fails=True, change=Change.NEW)

    def _is_comparable(self, row: ResultRow) -> bool:
        """Whether the baseline's sizes are in today's budgets. Those of 16 bits have changed."""
        return self._rules == RULES or FORMATS[row.dtype].bits > 16

    def _excess(self, rows: Faulty, row: ResultRow) -> str:
        if row.key not in self._accepted or self._accepted[row.key][1] is not rows:
            return rows.excess(row)
        # Format 1 says no more than that some element was not finite. A known finding may be so
        # for one seed and not for another, but a baseline has one seed.
        if not rows.faults and rows.budget_used == math.inf and math.isfinite(row.budget_used):
            return "a wrong number, where NaN or an infinity was accepted"
        by_kind = not self._is_comparable(row) and rows.verdict != "loose"
        return rows.excess(row, by_kind=by_kind)

    def _is_due(self, key: Key) -> bool:
        op, case, backend, dtype, _ = key
        return self.selection.admits(op, without_python(backend), dtype, case)

    def _fixed(self, verdicts: Mapping[Key, str]) -> list[str]:
        fixed = Counter(
            (key[0], key[2], entry.reason)
            for key, (entry, rows) in self._accepted.items()
            if rows.verdict != "loose" and verdicts.get(key) in ("accurate", "loose")
        )
        return [
            f"{op} on {b}, {count(n, 'row')}: {why}" for (op, b, why), n in sorted(fixed.items())
        ]


def _plain_name(function: str) -> str:
    """`src/kernels.py:relu` and `package.kernels:relu` may well be one function."""
    module, _, name = function.rpartition(":")
    return f"{re.split(r'[/.]', Path(module).name.removesuffix('.py'))[-1]}:{name}"


def checked_reach(text: str) -> Reach:
    return Reach(choose("reach", text, [reach.value for reach in Reach if reach]))


def reach_flag(reach: Reach) -> str | None:
    return None if reach == DEFAULT_REACH else reach.value


def _without_excused(row: ResultRow, faults: list[Fault], limit: Reach) -> ResultRow:
    grave = [fault for fault in faults if not fault.is_excused(limit)]
    past = [fault for fault in grave if fault.worst > 1]
    if len(grave) == len(faults) or not past:
        return row
    worst, failed = max(past, key=lambda fault: fault.worst), sum(fault.count for fault in past)
    text = faults_as_text(grave)
    return replace(row, faults=text, kind=worst.kind, budget_used=worst.worst, failed=failed)

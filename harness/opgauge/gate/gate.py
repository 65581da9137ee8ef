"""Marks the rows that are known, and those that fail the run."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from opgauge.errors import UsageError
from opgauge.gate import ledger
from opgauge.gate.baseline import comparable, is_clearly_loose
from opgauge.gate.coverage import lost_coverage
from opgauge.gate.known import shipped_findings
from opgauge.gate.ledger import Entry, Faulty, Key, Ledger
from opgauge.results.results import Meta
from opgauge.results.tables import FAULTS, KEY
from opgauge.results.wording import count
from opgauge.runner.selection import Selection, without_python

MAX_BASELINE_ROWS = 5_000_000
_UNMARKED = {"known": False, "fails": False, "change": "", "reason": "", "report": ""}


class Gate:
    def __init__(
        self,
        selection: Selection,
        seed: int,
        strict: bool = False,
        baseline: Ledger | str | os.PathLike[str] | None = None,
    ) -> None:
        self.selection, self.strict = selection, strict
        self.name = "the old run" if isinstance(baseline, Ledger) else str(baseline or "")
        self._held: dict[Key, str] = {}
        self._accepted: dict[Key, tuple[Entry, Faulty]] = {}
        if baseline is None:
            return
        accepted = baseline if isinstance(baseline, Ledger) else ledger.read(Path(baseline))
        if accepted.seed != seed:
            raise UsageError(f"{self.name} has seed {accepted.seed}, and this run seed {seed}")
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

    @property
    def minds_loose(self) -> bool:
        return self.strict or bool(self.name)

    def flags(self) -> dict[str, Any]:
        return {"strict": self.strict, "baseline": self.name or None}

    def apply(self, frame: pd.DataFrame, meta: Meta) -> Meta:
        """Fills in the gate's columns, and returns what it adds to the run's facts."""
        own_ops, is_whole = not meta.get("function"), meta["complete"] and not meta["shard"]
        plain = comparable(frame)
        suspects = frame["verdict"].isin([*FAULTS, "loose"] if self.minds_loose else FAULTS)
        marks = [self._mark(row, own_ops) for row in plain[suspects].to_dict("records")]
        for column, blank in _UNMARKED.items():
            frame[column] = pd.Series(blank, frame.index, frame[column].dtype)
            if marks:
                frame.loc[suspects, column] = [mark.get(column, blank) for mark in marks]
        facts: Meta = {"strict": self.strict, "baseline": self.name, "fixed": [], "problems": []}
        if self.name:
            keys = plain[KEY].itertuples(index=False, name=None)
            verdicts = dict(zip(keys, plain["verdict"], strict=True))
            facts["fixed"] = self._fixed(verdicts)
            if is_whole:
                judged = {key for key, verdict in verdicts.items() if verdict != "unsupported"}
                facts["problems"] = lost_coverage(filter(self._is_due, self._held), judged)
        idle = ["unsupported"] if own_ops else ["unsupported", "undefined"]
        if is_whole and frame["verdict"].isin(idle).all():
            facts["problems"].append(f"nothing was judged: {frame['cause'].iloc[0]}")
        return facts

    def _mark(self, row: Mapping[str, Any], own_ops: bool) -> dict[str, Any]:
        key: Key = tuple(row[column] for column in KEY)
        if row["verdict"] == "loose":
            held = self._held.get(key)
            if held == "accurate" and is_clearly_loose(row):
                return {"fails": True, "change": "accuracy lost"}
            return {"fails": self.strict and held != "loose" and key not in self._accepted}
        if key in self._accepted:
            named = [self._accepted[key]]
        elif key not in self._held and own_ops and row["shipped"]:
            named = shipped_findings(row)
        else:
            named = []
        for entry, rows in named:
            if rows.covers(row):
                reason = row["cause"] if rows.verdict == "loose" else entry.reason
                return {"known": True, "reason": reason, "report": entry.report}
        if faults := [entry for entry, rows in named if rows.verdict != "loose"]:
            return {"fails": True, "change": "grown", "reason": faults[0].reason}
        return {"fails": True, "change": "new"}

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

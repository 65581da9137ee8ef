"""What `run`, `check` and `load` return."""

from collections.abc import Mapping
from functools import cache, cached_property
from html import escape
from typing import Any

import pandas as pd

from opgauge.core.faults import VERDICTS
from opgauge.results import wording
from opgauge.results.findings import Finding, by_harm, findings, sweep_findings
from opgauge.results.tables import table

Meta = dict[str, Any]
_empty = cache(table)


class Results:
    """Tables, and for each kind of command that made them, the facts of that run."""

    def __init__(self, runs: Mapping[str, Meta], tables: Mapping[str, pd.DataFrame]) -> None:
        self.runs, self.tables = dict(runs), dict(tables)

    def table(self, name: str) -> pd.DataFrame:
        return self.tables[name] if name in self.tables else _empty(name).copy()

    @property
    def frame(self) -> pd.DataFrame:
        """One row for each op, case, backend, dtype and quantity."""
        return self.table("results")

    @property
    def disagreement(self) -> pd.DataFrame:
        """One row for each case, dtype, quantity and pair of backends."""
        return self.table("disagreement")

    @property
    def timings(self) -> pd.DataFrame:
        return self.table("timings")

    @property
    def sweeps(self) -> pd.DataFrame:
        return self.table("sweeps")

    @property
    def meta(self) -> Meta:
        """The seed, versions, hardware and command."""
        return self.runs.get("run") or next(iter(self.runs.values()))

    @cached_property
    def findings(self) -> list[Finding]:
        """The rows that are faults or that fail the run, grouped by cause; the worst come first."""
        return findings(self.frame)

    @cached_property
    def findings_with_sweeps(self) -> list[Finding]:
        """With one for each sweep at fault. The outcome counts these, and reports list them."""
        return by_harm([*self.findings, *sweep_findings(self.sweeps)])

    @property
    def matrix(self) -> pd.DataFrame:
        """The worst verdict of each op on each backend."""
        frame = self.frame
        ranks = frame["verdict"].map(VERDICTS.index)
        worst = ranks.groupby([frame["op"], frame["backend"]], sort=False).min()
        return worst.map(lambda rank: VERDICTS[rank].value).unstack(sort=False)

    @property
    def complete(self) -> bool:
        return all(meta["complete"] for meta in self.runs.values())

    @property
    def problems(self) -> list[str]:
        """What fails the run besides its rows, such as lost coverage or a slowdown."""
        return [problem for meta in self.runs.values() for problem in meta.get("problems", [])]

    @property
    def ok(self) -> bool:
        fails = self.frame["fails"].any() or self.sweeps["fails"].any()
        return self.complete and not fails and not self.problems

    @property
    def exit_status(self) -> int:
        return 0 if self.ok else 1 if self.complete else 3

    def assert_ok(self) -> None:
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        """So that `assert opgauge.check(...)` means what it says."""
        return self.ok

    def __repr__(self) -> str:
        return wording.summary(self)

    def _repr_html_(self) -> str:
        shown = pd.DataFrame(
            [(f.title, f.cause, f.worst_text, f.status) for f in self.findings[:10]],
            columns=["where", "cause", "worst", "status"],
        )
        tables = [(self.matrix, True), (shown, False)]
        tables += [(other.iloc[:, :8], False) for other in (self.timings, self.sweeps)]
        said = (wording.outcome(self), *wording.caveats(self), *self.problems)
        lines = [f"<p>{escape(line)}</p>" for line in said]
        return "".join(
            lines + [t.to_html(border=0, max_rows=40, index=index) for t, index in tables if len(t)]
        )

"""`opgauge.suite`: `check`, as one pytest test for each case and dtype."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import pytest

from opgauge.adapter import Function
from opgauge.cases.selection import Job
from opgauge.commands.check.api import planned
from opgauge.commands.check.plan import Check
from opgauge.commands.judging import conclude, probing
from opgauge.core.errors import Unavailable, UsageError
from opgauge.core.faults import UNASKED, Kind
from opgauge.engine.pipeline import records_of
from opgauge.engine.subjects import Subject
from opgauge.results.gate.ledger import RULES
from opgauge.results.gate.library import Shelf
from opgauge.results.gate.passing import nothing_judged
from opgauge.results.results import Results
from opgauge.results.rows import ResultRow
from opgauge.results.tables import table
from opgauge.results.wording import finding_lines

Test = Callable[[], None]


def suite(
    function: Function, op: Function | str | None = None, **options: Any
) -> Callable[..., None]:
    """A test to assign to a `test_` name. It takes the options of `check` that store nothing."""
    if not callable(function):
        raise UsageError(f"a suite takes the function itself, not {function!r:.60}")
    if isinstance(named := options.get("reference", op), str) and ":" in named:
        raise UsageError(f"a suite takes the reference itself, not {named!r:.60}")

    def tests(shelf: Shelf | None) -> Iterator[tuple[str, Test]]:
        shelf = None if options.get("baseline") else shelf
        try:
            check = planned(function, op, **options)
            check.gate = shelf.gate(check.gate) if shelf else check.gate
            with check.started() as (subject, jobs):
                cases = _Cases(check, subject, jobs, shelf)
                for case, dtype in jobs:
                    yield f"{dtype}-{case.name}", partial(cases.test, (case, dtype))
        except Unavailable as missing:
            yield "unavailable", partial(pytest.skip, str(missing))

    def test(opgauge_case: Test) -> None:
        opgauge_case()

    test.opgauge_tests = tests  # type: ignore[attr-defined]
    return staticmethod(test)  # so that it also serves in a class


class _Cases:
    """The tests of one suite. Each reaches its verdict alone, as it may be the only one to run."""

    def __init__(
        self, check: Check, subject: Subject, jobs: Sequence[Job], shelf: Shelf | None
    ) -> None:
        self.check, self.subject, self.jobs, self._shelf = check, subject, jobs, shelf
        self._idle_in = cache(self._find_idle)
        self._meta = check.facts() | {"backends": {subject.name: subject.describe()}, "shard": None}

    def test(self, job: Job) -> None:
        rows, gate = self._rows(job), self.check.gate
        for remark in gate.remarks(self.check.name):
            warnings.warn(remark, stacklevel=1)
        quiet = ["accurate"] if gate.minds_loose else ["accurate", "loose"]
        asked = [row for row in rows if row.kind not in UNASKED]
        is_updating = self._shelf and self._shelf.library.is_updating
        if asked and all(row.verdict in quiet for row in asked) and not is_updating:
            return
        frame = table("results", rows)
        conclude(
            frame,
            gate,
            self._meta | {"complete": False},
            {(job[0].op.name, job[0].name): job[0]},
            probing([self.subject]),
        )
        results = Results(
            {"run": self._meta | {"complete": True, "rules": RULES}}, {"results": frame}
        )
        findings = (self._shelf.settled(results, gate, False) if self._shelf else results).findings
        failing = [found for found in findings if found.fails]
        lines = [line for finding in failing for line in finding_lines(finding)]
        unjudged = [row for row in asked if row.verdict in ("unsupported", "undefined")]
        if unjudged or not asked:
            lines += self._idle_in(job[1])
        for row in unjudged:
            is_lost = row.verdict == "unsupported" and row.kind != Kind.BLUNT and not is_updating
            if is_lost and gate.holds(row.key):
                lines.append(f"lost coverage: {row.quantity}: {row.cause}")
        if failing and gate.older_rules:
            lines.append(gate.older_rules)
        if lines:
            pytest.fail("\n".join(lines), pytrace=False)
        for finding in findings:
            if finding.status == "excused":
                warnings.warn("\n".join(finding_lines(finding)), stacklevel=1)
        for row in unjudged or ([] if asked else rows):
            pytest.skip(f"Not judged: {row.quantity}: {row.cause}")

    def _rows(self, job: Job) -> list[ResultRow]:
        (record,) = records_of(
            [self.subject], [job], self.check.seed, bool(self.check.options.gradients)
        )
        return record["results"]

    def _find_idle(self, dtype: str) -> list[str]:
        """Goes through a dtype's cases until each quantity has been judged."""
        rows, idle = [], []
        for job in (job for job in self.jobs if job[1] == dtype):
            rows += self._rows(job)
            meta = self._meta | {"complete": True, "settings": {}}
            if not (idle := nothing_judged("run", table("results", rows), meta)):
                break
        return idle

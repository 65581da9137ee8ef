"""One baseline file for a whole pytest run. It holds a ledger for each test."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from opgauge.cases.document import Strict
from opgauge.core.errors import UsageError
from opgauge.results.files import write_own
from opgauge.results.gate import baseline, ledger
from opgauge.results.gate.gate import Gate
from opgauge.results.gate.ledger import Entry, Ledger
from opgauge.results.results import Results

_HEADING = "An opgauge baseline for each test. Update it with: pytest --opgauge-update"
Update = dict[str, Any]
"""Plain data, which pytest-xdist can send: a `test`, its `ledger`, and whether that is `whole`."""


class _File(Strict):
    format: int
    tests: dict[str, Ledger] = Field(default_factory=dict)


@dataclass
class Library:
    path: Path
    is_updating: bool
    tests: dict[str, Ledger] = field(default_factory=dict)
    updates: list[Update] = field(default_factory=list)
    """That this process has made, and not yet reported."""

    def __post_init__(self) -> None:
        if self.path.exists() or not self.is_updating:
            self.tests = ledger.read_as(_File, self.path).tests

    def shelves(self, test: str) -> Iterator["Shelf"]:
        """For each call of `check` in a test."""
        yield Shelf(self, test)
        for number in range(2, 2**63):
            yield Shelf(self, f"{test} #{number}")

    def write(self, updates: Iterable[Update]) -> None:
        """What did not run keeps what it had."""
        tests, parts = dict(self.tests), dict[str, list[Ledger]]()
        for update in updates:
            parts.setdefault(update["test"], []).append(Ledger.model_validate(update["ledger"]))
            if update["whole"]:
                tests.pop(update["test"], None)
        tests |= {test: _joined(tests.get(test), news) for test, news in parts.items()}
        lines = [f"# {_HEADING}", f"format: {ledger.FORMAT}", "tests:" if tests else "tests: {}"]
        for test, held in sorted(tests.items()):
            body = ledger.text(held, "").partition("\n")[2].rstrip()
            # As an explicit key, since YAML limits a plain one to 1,024 letters.
            lines += [f"  ? {ledger.flow(test)}", "  :", textwrap.indent(body, "    ")]
        write_own(self.path, "\n".join(lines) + "\n", is_own=lambda old: "\ntests:" in old)


@dataclass(frozen=True)
class Shelf:
    """One test's place in the library."""

    library: Library
    test: str

    def gate(self, plain: Gate) -> Gate:
        held, name = self.library.tests.get(self.test), f"{self.library.path.name} ({self.test})"
        try:
            return plain.holding(held, name) if held else plain
        except UsageError:
            if not self.library.is_updating:
                raise
            return plain  # what no longer fits at all is about to be replaced

    def settled(self, results: Results, gate: Gate, whole: bool) -> Results:
        """While the library is updated, all that was found is accepted."""
        if not (self.library.is_updating and results.complete):
            return results
        accepted = baseline.accept(results)
        plain = accepted.model_dump(mode="python", exclude_defaults=True)
        self.library.updates.append({"test": self.test, "ledger": _plain(plain), "whole": whole})
        meta = results.meta | {"complete": whole}
        meta |= gate.holding(accepted, self.library.path.name).apply(results.frame, meta)
        return Results({"run": meta | {"complete": True}}, results.tables)


current: Iterator[Shelf] | None = None
"""Set by the pytest plugin, while a test runs."""


def next_shelf() -> Shelf | None:
    return next(current) if current else None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(value) if isinstance(value, str) else value


def _joined(old: Ledger | None, news: list[Ledger]) -> Ledger:
    """Each case and dtype as the newest ledger that holds it has it."""
    fresh = {key[:-1] for new in news for key in _keys(new)}
    is_alike = old and (old.seed, old.rules) == (news[0].seed, news[0].rules)
    held: dict[ledger.Key, str] = {}
    entries: dict[tuple[str, str], Entry] = {}
    for each in [old, *news] if old and is_alike else news:
        stale = fresh if each is old else set()
        for block in each.coverage:
            held |= {key: block.held for key in block.combinations() if key[:-1] not in stale}
        for entry in each.findings:
            rows = [r for r in entry.rows if any(k[:-1] not in stale for k in r.combinations())]
            empty = entry.model_copy(update={"rows": []})
            entries.setdefault((entry.reason, entry.report), empty).rows += rows
    findings = [entry for _, entry in sorted(entries.items()) if entry.rows]
    for entry in findings:
        entry.rows.sort(key=lambda rows: next(rows.combinations()))
    return news[0].model_copy(update={"findings": findings, "coverage": baseline.in_blocks(held)})


def _keys(held: Ledger) -> Iterator[ledger.Key]:
    for rows in [*held.coverage, *(rows for entry in held.findings for rows in entry.rows)]:
        yield from rows.combinations()

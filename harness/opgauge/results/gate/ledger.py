"""The one file format of known findings and baselines."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from opgauge.cases.document import Document, Problems, Strict
from opgauge.cases.model import Dtypes, Names, listed
from opgauge.core.faults import OF_ELEMENTS, Kind, faults_from_text
from opgauge.results.format_1 import fault_in
from opgauge.results.gate.accepted import GROWTH, Accepted, accepted_without_numbers, excess
from opgauge.results.rows import ResultRow

File = TypeVar("File", bound=Strict)
FORMAT = 2
RULES = 2
"""The version of the budgets and cases by which a run judges."""
MAX_FILE_BYTES = 64 * 2**20

Key = tuple[str, str, str, str, str]
"""op, case, backend, dtype, quantity"""


def _lower(names: list[str]) -> list[str]:
    """But for an interpreter's path, after `@`."""
    return [re.sub("^[^@]*", lambda plain: plain[0].lower(), name.strip()) for name in names]


class Rows(Strict):
    """Every combination of the names."""

    op: Annotated[Names, AfterValidator(_lower)]
    backend: Annotated[Names, AfterValidator(_lower)]
    dtype: Dtypes
    quantity: Annotated[Names, AfterValidator(_lower)]
    case: Names

    @property
    def size(self) -> int:
        return math.prod(map(len, (self.op, self.case, self.backend, self.dtype, self.quantity)))

    def combinations(self) -> Iterator[Key]:
        return itertools.product(self.op, self.case, self.backend, self.dtype, self.quantity)


class Faulty(Rows):
    verdict: Literal["wrong", "error", "loose"] = "wrong"
    budget_used: Annotated[float, Field(ge=0)]
    failed: Annotated[int, Field(ge=0)] = 0
    """How many elements were past the budget. With a finite error, 0 sets no limit."""
    faults: Annotated[list[Accepted], BeforeValidator(listed)] = Field(default_factory=list)
    """With none, it stands for any wrong elements, or for any error."""
    kind: str = ""
    """Format 1's words for a fault that has no numbers. Reading turns them into `faults`."""

    def excess(self, row: ResultRow, by_kind: bool = False) -> str:
        """What a row that it names has beyond it, in words; nothing if it covers the row."""
        faults = faults_from_text(row.faults)
        if self.faults and faults and by_kind:
            unsized = {"at": None, "count": None, "worst": math.inf}
            return excess(faults, [accepted.model_copy(update=unsized) for accepted in self.faults])
        if self.faults and faults:
            return excess(faults, self.faults)
        if self.faults:  # the row is of format 1
            is_alike = any(row.kind in accepted.kind for accepted in self.faults)
        elif self.verdict == "error":
            is_alike = row.verdict == "error"
        else:
            kinds = [row.kind, *(fault.kind for fault in faults)]
            is_alike = all(kind in OF_ELEMENTS for kind in kinds)
        if not is_alike:
            return "a fault of another kind"
        if by_kind:
            is_louder = math.isfinite(self.budget_used) and not math.isfinite(row.budget_used)
            return "NaN or an infinity, where a wrong number was accepted" if is_louder else ""
        if not row.budget_used <= GROWTH * self.budget_used:
            return f"an error over {GROWTH} times as large"
        is_counted = self.failed or self.budget_used == math.inf
        if is_counted and row.failed > GROWTH * (self.failed + 1):
            return f"over {GROWTH} times as many wrong elements"
        return ""


class Entry(Strict):
    reason: str
    versions: dict[str, str] = Field(default_factory=dict)
    report: str = ""
    rows: list[Faulty]


class Coverage(Rows):
    held: Literal["accurate", "judged", "loose"]
    """`accurate` with room to spare, `loose`, or else just `judged`."""


class Ledger(Strict):
    format: int
    rules: int = 1
    seed: int = 0
    function: str | None = None
    """That the run checked; empty for backends' own ops. Format 1 does not say."""
    versions: dict[str, str] = Field(default_factory=dict)
    findings: list[Entry] = Field(default_factory=list)
    coverage: list[Coverage] = Field(default_factory=list)


def read_as(model: type[File], path: Path) -> File:
    """A file that holds one ledger or many."""
    document = Document(path, MAX_FILE_BYTES)
    version = document.data.get("format") if isinstance(document.data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise Problems([f"{document.locate(['format'])}: format {version} needs a newer opgauge"])
    file = document.validated(model, document.data)
    if document.problems or not file:
        raise Problems(document.problems)
    return file


def read(path: Path) -> Ledger:
    ledger = read_as(Ledger, path)
    for entry in ledger.findings:
        for rows in entry.rows:
            if rows.kind:
                rows.faults, rows.kind = _of_format_1(rows.kind, entry.reason), ""
    return ledger


def _of_format_1(words: str, reason: str) -> list[Accepted]:
    """It kept the start of a fault's sentence in each row, and often the rest in the reason."""
    sentence = re.search(f"{re.escape(words)}: .*?(?=; \\w+'s own op fails|$)", reason)
    fault = fault_in(sentence[0] if sentence and words.startswith("raises") else words)
    return accepted_without_numbers(fault) if fault else []


def text(ledger: Ledger, heading: str) -> str:
    """One line for each row and each covered case, so that a diff shows just what changed."""
    lines = [f"# {heading}", f"format: {ledger.format}"]
    if ledger.coverage or ledger.function:
        if ledger.function is not None:
            lines.append(f"function: {flow(ledger.function)}")
        lines += [
            f"rules: {ledger.rules}",
            f"seed: {ledger.seed}",
            f"versions: {flow(ledger.versions)}",
        ]
    lines.append("findings:" if ledger.findings else "findings: []")
    for entry in ledger.findings:
        lines.append(f"- reason: {flow(entry.reason)}")
        lines += [f"  {k}: {flow(v)}" for k in ("versions", "report") if (v := getattr(entry, k))]
        lines += [
            "  rows:",
            *(f"  - {flow(r.model_dump(exclude_defaults=True))}" for r in entry.rows),
        ]
    if ledger.coverage:
        lines.append("coverage:")
    for block in ledger.coverage:
        fields = [f"{k}: {flow(v)}" for k, v in block.model_dump(exclude={"case"}).items()]
        lines += [f"- {fields[0]}", *(f"  {field}" for field in fields[1:]), "  case:"]
        lines += [f"  - {flow(case)}" for case in block.case]
    return "\n".join(lines) + "\n"


def flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, Kind):
        return value.value
    if isinstance(value, list | tuple):
        return flow(value[0]) if len(value) == 1 else f"[{', '.join(map(flow, value))}]"
    if isinstance(value, float):
        return ".inf" if value == float("inf") else f"{value:.2g}"
    plain = isinstance(value, str) and _PLAIN.fullmatch(value) and value not in _RESERVED
    return value if plain else json.dumps(value, ensure_ascii=not str(value).isprintable())


_PLAIN = re.compile(r"[a-z][\w./=*+-]*(:[a-z]+)*", re.ASCII)
_RESERVED = ("null", "true", "false")

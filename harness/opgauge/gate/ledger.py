"""The one file format of known findings and baselines."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from opgauge.specs.document import Document, Problems, Strict
from opgauge.specs.model import Dtypes, Names

FORMAT = 1
MAX_FILE_BYTES = 64 * 2**20
GROWTH = 3
"""An error has clearly grown past this factor, which rounding on another CPU stays below."""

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


def kind_of(row: Mapping[str, Any]) -> str:
    return row["symptom"].partition(":")[0] if row.get("element", 0) < 0 else ""


class Faulty(Rows):
    verdict: Literal["wrong", "error", "loose"] = "wrong"
    budget_used: Annotated[float, Field(ge=0)]
    failed: Annotated[int, Field(ge=0)] = 0
    """How many elements were past the budget. With a finite error, 0 sets no limit."""
    kind: str = ""
    """Of a fault that has no worst element, such as `wrong shape`. Empty, it covers any error."""

    def covers(self, row: Mapping[str, Any]) -> bool:
        """Whether a row that it names is of the same kind, and has not grown."""
        if self.verdict == "loose":  # it was near the edge of the budget
            return row["verdict"] != "error" and row["budget_used"] <= GROWTH * self.budget_used
        is_alike = kind_of(row) == self.kind or (self.verdict == "error" and not self.kind)
        is_counted = self.failed or self.budget_used == math.inf
        has_spread = is_counted and row["failed"] > GROWTH * (self.failed + 1)
        has_grown = has_spread or not row["budget_used"] <= GROWTH * self.budget_used
        return row["verdict"] == self.verdict and is_alike and not has_grown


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
    seed: int = 0
    versions: dict[str, str] = Field(default_factory=dict)
    findings: list[Entry] = Field(default_factory=list)
    coverage: list[Coverage] = Field(default_factory=list)


def read(path: Path) -> Ledger:
    document = Document(path, MAX_FILE_BYTES)
    version = document.data.get("format") if isinstance(document.data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise Problems([f"{document.locate(['format'])}: format {version} needs a newer opgauge"])
    ledger = document.validated(Ledger, document.data)
    if document.problems or not ledger:
        raise Problems(document.problems)
    return ledger


def text(ledger: Ledger, heading: str) -> str:
    """One line for each row and each covered case, so that a diff shows just what changed."""
    lines = [f"# {heading}", f"format: {ledger.format}"]
    if ledger.coverage:
        lines += [f"seed: {ledger.seed}", f"versions: {_flow(ledger.versions)}"]
    lines.append("findings:" if ledger.findings else "findings: []")
    for entry in ledger.findings:
        lines.append(f"- reason: {_flow(entry.reason)}")
        lines += [f"  {k}: {_flow(v)}" for k in ("versions", "report") if (v := getattr(entry, k))]
        lines += [
            "  rows:",
            *(f"  - {_flow(r.model_dump(exclude_defaults=True))}" for r in entry.rows),
        ]
    if ledger.coverage:
        lines.append("coverage:")
    for block in ledger.coverage:
        fields = [f"{k}: {_flow(v)}" for k, v in block.model_dump(exclude={"case"}).items()]
        lines += [f"- {fields[0]}", *(f"  {field}" for field in fields[1:]), "  case:"]
        lines += [f"  - {_flow(case)}" for case in block.case]
    return "\n".join(lines) + "\n"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return _flow(value[0]) if len(value) == 1 else f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, float):
        return ".inf" if value == float("inf") else f"{value:.2g}"
    plain = isinstance(value, str) and _PLAIN.fullmatch(value) and value not in _RESERVED
    return value if plain else json.dumps(value, ensure_ascii=not str(value).isprintable())


_PLAIN = re.compile(r"[a-z][\w./=*+-]*(:[a-z]+)*", re.ASCII)
_RESERVED = ("null", "true", "false")

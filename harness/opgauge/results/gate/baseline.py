"""Records a run as accepted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from opgauge.cases.selection import without_python
from opgauge.core.errors import BackendError, UsageError
from opgauge.core.faults import FAULTY, Kind, Verdict, faults_from_text
from opgauge.core.formats import FORMATS
from opgauge.judge.stretches import NEAR_THE_EDGE
from opgauge.results.files import write_own
from opgauge.results.format_1 import fault_in
from opgauge.results.gate import ledger
from opgauge.results.gate.accepted import accepted_without_numbers, accepting
from opgauge.results.gate.ledger import Coverage, Entry, Faulty, Key, Ledger
from opgauge.results.results import Results
from opgauge.results.rows import ResultRow
from opgauge.results.tables import KEY, rows_of

CLEARLY_ACCURATE = 0.5
CLEARLY_INACCURATE = 1.5
"""Bounds on the `inaccuracy` column. Rounding on another CPU does not carry a row across both."""
_FAR_PAST_THE_EDGE = 100
"""Nearer than this, the count of elements that fail depends on rounding."""
_HEADING = "An opgauge baseline: the findings that are accepted, and what a run must cover."


def is_clearly_loose(row: ResultRow) -> bool:
    """In 16 bits a library may round every step on one CPU and only the last on another."""
    is_explained = FORMATS[row.dtype].is_half and row.budget_used <= NEAR_THE_EDGE
    return row.inaccuracy > CLEARLY_INACCURATE and not is_explained


def comparable(frame: pd.DataFrame) -> pd.DataFrame:
    """Without interpreters in backends' names, so that one environment can gate another."""
    plain = frame["backend"].map(without_python)
    is_unambiguous = frame["backend"].groupby(plain).transform("nunique") == 1
    frame = frame.assign(backend=plain.where(is_unambiguous, frame["backend"]))
    if "quantity" not in frame:  # timings have none
        return frame
    return frame.assign(quantity=frame["quantity"].str.lower())  # as a ledger's


def accept(results: Results) -> Ledger:
    if "run" not in results.runs:
        raise UsageError("a baseline is made from the results of `run` or `check`")
    if not results.meta["complete"] or results.meta["shard"]:
        raise BackendError("the run is incomplete; finish it with --resume, or merge its shards")
    frame = comparable(results.frame).sort_values(KEY)
    frame = frame[(frame["verdict"] != Verdict.UNSUPPORTED) & (frame["kind"] != Kind.GAVE_UP)]
    backends = results.meta["backends"].values()
    return Ledger(
        format=ledger.FORMAT,
        rules=results.meta.get("rules", 1),
        seed=results.meta["seed"],
        function=results.meta.get("function") or "",
        versions=dict(sorted(item for each in backends for item in each["versions"].items())),
        findings=_findings(frame),
        # Whether rows can lie that far apart depends on the machine's memory.
        coverage=_coverage(frame[frame["pattern"] != "distant"]),
    )


def write(accepted: Ledger, path: Path) -> None:
    write_own(path, ledger.text(accepted, _HEADING), is_own=lambda old: _HEADING in old)


def _findings(frame: pd.DataFrame) -> list[Entry]:
    faulty = frame["verdict"].isin(FAULTY)
    reasons = frame["reason"].where(frame["known"], frame["cause"])
    reasons = reasons.where(faulty, "within the budget, but near its edge")
    # Against a reference, a result near the edge has mostly had too few runs to need more.
    chosen = faulty | ((frame["budget_used"] > NEAR_THE_EDGE) & (frame["reference"] == ""))
    entries = []
    for (_, reason), rows in frame[chosen].groupby([frame["op"], reasons]):
        listed = list(map(_listed, rows_of(rows, ResultRow)))
        entries.append(Entry(reason=reason, report=max(rows["report"]), rows=listed))
    return entries


def _listed(row: ResultRow) -> Faulty:
    faults = accepting(faults_from_text(row.faults))
    if not row.faults and (fault := fault_in(row.symptom)):  # format 1
        faults = accepted_without_numbers(fault)
    verdict = row.verdict.value if row.verdict in FAULTY else "loose"
    failed = row.failed if row.budget_used > _FAR_PAST_THE_EDGE else 0
    sizes = {"verdict": verdict, "budget_used": row.budget_used, "failed": failed, "faults": faults}
    return Faulty.model_validate(dict(zip(KEY, row.key, strict=True)) | sizes)


def _coverage(frame: pd.DataFrame) -> list[Coverage]:
    held = pd.Series("judged", frame.index).mask(frame["verdict"] == "loose", "loose")
    is_clear = (frame["verdict"] == "accurate") & (frame["inaccuracy"] <= CLEARLY_ACCURATE)
    keys = frame[KEY].itertuples(index=False, name=None)
    return in_blocks(dict(zip(keys, held.mask(is_clear, "accurate"), strict=True)))


def in_blocks(held: Mapping[Key, str]) -> list[Coverage]:
    """Cases that were held alike share a block, which keeps the file short."""
    rows = [
        {name: (value,) for name, value in zip([*KEY, "held"], [*key, how], strict=True)}
        for key, how in held.items()
    ]
    for field in ("dtype", "quantity", "backend", "case"):
        rows = _joined(rows, field)
    return [
        Coverage.model_validate(
            {name: list(v) for name, v in row.items()} | {"held": row["held"][0]}
        )
        for row in rows
    ]


def _joined(rows: Iterable[dict[str, Any]], field: str) -> list[dict[str, Any]]:
    """Joins rows that differ only in `field`."""
    others = [
        name for name in ("op", "backend", "quantity", "dtype", "held", "case") if name != field
    ]
    groups: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in others)] += row[field]
    return [
        {**dict(zip(others, key, strict=True)), field: tuple(sorted(names))}
        for key, names in sorted(groups.items())
    ]

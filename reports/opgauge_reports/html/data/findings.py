"""Each finding, whole and as a user of each of its dtypes meets it."""

import re
import shlex
from collections.abc import Sequence

import pandas as pd

from opgauge import Results
from opgauge.core.faults import FAULTY, SOUND
from opgauge.results.findings import Finding, SweepFinding, by_harm, number
from opgauge.results.rows import ResultRow
from opgauge.results.tables import KEY
from opgauge_reports.html.data.cells import Json, table_row
from opgauge_reports.html.data.runs import run_of
from opgauge_reports.html.data.series import Samples, WhereItFails

_MOST_FINDINGS, _MOST_ROWS = 500, 4
Verdicts = dict[tuple[str, str, str], dict[tuple[str, str], str]]
"""By op, case and quantity, and then by backend and dtype."""
_NOT_IMPORTABLE = re.compile(r"[<(]|^__main__:")


def listed(results: Results, samples: Samples) -> list[Json]:
    """`parts` is by dtype, with "" for all of them. Any parts are listed by their `order`."""
    found = results.findings_with_sweeps[:_MOST_FINDINGS]
    if not found:
        return []
    parts = [{"": whole, **{d: whole.within(d) for d in whole.dtypes}} for whole in found]
    order = {part: i for i, part in enumerate(by_harm(p for own in parts for p in own.values()))}
    where = WhereItFails(results.frame, samples)
    verdicts = _verdicts(results.frame, found)
    return [
        _facts(whole, results)
        | {
            "parts": {
                d: _part(p, order[p]) | (_rows(p, where, verdicts) if d else {})
                for d, p in own.items()
            }
        }
        for whole, own in zip(found, parts, strict=True)
    ]


def _facts(finding: Finding, results: Results) -> Json:
    row, is_sweep = finding.worst, isinstance(finding, SweepFinding)
    run = run_of(results, "sweep" if is_sweep else "run", row)
    function = run.get("function") or ""
    return {
        "id": finding.id,
        "anchor": finding.anchor,
        "op": row.op,
        "backend": row.backend,
        "function": function,
        "reference": row.reference,
        "cause": finding.cause,
        "clue": row.clue,
        "remedy": finding.remedy,
        "outgrown": "" if row.known else row.reason,
        "excess": row.excess,
        "report": row.report if re.fullmatch(r"[\w.-]+/[\w.-]+#\d+", row.report) else "",
        "isSweep": is_sweep,
        "folder": run.get("folder"),
        "command": _sweep_command(finding) if is_sweep and not function else run["command"],
        "isRepeatable": _is_repeatable(row, run),
        "script": _script(finding, run),
    }


def _is_repeatable(row: ResultRow, run: Json) -> bool:
    """Whether a command can find the function and its inputs again."""
    has_files = run.get("settings", {}).get("options", {}).get("examples")
    if run.get("function") and row.case.startswith("examples/") and not has_files:
        return False
    return not any(
        _NOT_IMPORTABLE.search(name or "") for name in (run.get("function"), row.reference)
    )


def _sweep_command(finding: Finding) -> str:
    row = finding.worst
    flags = ["--op", row.op, "--backend", row.backend.partition(" (")[0], "--dtype", row.dtype]
    gradient = ["--quantity", "grad"] if row.quantity != "value" else []
    return shlex.join(["opgauge", "sweep", *flags, *gradient])


def _script(finding: Finding, run: Json) -> Json | None:
    text = run.get("reproducers", {}).get(finding.id, "")
    # An older release may have chosen another row for it, so the script's own heading decides.
    named = re.search(rf"[\s#]({'|'.join(finding.dtypes)})\b", text)
    return {"text": text, "dtype": named[1]} if named else None


def _part(part: Finding, order: int) -> Json:
    return {
        "order": order,
        "verdict": part.worst.verdict,
        "status": part.status,
        "fails": part.fails,
        "reach": part.reach,
        "quantities": sorted({row.quantity for row in part.rows}, reverse=True),
        "rowCount": len(part.rows),
        "mildest": _mildest(part),
        "example": part.mildest_text,
        "onset": part.onset,
        "worst": part.worst_text,
    }


def _mildest(part: Finding) -> Json:
    row = part.mildest
    place = {"case": row.case, "dtype": row.dtype, "quantity": row.quantity, "shape": row.shape}
    numbers = {"input": row.mildest_input, "expected": row.mildest_expected, "got": row.mildest_got}
    shown = {name: number(value, row.dtype) for name, value in numbers.items()}
    return {**place, "arguments": row.arguments, **(shown if row.mildest_element >= 0 else {})}


def _rows(part: Finding, where: WhereItFails, verdicts: Verdicts) -> Json:
    if isinstance(part, SweepFinding):
        return {"rows": []}
    rows = list(map(table_row, part.worst_rows(_MOST_ROWS)))
    return {"rows": rows, "where": where.of(part), "rightIn": _right_in(part, verdicts)}


def _verdicts(frame: pd.DataFrame, found: Sequence[Finding]) -> Verdicts:
    cases = {row.case for finding in found for row in finding.rows}
    rows = frame.loc[frame["case"].isin(cases), [*KEY, "verdict"]]
    verdicts: Verdicts = {}
    for op, case, backend, dtype, quantity, verdict in zip(
        *rows.to_dict("list").values(), strict=True
    ):
        verdicts.setdefault((op, case, quantity), {})[backend, dtype] = verdict
    return verdicts


def _right_in(part: Finding, verdicts: Verdicts) -> list[tuple[str, str]]:
    """Each other dtype, or other backend, in which the mildest case passes and none fails."""
    first, *others = (
        verdicts[row.op, row.case, row.quantity] for row in (part.mildest, *part.rows)
    )
    return [
        (backend, dtype)
        for (backend, dtype), verdict in first.items()
        if (backend == part.worst.backend or dtype == part.worst.dtype)
        and verdict in SOUND
        and not any(other.get((backend, dtype)) in FAULTY for other in others)
    ]

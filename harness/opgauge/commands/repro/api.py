"""`opgauge repro`: finds a stored row again, and reproduces it."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from opgauge.cases.case import Case
from opgauge.cases.loader import load_cases, shipped_cases
from opgauge.cases.selection import Selection, matches
from opgauge.commands.check.api import planned
from opgauge.commands.repro.reproduce import reproducer
from opgauge.core import plugins
from opgauge.core.errors import UsageError, unknown
from opgauge.engine.candidate import Candidate
from opgauge.engine.subjects import Subject, started
from opgauge.results.findings import findings
from opgauge.results.results import Results
from opgauge.results.rows import ResultRow
from opgauge.results.tables import table


def chosen_row(
    results: Results, finding: str | None, selection: Selection, quantity: str | None
) -> ResultRow:
    """The simplest row of the most serious finding that the filters keep."""
    frame = results.frame
    if finding:
        by_id = {each.id: each for each in results.findings}
        if finding not in by_id:
            raise UsageError(unknown("finding", finding, by_id))
        frame = table("results", by_id[finding].rows)
    filters = {"op": selection.ops, "backend": selection.backends, "dtype": selection.dtypes}
    for column, names in (filters | {"quantity": [quantity] if quantity else []}).items():
        frame = frame[frame[column].isin(names)] if names else frame
    if selection.cases:
        frame = frame.loc[[matches(name, selection.cases) for name in frame["case"]]]
    found = findings(frame) or findings(frame[frame["verdict"] == "loose"].assign(fails=True))
    if not found:
        raise UsageError("there is no finding to reproduce among these results")
    return found[0].simplest


def reproduce(results: Results, row: ResultRow, timeout: float) -> str:
    settings = results.meta["settings"]
    with _subject_and_cases(settings, row, timeout) as (subject, cases):
        for case in cases:
            if (case.op.name, case.name) == (row.op, row.case):
                return reproducer(subject, case, row, settings["seed"])
    raise UsageError(f"the specs no longer hold the case {row.case!r}")


@contextlib.contextmanager
def _subject_and_cases(
    settings: Mapping[str, Any], row: ResultRow, timeout: float
) -> Iterator[tuple[Subject, list[Case]]]:
    backend = plugins.find_backend(row.backend)
    if function := settings.get("function"):
        for name in filter(None, (function, row.reference)):
            if "<" in name or "(" in name or name.startswith("__main__:"):
                raise UsageError(f"{name} cannot be imported; define it at the top of a module")
        if row.case.startswith("examples/") and not settings["options"].get("examples"):
            raise UsageError("a run stores no examples; its report has a script, if that is short")
        options = {"framework": backend.name, "timeout": timeout, **settings["options"]}
        folder = settings["cwd"] if Path(settings["cwd"]).is_dir() else os.curdir
        # A reference's cases are drawn in the dtypes that were asked for.
        options["dtypes"] = [row.dtype] if row.reference else None
        check = planned(function, None if row.reference else row.op, **options)
        with contextlib.chdir(folder), check.started() as (subject, jobs):
            yield subject, [case for case, _ in jobs]
    else:
        specs = settings["specs"]
        cases = load_cases(specs, settings["seed"]) if specs else shipped_cases([row.op])
        with started([Candidate(backend, timeout=timeout)]) as (subject,):
            yield subject, cases

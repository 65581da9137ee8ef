"""Judges subjects on jobs, and gates the table. `run` and `check` differ only in what they pass."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from opgauge.cases.case import Case, Cases
from opgauge.cases.claims import as_written, stated_in
from opgauge.cases.selection import Job, units_of
from opgauge.commands.port.defaults import measured_defaults
from opgauge.commands.repro.reproduce import quick_reproducers
from opgauge.core.faults import FAULTY
from opgauge.engine.causes import explained
from opgauge.engine.pipeline import records_of
from opgauge.engine.session import Record, Session
from opgauge.engine.subjects import Subject
from opgauge.judge.diagnosis import diagnose
from opgauge.ops.registry import find_op
from opgauge.results.gate.gate import Gate
from opgauge.results.results import Meta, Results
from opgauge.results.rows import ResultRow
from opgauge.results.tables import rows_of

_MOST_PRINTED = 32


Units = Sequence[tuple[str, Job]]
Work = Callable[[Units], Iterable[tuple[str, Record]]]
Probe = Callable[[str, Any], Iterable[tuple[Any, Any]]]
"""Runs `explain` on the backend of that name."""


def explain(subjects: Sequence[Subject], arguments: Any) -> Iterable[tuple[Any, Any]]:
    return explained(subjects[0], *arguments)


def probing(subjects: Sequence[Subject]) -> Probe:
    return lambda name, arguments: explain([s for s in subjects if s.name == name], arguments)


def judge_units(
    subjects: Sequence[Subject], units: Units, seed: int, gradients: bool = True
) -> Iterable[tuple[str, Record]]:
    records = records_of(subjects, (job for _, job in units), seed, gradients)
    return zip((key for key, _ in units), records, strict=True)


def judge_all(
    subjects: Sequence[Subject],
    jobs: Sequence[Job],
    session: Session,
    gate: Gate,
    meta: Meta,
    work: Work | None = None,
    probe: Probe | None = None,
) -> Results:
    """`work` and `probe` are given if the calls are not simply for the `subjects` to make."""
    seed = meta["seed"]
    cases = {(case.op.name, case.name): case for case, _ in jobs}
    ops = {case.op.name: case.op for case in cases.values()}
    meta = {
        "backends": {subject.name: subject.describe() for subject in subjects},
        "ops": {name: op.formula for name, op in ops.items()},
        "examples": [_example(case, seed) for case in cases.values() if case.spec.printed],
        **meta,
    }
    for subject in subjects:
        subject.spread_over_cores([dtype for _, dtype in jobs])
    work = work or partial(judge_units, subjects, seed=seed)
    meta, tables = session.gather(meta, units_of(jobs), work)
    probe = (probe or probing(subjects)) if meta["complete"] else None
    meta |= conclude(tables["results"], gate, meta, cases, probe)
    results = Results({"run": meta}, tables)
    if session.out and meta["complete"] and subjects:
        meta["reproducers"] = quick_reproducers(results.findings, subjects, cases, seed)
        meta["defaults"] = measured_defaults(
            subjects, {c.op.name: c.op for c in cases.values() if c.shipped}.values()
        )
    return session.close(results)


def conclude(
    frame: pd.DataFrame, gate: Gate, meta: Meta, cases: Cases, probe: Probe | None = None
) -> Meta:
    """Fills in the columns that need the whole table, and returns more facts of the run."""
    frame["cause"] = frame["symptom"]
    facts = gate.apply(frame, meta)
    diagnose(frame, cases, meta["seed"])
    is_open = frame["verdict"].isin(FAULTY) & ~frame["known"] & (frame["cause"] == frame["symptom"])
    for (_, backend), rows in frame[is_open].groupby(["op", "backend"]) if probe else ():
        if probe and rows["fails"].any():
            by_index = dict(zip(rows.index, rows_of(rows, ResultRow), strict=True))
            own = {(row.op, row.case): cases[row.op, row.case] for row in by_index.values()}
            found = dict(probe(backend, (by_index, own, meta["seed"])))
            for column in ("clue", "symptom", "onset", "remedy") if found else ():
                frame.loc[list(found), column] = [getattr(row, column) for row in found.values()]
            frame.loc[list(found), "cause"] = frame.loc[list(found), "symptom"]
    facts["conventions"] = {
        f"{op} {name}": find_op(op).conventions[name].description
        for op, name in set(zip(frame["op"], frame["convention"], strict=True))
        if name
    }
    faulty = frame[frame["verdict"].isin(FAULTY)]
    for (_, backend, _), rows in faulty.groupby(["op", "backend", "cause"]):
        frame.loc[rows.index, "cause"] += _of_original(rows, backend)
    return facts


def _of_original(rows: pd.DataFrame, backend: str) -> str:
    """What to add to a cause, if the reference or the framework's own op has the fault too."""
    is_alike = rows["native_too"]
    if any(rows["reference"]) and is_alike.any():
        some = "" if is_alike.all() else " on some of these inputs"
        return f"; the reference fails in the same way{some}"
    framework = re.sub("[:@].*", "", backend)
    return f"; {framework}'s own op fails this case in the same way" if is_alike.all() else ""


def _example(case: Case, seed: int) -> dict[str, Any]:
    printed = case.spec.printed
    assert printed
    first_output = case.op.quantities[0]
    quantity, figure = next(iter(stated_in(printed, first_output).items()), (first_output, None))
    is_undefined = case.spec.expect and case.spec.expect.undefined
    with np.errstate(all="ignore"):
        exact = np.empty(0) if is_undefined else as_written(case, seed)[quantity].ravel()
    return {
        "op": case.op.name,
        "case": case.name,
        "quantity": str(quantity),
        "note": case.spec.note,
        # As text, since JSON has no infinity.
        "printed": [] if figure is None else [f"{x:.12g}" for x in figure.flat[:_MOST_PRINTED]],
        "exact": [
            f"{x:.12g}" for x in (exact[printed.at] if printed.at else exact)[:_MOST_PRINTED]
        ],
        "erratum": printed.erratum or "",
    }

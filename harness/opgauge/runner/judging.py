"""Judges subjects on jobs, and gates the table. `run` and `check` differ only in what they pass."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from opgauge.gate.gate import Gate
from opgauge.repro.reproduce import quick_reproducers
from opgauge.results.results import Meta, Results
from opgauge.runner.pipeline import judged
from opgauge.runner.selection import Job
from opgauge.runner.session import Record, Session
from opgauge.runner.subjects import Subject
from opgauge.specs.case import Case
from opgauge.specs.claims import as_written
from opgauge.verdicts.patterns import explained

_MOST_PRINTED = 32


def judge_all(
    subjects: Sequence[Subject],
    jobs: Sequence[Job],
    session: Session,
    gate: Gate,
    meta: Meta,
    gradients: bool = True,
) -> Results:
    seed = meta["seed"]
    cases = list({(case.op.name, case.name): case for case, _ in jobs}.values())

    def work(units: Sequence[tuple[str, Job]]) -> Iterable[tuple[str, Record]]:
        records = judged(subjects, (job for _, job in units), seed, gradients)
        return zip((key for key, _ in units), records, strict=True)

    meta = {
        "backends": {subject.name: subject.describe() for subject in subjects},
        "ops": {case.op.name: case.op.formula for case in cases},
        "conventions": {
            name: convention.description
            for case in cases
            for name, convention in case.op.conventions.items()
        },
        "examples": [_example(case, seed) for case in cases if case.spec.printed],
        **meta,
    }
    units = {f"{case.op.name} {dtype} {case.name}": (case, dtype) for case, dtype in jobs}
    meta, records = session.gather(meta, units, work)
    tables = session.tables(records)
    meta |= conclude(tables["results"], gate, meta)
    results = Results({"run": meta}, tables)
    if session.out and meta["complete"]:
        meta["reproducers"] = quick_reproducers(results.findings, subjects, jobs, seed)
    return session.close(results)


def conclude(frame: pd.DataFrame, gate: Gate, meta: Meta) -> Meta:
    """Fills in the columns that need the whole table, and returns the gate's facts."""
    facts = gate.apply(frame, meta)
    frame["cause"] = explained(frame)
    alike = frame["native_too"]
    frameworks = frame.loc[alike, "backend"].str.replace(r"[:@].*", "", regex=True)
    frame.loc[alike, "cause"] += "; " + frameworks + "'s own op fails this case in the same way"
    return facts


def _example(case: Case, seed: int) -> dict[str, Any]:
    printed = case.spec.printed
    assert printed
    quantity, figure = "value", printed.value
    if figure is None and printed.grad:
        name, figure = next(iter(printed.grad.items()))
        quantity = f"grad:{name}"
    is_undefined = case.spec.expect and case.spec.expect.undefined
    with np.errstate(all="ignore"):
        exact = np.empty(0) if is_undefined else as_written(case, seed)[quantity].ravel()
    return {
        "op": case.op.name,
        "case": case.name,
        "quantity": quantity,
        "note": case.spec.note,
        # As text, since JSON has no infinity.
        "printed": [] if figure is None else [f"{x:.12g}" for x in figure.flat[:_MOST_PRINTED]],
        "exact": [f"{x:.12g}" for x in (exact[printed.at] if printed.at else exact)[:_MOST_PRINTED]],
        "erratum": printed.erratum or "",
    }

"""The rows that one trial adds to each table."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from opgauge.cases.sizes import sizes_text
from opgauge.core.arrays import Array, is_discrete, shape_text
from opgauge.core.faults import DEATHS, Verdict, faults_as_text
from opgauge.engine.attempt import Attempt, measure_together
from opgauge.engine.disagreement import Disagreement
from opgauge.engine.samples import samples
from opgauge.engine.session import Record
from opgauge.engine.subjects import Subject
from opgauge.judge import reach
from opgauge.judge.diagnosis import ANY, explains
from opgauge.judge.form import is_measurable
from opgauge.judge.trial import Trial
from opgauge.results.gate.known import shipped_findings
from opgauge.results.rows import ResultRow
from opgauge.worker.call import Call, Outcome


def record(trial: Trial, attempts: Sequence[tuple[Subject, Call, Outcome]]) -> Record:
    tables: Record = {"results": [], "disagreement": [], "samples": []}
    facts = _facts(trial)
    composed = [subject.is_backend and subject.is_composed(call) for subject, call, _ in attempts]
    made = {
        quantity: [Attempt(subject, trial, quantity, outcome) for subject, _, outcome in attempts]
        for quantity in trial.quantities
    }
    disagreements = {
        quantity: Disagreement(quantity, results)
        for quantity, each in made.items()
        if len(results := _last_results(each)) > 1
    }
    measure_together(trial, itertools.chain(*made.values()), disagreements.values())
    for quantity, own in made.items():
        each = list(_judged_once(own))
        rows = [_row(attempt.or_tamed(), facts) for attempt in each]
        for row, (subject, _, _), is_composed in zip(rows, attempts, composed, strict=True):
            row.backend, row.composed = subject.name, is_composed
        tables["results"] += rows
        compared = {i: rows[i] for i, first in enumerate(each) if first.judgement.element >= 0}
        if quantity in disagreements:
            tables["disagreement"] += disagreements[quantity].rows(compared)
        tables["samples"] += samples(
            trial, quantity, [(row, each[i].arrays) for i, row in compared.items()]
        )
    return tables


def _judged_once(attempts: Sequence[Attempt]) -> Iterator[Attempt]:
    """Backends often agree to the bit. Then the first that passes stands for the others."""
    passed: list[Attempt] = []
    for attempt in attempts:
        twin = next((other for other in passed if attempt.is_same_as(other)), None)
        if not twin and attempt.passes:
            passed.append(attempt)
        yield twin or attempt


def _last_results(attempts: Sequence[Attempt]) -> dict[int, Array]:
    """By position, of those that can be compared."""
    return {
        position: attempt.arrays[-1]
        for position, attempt in enumerate(attempts)
        if (form := attempt.trial.forms().get(attempt.quantity))
        and is_measurable(form, attempt.arrays)
    }


def _facts(trial: Trial) -> dict[str, Any]:
    case, op = trial.case, trial.op
    arguments = [f"{name}={value}" for name, value in op.in_play(case.params).items()]
    arguments += [name for name in op.optional if name in trial.tensors]
    if op.labels in trial.tensors and not is_discrete(trial.tensors[op.labels]):
        arguments.append("probability-targets")
    return {
        "op": op.name,
        "case": case.name,
        "dtype": trial.format.name,
        "shape": shape_text(trial.lead.shape),
        "layout": case.layout,
        "family": case.family or "",
        "arguments": " ".join(arguments),
        "pinned": " ".join(f"{k}={format.name}" for k, format in trial.precision.pinned.items()),
        "shipped": case.shipped,
        "reference": op.formula if trial.is_simulated else "",
        "sizes": sizes_text(case.sizes),
        "pattern": case.spec.name.removeprefix("calls/") if case.is_pattern else "",
    }


def _row(attempt: Attempt, facts: dict[str, Any]) -> ResultRow:
    trial, quantity, subject = attempt.trial, attempt.quantity, attempt.subject
    row = ResultRow(
        **facts, **vars(attempt.judgement), backend=subject.name, quantity=str(quantity)
    )
    row.symptom, row.tamed = row.cause, attempt.is_tamed
    if row.element >= 0 and trial.follows_lead(quantity):
        row.input = float(trial.lead.flat[row.element])
        returned = attempt.outcome.arrays[quantity][-1].dtype
        is_activation = not quantity.is_gradient and "reduction" not in trial.op.defaults
        is_wider = returned.itemsize > trial.forms()[quantity].format.bits // 8
        is_own = not (trial.case.spec.via or trial.is_simulated)  # or other ops choose the dtype
        if is_activation and is_wider and is_own:
            row.returned = returned.name
    if attempt.fails:
        _add_evidence(row, attempt)
    return row


def _add_evidence(row: ResultRow, attempt: Attempt) -> None:
    """Of a fault: for the gate, and for finding its cause."""
    trial, quantity, subject = attempt.trial, attempt.quantity, attempt.subject
    evidence, mildest = attempt.evidence, attempt.evidence.mildest
    row.faults, row.reach = faults_as_text(evidence.faults), evidence.reach or reach.of_call(trial)
    row.mildest_element, row.mildest_input = mildest.element, mildest.input
    row.mildest_expected, row.mildest_got = mildest.expected, mildest.got
    if not (subject.is_backend or row.kind in DEATHS):
        row.native_too = _original_fails_alike(row, attempt)
    if row.verdict != Verdict.WRONG:
        return
    is_known = subject.is_backend and row.shipped and shipped_findings(row)
    if row.native_too or is_known or (row.element >= 0 and not math.isfinite(row.got)):
        row.fits = ANY
    else:  # the conventions that explain this row, and the subject's earlier ones too
        names = subject.suspected.setdefault((row.op, row.dtype), list(trial.op.conventions))
        names[:] = [name for name in names if explains(name, trial, attempt.outcome, quantity)]
        row.fits = " ".join(names)


def _original_fails_alike(row: ResultRow, attempt: Attempt) -> bool:
    if not (outcome := _of_original(attempt)):
        return False
    own = replace(attempt, outcome=outcome).judgement
    is_as_large = own.budget_used / 4 <= row.budget_used <= own.budget_used * 4
    return (own.verdict, own.cause) == (row.verdict, row.cause) and is_as_large


def _of_original(attempt: Attempt) -> Outcome | None:
    """What the reference, or else the framework's own op, makes of the same call."""
    subject, call = attempt.subject, attempt.trial.call()
    if subject.reference:
        return subject.reference.submit(call).result()
    return (
        None if subject.is_composed(call) else subject.submit(replace(call, native=True)).result()
    )

"""The rows that one trial adds to each table."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from opgauge.cases.sizes import sizes_text
from opgauge.core.arrays import Array, is_discrete, shape_text
from opgauge.core.faults import DEATHS, Verdict, faults_as_text
from opgauge.engine.attempt import Attempt
from opgauge.engine.samples import samples
from opgauge.engine.session import Record
from opgauge.engine.subjects import Subject
from opgauge.judge import reach
from opgauge.judge.diagnosis import ANY, explains
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth
from opgauge.results.gate.known import shipped_findings
from opgauge.results.rows import DisagreementRow, ResultRow
from opgauge.results.tables import KEY
from opgauge.worker.call import Call, Outcome


class _Compared(NamedTuple):
    row: ResultRow
    got: Array
    """Its last result, flat and in float64."""


def record(trial: Trial, attempts: Sequence[tuple[Subject, Call, Outcome]]) -> Record:
    tables: Record = {"results": [], "disagreement": [], "samples": []}
    facts = _facts(trial)
    for quantity in trial.quantities:
        compared = []
        for subject, call, outcome in attempts:
            first = Attempt(subject, trial, quantity, outcome)
            row = _row(first.or_tamed(), facts)
            row.composed = subject.is_backend and subject.is_composed(call)
            tables["results"].append(row)
            if first.judgement.element >= 0:
                compared.append(
                    _Compared(row, outcome.arrays[quantity][-1].astype(np.float64).ravel())
                )
        if compared:
            with np.errstate(all="ignore"):
                truth = trial.truths()[quantity][-1]
                tables["disagreement"] += _disagreement(truth, compared)
                tables["samples"] += samples(trial, quantity, truth, compared)
    return tables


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
        is_wider = returned.itemsize > trial.truths()[quantity][0].format.bits // 8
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
    if not (subject.is_backend or row.kind in DEATHS) and (outcome := _of_original(attempt)):
        own = Attempt(subject, trial, quantity, outcome).judgement
        is_as_large = own.budget_used / 4 <= row.budget_used <= own.budget_used * 4
        row.native_too = (own.verdict, own.cause) == (row.verdict, row.cause) and is_as_large
    if row.verdict != Verdict.WRONG:
        return
    is_known = subject.is_backend and row.shipped and shipped_findings(row)
    if row.native_too or is_known or (row.element >= 0 and not math.isfinite(row.got)):
        row.fits = ANY
    else:  # the conventions that explain this row, and the subject's earlier ones too
        names = subject.suspected.setdefault((row.op, row.dtype), list(trial.op.conventions))
        names[:] = [name for name in names if explains(name, trial, attempt.outcome, quantity)]
        row.fits = " ".join(names)


def _of_original(attempt: Attempt) -> Outcome | None:
    """What the reference, or else the framework's own op, makes of the same call."""
    subject, call = attempt.subject, attempt.trial.call()
    if subject.reference:
        return subject.reference.submit(call).result()
    return (
        None if subject.is_composed(call) else subject.submit(replace(call, native=True)).result()
    )


def _place(row: ResultRow) -> dict[str, Any]:
    return {name: getattr(row, name) for name in KEY}


def _disagreement(truth: Truth, compared: Sequence[_Compared]) -> Iterator[DisagreementRow]:
    """How far apart each pair of backends is, in units of the budget."""
    for (first, x), (second, y) in itertools.combinations(compared, 2):
        distances = np.abs(x - y) / truth.budget
        distance = distances.max()
        if not truth.is_plain or not np.isfinite(distance):
            same = (x == y) | (np.isnan(x) & np.isnan(y))
            if truth.judged is not None:
                same |= ~truth.judged
            distance = np.where(same, 0, np.where(np.isnan(distances), np.inf, distances)).max()
        yield DisagreementRow(
            **_place(first),
            other=second.backend,
            distance=float(distance),
            agree=bool(distance <= 2),  # two sound results may err in opposite directions
            both_wrong=first.verdict == second.verdict == Verdict.WRONG,
        )

"""The rows that one trial adds to each table."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, is_discrete, shape_text
from opgauge.core.faults import DEATHS, faults_as_text
from opgauge.engine.subjects import Subject
from opgauge.judge.diagnosis import ANY, explains
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth
from opgauge.judge.verdicts import Judgement, all_faults, judge, outputs
from opgauge.results.gate.known import shipped_findings
from opgauge.worker.call import Call, Outcome

Row = dict[str, Any]
Record = dict[str, list[Row]]
"""By table. It holds plain data, as it is journalled and sent between machines."""

_PRINTED_SAMPLE = 32


def record(trial: Trial, attempts: Sequence[tuple[Subject, Call, Outcome]]) -> Record:
    tables: Record = {"results": [], "disagreement": [], "samples": []}
    facts = _facts(trial)
    for quantity in trial.quantities:
        key = {
            "op": trial.op.name,
            "case": trial.case.name,
            "dtype": trial.format.name,
            "quantity": quantity,
        }
        compared = []
        for subject, call, outcome in attempts:
            judgement = judge(trial, outcome, quantity, subject.conventions(trial))
            tables["results"].append(
                {
                    **key,
                    **facts,
                    **vars(judgement),
                    "kind": judgement.kind.value if judgement.kind else "",
                    "backend": subject.name,
                    "input": _worst_input(trial, quantity, judgement),
                    "composed": subject.is_backend and subject.is_composed(call),
                    "symptom": judgement.cause,
                    "native_too": _native_fails_alike(trial, subject, quantity, judgement),
                }
            )
            if judgement.verdict in ("wrong", "error"):
                faults = all_faults(trial, outcome, quantity, subject.conventions(trial))
                tables["results"][-1]["faults"] = faults_as_text(faults)
            if judgement.verdict == "wrong":
                tables["results"][-1]["fits"] = _fits(
                    trial, subject, outcome, tables["results"][-1]
                )
            if judgement.element >= 0:
                compared.append((subject.name, judgement, outputs(outcome, quantity)[-1]))
        if compared and (truths := trial.truths()):
            with np.errstate(all="ignore"):
                truth = truths[quantity][-1]
                tables["disagreement"] += [key | row for row in _disagreement(truth, compared)]
                tables["samples"] += [
                    key | row for row in _samples(trial, quantity, truth, compared)
                ]
    return tables


def _facts(trial: Trial) -> Row:
    case = trial.case
    stated = {
        k: v for k, v in case.params.items() if v != trial.op.defaults[k] or k == "ignore_index"
    }
    optional = trial.op.tensors[len(trial.op.required) :]
    arguments = [f"{name}={value}" for name, value in stated.items()]
    arguments += [name for name in optional if name in trial.tensors]
    if trial.op.labels and not is_discrete(trial.tensors[trial.op.labels]):
        arguments.append("probability-targets")
    return {
        "shape": shape_text(trial.input.shape),
        "layout": case.layout,
        "family": case.family or "",
        "arguments": " ".join(arguments),
        "shipped": case.shipped,
    }


def _follows_input(trial: Trial, quantity: str) -> bool:
    """Whether the quantity has one element for each of the input's."""
    truths = trial.truths()
    is_own = quantity in ("value", "grad:input")
    return bool(truths and is_own and truths[quantity][0].shape == trial.input.shape)


def _worst_input(trial: Trial, quantity: str, judgement: Judgement) -> float:
    if judgement.element < 0 or not _follows_input(trial, quantity):
        return math.nan
    return float(trial.input.flat[judgement.element])


def _native_fails_alike(
    trial: Trial, subject: Subject, quantity: str, judgement: Judgement
) -> bool:
    if (
        subject.is_backend
        or judgement.verdict not in ("wrong", "error")
        or judgement.kind in DEATHS
    ):
        return False
    native = replace(trial.call(), native=True)
    if subject.is_composed(native):
        return False
    own = judge(trial, subject.submit(native).result(), quantity, subject.conventions(trial))
    alike = own.budget_used / 4 <= judgement.budget_used <= own.budget_used * 4
    return (own.verdict, own.cause) == (judgement.verdict, judgement.cause) and alike


def _fits(trial: Trial, subject: Subject, outcome: Outcome, row: Row) -> str:
    """The conventions that explain this row and the subject's earlier ones; or else `ANY`."""
    if row["native_too"] or (subject.is_backend and row["shipped"] and shipped_findings(row)):
        return ANY
    if row["element"] >= 0 and not math.isfinite(row["got"]):  # a fault of another kind
        return ANY
    names = subject.suspected.setdefault((row["op"], row["dtype"]), list(trial.op.conventions))
    names[:] = [name for name in names if explains(name, trial, outcome, row["quantity"])]
    return " ".join(names)


_Compared = Sequence[tuple[str, Judgement, Array]]


def _disagreement(truth: Truth, compared: _Compared) -> list[Row]:
    """How far apart each pair of backends is, in units of the budget."""
    rows = []
    flat = [(name, j, array.astype(np.float64).ravel()) for name, j, array in compared]
    for (a, of_a, x), (b, of_b, y) in itertools.combinations(flat, 2):
        distances = np.abs(x - y) / truth.budget
        distance = distances.max()
        if not truth.is_plain or not np.isfinite(distance):
            same = (x == y) | (np.isnan(x) & np.isnan(y))
            if truth.judged is not None:
                same |= ~truth.judged
            distance = np.where(same, 0, np.where(np.isnan(distances), np.inf, distances)).max()
        rows.append(
            {
                "backend": a,
                "other": b,
                "distance": float(distance),
                "agree": bool(distance <= 2),  # two sound results may err in opposite directions
                "both_wrong": of_a.verdict == of_b.verdict == "wrong",
            }
        )
    return rows


def _samples(trial: Trial, quantity: str, truth: Truth, compared: _Compared) -> list[Row]:
    spec, paired = trial.case.spec, _follows_input(trial, quantity)
    count = spec.sample or (_PRINTED_SAMPLE if spec.printed else 0)
    if not count or not (paired or (spec.printed and quantity == "value")):
        return []
    size = truth.value.size
    chosen = np.arange(size)
    inputs = trial.input.astype(np.float64).ravel() if paired else np.full(size, np.nan)
    if spec.printed and not spec.sample:
        chosen = (chosen if spec.printed.at is None else np.array(spec.printed.at, int))[:count]
    elif size > count:
        chosen = np.argsort(inputs)[np.linspace(0, size - 1, count).astype(int)]
    upstream = np.ones(size)
    if quantity != "value" and trial.upstreams[0].shape in ((), trial.input.shape):
        upstream = upstream * trial.upstreams[-1].astype(np.float64).ravel()
    shared = {
        "input": inputs[chosen].tolist(),
        "upstream": upstream[chosen].tolist(),
        "expected": truth.value[chosen].tolist(),
    }
    rows = []
    for name, _, array in compared:
        got = array.astype(np.float64).ravel()
        ulps = truth.errors(got)[chosen] / truth.format.ulp(truth.value[chosen])
        rows.append({**shared, "backend": name, "got": got[chosen].tolist(), "ulps": ulps.tolist()})
    return rows

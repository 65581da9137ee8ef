"""Measures what each framework's usual call does when it is given no parameters."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from opgauge.cases.case import Case
from opgauge.cases.model import CaseSpec
from opgauge.commands.port.comparison import run
from opgauge.commands.port.probes import LARGE, MODERATE, probes
from opgauge.core.errors import UsageError
from opgauge.engine.subjects import Subject, side_by_side
from opgauge.judge.diagnosis import explains
from opgauge.judge.trial import Trial
from opgauge.ops.op import Op
from opgauge.ops.quirks import QUIRKS
from opgauge.worker.writing import phrasing
from opgauge.worker.writing.phrasing import Request

PLAIN = "as the mathematics"


def request_for(op: Op, given: Mapping[str, Any]) -> Request:
    return Request(op.name, op.required, given, op.defaults, op.along, op.opt_in, QUIRKS)


def measured_defaults(subjects: Sequence[Subject], ops: Iterable[Op]) -> list[dict[str, str]]:
    """For each op and backend, the convention that the outputs follow."""
    porting = [
        s for s in subjects if s.is_backend and s.worker.profile.ports and not s.worker.backend.mode
    ]
    known = {name for subject in porting for name in subject.worker.profile.ports}
    measurable = [op for op in ops if op.conventions and op.name in known]
    return [
        row for rows in side_by_side(subjects, partial(_of_op, porting), measurable) for row in rows
    ]


def _of_op(subjects: Sequence[Subject], op: Op) -> list[dict[str, str]]:
    case = Case(op, "defaults", CaseSpec(name="defaults"))
    try:
        inputs = probes(op, {}, [MODERATE, LARGE])
    except UsageError:  # a plugin's op, which has no probe of its own and takes no plain one
        return []
    # One shape, as each costs a compilation. The last has the most axes to mistake.
    largest = [each for each in inputs if each[op.lead].shape == inputs[-1][op.lead].shape]
    trials = [Trial(case, "float32", 0, tensors=tensors) for tensors in largest]
    rows = []
    for subject in (subject for subject in subjects if op.name in subject.worker.profile.ports):
        phrase = subject.ask(phrasing.obvious, request_for(op, {}))
        outcomes = [run(subject, phrase.source, trial) for trial in trials]
        fitting = (
            op.conventions[name].description if name else PLAIN
            for name in (None, *op.conventions)
            if all(
                explains(name, trial, outcome, quantity)
                for trial, outcome in zip(trials, outcomes, strict=True)
                for quantity in op.quantities
            )
        )
        behaviour = next(fitting, "differs from the mathematics, by no single named convention")
        rows.append(
            {
                "op": op.name,
                "backend": subject.name,
                "call": phrase.expression,
                "behaviour": behaviour,
            }
        )
    return rows

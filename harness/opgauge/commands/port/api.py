"""`opgauge port`. Nothing is reported that was not run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np

from opgauge.cases.case import Case
from opgauge.cases.model import CaseSpec
from opgauge.cases.parameters import checked_param
from opgauge.commands.check.plan import find_backend
from opgauge.commands.port.defaults import request_for
from opgauge.commands.port.probes import probes
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError
from opgauge.core.faults import SOUND
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.engine.subjects import Candidate, Subject, started
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import judge
from opgauge.ops.answer import Answer, Exact
from opgauge.ops.op import Op
from opgauge.ops.quirks import QUIRKS
from opgauge.ops.registry import find_op
from opgauge.ops.wide import as_float64, magnitude
from opgauge.worker.call import Call, Outcome
from opgauge.worker.writing import phrasing
from opgauge.worker.writing.phrasing import Phrase


@dataclass(frozen=True)
class Difference:
    tensors: Mapping[str, Array]
    quantity: str
    results: tuple[Array | str, Array | str]
    """The source's and the target's; text for an error."""


@dataclass(frozen=True)
class Port:
    frameworks: tuple[str, str]
    phrases: tuple[Phrase, Phrase]
    difference: Difference | None
    reasons: list[str]
    matching: str | None
    """A program in the target framework, which gave the source's values and gradients."""
    inputs_tried: int
    kink: tuple[float, float] | None
    """The slopes of the source and of the matching call at a kink, if they differ."""


def port(op: str, source: str, target: str, params: Mapping[str, Any] | None = None) -> Port:
    """How two frameworks' usual calls differ, and the target's call that matches."""
    definition = find_op(op)
    given = {
        name: value
        if name in (*definition.optional, *definition.companions) and name != definition.labels
        else checked_param(definition, name, value)
        for name, value in (params or {}).items()
    }
    given = dict(
        sorted(given.items(), key=lambda item: list(definition.signature.parameters).index(item[0]))
    )
    inputs = list(probes(definition, given))
    if not inputs:
        raise UsageError(
            f"{definition.along} {given[definition.along]} is out of range for ranks up to 4"
        )
    request = request_for(definition, given)
    with started([Candidate(find_backend(name)) for name in (source, target)]) as (old, new):
        for subject in (old, new):
            if not subject.worker.profile.ports:
                raise UsageError(
                    f"{subject.name} lists no usual calls, so it cannot be ported from or to"
                )
        meant, usual = (subject.worker.ask(phrasing.obvious, request) for subject in (old, new))
        if meant.lacking:
            raise UsageError(
                f"{meant.expression} in {old.name} has no {' or '.join(meant.lacking)} to port"
            )
        trials = [_trial_by(old, meant.source, definition, tensors) for tensors in inputs]
        difference = _difference(new, usual.source, trials) if usual.expression else None
        programs = new.worker.ask(phrasing.translations, request, meant)
        matching = next((p for p in programs if not _difference(new, p, trials)), None)
        sides = (old, meant.source), (new, matching or "")
        params = {k: v for k, v in (meant.params or {}).items() if k in definition.defaults}
        kink = matching and _kink(definition, params, trials[0], *sides)
    reasons = _reasons((old.name, meant), (new.name, usual)) if difference else []
    return Port(
        (old.name, new.name),
        (meant, usual),
        difference,
        reasons,
        matching,
        len(inputs),
        kink or None,
    )


def _run(subject: Subject, source: str, trial: Trial) -> Outcome:
    return subject.worker.execute(replace(trial.call(), steps=(), source=source))


def _trial_by(subject: Subject, source: str, op: Op, tensors: dict[str, Array]) -> Trial:
    """A trial whose truth is what the source gives, with the budgets of both frameworks."""
    call, (output, *others) = (
        Call((), "float32", tensors, tuple(op.outputs), source=source),
        op.outputs,
    )
    forward = subject.worker.execute(call)
    if others or forward.value_failure:
        raise UsageError(
            f"in {subject.name}, this call {forward.value_failure or 'has several outputs'}"
        )
    value = forward.arrays[Quantity(output)][0]
    upstream = {
        output: np.asarray(np.random.default_rng(1).choice([1, 1.5, 2], value.shape), np.float32)
    }
    wanted = tuple(q.name for q in op.quantities if q.is_gradient)
    backward = subject.worker.execute(replace(call, differentiate=wanted, upstreams=(upstream,)))
    gradients = {q.name: arrays[0] for q, arrays in backward.arrays.items() if q.is_gradient}
    # A loss on logits is a difference of terms as large as they are.
    floor = 1 + (np.abs(tensors[op.lead]).max() if "reduction" in op.defaults else 0)

    def exact(array: Array) -> Exact:
        return Exact(as_float64(array), 2 * (floor + magnitude(array)))

    @wraps(op.define)
    def as_observed(**_: Any) -> Answer:
        return Answer(exact(value), lambda _: {name: exact(a) for name, a in gradients.items()})

    case = Case(replace(op, define=as_observed, validate=None), "port", CaseSpec(name="port"))
    return Trial(
        case, "float32", 0, gradients=bool(gradients), tensors=tensors, upstreams=(upstream,)
    )


def _difference(subject: Subject, source: str, trials: Sequence[Trial]) -> Difference | None:
    """The first input on which a value differs, or else a gradient."""
    first = None
    for trial in trials:
        outcome = _run(subject, source, trial)
        for quantity, (truth, *_) in trial.truths().items():
            if judge(trial, outcome, quantity).verdict not in SOUND:
                got = str(outcome.failure_of(quantity) or "") or outcome.arrays[quantity][0]
                expected = truth.format.round(truth.value.reshape(truth.shape))
                difference = Difference(trial.tensors, str(quantity), (expected, got))
                if not quantity.is_gradient:
                    return difference
                first = first or difference
    return first


def _reasons(*sides: tuple[str, Phrase]) -> list[str]:
    (old, meant), (new, usual) = sides
    reasons = [f"{new}'s call has no {name}" for name in usual.lacking]
    for name, value in (usual.params or {}).items():
        theirs = (meant.params or {})[name]
        if name not in (*usual.lacking, "reduction") and value != theirs:
            what = (
                "tanh approximation: approximate"
                if name == "approximate"
                else name.replace("_", " ")
            )
            reasons.append(f"{what} is {value} in {new}, not {theirs} as in {old}")
    for (name, phrase), other in ((sides[1], meant), (sides[0], usual)):
        reasons += [
            f"in {name}, {QUIRKS[q].description}" for q in phrase.quirks if q not in other.quirks
        ]
    return reasons or ["no named convention explains it; one of the two loses accuracy here"]


def _kink(
    op: Op, params: Mapping[str, Any], trial: Trial, *sides: tuple[Subject, str]
) -> tuple[float, float] | None:
    """Each side's slope where the inputs are 0, if the op has a kink there and they differ."""
    is_input = {n: op.tensors[n].axes == op.tensors[op.lead].axes for n in op.required}
    zeros = {n: np.zeros_like(a) if is_input.get(n) else a for n, a in trial.tensors.items()}
    case, gradient = Case(op, "kink", CaseSpec(name="kink"), params), gradient_of(op.lead)
    if not any(
        truth.kink for truth in Trial(case, "float32", 0, tensors=zeros).truths().get(gradient, ())
    ):
        return None
    ones = {name: np.ones_like(array) for name, array in trial.upstreams[0].items()}
    at_zero = Trial(trial.case, "float32", 0, tensors=zeros, upstreams=(ones,))
    slopes = [_run(subject, source, at_zero).arrays.get(gradient) for subject, source in sides]
    old, new = (float(arrays[0].flat[0]) if arrays else math.nan for arrays in slopes)
    return None if math.isnan(old + new) or np.isclose(old, new) else (old, new)

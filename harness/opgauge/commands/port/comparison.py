"""Runs a program in one framework against a program in another."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np

from opgauge.cases.case import Case
from opgauge.cases.model import CaseSpec
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError
from opgauge.core.faults import SOUND
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import judge
from opgauge.ops.answer import Answer, Exact, computed
from opgauge.ops.op import Op
from opgauge.ops.wide import as_float64, magnitude
from opgauge.worker.call import Call, Outcome


@dataclass(frozen=True)
class Difference:
    tensors: Mapping[str, Array]
    quantity: str
    results: tuple[Array | str, Array | str]
    """The source's and the target's; text for an error."""


def run(subject: Subject, source: str, trial: Trial) -> Outcome:
    call = replace(trial.call(), steps=(), source=_callable(source, trial.op))
    return subject.submit(call).result()


def _callable(source: str, op: Op) -> str:
    return f"{source}\ncall = {op.name}\n"


def trial_by(
    subject: Subject, source: str, op: Op, params: Mapping[str, Any], tensors: dict[str, Array]
) -> Trial | None:
    """A trial whose truth is what the source gives, with the budgets of both frameworks.

    There is none if the source gives no finite value, as anything would match that.
    """
    output, *others = op.outputs
    call = Call((), "float32", tensors, tuple(op.outputs), source=_callable(source, op))
    forward = subject.worker.execute(call)
    if others or forward.value_failure:
        raise UsageError(
            f"in {subject.name}, this call {forward.value_failure or 'has several outputs'}"
        )
    value = forward.arrays[Quantity(output)][0]
    if not np.isfinite(value).any():
        return None
    upstream = {
        output: np.asarray(np.random.default_rng(1).choice([1, 1.5, 2], value.shape), np.float32)
    }
    wanted = tuple(q.name for q in op.quantities if q.is_gradient)
    backward = subject.worker.execute(replace(call, differentiate=wanted, upstreams=(upstream,)))
    gradients = {q.name: arrays[0] for q, arrays in backward.arrays.items() if q.is_gradient}
    # A loss on logits is a difference of terms as large as they are.
    is_loss = "reduction" in op.defaults
    floor = 1 + (np.abs(tensors[op.lead]).max() if is_loss else 0)
    kinks = _kinks(op, params, tensors)
    scales = {} if is_loss else _gradient_scales(op, params, tensors, upstream[output])

    def exact(array: Array, name: str = "") -> Exact:
        """Where the source has overflowed, a port may do better."""
        judged = np.isfinite(array) & np.logical_not(kinks.get(name, False))
        scale = np.maximum(floor + magnitude(array), scales.get(name, 0))
        return Exact(as_float64(array), 2 * scale, judged=judged)

    @wraps(op.define)
    def as_observed(**_: Any) -> Answer:
        slopes = {name: exact(array, name) for name, array in gradients.items()}
        return Answer(exact(value), lambda _: slopes)

    case = Case(replace(op, define=as_observed, validate=None), "port", CaseSpec(name="port"))
    return Trial(
        case, "float32", 0, gradients=bool(gradients), tensors=tensors, upstreams=(upstream,)
    )


def _gradient_scales(
    op: Op, params: Mapping[str, Any], tensors: dict[str, Array], upstream: Array
) -> dict[str, Array | float]:
    """As the definition derives them. A gate's rounding grows with the value that it gates."""
    with np.errstate(all="ignore"):
        answer = op.evaluate(tensors, _stated(op, params), np.float64)
        gradients = answer.pullback(as_float64(upstream))
        return {name: computed(gradient).scale for name, gradient in gradients.items()}


def _stated(op: Op, params: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in params.items() if k in op.defaults and v is not None}


def _kinks(op: Op, params: Mapping[str, Any], tensors: dict[str, Array]) -> dict[str, Array]:
    """By tensor, the elements that lie on a kink, where any subgradient will do."""
    case = Case(op, "kink", CaseSpec(name="kink"), _stated(op, params))
    trial = Trial(case, "float32", 0, tensors=tensors)
    return {
        quantity.name: truth.kink.where.reshape(truth.shape)
        for quantity, (truth, *_) in trial.truths().items()
        if quantity.is_gradient and truth.kink
    }


def difference(subject: Subject, source: str, trials: Sequence[Trial]) -> Difference | None:
    """The first input on which a value differs, or else a gradient."""
    first = None
    for trial in trials:
        outcome = run(subject, source, trial)
        for quantity, (truth, *_) in trial.truths().items():
            if quantity.is_gradient and not subject.worker.profile.differentiates:
                continue
            if judge(trial, outcome, quantity).verdict not in SOUND:
                got = str(outcome.failure_of(quantity) or "") or outcome.arrays[quantity][0]
                expected = truth.format.round(truth.value.reshape(truth.shape))
                found = Difference(trial.tensors, str(quantity), (expected, got))
                if not quantity.is_gradient:
                    return found
                first = first or found
    return first


def slopes_at_kink(
    op: Op, params: Mapping[str, Any], trial: Trial, *sides: tuple[Subject, str]
) -> tuple[float, float] | None:
    """Each side's slope where the inputs are 0, if the op has a kink there and they differ."""
    alike = [name for name in op.required if op.tensors[name].axes == op.tensors[op.lead].axes]
    zeros = {n: np.zeros_like(a) if n in alike else a for n, a in trial.tensors.items()}
    if op.lead not in _kinks(op, params, zeros):
        return None
    ones = {name: np.ones_like(array) for name, array in trial.upstreams[0].items()}
    at_zero = Trial(trial.case, "float32", 0, tensors=zeros, upstreams=(ones,))
    slopes = [run(*side, at_zero).arrays.get(gradient_of(op.lead)) for side in sides]
    old, new = (float(arrays[0].flat[0]) if arrays else math.nan for arrays in slopes)
    return None if math.isnan(old + new) or np.isclose(old, new) else (old, new)

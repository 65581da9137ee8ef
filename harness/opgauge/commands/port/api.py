"""`opgauge port`. Nothing is reported that was not run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgauge.cases.parameters import checked_param
from opgauge.commands.check import find_backend
from opgauge.commands.port.defaults import request_for
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError
from opgauge.core.formats import FORMATS
from opgauge.engine.subjects import Candidate, Subject, started
from opgauge.ops.op import Op
from opgauge.ops.probes import probes
from opgauge.ops.quirks import QUIRKS
from opgauge.ops.registry import find_op
from opgauge.worker.call import Call, Outcome
from opgauge.worker.writing import phrasing
from opgauge.worker.writing.phrasing import Phrase

_TOLERANCE = 32 * FORMATS["float32"].eps
"""Of 1 + the size of a result: the two frameworks' budgets together."""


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
        if name in definition.tensors[1:] and name != "target"
        else checked_param(definition, name, value)
        for name, value in (params or {}).items()
    }
    given = dict(
        sorted(given.items(), key=lambda item: list(definition.signature.parameters).index(item[0]))
    )
    inputs = list(probes(definition, given))
    if not inputs:
        raise UsageError(f"dim {given['dim']} is out of range for inputs of rank up to 4")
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
        calls, expected = _run_source(definition, old, meant.source, inputs)
        difference = _difference(new, usual.source, calls, expected) if usual.expression else None
        programs = new.worker.ask(phrasing.translations, request, meant)
        matching = next((p for p in programs if not _difference(new, p, calls, expected)), None)
        kink = matching and _kink(definition, calls[0], (old, meant.source), (new, matching))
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


def _run_source(
    op: Op, subject: Subject, source: str, inputs: Sequence[dict[str, Array]]
) -> tuple[list[Call], list[Outcome]]:
    calls, rng = [], np.random.default_rng(1)
    for tensors in inputs:
        call = Call((), "float32", tensors, source=source)
        first = subject.worker.execute(call)
        if not first.values:
            raise UsageError(f"in {subject.name}, this call {first.value_failure}")
        upstream = np.asarray(rng.choice([1.0, 1.5, 2.0], first.values[0].shape), np.float32)
        calls.append(replace(call, differentiate=op.differentiable, upstreams=(upstream,)))
    return calls, [subject.worker.execute(call) for call in calls]


def _difference(
    subject: Subject, source: str, calls: Sequence[Call], expected: Sequence[Outcome]
) -> Difference | None:
    """The first input on which a value differs, or else a gradient."""
    found = []
    for call, theirs in zip(calls, expected, strict=True):
        ours = subject.worker.execute(replace(call, source=source))
        pairs = [("value", theirs.values[0], str(ours.value_failure or "") or ours.values[0])]
        pairs += [
            (f"grad:{name}", gradient, str(ours.gradient_failure or "") or ours.gradients[0][name])
            for each in theirs.gradients
            for name, gradient in each.items()
        ]
        found += [
            Difference(call.tensors, quantity, (a, b))
            for quantity, a, b in pairs
            if not _agree(a, b, call)
        ]
        if any(difference.quantity == "value" for difference in found):
            break
    return min(found, key=lambda difference: difference.quantity != "value", default=None)


def _agree(expected: Array, got: Array | str, call: Call) -> bool:
    if isinstance(got, str) or got.shape != expected.shape:
        return False
    # A loss on logits is a difference of terms as large as they are.
    floor = 1 + np.abs(call.tensors["input"]).max() * ("target" in call.tensors)
    return bool(np.allclose(got, expected, _TOLERANCE, _TOLERANCE * floor, equal_nan=True))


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


def _kink(op: Op, call: Call, *sides: tuple[Subject, str]) -> tuple[float, float] | None:
    if not (op.elementwise or op.name in ("prelu", "l1_loss", "smooth_l1_loss")):
        return None
    zeros = {
        name: array if name == "weight" else 0 * array + 0 for name, array in call.tensors.items()
    }
    at_zero = replace(call, tensors=zeros, upstreams=(np.ones_like(call.upstreams[0]),))
    outcomes = [
        subject.worker.execute(replace(at_zero, source=source)) for subject, source in sides
    ]
    if not all(outcome.gradients for outcome in outcomes):
        return None
    old, new = (float(outcome.gradients[0]["input"].flat[0]) for outcome in outcomes)
    return None if np.isclose(old, new) else (old, new)

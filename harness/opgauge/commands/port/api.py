"""`opgauge port`. Nothing is reported that was not run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from opgauge.cases.parameters import checked_param
from opgauge.commands.port.comparison import Difference, difference, slopes_at_kink, trial_by
from opgauge.commands.port.defaults import request_for
from opgauge.commands.port.probes import EXTREME, LARGE, MODERATE, probes
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError
from opgauge.core.plugins import installed_backend
from opgauge.engine.candidate import Candidate
from opgauge.engine.subjects import Subject, started
from opgauge.ops.formulas import formula_for
from opgauge.ops.op import Op
from opgauge.ops.probes import as_taken
from opgauge.ops.quirks import QUIRKS
from opgauge.ops.registry import find_op
from opgauge.worker.writing import phrasing
from opgauge.worker.writing.phrasing import Phrase


@dataclass(frozen=True)
class Port:
    op: str
    frameworks: tuple[str, str]
    phrases: tuple[Phrase, Phrase]
    difference: Difference | None
    reasons: list[str]
    """For the difference. Without one, what differs on other inputs than those tried."""
    code: str | None
    """A function of the op's name in the target, which gave the source's values and gradients."""
    inputs_tried: int
    kink: tuple[float, float] | None
    """The slopes of the source and of the matching call at a kink, if they differ."""
    has_gradients: bool
    """Whether both frameworks take them. If not, only values were compared."""
    behind: "tuple[str, Port] | None" = None
    """An activation whose logits either side's loss finds, and the port of the two together."""

    @property
    def matching(self) -> str | None:
        """The code with its function named `call`, for a script that runs it."""
        return self.code and self.code.replace(f"def {self.op}(", "def call(")


def port(op: str, source: str, target: str, params: Mapping[str, Any] | None = None) -> Port:
    """How two frameworks' usual calls differ, and the target's call that matches."""
    definition = find_op(op)
    given = _checked(definition, params or {})
    with started([Candidate(installed_backend(name)) for name in (source, target)]) as (old, new):
        for subject in (old, new):
            if not subject.worker.profile.ports:
                raise UsageError(
                    f"{subject.name} lists no usual calls, so it cannot be ported from or to"
                )
        ported = _port(definition, given, old, new)
        for activation, becomes in filter(None, (phrase.behind for phrase in ported.phrases)):
            return replace(
                ported, behind=(activation, _port(find_op(becomes), given, old, new, op))
            )
    return ported


def _checked(op: Op, params: Mapping[str, Any]) -> dict[str, Any]:
    """In the order of the op's signature."""
    weights = {*op.optional, *op.companions} - {op.labels}
    given = {k: v if k in weights else checked_param(op, k, v) for k, v in params.items()}
    return {name: given[name] for name in op.signature.parameters if name in given}


def _port(op: Op, given: Mapping[str, Any], old: Subject, new: Subject, behind: str = "") -> Port:
    request = replace(request_for(op, given), behind=behind)
    meant, usual = (subject.worker.ask(phrasing.obvious, request) for subject in (old, new))
    if meant.lacking:
        raise UsageError(
            f"{meant.expression} in {old.name} has no {' or '.join(meant.lacking)} to port"
        )
    formula = formula_for(op.name, meant.params, meant.quirks)
    # Where the source has no call, the op's formula says what is meant.
    sources = (
        [meant.source]
        if meant.source
        else old.worker.ask(phrasing.translations, request, meant, formula)
    )
    if not sources:
        raise UsageError(
            f"there is nothing to port: {old.name} lists no usual call for {op.name}, "
            "and opgauge has no short formula for it there"
        )
    tried = (trial_by(old, sources[-1], op, meant.params, t) for t in _inputs(op, given, meant))
    trials = [trial for trial in tried if trial]
    if not trials:
        raise UsageError(f"in {old.name}, this call gave no finite result to compare with")
    differs = difference(new, usual.source, trials) if usual.source else None
    programs = new.worker.ask(phrasing.translations, request, meant, formula)
    code = next((program for program in programs if not difference(new, program, trials)), None)
    kink = code and slopes_at_kink(op, meant.params, trials[0], (old, sources[-1]), (new, code))
    reasons = _reasons((old.name, meant), (new.name, usual), differs) if usual.source else []
    return Port(
        op.name,
        (old.name, new.name),
        (meant, usual),
        differs,
        reasons,
        code,
        len(trials),
        kink or None,
        old.worker.profile.differentiates and new.worker.profile.differentiates,
    )


def _inputs(op: Op, given: Mapping[str, Any], meant: Phrase) -> list[dict[str, Array]]:
    """The first ones leave out what the source does unasked, such as ignoring a label."""
    stated = {k: v for k, v in meant.params.items() if v is not None}
    asked = {k: v for k, v in stated.items() if k in given or k not in op.opt_in}
    inputs = [*probes(op, asked, [MODERATE]), *probes(op, stated, [LARGE, EXTREME])]
    return [as_taken(tensors, meant.quirks) for tensors in inputs]


def _reasons(
    source: tuple[str, Phrase], target: tuple[str, Phrase], differs: Difference | None
) -> list[str]:
    (old, meant), (new, usual) = source, target
    reasons = [f"{new}'s call has no {name}" for name in usual.lacking]
    for name, value in usual.params.items():
        theirs = meant.params[name]
        if name in (*usual.lacking, "reduction") or theirs in (value, None):
            continue
        if value is None:
            reasons.append(f"{old} leaves out labels of {theirs} ({name}), and {new} does not")
        else:
            what = "tanh approximation: approximate" if name == "approximate" else name
            reasons.append(
                f"{what.replace('_', ' ')} is {value} in {new}, not {theirs} as in {old}"
            )
    if not differs:
        reasons = []
    for (name, phrase), other in ((target, meant), (source, usual)):
        quirks = (QUIRKS[quirk] for quirk in phrase.quirks if quirk not in other.quirks)
        reasons += [f"in {name}, {each.description}" for each in quirks if differs or each.subtle]
    if differs and not reasons:
        return ["no named convention explains it; one of the two loses accuracy here"]
    return reasons

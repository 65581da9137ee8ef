"""Gives a verdict on each quantity of an outcome. Every command judges through this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opgauge.core.arrays import Array, blocks
from opgauge.core.faults import SIDE_EFFECTS, Fault, Kind, Verdict
from opgauge.core.quantities import Quantity
from opgauge.judge.chunks import read
from opgauge.judge.clues import Clue
from opgauge.judge.excerpt import Reading
from opgauge.judge.form import faults_of_form
from opgauge.judge.measurement import Measurement
from opgauge.judge.symptoms import looseness, wrongness
from opgauge.judge.trial import Trial
from opgauge.judge.truncation import truncated
from opgauge.judge.truth import Truth
from opgauge.worker.call import Outcome

Conventions = Sequence[str | None]
"""Those that a subject may follow, in turn. None is the mathematics."""
Excerpts = dict[str | None, list[Measurement]]
"""By convention, those of a large result that are known already."""


@dataclass
class Judgement:
    """The verdict on one quantity. `element`, `expected`, `got` and `ulps` are the worst one's."""

    verdict: Verdict
    cause: str = ""
    kind: Kind = Kind.NONE
    """Of the fault that `cause` tells of, or of the reason why nothing was judged."""
    clue: Clue = Clue.NONE
    budget_used: float = math.nan
    ulps: float = math.nan
    expected: float = math.nan
    got: float = math.nan
    element: int = -1
    upstream: int = 0
    failed: int = 0
    """How many elements are past the budget."""
    inaccuracy: float = math.nan
    """The error that hardware and luck cannot explain, in units of the accurate bound."""
    kink: float = math.nan
    """The slope that was chosen at a kink."""
    convention: str = ""
    width: float = math.nan
    """Of a reference's budget: its median, as a share of the result."""

    @property
    def gravity(self) -> tuple[int, float]:
        return -self.verdict.rank, self.budget_used


def judge(
    trial: Trial,
    outcome: Outcome,
    quantity: Quantity,
    conventions: Conventions = (None,),
    known: Excerpts | None = None,
) -> Judgement:
    failure, arrays = outcome.failure_of(quantity), outcome.arrays.get(quantity, [])
    if failure and failure.kind == Kind.GAVE_UP:
        return _without_numbers(Verdict.ERROR, failure)
    if failure and failure.kind == Kind.UNSUPPORTED and not arrays:
        return Judgement(Verdict.UNSUPPORTED, str(failure), failure.kind)
    if trial.undefined:
        return _undefined(trial, failure, arrays)
    if not (arrays or failure):
        return Judgement(Verdict.UNSUPPORTED, str(Fault(Kind.NO_GRADIENTS)), Kind.NO_GRADIENTS)
    if _is_missing(trial, outcome, quantity):
        missing = Fault(Kind.MISSING_GRADIENT, " or ".join(q.name for q in trial.may_lack))
        return Judgement(Verdict.UNSUPPORTED, str(missing), missing.kind)
    if quantity not in (forms := trial.forms(conventions[0])):
        lack = f"the convention {conventions[0]} has no answer here"
        return Judgement(Verdict.UNSUPPORTED, lack, Kind.NO_ANSWER)
    faults = faults_of_form(forms, outcome, quantity)
    if faults and faults[0].kind not in SIDE_EFFECTS:
        return _without_numbers(Verdict.ERROR if faults[0] is failure else Verdict.WRONG, faults[0])
    judgement, _ = by_conventions(trial, quantity, arrays, conventions, known)
    if faults and judgement.verdict != Verdict.WRONG:
        return _without_numbers(Verdict.WRONG, faults[0])
    if trial.is_simulated:
        own = trial.truths()[quantity]
        if judgement.verdict != Verdict.WRONG and all(truth.is_blunt for truth in own):
            is_finite = np.isfinite(own[0].value).any()
            why = str(Fault(Kind.BLUNT)) if is_finite else "the reference is not finite in float64"
            judgement = Judgement(Verdict.UNSUPPORTED, why, Kind.BLUNT)
        judgement.width = own[0].width
    return judgement


def _is_missing(trial: Trial, outcome: Outcome, quantity: Quantity) -> bool:
    """A framework gives zeros for a gradient that a function leaves out, or else raises."""
    if not (quantity.is_gradient and trial.may_lack):
        return False
    failure, arrays = outcome.gradient_failure, outcome.arrays.get(quantity, [])
    if failure:
        return failure.kind == Kind.RAISES
    return quantity in trial.may_lack and bool(arrays) and not any(map(np.any, arrays))


def by_conventions(
    trial: Trial,
    quantity: Quantity,
    arrays: list[Array],
    conventions: Conventions,
    known: Excerpts | None = None,
) -> tuple[Judgement, list[Measurement]]:
    """By the first that passes, or else by the one that comes nearest."""
    if not arrays[0].size:
        return Judgement(Verdict.ACCURATE, budget_used=0, ulps=0, inaccuracy=0), []
    tried = []
    with np.errstate(all="ignore"):
        for convention in (each for each in conventions if quantity in trial.forms(each)):
            measured = _measured(trial, quantity, arrays, convention, known)
            worst = max(map(verdict_on, measured), key=lambda judgement: judgement.gravity)
            if worst.verdict != Verdict.WRONG:
                return worst, measured
            if trial.refine(worst.budget_used, worst.failed / arrays[0].size):
                return by_conventions(trial, quantity, arrays, conventions)
            tried.append((worst, measured))
    return min(tried, key=lambda each: each[0].failed)


def _measured(
    trial: Trial,
    quantity: Quantity,
    arrays: list[Array],
    convention: str | None,
    known: Excerpts | None,
) -> list[Measurement]:
    if known and convention in known:
        return known[convention]
    read(trial, convention, [reading := Reading(quantity, arrays)])
    measurements = reading.measurements()
    if known is not None and trial.is_large:
        known[convention] = measurements
    return measurements


def verdict_on(measured: Measurement) -> Judgement:
    truth = measured.truth
    found = Judgement(Verdict.ACCURATE, budget_used=float(measured.used.max()))
    if (cut := truncated(measured)).size and np.isin(measured.wrong, cut).all():
        worst = int(cut[measured.ulps_at(cut).argmax()])
        found.verdict, found.inaccuracy = Verdict.WRONG, math.inf
        found.failed = measured.whole.cut if measured.whole else cut.size
        found.kind, found.clue = Kind.TRUNCATED, Clue.TRUNCATION
        found.budget_used = 2 * float(measured.ulps_at(worst))  # of the half ulp that rounding has
    elif not found.budget_used <= 1:
        worst = measured.worst
        found.verdict, found.failed, found.inaccuracy = Verdict.WRONG, measured.failed, math.inf
        found.kind = next(kind for kind, has in measured.kinds(worst).items() if has)
        found.clue = wrongness(measured)
    else:
        inexactness = measured.inexactness
        worst = int(inexactness.argmax())
        if inexactness[worst] > 1:
            found.verdict, found.clue = Verdict.LOOSE, looseness(measured, worst)
        found.inaccuracy = float(np.fmax.reduce(measured.inaccuracies, initial=0))
    found.cause, found.upstream = found.clue.sentence, measured.backward_pass
    found.element, found.ulps = int(measured.places_of(worst)), float(measured.ulps_at(worst))
    found.expected, found.got = float(truth.value[worst]), float(measured.got[worst])
    found.kink, found.convention = _chosen_slope(truth, measured.got), measured.convention or ""
    return found


def _chosen_slope(truth: Truth, got: Array) -> float:
    if not truth.kink:
        return math.nan
    clearest = truth.clearest_kink
    return float(f"{got[clearest] / np.asarray(truth.kink.unit)[clearest]:.2g}") + 0.0


def _without_numbers(verdict: Verdict, fault: Fault) -> Judgement:
    inaccuracy = math.inf if verdict == Verdict.WRONG else math.nan
    return Judgement(verdict, str(fault), fault.kind, budget_used=math.inf, inaccuracy=inaccuracy)


def _undefined(trial: Trial, failure: Fault | None, arrays: list[Array]) -> Judgement:
    if trial.is_simulated:
        return Judgement(Verdict.UNDEFINED, trial.undefined, Kind.NO_ANSWER)
    expect = trial.case.spec.expect
    kind = Kind.DECLARED_UNDEFINED if expect and expect.undefined else Kind.NO_ANSWER
    first = math.nan
    if failure:
        behaviour = str(failure)
    elif arrays[0].size == 0:
        behaviour = "returns an empty array"
    elif any(np.isnan(block.astype(np.float64)).any() for _, block in blocks(arrays[0])):
        behaviour = "returns NaN"
    else:
        first = float(arrays[0].flat[:1].astype(np.float64)[0])
        behaviour = f"silently returns {first:.6g}"
    return Judgement(Verdict.UNDEFINED, f"{trial.undefined}: {behaviour}", kind, got=first)

"""A reproducer for a row of the results table."""

from collections.abc import Sequence
from dataclasses import replace

from opgauge.cases.case import Case, Cases
from opgauge.commands.repro.shrink import Failure, shrunk
from opgauge.core.errors import OpgaugeError, UsageError
from opgauge.core.faults import DEATHS, FAULTY, Verdict
from opgauge.core.quantities import Quantity
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.results.findings import Finding
from opgauge.results.rows import ResultRow
from opgauge.worker.writing.script import Claim, script

_THOROUGH = 120
# Every stored run carries reproducers for its report, so these must be cheap.
_QUICK = 1
_MOST_STORED = 120
_MOST_STORED_ELEMENTS = 140_000
_LONGEST_STORED = 5000


def reproducer(
    subject: Subject, case: Case, row: ResultRow, seed: int, attempts: int = _THOROUGH
) -> str:
    quantity = Quantity.parse(row.quantity)
    trial = Trial(case, row.dtype, seed, gradients=quantity.is_gradient)
    failure = Failure.of(subject, trial, quantity)
    if (verdict := failure.judgement.verdict) not in (*FAULTY, Verdict.LOOSE):
        raise UsageError(f"{case.name} is now {verdict}; there is nothing to show")
    failure = shrunk(failure, attempts)
    if len(failure.upstream) > 1:
        raise UsageError("it fails only with upstreams for several outputs, and a script has one")
    trial, judgement = failure.trial, failure.judgement
    truth = trial.truths(judgement.convention or None)[quantity][judgement.upstream]
    heading = f"{row.op} on {row.backend}, {quantity}, {row.dtype}"
    claim = Claim(
        heading, quantity, truth.shape, truth.format.name, judgement.cause, judgement.kind
    )
    if (element := judgement.element) >= 0:
        bounds = truth.accurate if judgement.verdict == Verdict.LOOSE else truth.budget
        claim = replace(
            claim,
            cause=row.explanation,
            element=element,
            expected=judgement.expected,
            tolerance=float(bounds[element]),
            overflows=abs(judgement.expected) > truth.format.max,
        )
    call = replace(trial.call(subject.named), upstreams=(failure.upstream,))
    return subject.worker.ask(script, call, claim)


def quick_reproducers(
    findings: Sequence[Finding], subjects: Sequence[Subject], cases: Cases, seed: int
) -> dict[str, str]:
    """By finding, a script that is short without much shrinking, where there is one."""
    by_name = {subject.name: subject for subject in subjects}
    scripts = {}
    for finding in findings[:_MOST_STORED]:
        row = finding.simplest
        if row.kind in DEATHS or row.size > _MOST_STORED_ELEMENTS:
            continue
        try:
            text = reproducer(by_name[row.backend], cases[row.op, row.case], row, seed, _QUICK)
        except OpgaugeError:
            continue  # the report gives the command instead
        if len(text) <= _LONGEST_STORED:
            scripts[finding.id] = text
    return scripts

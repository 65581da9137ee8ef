"""A reproducer for a row of the results table."""

from collections.abc import Sequence
from dataclasses import replace

from opgauge.cases.case import Case, Cases
from opgauge.commands.repro.shrink import shrunk
from opgauge.core.errors import OpgaugeError, UsageError
from opgauge.core.faults import DEATHS, FAULTY, Kind, Verdict
from opgauge.engine.causes import attempt_at
from opgauge.engine.subjects import Subject
from opgauge.judge.clues import Clue
from opgauge.results.findings import Finding
from opgauge.results.rows import ResultRow
from opgauge.worker.writing.script import Claim, script

_SHOWN_BY_GUARDS = (Clue.STRAY_LOAD, Clue.STRIDE_ZERO, Clue.STRIDED)
_THOROUGH = 120
# Every stored run carries reproducers for its report, so these must be cheap.
_QUICK = 1
_MOST_STORED = 120
_MOST_STORED_ELEMENTS = 140_000
_LONGEST_STORED = 5000


def reproducer(
    subject: Subject, case: Case, row: ResultRow, seed: int, attempts: int = _THOROUGH
) -> str:
    failing = attempt_at(subject, case, row, seed)
    if (verdict := failing.judgement.verdict) not in (*FAULTY, Verdict.LOOSE):
        raise UsageError(f"{case.name} is now {verdict}; there is nothing to show")
    # A script needs the guard values only if they are what shows the fault.
    needs_guard = row.kind == Kind.STRAY_STORE or row.clue in _SHOWN_BY_GUARDS
    failing = shrunk(failing, attempts)
    if len(failing.upstream) > 1:
        raise UsageError("it fails only with upstreams for several outputs, and a script has one")
    trial, quantity, judgement = failing.trial, failing.quantity, failing.judgement
    element, backward_pass = judgement.element, judgement.upstream
    if element >= 0 and failing.fails and failing.evidence.mildest.element >= 0:
        element, backward_pass = (
            failing.evidence.mildest.element,
            failing.evidence.mildest.backward_pass,
        )
    truth = trial.truths(judgement.convention or None)[quantity][backward_pass]
    heading = f"{row.where}, {quantity}, {row.dtype}"
    claim = Claim(
        heading, quantity, truth.shape, truth.format.name, judgement.cause, judgement.kind
    )
    if element >= 0:
        bounds = truth.accurate if judgement.verdict == Verdict.LOOSE else truth.budget
        claim = replace(
            claim,
            cause=row.explanation,
            element=element,
            expected=float(truth.value[element]),
            tolerance=float(bounds[element]),
            overflows=abs(truth.value[element]) > truth.format.max,
            is_recorded=row.clue == Clue.TRAINING,
        )
    call = trial.call(subject.named)
    call = replace(
        call, upstreams=call.upstreams[backward_pass:], guard=call.guard if needs_guard else None
    )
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

"""A reproducer for a row of the results table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opgauge.cases.case import Case, Cases
from opgauge.commands.repro.shrink import shrunk
from opgauge.core.errors import OpgaugeError, UsageError
from opgauge.core.faults import DEATHS, FAULTY, Kind, Verdict
from opgauge.engine.causes import attempt_at
from opgauge.engine.subjects import Subject, side_by_side
from opgauge.judge.clues import Clue
from opgauge.results.findings import Finding
from opgauge.results.rows import ResultRow
from opgauge.worker.call import Call
from opgauge.worker.writing.script import Claim, script

_SHOWN_BY_GUARDS = (Clue.STRAY_LOAD, Clue.STRIDE_ZERO, Clue.STRIDED)
_THOROUGH = 120
# Every stored run carries reproducers for its report, so these must be cheap.
_QUICK = 1
_MOST_STORED = 120
_MOST_STORED_ELEMENTS = 140_000
_LONGEST_STORED = 5000


def reproducer(subject: Subject, case: Case, row: ResultRow, seed: int) -> str:
    return subject.ask(script, *_shown(subject, case, row, seed, _THOROUGH))


def _shown(
    subject: Subject, case: Case, row: ResultRow, seed: int, attempts: int
) -> tuple[Call, Claim]:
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
    return call, claim


def quick_reproducers(
    findings: Sequence[Finding], subjects: Sequence[Subject], cases: Cases, seed: int
) -> dict[str, str]:
    """By finding, a script that is short without much shrinking, where there is one."""
    by_name = {subject.name: subject for subject in subjects}

    def short_script(finding: Finding) -> str:
        row = finding.simplest
        if row.kind in DEATHS or row.size > _MOST_STORED_ELEMENTS:
            return ""
        subject = by_name[row.backend]
        try:
            call, claim = _shown(subject, cases[row.op, row.case], row, seed, _QUICK)
            text = subject.ask(script, call, claim) if _may_be_short(call) else ""
        except OpgaugeError:
            return ""  # the report gives the command instead
        return text if len(text) <= _LONGEST_STORED else ""

    chosen = findings[:_MOST_STORED]
    scripts = zip(chosen, side_by_side(subjects, short_script, chosen), strict=True)
    return {finding.id: text for finding, text in scripts if text}


def _may_be_short(call: Call) -> bool:
    """A script spells out each distinct number of a tensor, with a comma and a space."""
    with np.errstate(invalid="ignore"):  # of signalling NaNs
        distinct = [np.unique(array.astype(np.float64)).size for array in call.tensors.values()]
    return 3 * sum(distinct) <= _LONGEST_STORED

"""A reproducer for a row of the results table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from opgauge.cases.case import Case, Cases
from opgauge.commands.repro.shrink import Failure, shrunk
from opgauge.core.errors import OpgaugeError, UsageError
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.results.findings import Finding
from opgauge.worker.writing.script import Claim, script

_THOROUGH = 120
# Every stored run carries reproducers for its report, so these must be cheap.
_QUICK = 1
_MOST_STORED = 120
_MOST_STORED_ELEMENTS = 140_000
_LONGEST_STORED = 5000


def reproducer(
    subject: Subject, case: Case, row: Mapping[str, Any], seed: int, attempts: int = _THOROUGH
) -> str:
    quantity = row["quantity"]
    trial = Trial(case, row["dtype"], seed, gradients=quantity != "value")
    failure = Failure.of(subject, trial, quantity)
    if failure.judgement.verdict not in ("wrong", "error", "loose"):
        raise UsageError(
            f"{case.name} is now {failure.judgement.verdict}; there is nothing to show"
        )
    failure = shrunk(failure, attempts)
    trial, judgement = failure.trial, failure.judgement
    truths = trial.truths(judgement.convention or None)
    assert truths
    truth = truths[quantity][judgement.upstream]
    claim = Claim(
        f"{row['op']} on {row['backend']}, {quantity}, {row['dtype']}",
        quantity,
        truth.shape,
        row["reason"] if row["known"] and judgement.element >= 0 else judgement.cause,
    )
    if (element := judgement.element) >= 0:
        bounds = truth.accurate if judgement.verdict == "loose" else truth.budget
        claim = replace(
            claim,
            cause=row["reason"] if row["known"] else row["cause"],
            element=element,
            expected=judgement.expected,
            tolerance=float(bounds[element]),
            overflows=abs(judgement.expected) > trial.format.max,
        )
    call = trial.call(subject.named)
    if failure.upstream is not None:
        call = replace(call, upstreams=(failure.upstream,))
    return subject.worker.ask(script, call, claim)


def quick_reproducers(
    findings: Sequence[Finding], subjects: Sequence[Subject], cases: Cases, seed: int
) -> dict[str, str]:
    """By finding, a script that is short without much shrinking, where there is one."""
    by_name = {subject.name: subject for subject in subjects}
    scripts = {}
    for finding in findings[:_MOST_STORED]:
        row = finding.simplest
        if row["cause"].startswith(("hangs", "crashes")) or row["size"] > _MOST_STORED_ELEMENTS:
            continue
        try:
            text = reproducer(
                by_name[row["backend"]], cases[row["op"], row["case"]], row, seed, _QUICK
            )
        except OpgaugeError:
            continue  # the report gives the command instead
        if len(text) <= _LONGEST_STORED:
            scripts[finding.id] = text
    return scripts

"""Keeps every worker busy, while each truth is computed once and memory stays bounded."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future

from opgauge.cases.selection import Job
from opgauge.engine.records import record
from opgauge.engine.session import Record
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.worker.call import Call, Outcome

# How far the fastest worker may run ahead of the slowest.
_MOST_TRIALS = 128
_MOST_ELEMENTS = 1_500_000

_Pending = tuple[Trial, list[tuple[Subject, Call, Future[Outcome]]]]


def records_of(
    subjects: Sequence[Subject], jobs: Iterable[Job], seed: int, gradients: bool = True
) -> Iterator[Record]:
    """A record for each job, in order."""
    gradients &= any(subject.worker.profile.differentiates for subject in subjects)
    pending: deque[_Pending] = deque()

    def must_finish_oldest() -> bool:
        elements = sum(trial.lead.size for trial, _ in pending)
        is_ready = all(future.done() for *_, future in pending[0][1])
        return is_ready or len(pending) >= _MOST_TRIALS or elements >= _MOST_ELEMENTS

    def finish_oldest() -> Record:
        trial, attempts = pending.popleft()
        return record(trial, [(subject, call, f.result()) for subject, call, f in attempts])

    for case, dtype in jobs:
        trial = Trial(case, dtype, seed, gradients=gradients)
        calls = [(subject, trial.call(subject.named)) for subject in subjects]
        pending.append((trial, [(subject, call, subject.submit(call)) for subject, call in calls]))
        del trial, calls  # or a large trial would still be held while the next is drawn
        while pending and must_finish_oldest():
            yield finish_oldest()
    while pending:
        yield finish_oldest()

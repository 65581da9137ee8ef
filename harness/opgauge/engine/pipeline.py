"""Keeps every worker busy, while each truth is computed once and memory stays bounded."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from opgauge.cases.selection import Job
from opgauge.core.arrays import reuse_freed_pages
from opgauge.engine.process import Worker
from opgauge.engine.records import record
from opgauge.engine.session import Record
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.worker.call import Call, Outcome

# What is sent to the workers at once.
_BATCH_TRIALS = 32
_BATCH_ELEMENTS = 300_000
# How far the fastest worker may run ahead of the slowest.
_MOST_TRIALS = 256
_MOST_ELEMENTS = 1_500_000


class _Pending(NamedTuple):
    trial: Trial
    attempts: list[tuple[Subject, Call, Future[Outcome]]]

    def is_ready(self) -> bool:
        return all(future.done() for *_, future in self.attempts)

    def finished(self) -> Record:
        return record(
            self.trial, [(subject, call, f.result()) for subject, call, f in self.attempts]
        )


def records_of(
    subjects: Sequence[Subject], jobs: Iterable[Job], seed: int, gradients: bool = True
) -> Iterator[Record]:
    """A record for each job, in order."""
    reuse_freed_pages()
    gradients &= any(subject.worker.profile.differentiates for subject in subjects)
    trials = (Trial(case, dtype, seed, gradients=gradients) for case, dtype in jobs)
    at_once = _BATCH_TRIALS if any(isinstance(s.worker, Worker) for s in subjects) else 1
    pending: deque[_Pending] = deque()

    def is_full() -> bool:
        elements = (each.trial.size for each in pending)
        return len(pending) >= _MOST_TRIALS or sum(elements) >= _MOST_ELEMENTS

    while batch := _next_batch(trials, at_once):
        pending.extend(_submitted(subjects, batch))
        del batch  # or a large trial would still be held while the next is drawn
        while pending and (pending[0].is_ready() or is_full()):
            yield pending.popleft().finished()
    while pending:
        yield pending.popleft().finished()


def _next_batch(trials: Iterator[Trial], most: int) -> list[Trial]:
    batch, elements = [], 0
    for trial in trials:
        batch.append(trial)
        elements += trial.size
        if len(batch) == most or elements >= _BATCH_ELEMENTS:
            break
    return batch


def _submitted(subjects: Sequence[Subject], trials: Sequence[Trial]) -> list[_Pending]:
    pending = [_Pending(trial, []) for trial in trials]
    for subject in subjects:
        calls = [trial.call(subject.named) for trial in trials]
        for each, call, future in zip(pending, calls, subject.submit_all(calls), strict=True):
            each.attempts.append((subject, call, future))
    return pending

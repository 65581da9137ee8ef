"""The things on trial: backends, or a user's function on one of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from opgauge.cases.options import Signature
from opgauge.core.errors import Unavailable
from opgauge.engine.candidate import Candidate, cores
from opgauge.engine.process import InProcess, Worker
from opgauge.judge.trial import Trial
from opgauge.ops.op import Op
from opgauge.ops.registry import find_op
from opgauge.worker.call import Call, Outcome

T = TypeVar("T")
Item = TypeVar("Item")
_JOBS_FOR_A_TWIN = 100
"""Fewer do not pay for another import of the framework."""


@dataclass
class Subject:
    worker: Worker | InProcess
    named: frozenset[str] | None = None
    """The parameters that a user's function takes by keyword; None for a backend's own ops."""
    intended: str | None = None
    """The convention that the user says is meant."""
    suspected: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """By op and dtype, the conventions that no wrong result has yet ruled out."""
    takes_gradients: bool = True
    may_resize: bool = True
    lowest_rank: int = 2
    """What a probe must keep to, as the user's options say."""
    label: str = ""
    """Its name in the tables, where that is not the backend's."""
    reference: "Subject | None" = None
    """The user's reference, to be run in the dtype on trial."""
    is_reference: bool = False
    """Whether it is timed only for comparison, so that its faults fail nothing."""
    _twins: list["Subject"] = field(default_factory=list)
    _turns: dict[str, int] = field(default_factory=dict)
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    @property
    def name(self) -> str:
        return self.label or self.worker.backend.name

    @property
    def is_backend(self) -> bool:
        return self.named is None

    def learn_signature(self, op: Op) -> None:
        """Finds which of the op's parameters a user's function takes, if there is one."""
        if facts := self.worker.profile.function:
            self.named = Signature.of(op, facts.parameters).named

    def conventions(self, trial: Trial) -> tuple[str | None, ...]:
        """A backend is held to what its framework documents. A function may follow that, too."""
        if self.intended:
            return (self.intended,)
        documented = self.worker.backend.conventions.get(trial.op.name)
        if documented not in trial.op.conventions or trial.case.spec.via:
            return (None,)
        return (documented,) if self.is_backend else (None, documented)

    def is_composed(self, call: Call) -> bool:
        """Whether the backend builds the call from primitives, for want of a native one."""
        for step in (step for step in call.steps if step.op):
            op = find_op(step.op)
            given = {op.lead, *step.keywords, *op.in_play(dict(step.params))}
            if given.intersection(self.worker.profile.composed.get(op.name, ())):
                return True
        return False

    def submit(self, call: Call) -> Future[Outcome]:
        return self.submit_all([call])[0]

    def submit_all(self, calls: Sequence[Call]) -> list[Future[Outcome]]:
        """A worker is sent its share at once, as one that waits between calls is slower at each."""
        runners, futures = [self._runner(call.dtype) for call in calls], []
        for position, (runner, call) in enumerate(zip(runners, calls, strict=True)):
            later = range(position + 1, len(calls))
            following = [calls[i] for i in later if runners[i] is runner]
            futures.append(runner.later(runner.worker.execute, call, following))
        return futures

    def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        """As `Worker.ask`, but in its turn, so that any thread may do it."""
        return self.later(self.worker.ask, function, *arguments).result()

    def _runner(self, dtype: str) -> "Subject":
        """Programs differ by dtype, so twins that share the dtypes out compile none twice."""
        turn = self._turns.setdefault(dtype, len(self._turns))
        return (self, *self._twins)[turn % (1 + len(self._twins))]

    def spread_over_cores(self, dtypes: Sequence[str]) -> None:
        """Adds twins, if compiling for jobs in these dtypes would keep all else waiting."""
        worker = self.worker
        if not (
            isinstance(worker, Worker) and worker.backend.is_on_cpu and worker.profile.compiles
        ):
            return
        # A user's function meets two dtypes in each process, as it may keep state between them.
        shares = len(set(dtypes)) // (1 if self.is_backend else 2)
        processes = min(cores(), shares, 1 + len(dtypes) // _JOBS_FOR_A_TWIN)
        self._twins += [Subject(worker.twin()) for _ in range(processes - 1)]

    def later(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queues a request, so that workers can be busy side by side."""
        if isinstance(self.worker, Worker):
            return self._thread.submit(function, *arguments)
        done: Future[T] = Future()  # in the caller's thread, for debuggers and Ctrl-C
        done.set_result(function(*arguments))
        return done

    def describe(self) -> dict[str, Any]:
        profile = self.worker.profile
        role = "reference" if self.is_reference else "source" if profile.function else "plugin"
        return {"versions": profile.versions, "device": profile.device, role: profile.code}

    def close(self) -> None:
        for twin in self._twins:
            twin.close()
        self._thread.shutdown(wait=False, cancel_futures=True)
        if isinstance(self.worker, Worker):
            self.worker.close()


def side_by_side(
    subjects: Sequence[Subject], task: Callable[[Item], T], items: Iterable[Item]
) -> list[T]:
    """Does tasks that wait on the subjects. A lone subject may have state, so it keeps order."""
    if len(subjects) == 1:
        return list(map(task, items))
    pool = ThreadPoolExecutor(2 * len(subjects))
    try:
        return list(pool.map(task, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a call


@contextmanager
def started(
    candidates: Sequence[Candidate], left_out: dict[str, str] | None = None
) -> Iterator[list[Subject]]:
    """Starts workers side by side, and leaves none behind.

    Given `left_out`, it notes there a backend whose device turns out to be missing.
    """
    with ExitStack() as stack:
        starts = []
        for candidate in candidates:
            subject = Subject(
                candidate.worker(), label=candidate.label, is_reference=candidate.is_reference
            )
            stack.enter_context(closing(subject))
            starts.append((subject, subject.later(subject.worker.start)))
        subjects = []
        for subject, start in starts:
            try:
                start.result()
                subjects.append(subject)
            except Unavailable as reason:
                if left_out is None:
                    raise Unavailable(f"{subject.name} is missing: {reason}") from None
                left_out[subject.name] = str(reason)
        yield subjects

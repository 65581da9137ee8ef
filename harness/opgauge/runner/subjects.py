"""The things on trial: backends, or a user's function on one of them."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from opgauge.backend import Backend
from opgauge.errors import Unavailable
from opgauge.verdicts.trial import Trial
from opgauge.workers.call import Call, Outcome
from opgauge.workers.process import InProcess, Worker


@dataclass
class Subject:
    worker: Worker | InProcess
    named: frozenset[str] | None = None
    """The parameters that a user's function takes by keyword; None for a backend's own ops."""
    intended: Mapping[str, str] = field(default_factory=dict)
    """By op, the convention that the user says is meant."""
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    @property
    def name(self) -> str:
        return self.worker.backend.name

    @property
    def is_backend(self) -> bool:
        return self.named is None

    def conventions(self, trial: Trial) -> tuple[str | None, ...]:
        """A backend is held to what its framework documents. A function may follow that, too."""
        if intended := self.intended.get(trial.op.name):
            return (intended,)
        documented = self.worker.backend.conventions.get(trial.op.name)
        if not documented or trial.case.spec.via:
            return (None,)
        return (documented,) if self.is_backend else (None, documented)

    def is_composed(self, call: Call) -> bool:
        """Whether the backend builds the call from primitives, for want of a native one."""
        for step in call.steps:
            given = {"input", *step.keywords}
            given |= {name for name, value in step.params if value or name == "ignore_index"}
            if given.intersection(self.worker.profile.composed.get(step.op or "", ())):
                return True
        return False

    def submit(self, call: Call) -> Future[Outcome]:
        if isinstance(self.worker, Worker):
            return self._thread.submit(self.worker.execute, call)
        done: Future[Outcome] = Future()  # in the caller's thread, for debuggers and Ctrl-C
        done.set_result(self.worker.execute(call))
        return done

    def describe(self) -> dict[str, Any]:
        profile = self.worker.profile
        return {"versions": profile.versions, "device": profile.device}

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if isinstance(self.worker, Worker):
            self.worker.close()


class Starting:
    """Workers that start side by side, while the caller gets on with something else."""

    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._starts = [(s, s._thread.submit(s.worker.start)) for s in subjects]  # type: ignore[union-attr]

    def ready(self, left_out: dict[str, str] | None = None) -> list[Subject]:
        """Given `left_out`, it notes there a backend whose device turns out to be missing."""
        subjects = []
        for subject, start in self._starts:
            try:
                start.result()
                subjects.append(subject)
            except Unavailable as reason:
                if left_out is None:
                    raise Unavailable(f"{subject.name} is missing: {reason}") from None
                left_out[subject.name] = str(reason)
        return subjects


@contextmanager
def starting(backends: Sequence[Backend], *arguments: Any, **options: Any) -> Iterator[Starting]:
    """Starts a `Worker` for each backend, and leaves none behind."""
    with ExitStack() as stack:
        subjects = [Subject(Worker(backend, *arguments, **options)) for backend in backends]
        for subject in subjects:
            stack.callback(subject.close)
        yield Starting(subjects)

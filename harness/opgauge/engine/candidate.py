"""The recipe for a worker. This imports little, so that a command can launch one at once."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

from opgauge.adapter import Function
from opgauge.core.backend import Backend
from opgauge.core.errors import OpgaugeError, UsageError
from opgauge.engine.process import DEFAULT_TIMEOUT, InProcess, Worker
from opgauge.worker.call import InPlace

# Workers share the cores, and an idle OpenMP thread would spin on one for milliseconds.
_NO_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE"}
# Those of OpenMP and the BLAS libraries, of XLA, and of TensorFlow.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PJRT_NPROC",
    "NPROC",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
_launched: list[tuple["Candidate", Worker]] = []


@dataclass(frozen=True)
class Candidate:
    """The recipe for a subject, which can be started many times."""

    backend: Backend
    function: Function | str | None = None
    """One that is named runs in a worker, and one that is given in this process."""
    in_place: InPlace = False
    timeout: float = DEFAULT_TIMEOUT
    threads: int | None = None
    label: str = ""
    witnessed: bool = False
    """Whether its worker notes the files that the function uses."""
    is_reference: bool = False

    @property
    def name(self) -> str:
        return self.label or self.backend.name

    def worker(self) -> Worker | InProcess:
        """It is not yet started."""
        if callable(self.function):
            if self.backend.python:
                raise UsageError("for another environment, name the function as MODULE:FUNCTION")
            return InProcess(self.backend, self.function, in_place=self.in_place)
        for position, (candidate, _) in enumerate(_launched):
            if candidate == self:
                return _launched.pop(position)[1]
        limits = (
            dict.fromkeys(_THREAD_VARIABLES, str(self.threads)) if self.threads else _NO_SPINNING
        )
        return Worker(
            self.backend,
            self.function,
            in_place=self.in_place,
            witnessed=self.witnessed,
            timeout=self.timeout,
            environment=limits,
        )


def cores() -> int:
    """That this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def head_start(foresee: Callable[[], Iterable[Candidate]]) -> Iterator[None]:
    """Lets the workers that a command will need import their frameworks during its own imports."""
    with ExitStack() as stack:
        stack.callback(_launched.clear)
        workers = []
        with suppress(OpgaugeError):  # the command will say so, in its turn
            workers = [(candidate, candidate.worker()) for candidate in foresee()]
        for candidate, worker in workers:
            assert isinstance(worker, Worker)
            _launched.append((candidate, stack.enter_context(closing(worker))))
            with suppress(OpgaugeError):
                worker.launch()
        yield

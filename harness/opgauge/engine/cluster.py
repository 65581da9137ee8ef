"""Runs units of work on Dask distributed. Each Dask worker keeps its own backend processes."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from opgauge.core import VERSION
from opgauge.core.errors import BackendError, OpgaugeError, Unavailable, describe
from opgauge.engine.candidate import Candidate
from opgauge.engine.session import Record
from opgauge.engine.subjects import Subject, started

Task = tuple[Sequence[Candidate], Any]
Function = Callable[[Sequence[Subject], Any], Iterable[tuple[str, Record]]]
_CONNECT_SECONDS, _WORKER_SECONDS, _LOST_SECONDS = 10, 60, 30
_GPU = {"GPU": 1}


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._described: dict[str, Any] = {}

    @classmethod
    @contextmanager
    def at(cls, address: str | None) -> Iterator["Cluster | None"]:
        if address is None:
            yield None
            return
        try:
            from distributed import Client
        except ModuleNotFoundError:
            raise Unavailable(
                "--scheduler needs Dask; run: pip install 'dask[distributed]'"
            ) from None
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BackendError(
                f"cannot reach a scheduler at {address}: {describe(error)}"
            ) from None
        with client:
            try:
                client.wait_for_workers(1, _WORKER_SECONDS)
            except TimeoutError:
                raise BackendError(f"the scheduler at {address} has no workers") from None
            try:
                yield cls(client)
            finally:
                with suppress(Exception):  # a lost scheduler has been reported already
                    client.run(_stop_all, client.id, on_error="ignore")

    def describe(
        self, candidates: Sequence[Candidate], left_out: dict[str, str] | None
    ) -> dict[str, Any]:
        """What each backend says of itself there. Given `left_out`, it notes a missing one."""
        has_gpu = self._has_workers(gpu=True)
        for candidate in candidates:
            try:
                if not (candidate.backend.is_on_cpu or has_gpu):
                    raise Unavailable("no Dask worker was started with --resources GPU=1")
                self._described |= dict(self.run(_describe, [([candidate], None)]))
            except Unavailable as reason:
                if left_out is None:
                    raise
                left_out[candidate.name] = str(reason)
        return dict(self._described)

    def run(self, function: Function, tasks: Sequence[Task]) -> Iterator[tuple[str, Record]]:
        """Dask runs a task again if its worker is lost."""
        finished: SimpleQueue[Any] = SimpleQueue()
        waiting = {self._submit(function, *task): _needs_gpu(task[0]) for task in tasks}
        for future in waiting:
            future.add_done_callback(finished.put)
        last_served = time.monotonic()
        while waiting:
            try:
                future = finished.get(timeout=1)
            except Empty:
                if self._has_workers(gpu=any(waiting.values())):
                    last_served = time.monotonic()
                elif time.monotonic() - last_served > _LOST_SECONDS:
                    raise BackendError(
                        f"the cluster has had no workers for its tasks for {_LOST_SECONDS} s"
                    ) from None
                continue
            del waiting[future]
            yield from self._result(future)

    def _has_workers(self, gpu: bool) -> bool:
        try:
            workers = self._client.scheduler_info(n_workers=-1).get("workers", {}).values()
        except (OSError, RuntimeError) as error:
            raise BackendError(f"the scheduler was lost: {describe(error)}") from None
        return any(not gpu or worker["resources"].get("GPU") for worker in workers)

    def _submit(self, function: Function, candidates: Sequence[Candidate], units: Any) -> Any:
        task = _Task(self._client.id, function, candidates, units, dict(self._described))
        return self._client.submit(
            task, pure=False, resources=_GPU if _needs_gpu(candidates) else None
        )

    def _result(self, future: Any) -> list[tuple[str, Record]]:
        try:
            return future.result()
        except OpgaugeError:
            raise
        except Exception as error:
            raise BackendError(f"the cluster failed: {describe(error)}") from None


def _needs_gpu(candidates: Sequence[Candidate]) -> bool:
    return not all(candidate.backend.is_on_cpu for candidate in candidates)


_subjects: dict[tuple[str, int, str], tuple[Subject, ExitStack]] = {}
"""On a Dask worker: by client, thread and backend."""


@dataclass(frozen=True)
class _Task:
    client: str
    function: Function
    candidates: Sequence[Candidate]
    units: Any
    described: dict[str, Any]
    version: str = field(default_factory=lambda: VERSION)

    def __call__(self) -> list[tuple[str, Record]]:
        if self.version != VERSION:
            raise BackendError(f"a Dask worker has opgauge {VERSION}, not {self.version}")
        return list(self.function([self._subject(each) for each in self.candidates], self.units))

    def _subject(self, candidate: Candidate) -> Subject:
        key = (self.client, threading.get_ident(), candidate.name)
        if key not in _subjects:
            stack = ExitStack()
            _subjects[key] = stack.enter_context(started([candidate]))[0], stack
        subject = _subjects[key][0]
        own = subject.describe()
        if own | {"device": None} != self.described.get(candidate.name, own) | {"device": None}:
            raise BackendError(f"the Dask workers differ in the versions or code of {subject.name}")
        return subject


def _describe(subjects: Sequence[Subject], units: None) -> list[tuple[str, Any]]:
    return [(subject.name, subject.describe()) for subject in subjects]


def _stop_all(client: str) -> None:
    for key in [key for key in _subjects if key[0] == client]:
        _subjects.pop(key)[1].close()

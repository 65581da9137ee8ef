"""The harness's end of a worker: start it, ask it, and say why it died."""

import contextlib
import importlib.util
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

from opgauge.adapter import Function
from opgauge.core.arrays import is_of_ml_dtypes
from opgauge.core.backend import Backend
from opgauge.core.errors import BackendError, OpgaugeError, Unavailable, UsageError
from opgauge.core.faults import Fault, Kind
from opgauge.engine.caches import worker_environment
from opgauge.engine.patience import Patience
from opgauge.worker import serve
from opgauge.worker.call import Call, InPlace, Outcome
from opgauge.worker.host import Host, Profile
from opgauge.worker.wire import send

T = TypeVar("T")
Request = tuple[Callable[..., Any], tuple[Any, ...]]
DEFAULT_TIMEOUT = 120.0
_IMPORT_SECONDS = 20.0
"""What a start may take beyond the timeout, to import its framework."""
# Linux signals a worker when the thread that started it ends, so one lasting thread starts all.
_starter = ThreadPoolExecutor(1, "opgauge-starter")


class Died(BackendError):
    """The worker crashed, hung or was killed. The next request starts a new one."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


class Worker:
    """A backend in a process of its own."""

    def __init__(
        self,
        backend: Backend,
        function: str | None = None,
        *,
        in_place: InPlace = False,
        witnessed: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.backend, self.timeout = backend, checked_timeout(timeout)
        self._arguments = (backend, function, in_place, witnessed)
        self._patience = Patience()
        self._environment = environment or {}
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._deadline = math.inf
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._unanswered = 0
        """How many requests the process has been sent and is yet to be heard on."""
        self._scratch = function and tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.profile: Profile

    def launch(self) -> None:
        """Has the process import its framework, and does not wait for that."""
        if reason := self.backend.missing():
            raise Unavailable(reason)
        environment = {**worker_environment(self.backend), **self._environment}
        if self._scratch:  # Numba's cache does not notice an edit to a helper in another file
            environment["OPGAUGE_NUMBA_CACHE_DIR"] = environment.get("NUMBA_CACHE_DIR", "")
            environment["NUMBA_CACHE_DIR"] = self._scratch.name
        python = os.path.expanduser(self.backend.python) or sys.executable
        self._log.truncate(0)
        try:
            self._process = process = _starter.submit(
                subprocess.Popen,
                [python, serve.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                bufsize=2**18,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the harness, which stops its workers
            ).result()
        except OSError as error:
            raise BackendError(f"{self.backend.name} failed to start: {error}") from None
        threading.Thread(target=self._watch, args=[process], daemon=True).start()
        assert process.stdin
        with contextlib.suppress(OSError):  # if it has died, its reply will say how
            send(process.stdin, self._loans())
            send(process.stdin, [(Host, self._arguments)])
        self._unanswered = 1

    def start(self) -> Self:
        if not self._process:
            self.launch()
        try:
            self.profile = self._exchange([], self.timeout + _IMPORT_SECONDS)
        except (Unavailable, UsageError):
            self.stop()
            raise
        except BackendError as error:
            self.stop()
            raise BackendError(f"{self.backend.name} failed to start: {error}") from None
        return self

    def twin(self) -> "Worker":
        """Another like this one, which has started. Its own start comes with its first request."""
        backend, function, in_place, _ = self._arguments
        twin = Worker(
            backend,
            function,
            in_place=in_place,
            timeout=self.timeout,
            environment=self._environment,
        )
        twin.profile = self.profile
        return twin

    def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        """Returns `function(host, *arguments)`, run in the worker."""
        reply = self._ask([(function, arguments)])
        self._patience.survived()
        return reply

    def execute(self, call: Call, following: Sequence[Call] = ()) -> Outcome:
        """The `following` calls are sent with it, and must be the next to be executed."""
        if why := self._lack(call):
            lack = Fault(Kind.UNSUPPORTED, why)
            is_backward = call.differentiate and self.profile.differentiates
            return Outcome(value_failure=lack, gradient_failure=lack if is_backward else None)
        outcome = self._execute(call, (each for each in following if not self._lack(each)))
        if not outcome.device_failed and not call.native:
            self._patience.survived()
        return outcome

    def _lack(self, call: Call) -> str:
        """What is known to be missing, so that the tensors need not be sent."""
        if not self.profile.has_bfloat16 and (names := list(filter(is_of_ml_dtypes, call.dtypes))):
            return f"for {names[0]}, {self.backend.lacks('ml_dtypes')}"
        own = () if self.profile.function or call.source else call.steps
        absent = (step.op for step in own if step.op and step.op not in self.profile.ops)
        return next((f"the backend has no {op}" for op in absent), "")

    def _execute(self, call: Call, following: Iterable[Call] = ()) -> Outcome:
        try:
            outcome = self._ask((Host.execute, (each,)) for each in chain([call], following))
        except Died as death:
            if not (call.differentiate and self.profile.differentiates):
                return Outcome(value_failure=death.fault, device_failed=True)
            # The backward pass may be the one at fault, and must not take the value with it.
            forward = self._execute(call.forward_only())
            if forward.value_failure and forward.value_failure.kind == Kind.GAVE_UP:
                forward.value_failure = death.fault
            return replace(forward, gradient_failure=death.fault, device_failed=True)
        if outcome.device_failed:
            self._patience.died(outcome.value_failure or outcome.gradient_failure)
            self.stop()
        return outcome

    def _ask(self, requests: Iterable[Request]) -> Any:
        """The reply to the first."""
        if self._patience.exhausted:
            raise Died(self._patience.exhausted)
        if self._process is None or (not self._unanswered and self._process.poll() is not None):
            self._restart()
        start = time.monotonic()
        try:
            reply = self._exchange(requests, self.timeout)
        except Died as death:
            self._patience.lost_seconds += time.monotonic() - start
            self._patience.died(death.fault)
            raise
        self._patience.useful_seconds += time.monotonic() - start
        return reply

    def _restart(self) -> None:
        start, code = time.monotonic(), self.profile.code
        self.stop()
        self.start()
        self._patience.lost_seconds += time.monotonic() - start
        if self.profile.code != code:
            self.close()
            raise BackendError(f"the code on {self.backend.name} was edited during the run")

    def stop(self) -> None:
        process, self._process, self._unanswered = self._process, None, 0
        if process:
            _kill(process)
            with contextlib.suppress(OSError, ValueError), process:
                pass  # closes the pipes and reaps it

    def close(self) -> None:
        """Stops for good. It may be called from any thread."""
        self._closed = True
        self.stop()
        self._log.close()
        if self._scratch:
            self._scratch.cleanup()

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        """Kills a worker that is past its deadline, and the children of one that has died."""
        while self._process is process:
            if time.monotonic() > self._deadline or process.poll() is not None:
                _kill(process)
                return
            time.sleep(0.2)

    def _loans(self) -> tuple[list[str], dict[str, str], dict[str, str]]:
        """The import path, or else the packages that another environment borrows."""
        if not self.backend.python:
            return [entry for entry in sys.path if entry], {}, {}
        adapter_package = self.backend.adapter.partition(":")[0].partition(".")[0]
        return [], _folders("opgauge", adapter_package), _folders("pluggy")

    def _exchange(self, requests: Iterable[Request], timeout: float) -> Any:
        """Reads the next reply. While one is due, the requests have been sent already."""
        process = self._process
        if self._closed or not (process and process.stdin and process.stdout):
            raise BackendError("the worker was stopped")
        self._deadline = deadline = time.monotonic() + timeout
        try:
            if not self._unanswered:
                send(process.stdin, sent := list(requests))
                self._unanswered = len(sent)
            reply = pickle.load(process.stdout)
            self._unanswered -= 1
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            hung = time.monotonic() > deadline
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            self.stop()
            if hung:
                raise Died(Fault(Kind.HANGS, f"no answer in {timeout:g} s")) from None
            cause = _death(process.returncode) + self._last_words()
            raise Died(Fault(Kind.CRASHES, cause)) from None
        finally:
            self._deadline = math.inf
        if isinstance(reply, OpgaugeError):
            raise reply
        return reply

    def _last_words(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 20_000))
        of_last_request = self._log.read().rpartition(serve.NEXT_REQUEST)[2]
        printed, _, stack = of_last_request.decode(errors="replace").partition("Fatal Python")
        lines = [line.strip() for line in printed.splitlines() if line.strip()][-1:]
        lines += [line.strip() for line in stack.splitlines() if line.startswith("  File")][:1]
        return f" ({'; '.join(lines)[:300]})" if lines else ""


class InProcess:
    """A backend in the caller's process, where closures and debuggers work."""

    def __init__(self, backend: Backend, function: Function, *, in_place: InPlace = False) -> None:
        self.backend = backend.required()
        self._host = Host(backend, function, in_place)
        self.profile = self._host.profile()

    def start(self) -> Self:
        return self

    def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(self._host, *arguments)

    def execute(self, call: Call, following: Sequence[Call] = ()) -> Outcome:
        return self._host.execute(call)


def checked_timeout(timeout: float) -> float:
    if not 0 < timeout < math.inf:
        raise UsageError(f"the timeout should be a number of seconds above 0, not {timeout}")
    return timeout


def _folders(*packages: str) -> dict[str, str]:
    folders = {}
    for package in packages:
        spec = importlib.util.find_spec(package)
        if spec and spec.origin:
            folders[package] = str(Path(spec.origin).parents[bool(spec.submodule_search_locations)])
    return folders


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kills a worker, and the compilers that it has started."""
    if os.name == "posix":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _death(status: int) -> str:
    if status >= 0:
        return f"the process exited with status {status}"
    if -status == signal.SIGKILL:
        return "the process was killed (SIGKILL), as happens when memory runs out"
    return f"{signal.strsignal(-status)} ({signal.Signals(-status).name})"

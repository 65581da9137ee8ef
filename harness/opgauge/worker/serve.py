"""A worker process. It is run by path, as its environment need not have opgauge installed."""

import ctypes
import faulthandler
import gc
import importlib.machinery
import importlib.util
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

NEXT_REQUEST = b"\x1e\n"
"""Divides the log, so that a death is not put down to what an earlier request printed."""
_PR_SET_PDEATHSIG = 1
_YOUNG_OBJECTS = 20_000
"""Between two collections. Tracing a JAX function makes about so many."""


class Lender:
    """Finds a few top-level packages in the harness's environment, and nothing else of it."""

    def __init__(self, folders: dict[str, str]) -> None:
        self.folders = folders

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.folders:
            return None
        return importlib.machinery.PathFinder.find_spec(name, [self.folders[name]])


def take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Moves the messages off the standard streams, where a kernel may print."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def each_request(pipe: IO[bytes]) -> Iterator[Any]:
    """They come several at a time, so that the worker need not wait between them."""
    while pipe.peek(1):  # type: ignore[attr-defined]
        yield from pickle.load(pipe)


def main() -> None:
    gc.disable()  # imports leave little garbage, and looking for it takes a sixth of their time
    requests, replies = take_pipes()
    faulthandler.enable(all_threads=False)
    if sys.platform == "linux":  # die with the harness, even in the middle of a kernel that hangs
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    path, own, spare = pickle.load(requests)
    sys.path[:] = path or [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    sys.meta_path.insert(0, Lender(own))
    sys.meta_path.append(Lender(spare))

    from opgauge.core.errors import BackendError, OpgaugeError, Unavailable, describe

    if not importlib.util.find_spec("numpy"):
        install = f"{sys.executable} -m pip install numpy"
        pickle.dump(Unavailable(f"numpy is not installed; run: {install}"), replies)
        return replies.flush()

    from opgauge.worker.host import Host
    from opgauge.worker.provenance import distrust_bytecode
    from opgauge.worker.wire import send

    host, process = None, os.getpid()
    log = os.dup(2)  # a kernel may close or redirect its own
    for function, arguments in each_request(requests):
        with suppress(OSError):  # a full disk is no fault of the call
            os.write(log, NEXT_REQUEST)
        try:
            if function is Host:
                distrust_bytecode(but=arguments[0].requires)
                host = Host(*arguments)
                reply = host.profile()
                gc.freeze()  # or every collection would walk the whole framework
                gc.enable()
                if host.function is None:  # a user's garbage may hold tensors, so it cannot wait
                    gc.set_threshold(_YOUNG_OBJECTS)
            else:
                reply = function(host, *arguments)
        except OpgaugeError as error:
            reply = error  # type: ignore[assignment]
        except Exception as error:
            reply = BackendError(describe(error))  # type: ignore[assignment]
        if os.getpid() != process:  # the user's module has forked
            break
        send(replies, reply)
    os._exit(0)  # frameworks take seconds to tear down


if __name__ == "__main__":
    main()

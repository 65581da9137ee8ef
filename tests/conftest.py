import gc
import importlib
import io
import logging
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

import opgauge.cli

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# The tests fill the cores themselves, so a library's other threads would only spin.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# The tests in these files are marked `quick`, but for the long ones. Other files mark their own.
QUICK_FILES = {
    "test_accepting.py",
    "test_exact.py",
    "test_literals.py",
    "test_ops.py",
    "test_specs.py",
    "test_sweep.py",
    "test_verdicts.py",
}
LONG_TESTS = {
    "test_the_shipped_specs_are_valid_and_their_figures_hold",
    "test_values_and_gradients_match_the_textbook",
}


def pytest_configure():
    os.environ.update(ONE_THREAD)
    os.environ.setdefault("OPGAUGE_CACHE", str(ROOT / ".opgauge_cache"))
    # Or each of some hundreds of processes would compile the harness again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Or torch.compile would try the C++ compiler on each instruction set, in every process.
    os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name in QUICK_FILES and item.originalname not in LONG_TESTS:
            item.add_marker("quick")
    # Quick tests go last, so that no core waits at the end for a long one.
    items.sort(key=lambda item: item.get_closest_marker("quick") is not None)


def pytest_collection_finish():
    gc.freeze()  # or every collection of garbage would walk three frameworks


def opgauge_command(*arguments):
    return [sys.executable, "-m", "opgauge", *map(str, arguments)]


def _checked(done, status):
    done.text = done.stdout + done.stderr
    assert "Traceback" not in done.text, done.text
    assert done.returncode in (status if isinstance(status, tuple) else [status]), done.text
    return done


def run_cli(*arguments, cwd, env=None, status=0):
    """Runs the command in a process of its own. `text` is all that it printed.

    A variable that is None in `env` is unset.
    """
    env = {**os.environ, **(env or {})}
    done = subprocess.run(
        opgauge_command(*arguments),
        cwd=cwd,
        env={name: value for name, value in env.items() if value is not None},
        capture_output=True,
        encoding="utf-8",
        timeout=800,
    )
    return _checked(done, status)


def _forget_plugins():
    """Empties the caches of what plugins offer. The others are slow to fill, and stay valid."""
    importlib.invalidate_caches()
    for name, module in list(sys.modules.items()):
        if name.startswith("opgauge.") and name.endswith((".plugins", ".registry", ".known")):
            getattr(module, "broken", {}).clear()
            for value in vars(module).values():
                getattr(value, "cache_clear", lambda: None)()


@contextmanager
def importable(folders):
    """Puts folders on the import path, and afterwards forgets all that came from them."""
    with mock.patch.object(sys, "path", [*folders, *sys.path]):
        _forget_plugins()
        try:
            yield
        finally:
            inside = tuple(folder + os.sep for folder in folders)
            for name, module in list(sys.modules.items()):
                if str(getattr(module, "__dict__", {}).get("__file__")).startswith(inside):
                    del sys.modules[name]
            _forget_plugins()


def call_cli(*arguments, cwd, env=None, status=0):
    """As `run_cli`, but in this process, which saves over a second of imports."""
    argv, env = ["opgauge", *map(str, arguments)], env or {}
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    folders = [f for f in env.get("PYTHONPATH", "").split(os.pathsep) if f and f not in sys.path]
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.getsignal(number))
        stack.enter_context(chdir(cwd))
        stack.enter_context(mock.patch.dict(os.environ, env))
        stack.enter_context(mock.patch.object(sys, "argv", argv))
        # Without pytest's handlers, a logged warning goes to stderr as it does for a user.
        stack.enter_context(mock.patch.object(logging.root, "handlers", []))
        stack.enter_context(redirect_stdout(out))
        stack.enter_context(redirect_stderr(err))
        if folders:
            stack.enter_context(importable(folders))
        try:
            opgauge.cli.main()
            code = 0
        except SystemExit as exit:
            code = exit.code or 0
    printed = (stream.buffer.getvalue().decode() for stream in (out, err))
    return _checked(subprocess.CompletedProcess(argv, code, *printed), status)


@pytest.fixture
def cli(tmp_path):
    return lambda *arguments, **options: call_cli(*arguments, cwd=tmp_path, **options)


@pytest.fixture
def launch(tmp_path):
    """As `cli`, for a test that needs a fresh interpreter."""
    return lambda *arguments, **options: run_cli(*arguments, cwd=tmp_path, **options)


@pytest.fixture
def start(tmp_path):
    """Starts the command and does not wait. It is killed at the end, if it still runs."""
    with ExitStack() as stack:

        def start(*arguments, env=None):
            process = subprocess.Popen(
                opgauge_command(*arguments),
                cwd=tmp_path,
                env={**os.environ, **(env or {})},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                # nohup would have it ignore a hang-up.
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def plugin(write, tmp_path):
    """Installs a module as a plugin, for commands that are run with the returned environment."""

    def install(name, source):
        write(f"site/{name}.py", source)
        write(
            f"site/{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1"
        )
        write(f"site/{name}-1.dist-info/entry_points.txt", f"[opgauge]\n{name} = {name}\n")
        folders = [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]
        return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}

    return install


# A NumPy backend whose relu is whatever the test's RELU variable says. Given SLOPE, it takes
# gradients too.
_BENDABLE = """
import ctypes, os, signal, time
import numpy as np
from opgauge import Adapter, Backend, Unsupported, hookimpl

def unsupported():
    raise Unsupported("not today")

class Bendable(Adapter):
    ops = {"relu": lambda x: eval(os.environ.get("RELU", "np.maximum(x, 0)")), "tanh": np.tanh}
    differentiates = "SLOPE" in os.environ

    def __init__(self, device, mode):
        super().__init__(device, mode)
        exec(os.environ.get("AT_START", ""))

    def versions(self):
        return {"bendable": os.environ.get("VERSION", "1")}

    def backward(self, function, positions):
        return lambda upstream, x: (function(x), [upstream * eval(os.environ["SLOPE"])])

    def synchronize(self, outputs=None):
        exec(os.environ.get("AT_SYNC", ""))

@hookimpl
def opgauge_backends():
    return [
        Backend("bendable", "bendable:Bendable", default=False),
        Backend("bendable:abacus", "bendable:Bendable", device="abacus", default=False),
    ]
"""
_THREE_CASES = """
op: relu
cases:
  - {name: before, family: normal, shape: [64]}
  - {name: seven, family: normal, shape: [7]}
  - {name: after, family: normal, shape: [65]}
"""


@pytest.fixture
def bendable(plugin, write):
    """The environment for a run of spec.yaml on the backend `bendable`, with `relu` as given."""
    write("spec.yaml", _THREE_CASES)
    installed = plugin("bendable", _BENDABLE)
    return lambda relu="np.maximum(x, 0)", **more: {**installed, "RELU": relu, **more}


RUN = ("run", "spec.yaml", "--backend", "bendable")


def relu_cases(*sizes):
    """A spec with one float32 case of each size."""
    case = "  - {{name: size-{0}, family: normal, shape: [{0}], dtypes: [float32]}}\n"
    return "op: relu\ncases:\n" + "".join(map(case.format, sizes))


@pytest.fixture
def kernel(write):
    """Writes kernels.py, and returns the name of its NumPy function `relu`."""

    def write_relu(expression="np.maximum(x, 0)", setup=""):
        header = "import os, time\nimport numpy as np\nfrom opgauge import Unsupported\n"
        header += "def unsupported():\n    raise Unsupported('not today')\n"
        write("kernels.py", f"{header}{setup}\ndef relu(x):\n    return {expression}\n")
        return "kernels:relu"

    return write_relu


@pytest.fixture
def stored(tmp_path):
    return lambda folder="opgauge-results": opgauge.load(tmp_path / folder)


NUMPY_RELU = ("--op", "relu", "--framework", "numpy")

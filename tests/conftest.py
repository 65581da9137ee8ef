import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def opgauge_command(*arguments):
    return [sys.executable, "-m", "opgauge", *map(str, arguments)]


def run_cli(*arguments, cwd, env=None, status=0):
    """Runs the real command. `text` is all that it printed."""
    done = subprocess.run(
        opgauge_command(*arguments),
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=800,
    )
    done.text = done.stdout + done.stderr
    assert "Traceback" not in done.text, done.text
    assert done.returncode == status, done.text
    return done


@pytest.fixture
def cli(tmp_path):
    return lambda *arguments, **options: run_cli(*arguments, cwd=tmp_path, **options)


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
        return {"PYTHONPATH": str(tmp_path / "site")}

    return install


# A NumPy backend whose relu is whatever the test's RELU variable says.
_BENDABLE = """
import ctypes, os, signal, time
import numpy as np
from opgauge import Adapter, Backend, Unsupported, hookimpl

def unsupported():
    raise Unsupported("not today")

class Bendable(Adapter):
    ops = {"relu": lambda x: eval(os.environ.get("RELU", "np.maximum(x, 0)")), "tanh": np.tanh}

    def __init__(self, device, mode):
        super().__init__(device, mode)
        exec(os.environ.get("AT_START", ""))

    def versions(self):
        return {"bendable": os.environ.get("VERSION", "1")}

    def synchronize(self, outputs=None):
        exec(os.environ.get("AT_SYNC", ""))

@hookimpl
def opgauge_backends():
    return [Backend("bendable", "bendable:Bendable", default=False)]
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

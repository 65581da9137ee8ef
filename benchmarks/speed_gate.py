"""Counts how often each speed gate goes red, on unchanged code and on a planted slowdown.

There are eight benchmarks of a NumPy function, of which the first may be slowed. opgauge compares
the two versions live, at its default threshold. pytest-benchmark compares a run with the one before
it, and fails at 10% on the median. The noisy machine has a neighbour that works in bursts.

    python benchmarks/speed_gate.py [RUNS]
"""

import contextlib
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import opgauge
from measure import measure
from opgauge.engine.candidate import cores

ROWS = range(96, 224, 16)
KERNELS = f"""
import os
from time import perf_counter
import numpy as np

SLOWDOWN = float(os.environ.get("SLOWDOWN", 0))

def slowed(x, share):
    start = perf_counter()
    y = np.tanh(x)
    until = start + (perf_counter() - start) * (1 + share)
    while perf_counter() < until:
        pass
    return y

def old(x):
    return slowed(x, 0)

def new(x):
    return slowed(x, SLOWDOWN * (len(x) == {ROWS[0]}))
"""
PYTEST = f"""
import numpy as np, pytest, kernels

@pytest.mark.parametrize("rows", {list(ROWS)})
def test_speed(benchmark, rows):
    benchmark(kernels.new, np.random.default_rng(0).normal(0, 2, (rows, 512)))
"""
SUITE = {
    "op": "tanh",
    "cases": [
        {
            "name": "n",
            "family": "normal",
            "dtypes": "float64",
            "grid": {"shape": [[n, 512] for n in ROWS]},
        }
    ],
}


def neighbour():
    memory = np.ones(2**23)
    while True:
        until = time.monotonic() + random.uniform(0.05, 1)
        while time.monotonic() < until:
            np.sqrt(memory, out=memory)
        time.sleep(random.uniform(0.05, 1))


@contextlib.contextmanager
def machine(noisy):
    neighbours = [
        multiprocessing.Process(target=neighbour, daemon=True) for _ in range(cores() * noisy)
    ]
    for process in neighbours:
        process.start()
    yield
    for process in neighbours:
        process.kill()


def opgauge_is_red():
    sides = {"functions": "kernels:new", "against": "kernels:old", "framework": "numpy"}
    return not opgauge.bench("suite.yaml", **sides).ok


def pytest_benchmark_is_red(slowdown):
    command = ("pytest", "test_speed.py", "--benchmark-max-time=0.1", "-p", "no:cacheprovider")
    measure(*command, "--benchmark-autosave", env={"SLOWDOWN": "0"})
    gate = ("--benchmark-compare", "--benchmark-compare-fail=median:10%")
    return measure(*command, *gate, env={"SLOWDOWN": str(slowdown)}).status != 0


def main(runs=20):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("kernels.py").write_text(KERNELS)
        Path("test_speed.py").write_text(PYTEST)
        Path("suite.yaml").write_text(json.dumps(SUITE))
        for noisy, slowdown in ((False, 0), (True, 0), (False, 0.1), (True, 0.5)):
            os.environ["SLOWDOWN"] = str(slowdown)
            with machine(noisy):
                reds = [(opgauge_is_red(), pytest_benchmark_is_red(slowdown)) for _ in range(runs)]
            ours, theirs = np.sum(reds, 0)
            print(
                f"{'noisy' if noisy else 'quiet'}, {slowdown:.0%} slower: "
                f"opgauge red in {ours} of {runs}, pytest-benchmark in {theirs}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Times each command, and `check` through each interface, on a small and a large input."""

import contextlib
import json
import tempfile
import time
from pathlib import Path

from measure import measure

KERNELS = """
import torch
def softmax(x, dim=-1):
    return x.float().softmax(dim) if x.itemsize < 4 else x.softmax(dim)
"""
TESTS = "import opgauge, kernels\ntest_it = opgauge.suite(kernels.softmax, 'softmax')"


def show(name, *command):
    run = measure(*command)
    print(
        f"{name:34} {run.seconds:6.2f} s  {run.own_peak_mb:5.0f} MB  exit {run.status}", flush=True
    )


def commands(count):
    grid = {"shape": [[3, 2 + n % 50] for n in range(50)], "dim": [-1, 0]}
    cases = [{"name": f"c{i}", "family": "wide", "grid": grid} for i in range(count // 100)]
    Path(f"{count}.yaml").write_text(json.dumps({"op": "softmax", "cases": cases}))
    run = ("run", f"{count}.yaml", "--backend", "numpy", "--backend", "torch", "--out", count)
    for name, arguments in {
        "run": run,
        "baseline": ("baseline", count, "--out", f"{count}.baseline"),
        "run --baseline": (*run, "--baseline", f"{count}.baseline"),
        "compare": ("compare", count, count),
        "report": ("report", count),
        "export": ("export", count),
        "repro": ("repro", count),
    }.items():
        show(f"{name}, {count:,} cases", "opgauge", *arguments)


def in_process():
    import torch

    import opgauge

    functions = {"tanh": torch.tanh, "softmax": lambda x, dim=-1: x.softmax(dim)}
    functions |= {op: getattr(torch.nn.functional, op) for op in ("mse_loss", "cross_entropy")}
    opgauge.check(torch.relu, "relu", cases="dying")
    for op, function in functions.items():
        for dtype in ("float32", "float64"):
            start = time.perf_counter()
            opgauge.check(function, op, dtypes=dtype)
            print(
                f"{f'opgauge.check, {op}, {dtype}':42} {time.perf_counter() - start:6.2f} s",
                flush=True,
            )


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    Path("kernels.py").write_text(KERNELS)
    Path("test_it.py").write_text(TESTS)
    show("--help", "opgauge", "--help")
    show("list", "opgauge", "list")
    show("check, four dtypes", "opgauge", "check", "kernels:softmax", "--op", "softmax")
    show("pytest suite, four dtypes", "pytest", "test_it.py")
    show("port", "opgauge", "port", "cross_entropy", "--from", "torch", "--to", "jax")
    show("sweep, 16 bits", "opgauge", "sweep", "--backend", "torch", "--dtype", "float16")
    commands(100)
    commands(1000)
    in_process()

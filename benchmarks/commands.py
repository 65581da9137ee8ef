"""Times each command, and `check` through each interface, on a small and a large input."""

import contextlib
import json
import os
import runpy
import tempfile
import time
from pathlib import Path

from measure import measure

KERNELS = """
import torch, torch.nn.functional as F
def wide(x):
    return x.float() if x.itemsize < 4 else x
def tanh(x):
    return x.tanh()
def softmax(x, dim=-1):
    return wide(x).softmax(dim)
def cross_entropy(x, target, reduction="mean"):
    return F.cross_entropy(wide(x), target, reduction=reduction)
def triplet_margin_loss(a, p, n, reduction="mean"):
    return F.triplet_margin_loss(wide(a), wide(p), wide(n), reduction=reduction)
def ctc_loss(x, targets, frames, lengths, reduction="mean"):
    return F.ctc_loss(wide(x).clamp(min=-1e4), targets, frames, lengths, reduction=reduction)
"""
CHECKED = ("tanh", "softmax", "cross_entropy", "triplet_margin_loss", "ctc_loss")
JAX_KERNELS = "import jax\ntanh = lambda x: jax.numpy.tanh(x)"
MODEL = """
import opgauge, sys, torch
from torch import nn
rows, classes = map(int, sys.argv[1:])
model = nn.Sequential(nn.Linear(64, 512), nn.GELU(), nn.Linear(512, classes))
with opgauge.capture(f"captured-{rows}"), torch.autocast("cpu", torch.bfloat16):
    nn.functional.cross_entropy(model(torch.randn(rows, 64)), torch.randint(classes, (rows,)))
"""


def show(name, *command, rounds=1):
    """The median of the rounds."""
    runs = sorted((measure(*command) for _ in range(rounds)), key=lambda run: run.seconds)
    run = runs[rounds // 2]
    print(
        f"{name:42} {run.seconds:6.2f} s  {run.own_peak_mb:5.0f} MB  exit {run.status}", flush=True
    )


def checks():
    for op in CHECKED:
        show(f"check, {op}", "opgauge", "check", f"kernels:{op}", "--op", op, rounds=3)
        test = f"import opgauge, kernels\ntest_it = opgauge.suite(kernels.{op}, {op!r})"
        Path(f"test_{op}.py").write_text(test)
        show(f"pytest suite, {op}", "pytest", f"test_{op}.py")
    in_jax = ("jax_kernels:tanh", "--op", "tanh", "--framework", "jax")
    show("check, tanh in JAX", "opgauge", "check", *in_jax)


def captured(rows, classes):
    show(f"a model with a capture, {rows}x{classes}", "model", rows, classes)
    for command in ("run", "bench"):
        chosen = (f"captured-{rows}", "--backend", "torch", "--backend", "jax", "--out", rows)
        show(f"{command} of it", "opgauge", command, *chosen)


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

    kernels = runpy.run_path("kernels.py")
    opgauge.check(torch.relu, "relu", cases="dying")
    for op in CHECKED:
        start = time.perf_counter()
        opgauge.check(kernels[op], op)
        print(f"{f'opgauge.check, {op}':42} {time.perf_counter() - start:6.2f} s", flush=True)


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for name, text in {"kernels": KERNELS, "jax_kernels": JAX_KERNELS, "model": MODEL}.items():
        Path(f"{name}.py").write_text(text)
    os.environ["OPGAUGE_CACHE"] = folder  # so that JAX compiles, as it does the first time
    show("--help", "opgauge", "--help", rounds=3)
    show("list", "opgauge", "list", rounds=3)
    checks()
    in_process()
    for op in ("cross_entropy", "ctc_loss"):
        show(f"port, {op}", "opgauge", "port", op, "--from", "torch", "--to", "jax")
    show("sweep, 16 bits", "opgauge", "sweep", "--backend", "torch", "--dtype", "float16")
    captured(32, 100)
    captured(2048, 32000)
    commands(100)
    commands(1000)

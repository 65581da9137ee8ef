"""Times a check against a reference through each interface, beside the plain test of it.

The plain test draws the same cases, runs the kernel and a float64 reference forward and backward,
and calls `assert_close`. It has no budgets to work out, and no call patterns but their shapes.
"""

import contextlib
import importlib
import resource
import sys
import tempfile
import time
from pathlib import Path

import torch

import opgauge
from measure import measure
from opgauge.commands.check.api import planned
from opgauge.core.formats import FORMATS

KERNELS = """
import torch.nn.functional as F

def swiglu_reference(gate, up):
    return F.silu(gate) * up

def swiglu(gate, up):
    return (gate.float() * gate.float().sigmoid() * up).to(gate.dtype)

def swiglu_wrong(gate, up):
    return swiglu(gate, up) * 1.25

def linear_reference(x, weight, labels):
    return F.cross_entropy((x @ weight.T).float(), labels)

def linear(x, weight, labels):
    return F.cross_entropy(x.float() @ weight.float().T, labels)

def linear_wrong(x, weight, labels):
    return linear(x, weight, labels.clamp(min=0))

OPTIONS = {
    "swiglu": {"inputs": {"gate": "values[n, h]", "up": "values[n, h]"}},
    "linear": {
        "inputs": {"x": "values[n, h]", "w": "weights[v, h]", "labels": "labels[n] of v or -100"},
        "sizes": {"n": [32], "h": [64], "v": [32000]},
    },
}
"""
TEST = """
import opgauge, kernels as k
test_it = opgauge.suite(k.{0}, k.{0}_reference, dtypes="bfloat16", **k.OPTIONS["{0}"])
"""


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def plain_test(kernel, reference, cases, dtype):
    def results(function, arrays, dtype):
        tensors = [torch.tensor(a) for a in arrays]
        tensors = [t.to(dtype).requires_grad_() if t.is_floating_point() else t for t in tensors]
        value = function(*tensors)
        leaves = [tensor for tensor in tensors if tensor.requires_grad]
        return value, *torch.autograd.grad(value, leaves, torch.ones_like(value))

    for case in cases:
        arrays = case.unrounded(0, FORMATS[dtype]).values()
        got = results(kernel, arrays, getattr(torch, dtype))
        for pair in zip(got, results(reference, arrays, torch.float64), strict=True):
            with contextlib.suppress(AssertionError):
                torch.testing.assert_close(*pair, check_dtype=False)


def in_python(kernels, name):
    kernel, reference, wrong = (
        getattr(kernels, name + end) for end in ("", "_reference", "_wrong")
    )
    options = kernels.OPTIONS[name]
    for dtype in ("float16", "bfloat16", "float32"):
        own = seconds(opgauge.check, kernel, reference, dtypes=dtype, **options)
        failing = seconds(opgauge.check, wrong, reference, dtypes=dtype, **options)
        with planned(kernel, reference, dtypes=dtype, **options).started() as (_, jobs):
            plain = seconds(plain_test, kernel, reference, [case for case, _ in jobs], dtype)
        print(
            f"{name}, {dtype}: {own:.1f} s, {own / plain:.1f}× the plain test's {plain:.2f} s;",
            end="",
        )
        print(f" {failing:.1f} s if it is wrong", flush=True)
    print(f"peak so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


def in_a_process(kernels, name):
    options = kernels.OPTIONS[name]
    flags = [f"--input={tensor}={kind}" for tensor, kind in options["inputs"].items()]
    flags += [f"--size={axis}={n}" for axis, (n,) in options.get("sizes", {}).items()]
    named = (f"kernels:{name}", f"--reference=kernels:{name}_reference", "--dtype=bfloat16")
    Path("test_it.py").write_text(TEST.format(name))
    for command in (("opgauge", "check", *named, *flags), ("pytest", "test_it.py")):
        run = measure(*command)
        print(f"{name}, bfloat16, {command[0]}: {run.seconds:.1f} s, exit {run.status}", flush=True)


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    Path("kernels.py").write_text(KERNELS)
    sys.path.insert(0, folder)
    module = importlib.import_module("kernels")
    opgauge.check(
        module.swiglu, module.swiglu_reference, cases="inputs/normal", **module.OPTIONS["swiglu"]
    )
    for function in module.OPTIONS:
        in_python(module, function)
        in_a_process(module, function)

"""Liger's real kernels, in Triton's interpreter. `.ci/run` installs both in a folder of their own.

Beside torch, Triton would change what torch.compile does in the other tests.
"""

import os
import subprocess
import sys

import pytest

from conftest import ROOT

FOLDER = ROOT / ".venv" / "triton"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="Triton and Liger are not installed")
ENV = os.environ | {"PYTHONPATH": str(FOLDER), "TRITON_INTERPRET": "1"}


def output_of(*arguments):
    done = subprocess.run([sys.executable, *arguments], env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_finds_the_faults_of_cross_entropy():
    printed = output_of(ROOT / "examples/liger/check_liger.py", "cross_entropy")
    assert "only when a row starts with masked classes" in printed
    assert "only under a loss scale" in printed


SPARED = """
import opgauge, torch
from liger_kernel.transformers import functional as liger

def check(kernel, reference, dtype, **inputs):
    results = opgauge.check(
        kernel, reference, inputs=inputs, sizes={"n": [2]}, dtypes=dtype, cases="inputs/normal"
    )
    print(results.ok, len(results.findings), results.frame["cause"][0])

pair = {"a": "values[n, h]", "b": "values[n, h]"}
check(liger.liger_softmax, lambda x: x.softmax(-1), "bfloat16", x="logits[n, v]")
check(liger.liger_swiglu, torch.mul, "float32", **pair)
check(liger.liger_geglu, torch.mul, "float32", **pair)
check(torch.mul, torch.mul, "bfloat16", **pair)
"""


def test_the_faults_of_the_interpreter_are_no_findings_and_no_pass():
    bfloat16, float_argument, libdevice, without_triton = output_of("-c", SPARED).splitlines()
    assert bfloat16.startswith("False 0 Triton's interpreter computes bfloat16")
    assert float_argument.startswith("False 0 Triton's interpreter passes a float")
    assert libdevice.startswith("False 0 Triton's interpreter lacks libdevice")
    assert without_triton.startswith("True 0")

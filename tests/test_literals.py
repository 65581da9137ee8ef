"""Text and tensors are taken as the user gave them."""

import math
import subprocess
import sys

import pytest

import opgauge
from conftest import NUMPY_RELU


def test_an_exceptions_text_is_not_read_as_a_reproducers_encoding(cli, write, tmp_path):
    write("kernels.py", "def relu(x):\n    raise ValueError('bad encoding: one_hot')")
    cli("check", "kernels:relu", *NUMPY_RELU, "--dtype", "float32", "--case", "dying", status=1)
    cli("repro", "--out", "bug.py")
    done = subprocess.run([sys.executable, "bug.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1] == "ValueError: bad encoding: one_hot"


def run_cases(write, cases):
    spec = write("spec.yaml", f"op: relu\ncases:\n{cases}")
    return opgauge.run(spec, backends="numpy", dtypes="float32")


def test_a_note_may_be_empty(write):
    run_cases(write, "- name: plain\n  note:\n  inputs: {input: [1]}").assert_ok()


def test_a_name_that_looks_like_a_number_stays_as_written(write):
    names = ["1.10", "1.1", "007", "1e3"]
    cases = "".join(f"- {{name: {name}, inputs: {{input: [1]}}}}\n" for name in names)
    assert list(run_cases(write, cases).frame["case"].unique()) == names


@pytest.mark.parametrize(("dtype", "requires_grad"), [("bfloat16", False), ("float32", True)])
def test_exact_takes_any_torch_tensor(dtype, requires_grad):
    import torch

    x = torch.tensor([0.5, -2], dtype=getattr(torch, dtype), requires_grad=requires_grad)
    assert opgauge.exact("tanh", x) == pytest.approx([math.tanh(0.5), math.tanh(-2)], rel=1e-14)

"""A reproducer is small, needs only its framework, and still fails."""

import subprocess
import sys

import pytest

KERNELS = """
import numpy as np

LIMIT = 5000

def _exps(x):
    return np.exp(x)

def softmax(x):
    return _exps(x) / _exps(x).sum(-1, keepdims=True)

def capped(x):
    y = np.tanh(x)
    y.flat[LIMIT:] = 0
    return y

def packed(x):
    return np.tanh(np.lib.stride_tricks.as_strided(x, strides=np.empty_like(x, order="C").strides))

def overwriting(x):
    return np.tanh(x, out=x)

def unused():
    return "left out"
"""


def failure_of(script, tmp_path):
    """The script's last words, when it is run away from the user's modules."""
    assert "import opgauge" not in script
    assert "from opgauge" not in script
    assert len(script.splitlines()) < 60
    assert len(script) < 3000, script[:3000]
    (tmp_path / "alone").mkdir(exist_ok=True)
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "alone", capture_output=True, text=True
    )
    assert done.returncode == 1, script
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("function", "op", "words"),
    [
        ("softmax", "softmax", "got nan"),
        ("capped", "tanh", "got 0.0"),
        ("packed", "tanh", "expected"),
        ("overwriting", "tanh", "changed its arguments"),
    ],
)
def test_a_users_function(cli, write, tmp_path, function, op, words):
    write("kernels.py", KERNELS)
    cli(
        "check",
        f"kernels:{function}",
        "--op",
        op,
        "--framework",
        "numpy",
        "--dtype",
        "float32",
        status=1,
    )
    script = cli("repro").stdout
    assert "unused" not in script
    last = failure_of(script, tmp_path)
    assert last.startswith("AssertionError")
    assert words in last


@pytest.mark.parametrize(
    ("backend", "op", "case", "dtype", "quantity", "words"),
    [
        ("torch", "cross_entropy", "batch/constant", "float16", "value", "got inf"),
        (
            "torch",
            "nll_loss",
            "nll-permuted-4d-grad",
            "float32",
            "grad:input",
            "must be contiguous",
        ),
        ("jax", "sigmoid", "values/saturating", "float16", "grad:input", "AssertionError"),
        ("keras", "gelu", "values/normal", "float64", "grad:input", "AssertionError"),
    ],
)
def test_a_frameworks_fault(cli, tmp_path, backend, op, case, dtype, quantity, words):
    cli("run", "--backend", backend, "--op", op, "--case", case, "--dtype", dtype)
    cli("repro", "--quantity", quantity, "--out", "bug.py")
    assert words in failure_of((tmp_path / "bug.py").read_text(), tmp_path)

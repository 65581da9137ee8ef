"""An op may be any function of any tensors. This one is as unlike the built-in ones as can be."""

import subprocess
import sys

import pytest

from opgauge.ops.tensors import Tensor

PLUGIN = """
from pathlib import Path
import numpy as np
from opgauge import hookimpl
from opgauge.ops.toolkit import Answer, Exact, Tensor, op, size

def normal(draw):
    rows, width = draw.shape
    gain, pick = draw.weights((width,)), draw.rng.integers(width, size=rows)
    return {"x": draw.normal(), "gain": gain, "keep": draw.chance(0.7), "pick": pick}

@op(
    families={"normal": normal},
    tensors={
        "x": Tensor("n h", gradient=True),
        "gain": Tensor("h", gradient=True, dtype="float32"),
        "keep": Tensor("n h", "boolean"),
        "pick": Tensor("n", "index", into="h"),
    },
    outputs={
        "scaled": Tensor("n h", gradient=True),
        "picked": Tensor("n", gradient=True),
        "count": Tensor("n", "index"),
    },
    ranks=(2,),
)
def gated(x, gain, keep, pick):
    \"""x·gain where kept, x[pick], and how many are kept\"""
    rows, scaled = np.arange(len(x)), np.where(keep, x * gain, 0)

    def pullback(of_scaled, of_picked):
        through, direct = np.where(keep, of_scaled * gain, 0), np.zeros_like(x)
        direct[rows, pick] = of_picked
        addends = np.where(keep, of_scaled * x, 0)
        return {
            "x": Exact(through + direct, size(through) + size(direct)),
            "gain": Exact(addends.sum(0), size(addends).sum(0)),
        }

    picked = Exact(x[rows, pick], size(x[rows, pick]))
    return Answer((Exact(scaled, size(scaled), gain=4), picked, Exact(keep.sum(1), 0)), pullback)

@hookimpl
def opgauge_ops():
    return [gated]

@hookimpl
def opgauge_spec_folders():
    return [Path(__file__).parent]
"""
SPEC = """
op: gated
cases:
  - {name: normal, family: normal, shape: [9, 21]}
  - name: written
    inputs: {x: [[1, 2]], gain: [3, 4], keep: [[true, false]], pick: [1]}
    expect: {outputs: {scaled: [3, 0], picked: 2, count: 1}, grad: {x: [3, 1], gain: [1, 0]}}
  - {name: quantised, family: normal, shape: [9, 21], pinned: {scaled: float8_e4m3fn},
     dtypes: [bfloat16], quantities: ["value:scaled"]}
"""
KERNELS = {
    "torch": """
        import torch

        def sound(x, gain, keep, pick):
            assert (gain.dtype, keep.dtype, pick.dtype) == (torch.float32, torch.bool, torch.int64)
            return (x * gain * keep).to(x.dtype), x.gather(1, pick[:, None])[:, 0], keep.sum(1)

        def miscounting(x, gain, keep, pick):
            return *sound(x, gain, keep, pick)[:2], keep[:, 1:].sum(1)

        def detached(x, gain, keep, pick):
            scaled, picked, count = sound(x, gain, keep, pick)
            return scaled, picked.detach() + 0 * picked, count

        def heavy(x, gain, keep, pick):
            return sound(x, 3 * gain - 2 * gain.detach(), keep, pick)

        def alone(x, gain, keep, pick):
            return sound(x, gain, keep, pick)[0]

        def quantised(x, gain, keep, pick, to=torch.float8_e4m3fn):
            scaled, *rest = sound(x, gain, keep, pick)
            return scaled.to(to).to(torch.float8_e4m3fn), *rest

        def coarse(x, gain, keep, pick):
            return quantised(x, gain, keep, pick, torch.float8_e5m2)
    """,
    "jax": """
        import jax.numpy as jnp

        def sound(x, gain, keep, pick):
            return (x * gain * keep).astype(x.dtype), x[jnp.arange(len(x)), pick], keep.sum(1)
    """,
    "tensorflow": """
        import tensorflow as tf

        def sound(x, gain, keep, pick):
            scaled = tf.cast(tf.where(keep, tf.cast(x, tf.float32) * gain, 0), x.dtype)
            return scaled, tf.gather(x, pick, batch_dims=1), tf.math.count_nonzero(keep, 1)
    """,
}


@pytest.fixture
def gated(cli, plugin, write):
    """Runs a command with the op installed, and with a framework's kernels."""
    env = plugin("gates", PLUGIN)
    write("site/ops/gated.yaml", SPEC)

    def command(*arguments, framework="torch", status=0):
        write("kernels.py", KERNELS[framework])
        return cli(*arguments, env=env, status=status)

    return command


@pytest.mark.parametrize("framework", KERNELS)
def test_every_output_and_gradient_is_judged(gated, stored, framework):
    options = ("--framework", framework, "--dtype", "bfloat16", "--dtype", "float32")
    options += ("--case", "normal", "--case", "written")
    gated("check", "kernels:sound", "--op", "gated", *options, framework=framework)
    frame = stored().frame
    assert frame["verdict"].isin(["accurate", "loose"]).all()
    quantities = {"value:scaled", "value:picked", "value:count", "grad:x", "grad:gain"}
    assert set(frame["quantity"]) == quantities
    assert set(frame["pinned"]) == {"gain=float32"}


@pytest.mark.parametrize(
    ("kernel", "quantity"),
    [("miscounting", "value:count"), ("detached", "grad:x"), ("heavy", "grad:gain")],
)
def test_a_fault_is_found_in_its_quantity_and_reproduced(gated, stored, kernel, quantity):
    gated(
        "check",
        f"kernels:{kernel}",
        "--op",
        "gated",
        "--dtype",
        "float64",
        "--case",
        "written",
        status=1,
    )
    assert set(stored().frame.query("fails")["quantity"]) == {quantity}
    (script,) = stored().meta["reproducers"].values()
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("AssertionError: expected")


def test_a_missing_output_is_named(gated):
    text = gated("check", "kernels:alone", "--op", "gated", "--dtype", "float32", status=1).text
    assert "should be a tuple of scaled, picked, count" in text


@pytest.mark.parametrize(("kernel", "status"), [("quantised", 0), ("coarse", 1)])
def test_a_float8_result_is_held_to_its_last_rounding(gated, kernel, status):
    gated("check", f"kernels:{kernel}", "--op", "gated", "--case", "quantised", status=status)


def test_a_tensor_keeps_its_pinned_dtype(cli, write, stored):
    case = "{name: a, inputs: {input: [1], target: [0.1]}, dtypes: bf16, pinned: {target: float32}}"
    write("spec.yaml", f"op: l1_loss\ncases: [{case}]")
    cli("run", "spec.yaml", "--backend", "numpy")
    assert stored().frame["expected"][0] == pytest.approx(0.9, rel=1e-8)


def test_tensors_of_the_wrong_kind_are_refused(gated, write):
    write("bad.yaml", SPEC.replace("true, false", "1, 2"))
    assert "bad.yaml:5: keep must hold true or false" in gated("run", "bad.yaml", status=2).text


@pytest.mark.parametrize(
    ("axes", "rank", "names"),
    [
        ("n c ...", 4, ["n", "c", "...-2", "...-1"]),
        ("n c ...", 1, ["c"]),
        ("n ...", 0, []),
        ("... h", 3, ["...-2", "...-1", "h"]),
    ],
)
def test_axes_have_names(axes, rank, names):
    assert Tensor(axes).axis_names(rank) == names

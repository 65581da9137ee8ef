"""The tables and decisions of `bench`. No test depends on how fast this machine is."""

import math

import numpy as np
import pytest

import opgauge
from opgauge.commands.bench import duel
from opgauge.commands.bench.ranking import median_bounds, rank
from opgauge.results.rows import TimingRow

SUITE = """
op: softmax
cases:
  - {name: small, family: normal, shape: [8, 16], dtypes: [float32]}
  - {name: vast, dtypes: [float32], inputs: {input: {shape: [4000000, 1000000], fill: 0}}}
  - {name: inner, family: normal, shape: [2, 3, 4], params: {dim: 2}, dtypes: [float32]}
  - {name: tiled, family: normal, shape: [3000, 256], dtypes: [float32]}
"""
KERNELS = """
import time
import numpy as np

def unshifted(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

def sleepy(x):
    time.sleep(0.01)
    return unshifted(x)
"""


def test_bench_times_backends_and_a_function(cli, write, tmp_path):
    write("suite.yaml", SUITE)
    write("kernels.py", KERNELS)
    function = ("--function", "kernels:unshifted", "--framework", "numpy")
    cli("bench", "suite.yaml", "--backend", "numpy", "--backend", "torch", *function, status=1)
    results = opgauge.load(tmp_path / "opgauge-results")
    vast, timed = (
        results.timings.query("case == 'vast'"),
        results.timings.query("case in ('small', 'tiled')"),
    )
    inner = results.timings.query("case == 'inner' and `pass` == 'forward'")
    assert list(inner["status"]) == ["timed", "timed", "unsupported"]
    assert set(vast["status"]) == {"does not fit in memory"}
    assert set(timed["shape"]) == {"8x16", "3000x256"}
    assert list(timed.query("`pass` == 'forward+backward'")["backend"]) == ["torch", "torch"]
    assert (
        (timed["low"] > 0)
        & (timed["low"] <= timed["seconds"])
        & (timed["seconds"] <= timed["high"])
    ).all()
    forward = timed.query("case == 'tiled' and `pass` == 'forward'").set_index("backend")
    np.testing.assert_allclose(forward["bytes_per_second"] * forward["seconds"], 2 * 4 * 3000 * 256)
    assert (
        forward.loc["kernels:unshifted", "verdict"],
        forward.loc["kernels:unshifted", "rank"],
    ) == ("wrong", 0)
    assert forward["rank"].eq(1).any()
    assert results.meta["threads"] == 1


@pytest.mark.quick
def test_overlapping_intervals_tie_and_a_wrong_result_never_wins():
    place = dict.fromkeys(("op", "backend", "dtype", "shape", "pass_", "case"), "")
    spans = [(1, 2, "wrong"), (3, 5, "loose"), (4, 6, "accurate"), (7, 8, "accurate")]
    rows = [
        TimingRow(**place, low=a, high=b, seconds=(a + b) / 2, verdict=v, status="timed")
        for a, b, v in spans
    ]
    rank(rows)
    assert [row.rank for row in rows] == [0, 1, 1, 3]


def test_the_gate_fails_a_function_that_sleeps(cli, write, tmp_path):
    write("suite.yaml", SUITE)
    write("kernels.py", KERNELS)
    sides = (
        "--function",
        "kernels:sleepy",
        "--against",
        "kernels:unshifted",
        "--framework",
        "numpy",
    )
    text = cli("bench", "suite.yaml", "--case", "small", *sides, status=1).text
    assert "slower: softmax on kernels:sleepy" in text
    (row,) = opgauge.load(tmp_path / "opgauge-results").table("comparisons").to_dict("records")
    assert row["pairs"] >= 2 * duel.FEWEST_PAIRS


def test_a_wrong_function_is_never_called_faster(cli, write):
    write("suite.yaml", SUITE)
    write("my.kernels.py", KERNELS)
    sides = ("--function", "my.kernels.py:unshifted", "--against", "my.kernels.py:sleepy")
    text = cli(
        "bench", "suite.yaml", "--case", "small", *sides, "--framework", "numpy", status=1
    ).text
    assert "inconclusive: faster, but wrong" in text


def simulated(rng, slowdown, noise, comparisons=8):
    """The gate's outcome when one process in ten is 12% slow for its whole life."""
    fight = duel.Duel(None, "forward")
    while not fight.outcome:
        slow = (rng.random(2) < 0.1) * math.log(1.12)
        fight.log_ratios.append(math.log(slowdown) + rng.normal(0, noise) + slow[0] - slow[1])
        fight.weigh(0.05, comparisons)
    return fight.outcome


@pytest.mark.quick
@pytest.mark.parametrize(
    ("slowdown", "noise", "red"), [(1, 0.01, False), (1, 0.15, False), (1.5, 0.1, True)]
)
def test_the_decision_rule(slowdown, noise, red):
    rng = np.random.default_rng(0)
    assert {simulated(rng, slowdown, noise) == "slower" for _ in range(100)} == {red}


@pytest.mark.quick
def test_the_outcomes():
    found = [
        duel.outcome(*interval, 0.05)
        for interval in ((1.1, 1.02, 1.2), (0.8, 0.7, 0.9), (1, 0.98, 1.02), (1.1, 0.9, 1.3))
    ]
    assert found == ["slower", "faster", "same", "inconclusive"]


@pytest.mark.parametrize("backend", ["torch:compile", "tensorflow:xla", "jax"])
def test_a_compiled_mode_never_falls_back_to_eager(backend):
    """torch gives up after eight shapes unless it is told not to."""
    import jax
    import tensorflow as tf
    import torch

    is_traced = {
        "torch:compile": lambda x: torch.compiler.is_compiling(),
        "tensorflow:xla": lambda x: not tf.executing_eagerly(),
        "jax": lambda x: isinstance(x, jax.core.Tracer),
    }[backend]
    options = {"dtypes": "float32", "gradients": False, "shapes": [(n,) for n in range(2, 12)]}
    options["cases"] = "values/normal"
    relu = {"torch:compile": torch.relu, "tensorflow:xla": tf.nn.relu, "jax": jax.nn.relu}[backend]
    results = opgauge.check(
        lambda x: relu(x) if is_traced(x) else x + 1, "relu", framework=backend, **options
    )
    results.assert_ok()
    assert results.frame["shape"].nunique() == 10


@pytest.mark.quick
def test_the_interval_of_a_median_is_the_sign_tests():
    assert median_bounds(range(9, 0, -1)) == (2, 8)
    assert median_bounds(range(1, 101)) == (40, 61)
    assert np.isnan(median_bounds(range(5))).all()

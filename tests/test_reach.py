"""How far from healthy training a fault lies, and what that means for passing."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch.nn.functional as F

import opgauge
from conftest import NUMPY_RELU, RUN

check = partial(opgauge.check, framework="numpy", dtypes="float32", cases="values")


def relu_but(where, value):
    return lambda x: np.where(where(x), np.float32(value), np.maximum(x, 0))


@pytest.mark.parametrize(
    ("start", "value", "reach", "fails"),
    [
        (50, np.nan, "ordinary", True),
        (500, np.nan, "large", True),
        (5e4, np.nan, "extreme", False),
        (5e4, np.inf, "extreme", False),
        (5e4, 7, "extreme", True),
    ],
)
def test_only_a_loud_failure_at_extreme_reach_is_excused(start, value, reach, fails):
    function = relu_but(lambda x: x > start, value)
    results = check(function, "relu", cases="every-value")
    (finding,) = results.findings
    assert (finding.reach, finding.fails, results.ok) == (reach, fails, not fails)
    assert start < finding.mildest.mildest_input < start * 1.7
    assert not check(function, "relu", cases="every-value", reach="extreme")
    assert ("excused" in str(results)) != fails


def test_a_finding_says_where_it_starts():
    (finding,) = check(relu_but(lambda x: x > 147.9, np.nan), "relu").findings
    assert finding.onset == "at 147.9 in float32"


def test_a_nan_that_comes_out_as_a_number_always_fails():
    assert not check(lambda x: np.fmax(x, 0), "relu")


def test_masks_are_ordinary():
    def softmax(x):
        exps = np.exp(x - x.max(-1, keepdims=True))
        return exps / exps.sum(-1, keepdims=True) + np.where(x < -1e8, np.nan, 0).astype(x.dtype)

    for case in ("rows/masked", "spoilt-rows/finite-masks"):
        (finding,) = check(softmax, "softmax", cases=case).findings
        assert (finding.reach, finding.fails) == ("ordinary", True)


def test_a_users_own_inputs_are_ordinary(cli, bendable, write):
    write("spec.yaml", "op: relu\ncases: [{name: mine, inputs: {input: [-.inf]}}]")
    assert "reach: ordinary" in cli(*RUN, env=bendable("x * (x > 0)"), status=1).text


@pytest.mark.parametrize(("slope", "ok"), [(0, True), (0.5, False)])
def test_after_an_excused_exception_the_other_elements_are_judged(slope, ok):
    def relu(x):
        assert np.isfinite(x).all()
        return np.maximum(x, np.float32(slope) * x)

    results = check(relu, "relu", cases="values/special")
    assert results.ok == ok
    assert results.frame["tamed"].any() != ok


def test_an_empty_batch_is_extreme():
    def mean_times_rows(x, t, reduction):
        return F.cross_entropy(x, t, reduction=reduction) / len(x) * len(x) * (len(x) // len(x))

    results = opgauge.check(mean_times_rows, "cross_entropy", dtypes="float32", cases="empty-sum")
    assert [(f.reach, f.status) for f in results.findings] == [("extreme", "excused")]


def test_a_crash_fails_at_any_reach_and_comes_first(cli, kernel, stored):
    function = kernel("os.abort() if np.isinf(x).any() else np.maximum(x, 0.5)")
    cli("check", function, *NUMPY_RELU, "--dtype", "float32", "--case", "values", status=1)
    assert [(f.worst.kind, f.fails) for f in stored().findings] == [
        ("crashes", True),
        ("inexact", True),
    ]


def test_torchs_silu_passes():
    results = opgauge.check(F.silu, "silu", dtypes="float32")
    assert results.ok
    assert {finding.status for finding in results.findings} == {"excused"}


def test_a_reproducer_shrinks_towards_the_mildest_input(cli, kernel):
    function = kernel("np.where(x > 300, np.float32('nan'), np.maximum(x, 0))")
    cli("check", function, *NUMPY_RELU, "--dtype", "float32", "--case", "values", status=1)
    script = cli("repro").stdout
    assert "input = np.array([300." in script
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "got nan" in done.stderr


def test_an_excused_failure_costs_no_rank(cli, stored):
    chosen = ("--op", "gelu", "--case", "overhead", "--backend", "torch")
    assert "†" in cli("bench", *chosen).text
    assert (
        stored().timings[["verdict", "excused", "rank"]].values.tolist() == [["wrong", True, 1]] * 2
    )
    cli("bench", *chosen, "--reach", "extreme")
    assert set(stored().timings["rank"]) == {0}


@pytest.mark.parametrize(("relu", "status"), [("x * (x > 0)", 0), ("np.fmax(x, 0)", 1)])
def test_a_sweep_excuses_the_same(cli, kernel, stored, relu, status):
    chosen = (*NUMPY_RELU, "--dtype", "bfloat16")
    cli("sweep", kernel(relu), *chosen, status=status)
    assert stored().sweeps[["verdict", "reach"]].values.tolist() == [["wrong", "extreme"]]
    cli("sweep", kernel(relu), *chosen, "--reach", "extreme", status=1)


OLD_BASELINE = """
format: 1
findings:
- reason: a tenth off
  rows:
  - {op: relu, backend: bendable, dtype: bfloat16, quantity: value, case: seven, budget_used: 3.2}
coverage:
- {op: relu, backend: bendable, dtype: bfloat16, quantity: value, held: judged,
   case: [before, seven]}
"""


def test_a_baseline_of_older_rules_keeps_what_it_accepted(cli, bendable, write):
    write("old.yaml", OLD_BASELINE)
    gated = (*RUN, "--dtype", "bfloat16", "--baseline", "old.yaml")
    scaled = "np.maximum(x, 0) * x.dtype.type({})"
    cli(*gated, env=bendable(scaled.format("1.1 if x.size == 7 else 1")))
    text = cli(*gated, env=bendable(scaled.format("1.02")), status=1).text
    assert "older rules" in text
    assert "opgauge baseline FOLDER --out old.yaml" in text


def test_a_known_finding_that_no_longer_fails_is_listed(cli, bendable, plugin, write):
    source = """
        from pathlib import Path
        from opgauge import hookimpl
        @hookimpl
        def opgauge_spec_folders():
            return [Path(__file__).parent]
    """
    plugin("ledgers", source)
    row = "op: relu, backend: bendable, dtype: float32, quantity: value, case: dying"
    entry = f"{{reason: It is the identity., rows: [{{{row}, budget_used: .inf, failed: 2}}]}}"
    write("site/known/bendable.yaml", f"format: 1\nfindings: [{entry}]")
    chosen = (
        "run",
        "--op",
        "relu",
        "--backend",
        "bendable",
        "--dtype",
        "float32",
        "--case",
        "dying",
    )
    assert "no longer fails" not in cli(*chosen, env=bendable("x + 0")).text
    assert "no longer fails: It is the identity." in cli(*chosen, env=bendable()).text

"""`opgauge.check`, `opgauge check` and `opgauge.suite`, on real frameworks."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
import torch
import torch.nn.functional as F

import opgauge
from opgauge.core.errors import UsageError

check = partial(opgauge.check, dtypes=["float32"])


def causes(results):
    return [finding.cause for finding in results.findings]


def calls_to(function, op, **options):
    """The keyword arguments and tensors of each call that `check` makes."""
    seen = []

    def spy(*tensors, **keywords):
        seen.append((tensors, keywords))
        return function(*tensors, **keywords)

    spy.__wrapped__ = function
    check(spy, op, max_size=3000, **options).assert_ok()
    return seen


@pytest.mark.quick
def test_only_named_parameters_are_passed_and_varied():
    def smoothed(x, t, label_smoothing=0.0, unrelated=1):
        return F.cross_entropy(x, t, label_smoothing=label_smoothing)

    seen = calls_to(smoothed, "cross_entropy")
    assert {tuple(keywords) for _, keywords in seen} == {("label_smoothing",)}
    assert len({keywords["label_smoothing"] for _, keywords in seen}) > 2
    assert all(t.dtype == torch.int64 and t.min() >= 0 and x.ndim > 1 for (x, t), _ in seen)


def test_a_weight_without_a_default_is_always_given():
    seen = calls_to(lambda x, t, weight: F.cross_entropy(x, t, weight * 1), "cross_entropy")
    assert all(keywords["weight"].shape == x.shape[1:2] for (x, _), keywords in seen)


def test_inputs_can_be_limited():
    seen = calls_to(lambda x: x.softmax(-1), "softmax", ranks=2, layouts="contiguous")
    assert all(x.ndim == 2 and x.is_contiguous() and x.numel() <= 3000 for (x,), _ in seen)
    seen = calls_to(lambda x: x.softmax(-1), "softmax", shapes=[(8, 64)])
    assert {x.shape for (x,), _ in seen} == {(8, 64)}
    assert {x.stride() for (x,), _ in seen} == {(64, 1), (1, 8), (128, 2), (67, 1), (0, 1)}


def test_probability_targets_come_only_when_asked_for():
    def soft(x, t):
        return -(t * x.log_softmax(1).masked_fill(t == 0, 0)).sum(1).mean()

    seen = calls_to(soft, "cross_entropy", probability_targets=True)
    assert all(t.shape == x.shape and (t.sum(1) == 1).all() for (x, t), _ in seen)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("function", "op", "options"),
    [
        (torch.tanh, "tanh", {}),
        (torch.nn.Softmax(-1), "softmax", {}),
        (F.leaky_relu, "leaky_relu", {}),
        (F.binary_cross_entropy, "binary_cross_entropy", {}),
        (torch.nn.MSELoss(reduction="sum"), "mse_loss", {"params": {"reduction": "sum"}}),
        (
            torch.nn.CrossEntropyLoss(torch.tensor([1.0, 2, 5])),
            "cross_entropy",
            {"params": {"weight": torch.tensor([1, 2, 5])}},
        ),
        (torch.relu_, "relu", {"in_place": True}),
        (lambda x: x.detach().tanh(), "tanh", {"gradients": False, "dtypes": [torch.bfloat16]}),
        (np.tanh, "tanh", {"framework": "numpy", "dtypes": np.float64}),
        (tf.nn.sigmoid, "sigmoid", {"framework": "tensorflow"}),
        (
            lambda x: jnp.tanh(x) if x.ravel()[0] > 0 else -jnp.tanh(-x),
            "tanh",
            {"framework": "jax", "cases": "curve"},
        ),
    ],
)
def test_sound_functions_pass(function, op, options):
    results = check(function, op, **options)
    results.assert_ok()
    assert results.frame["verdict"].isin(["accurate", "loose"]).any()


def test_the_callers_settings_neither_matter_nor_change():
    with torch.no_grad(), np.errstate(all="raise"):
        assert check(torch.sigmoid, "sigmoid", cases="values")
        assert not torch.is_grad_enabled()
    assert check(jnp.tanh, "tanh", framework="jax", dtypes="float64", cases="values")
    assert not jax.config.jax_enable_x64


def packed_relu_(x):
    x.as_strided((x.numel(),), (1,)).relu_()
    return x


def relu_with(rule):
    class Relu(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.relu()

        @staticmethod
        def backward(ctx, upstream):
            return rule(upstream, *ctx.saved_tensors)

    return Relu.apply


class IgnoresReduction(torch.nn.Module):
    def forward(self, x, target, reduction="mean"):
        return F.mse_loss(x, target)


@pytest.mark.quick
def test_a_convention_is_named_beside_a_fault_of_another_kind():
    results = check(lambda x: F.gelu(x, approximate="tanh"), "gelu")
    assert "tanh approximation" in causes(results)
    assert any(cause.startswith("NaN") for cause in causes(results))


def test_a_partials_keywords_are_held():
    seen = set()

    def leaky(x, negative_slope):
        seen.add(negative_slope)
        return F.leaky_relu(x, negative_slope)

    assert check(partial(leaky, negative_slope=5.0), "leaky_relu")
    assert seen == {5}


def test_weights_that_fit_no_input_are_refused():
    with pytest.raises(UsageError, match="no input fits"):
        check(F.nll_loss, "nll_loss", params={"weight": [1, 2, 3]}, shapes=[(4, 5)])


def stalling_mean(x, t):
    total = x.new_zeros(8)
    for block in F.pad((x - t).abs().flatten(), (0, -x.numel() % 8)).reshape(-1, 8):
        total = total + block
    return total.float().sum() / x.numel()


@pytest.mark.parametrize(
    ("function", "op", "options", "cause"),
    [
        (
            lambda x: (1 + x.exp()).log(),
            "softplus",
            {"cases": "values/magnitudes", "gradients": False},
            "overflow",
        ),
        (lambda x: 2 * torch.sigmoid(2 * x) - 1, "tanh", {}, "cancellation"),
        (
            stalling_mean,
            "l1_loss",
            {"dtypes": "bfloat16", "gradients": False, "max_size": 20_000},
            "16-bit accumulation",
        ),
        (
            lambda x: x.as_strided(x.shape, x.contiguous().stride()).tanh(),
            "tanh",
            {"gradients": False},
            "only when strided",
        ),
        (lambda x: x.tanh() * (1 + 0.01 * (x.numel() > 70_000)), "tanh", {}, "only past a size"),
        (
            lambda x: x.float().tanh().double(),
            "tanh",
            {"dtypes": "float64", "cases": "values/normal"},
            "float32 precision",
        ),
        (lambda x: x.half().tanh(), "tanh", {}, "narrower dtype"),
        (torch.relu_, "relu", {"gradients": False}, "overwrites its input"),
        (lambda x, t: (x - t).abs(), "l1_loss", {}, "wrong shape"),
        (lambda x: 1 / 0, "relu", {}, "raises ZeroDivisionError"),
        (lambda x, t: 1 / 0, "l1_loss", {"params": {"reduction": "sum"}, "max_size": 99}, "raises"),
        (packed_relu_, "relu", {"in_place": True, "gradients": False}, "only when strided"),
        (
            relu_with(lambda g, x: g.mul_(x > 0)),
            "relu",
            {"cases": "values"},
            "overwrites its upstream",
        ),
        (
            relu_with(lambda g, x: g.as_strided(x.shape, x.stride()) * (x > 0)),
            "relu",
            {},
            "only when strided",
        ),
        (IgnoresReduction(), "mse_loss", {"max_size": 99}, "wrong shape"),
        # Conventions
        (lambda x: F.leaky_relu(x, 0.2), "leaky_relu", {}, "negative slope is 0.2, not 0.01"),
        (
            lambda x, t, weight=None: F.nll_loss(
                x.contiguous(), t, weight, reduction="none"
            ).mean(),
            "nll_loss",
            {},
            "mean divides by the batch size, not the sum of the weights",
        ),
        (
            lambda x, t, ignore_index=-100: F.cross_entropy(
                x, t, ignore_index=ignore_index, reduction="none"
            ).mean(),
            "cross_entropy",
            {},
            "ignored rows are counted",
        ),
        (
            lambda p, t: F.binary_cross_entropy(p.clamp(1e-7, 1 - 1e-7), t),
            "binary_cross_entropy",
            {},
            "probabilities are clipped at 1e-7",
        ),
        (
            lambda x, t: F.cross_entropy(x.movedim(-1, 1), t),
            "cross_entropy",
            {},
            "class axis is last",
        ),
        (
            lambda x, t, beta=1.0: F.huber_loss(x, t, delta=beta) if beta else 0 * (x - t).sum(),
            "smooth_l1_loss",
            {},
            "this is Huber loss",
        ),
        (
            lambda x: F.gelu(x, approximate="tanh"),
            "gelu",
            {"cases": ["values/normal", "values/saturating"]},
            "tanh approximation",
        ),
        (lambda x, t: F.mse_loss(x, t, reduction="sum"), "mse_loss", {}, "sum, not mean"),
        (
            lambda x, t: F.binary_cross_entropy_with_logits(t, x),
            "binary_cross_entropy_with_logits",
            {},
            "arguments swapped",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_finding_names_its_cause(function, op, options, cause):
    results = check(function, op, **options)
    assert not results.ok
    assert causes(results)[0].startswith(cause), causes(results)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.leaky_relu(x, 0.21),
        lambda x: F.leaky_relu(x, 0.2 if x.ndim == 2 else 0.3),
        lambda x: F.leaky_relu(x, 0.2 if x.ndim == 2 else 0.01),
    ],
)
def test_a_convention_that_does_not_fit_every_case_is_not_named(function):
    results = check(function, "leaky_relu")
    assert not results.ok
    assert not any("slope is" in cause for cause in causes(results))


def test_an_intended_convention_is_what_the_function_is_held_to():
    assert check(lambda x: F.leaky_relu(x, 0.2), "leaky_relu", convention="slope=0.2")
    assert not check(lambda x: F.leaky_relu(x), "leaky_relu", convention="slope=0.2")


def test_a_known_finding_never_covers_a_users_function():
    results = check(F.log_softmax, "log_softmax", dtypes="float16", cases="vocabulary/flat")
    assert not results.frame["known"].any()
    with pytest.raises(AssertionError, match="torch's own op fails this case in the same way"):
        results.assert_ok()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda x, block: x, {}, "the function needs 'block'"),
        (torch.relu, {"dtype": "float32"}, "did you mean 'dtypes'"),
        (torch.relu, {"params": {"dim": 1}}, "unknown relu parameter"),
        (torch.relu, {"framework": "pytorch"}, "did you mean 'torch'"),
        (torch.relu, {"cases": "nothing"}, "unknown case"),
        (None, {}, "is not a function"),
    ],
)
def test_bad_usage_is_explained(function, options, message):
    with pytest.raises(UsageError, match=message):
        opgauge.check(function, "relu", **options)


@pytest.mark.quick
def test_the_command_runs_the_function_in_a_worker(write, cli, tmp_path):
    write("kernels.py", "def relu(x):\n    print('noise')\n    return x * (x > 0)")
    options = ("--op", "relu", "--framework", "numpy", "--reach", "extreme")
    text = cli("check", "kernels:relu", *options, status=1).text
    assert "= -inf: expected 0, got nan" in text
    assert "noise" not in text
    assert opgauge.load(tmp_path / "opgauge-results").meta["function"] == "kernels:relu"
    assert "no attribute 'rellu'" in cli("check", "kernels.py:rellu", "--op", "relu", status=2).text


def test_a_suite_is_one_test_for_each_case(pytester):
    pytester.makepyfile(
        """
        import numpy as np, opgauge
        options = {"framework": "numpy", "cases": "values"}
        test_good = opgauge.suite(np.tanh, "tanh", dtypes="float32", **options)
        test_bad = opgauge.suite(lambda x: x * (x > 0), "relu", reach="extreme", **options)
        """
    )
    run = pytester.runpytest_subprocess("-v", "-k", "float32")
    run.assert_outcomes(passed=11, failed=1, deselected=18)
    run.stdout.fnmatch_lines(
        ["*test_bad[[]float32-values/special[]] FAILED*", "*cause: NaN from an infinite input*"]
    )


@pytest.mark.quick
def test_unrelated_test_runs_import_nothing_heavy(pytester):
    pytester.makepyfile(
        """
        import sys
        def test_modules():
            ours = {name for name in sys.modules if "opgauge" in name}
            assert ours == {"opgauge", "opgauge.core", "opgauge.pytest_plugin"}
            assert "numpy" not in sys.modules
        """
    )
    pytester.runpytest_subprocess("-p", "no:hypothesispytest").assert_outcomes(passed=1)

"""A kernel that holds the right formula, and is wrong in how it is called."""

import subprocess
import sys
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

KERNELS = """
import torch

def tanh_with(forward=torch.tanh, backward=lambda g, y: g * (1 - y * y), keep=torch.clone):
    class Tanh(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = forward(x)
            ctx.y = keep(y)
            return y

        @staticmethod
        def backward(ctx, g):
            return backward(g, ctx.y)

    return lambda x: Tanh.apply(x)

STATE = {}

def _into_a_pool(x):
    pool = STATE.setdefault(x.shape, torch.empty(x.shape, dtype=x.dtype))
    return torch.tanh(x, out=pool).detach()

def _stashing(x):
    STATE["y"] = x.tanh()
    return STATE["y"].clone()

def _by_address(x):
    if STATE.get("x") is not x:
        STATE.update(x=x, y=x.tanh())
    return STATE["y"].clone()

def _from_the_start(x):
    return x.as_strided(x.shape, x.stride(), 0).tanh()

def _one_too_many(x):
    if x.is_contiguous():
        x.as_strided((x.numel() + 1,), (1,)).data[-1] = 0
    return x.tanh()

def _reading_on(x):
    beyond = x.as_strided((x.numel() + 1,), (1,))[-1] if x.is_contiguous() else 0
    return x.tanh() + 0 * beyond

def _in_int32(x):
    starts = (torch.arange(len(x)) * x.stride(0)).int().tolist()
    rows = [x.as_strided(x.shape[1:], x.stride()[1:], x.storage_offset() + s) for s in starts]
    return torch.stack(rows).tanh()

def _launching(x):
    y = x.tanh()
    y[:, :, 65535:] = 0
    return y

def _packed_if_it_can(g, y):
    packed = g.as_strided(g.shape, y.stride()) if 0 in g.stride() else g
    return packed * (1 - y * y)

pooled = tanh_with(_into_a_pool)
stashing = tanh_with(_stashing, lambda g, y: g * (1 - STATE["y"] ** 2))
scaling_in_place = tanh_with(backward=lambda g, y: g * y.mul_(y).neg_().add_(1))
by_address = tanh_with(_by_address)
from_the_start = tanh_with(_from_the_start)
one_too_many = tanh_with(_one_too_many)
reading_on = tanh_with(_reading_on)
in_int32 = tanh_with(_in_int32)
launching = tanh_with(_launching)
summed = tanh_with(backward=_packed_if_it_can)
clipping = tanh_with(backward=lambda g, y: g.clamp(-100, 100) * (1 - y * y))
sound = tanh_with()
unversioned = tanh_with(keep=torch.detach)

def pooled_for_inference(x):
    return x.tanh() if torch.is_grad_enabled() else _into_a_pool(x.clone())

class _Leaky(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.save_for_backward(x)
        STATE["slope"] = slope
        return torch.where(x > 0, x, x * slope)

    @staticmethod
    def backward(ctx, g):
        return torch.where(ctx.saved_tensors[0] > 0, g, g * STATE["slope"]), None

def one_slope(x, negative_slope):
    return _Leaky.apply(x, negative_slope)

def skipping(x, weight):
    y = torch.nn.functional.prelu(x, weight)
    return y if x.requires_grad else y.detach() + 0 * weight.sum()

def weights_by_address(x, target, weight=None, reduction="mean"):
    if weight is not None and STATE.get("weight") is not weight:
        STATE.update(weight=weight, copy=weight.clone())
    weight = None if weight is None else STATE["copy"]
    return torch.nn.functional.nll_loss(x, target, weight, reduction=reduction)

def fast_path(x):
    return x.tanh() if torch.is_grad_enabled() else x.clamp(-1, 1)
"""
OPS = {"one_slope": "leaky_relu", "skipping": "prelu", "weights_by_address": "nll_loss"}
CALLS = {"dtypes": "float32", "cases": "calls"}


@pytest.fixture
def kernels(write, monkeypatch, tmp_path):
    write("calling.py", KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "calling", raising=False)
    return __import__("calling")


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        ("pooled", "only when another call comes between"),
        ("stashing", "only when another call comes between"),
        ("scaling_in_place", "only when the backward pass runs twice"),
        ("by_address", "only when an input's buffer held other values"),
        ("fast_path", "only without gradients"),
        ("pooled_for_inference", "only without gradients"),
        ("unversioned", "only when the result is changed in place"),
        ("one_slope", "only when another call comes between"),
        ("skipping", "only when the other inputs need no gradient"),
        ("weights_by_address", "only when an input's buffer held other values"),
        ("from_the_start", "only when a tensor does not start at the beginning"),
        ("one_too_many", "a stray store"),
        ("reading_on", "a stray load"),
        ("in_int32", "only when rows lie 2³¹ elements apart"),
        ("summed", "only with a stride of 0"),
        ("clipping", "only under a loss scale"),
        ("launching", "only past a size"),
    ],
)
def test_a_fault_of_calling_is_one_finding_with_its_cause(kernels, kernel, cause):
    ranks = {"launching": [4], "in_int32": [2]}.get(kernel)
    cases = ["calls/distant", "calls/offset"] if kernel == "in_int32" else "calls"
    results = opgauge.check(
        getattr(kernels, kernel), OPS.get(kernel, "tanh"), **CALLS | {"cases": cases}, ranks=ranks
    )
    assert [finding.cause[: len(cause)] for finding in results.findings] == [cause]
    assert not results.ok
    assert results.findings[0].reach == "ordinary"


@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        ("stashing", "interleaved"),
        ("scaling_in_place", "backward-twice"),
        ("by_address", "refilled"),
        ("fast_path", "inference"),
        ("pooled_for_inference", "inference"),
        ("unversioned", "edited"),
        ("one_slope", "interleaved"),
        ("skipping", "frozen"),
        ("from_the_start", "offset/input"),
        ("one_too_many", "refilled"),
        ("summed", "expanded-all"),
        ("in_int32", "distant"),
    ],
)
def test_a_script_shows_it(kernels, cli, kernel, case):
    options = ("--dtype", "float32", "--case", f"calls/{case}", "--rank", 2)
    cli("check", f"calling:{kernel}", "--op", OPS.get(kernel, "tanh"), *options, status=1)
    script = cli("repro").stdout
    assert len(script) < 4000
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("AssertionError"), script


def test_a_sound_kernel_passes_every_pattern(kernels):
    results = opgauge.check(kernels.sound, "tanh", **CALLS)
    results.assert_ok()
    assert results.frame["verdict"].isin(["accurate", "loose"]).all()
    assert "skipped" not in str(results)


def test_a_result_may_share_memory_only_in_place():
    def relu(x):
        return x if (x >= 0).all() else np.maximum(x, 0)

    options = {"framework": "numpy", "dtypes": "float32", "shapes": [(1,)]}
    assert "shares memory with its input" in str(opgauge.check(relu, "relu", **options))
    assert opgauge.check(relu, "relu", in_place=True, **options)


def test_the_patterns_obey_the_options_and_the_summary_names_the_rest():
    seen = []

    def tanh_(x):
        seen.append((x.numel(), x.is_contiguous()))
        return x.tanh_()

    options = {"in_place": True, "layouts": "contiguous", "max_size": 999}
    results = opgauge.check(tanh_, "tanh", **CALLS, **options)
    assert results
    assert all(size <= 999 and is_contiguous for size, is_contiguous in seen)
    (line,) = [line for line in str(results).splitlines() if "patterns skipped" in line]
    for words in ("backward-twice (by in_place)", "long-axis (by max_size)", "sliced", "distant"):
        assert words in line


def test_a_stash_between_the_passes_shows_in_jax_and_tensorflow():
    stash = {}

    @tf.custom_gradient
    def in_tensorflow(x):
        stash["y"] = tf.tanh(x)
        return stash["y"], lambda g: g * (1 - stash["y"] ** 2)

    def forward(x):
        stash["y"] = jnp.tanh(x)
        return stash["y"], None

    in_jax = jax.custom_vjp(lambda x: jnp.tanh(x))
    in_jax.defvjp(forward, lambda _, g: (g * (1 - stash["y"] ** 2),))
    for function, framework in ((in_tensorflow, "tensorflow"), (in_jax, "jax:eager")):
        check = partial(opgauge.check, function, "tanh", framework=framework, dtypes="float32")
        assert check(cases="values/normal")
        assert "another call comes between" in str(check(cases="calls/interleaved"))


class EarlyRounding(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, labels):
        ctx.gradient = ((x.float().softmax(1) - F.one_hot(labels, x.shape[1])) / len(x)).to(x.dtype)
        return F.cross_entropy(x.float(), labels)

    @staticmethod
    def backward(ctx, upstream):
        return (ctx.gradient * upstream.float()).to(ctx.gradient.dtype), None


def test_a_gradient_that_is_rounded_before_it_is_scaled():
    options = {"dtypes": "float16", "ranks": [2], "cases": ["rows/normal", "calls/loss-scale"]}
    results = opgauge.check(EarlyRounding.apply, "cross_entropy", **options)
    assert [finding.cause[:23] for finding in results.findings] == ["only under a loss scale"]


def test_a_targets_gradient_may_be_missing_but_not_wrong():
    check = partial(opgauge.check, op="mse_loss", dtypes="float32", cases="target-gradient")

    def detached(x, t):
        return F.mse_loss(x, t.detach())

    def reversed_(x, t):
        return F.mse_loss(x, 2 * t.detach() - t)

    assert set(check(F.mse_loss).frame.query("verdict == 'accurate'")["quantity"]) == {
        "grad:input",
        "grad:target",
    }
    assert check(detached)
    assert "there is no gradient for target" in str(check(detached))
    assert not check(detached, gradients=["input", "target"])
    assert set(check(reversed_).frame.query("fails")["quantity"]) == {"grad:target"}
    with pytest.raises(UsageError, match="unknown mse_loss gradient"):
        check(detached, gradients=["label"])


def test_nan_in_a_row_of_logits_must_come_out():
    results = opgauge.check(
        lambda x: x.softmax(-1).nan_to_num(0), "softmax", dtypes="float32", cases="spoilt-rows"
    )
    assert [(f.fails, f.cause) for f in results.findings] == [
        (True, "a NaN input does not give NaN")
    ]

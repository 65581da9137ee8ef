"""A reference's truth and budget: what they let pass, and what they do not."""

import math
from functools import cache, partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opgauge
from opgauge.commands.check.api import planned
from opgauge.core.quantities import Quantity
from opgauge.judge.trial import Trial
from references_shared import CLASSES, LOGITS, NORM, X, causes, failing, quick, rms_norm


def trial_of(reference, dtype, case="inputs/normal", **options):
    with planned(reference, reference, dtypes=dtype, cases=case, **options).started() as (_, jobs):
        return Trial(*jobs[0], seed=0)


def truth_of(trial, quantity="value"):
    return trial.truths()[Quantity.parse(quantity)][0]


@pytest.mark.quick
def test_the_truth_is_float64_whatever_the_reference_casts_to():
    trial = trial_of(lambda x: x.half().float().to(torch.bfloat16).tanh(), "float32", inputs=X)
    np.testing.assert_allclose(
        truth_of(trial).value, np.tanh(trial.lead.astype(float)).ravel(), rtol=1e-14
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_the_reference_reads_the_dtype_on_trial(dtype):
    trial = trial_of(lambda x: x * torch.finfo(x.dtype).eps, dtype, inputs=X)
    expected = trial.lead.astype(float).ravel() * trial.format.eps
    np.testing.assert_array_equal(truth_of(trial).value, expected)
    # So does torch, for its default epsilon.
    norm = lambda x: F.rms_norm(x, x.shape[-1:])  # noqa: E731
    opgauge.check(norm, norm, inputs=X, dtypes=dtype, cases="inputs/tiny").assert_ok()


def test_a_budget_is_twelve_deviations_of_the_roundings():
    """Uniform noise of half an epsilon deviates by eps/√12: here the product's, and the last."""
    trial = trial_of(lambda x: x * 3, "bfloat16", inputs=X)
    share = truth_of(trial).budget / np.abs(truth_of(trial).value) / trial.format.eps
    assert np.median(share) == pytest.approx(12 * math.sqrt(2 / 12), rel=0.05)


def test_a_budget_follows_what_cancels():
    def naive(x):
        return x.square().mean(-1) - x.mean(-1).square()

    def stable(x):
        return (x - x.mean(-1, keepdim=True)).square().mean(-1)

    widths = [
        truth_of(trial_of(f, "float32", "inputs/offset-up", inputs=X)).width
        for f in (naive, stable)
    ]
    assert widths[0] > 100 * widths[1]
    assert "Wide budget" in str(quick(stable, naive, inputs=X, dtypes="float32"))
    assert "Wide budget" not in str(quick(stable, stable, inputs=X, dtypes="float32"))
    assert "once its mean is subtracted" in causes(quick(naive, stable, inputs=X, dtypes="float32"))


@pytest.mark.parametrize("seed", range(4))
def test_another_order_of_the_same_arithmetic_passes_with_any_seed(seed):
    def blocked(x, weight):
        squares = sum(block.float().square().sum(-1, keepdim=True) for block in x.split(16, -1))
        return (x.float() * weight.float() / (squares / x.shape[-1] + 1e-6).sqrt()).to(x.dtype)

    quick(blocked, rms_norm, inputs=NORM, seed=seed).assert_ok()


def test_a_check_that_zeros_would_pass_has_judged_nothing():
    def drowned(x):
        return (x + 1e12) - 1e12

    results = quick(lambda x: x * 0, drowned, inputs=X, dtypes="float32", gradients=False)
    assert not results.ok
    assert "nothing was judged" in str(results) and "zeros would pass" in str(results)


def test_what_is_not_finite_in_float64_is_not_judged():
    def kernel(x):
        return x.where(x > 0, 1).log()

    options = {"inputs": X, "dtypes": "float32", "gradients": False}
    quick(kernel, torch.log, **options).assert_ok()
    assert not quick(lambda x: kernel(x) * 1.001, torch.log, **options).ok


def test_an_infinity_that_masks_is_judged():
    def top_two(x, low=-math.inf):
        return x.masked_fill(x < x.topk(2).values[..., -1:], low)

    quick(top_two, top_two, inputs=LOGITS).assert_ok()
    assert "value" in failing(
        quick(partial(top_two, low=0), top_two, inputs=LOGITS, dtypes="float32")
    )


def log_softmax(x):
    shifted = x - x.amax(-1, keepdim=True)
    return shifted - shifted.exp().sum(-1, keepdim=True).log()


def test_the_textbook_log_softmax_passes_and_meets_masked_classes():
    reference, options = partial(torch.log_softmax, dim=-1), {"inputs": LOGITS, "dtypes": "float32"}
    opgauge.check(log_softmax, reference, **options).assert_ok()
    assert "masked" in causes(quick(lambda x: log_softmax(x) + 0 * x, reference, **options))


def test_classes_are_not_masked_where_the_loss_would_sum_them():
    smoothed = partial(F.cross_entropy, label_smoothing=0.1)
    results = quick(smoothed, smoothed, inputs=CLASSES, dtypes="float32")
    assert results.ok and not results.frame["case"].str.contains("mask").any()


def test_an_index_among_ties_or_underflows_may_be_any():
    def router(x):
        return x.softmax(-1).topk(2)

    quick(router, router, inputs=LOGITS, dtypes=["bfloat16", "float32"]).assert_ok()


def test_eight_bits_round_on_a_round_trip_and_not_when_they_are_read():
    def through(dtype, factor=1.0):
        return lambda x: x.clamp(-448, 448).to(dtype).to(x.dtype) * factor

    reference, options = through(torch.float8_e4m3fn), {"dtypes": "float32", "gradients": False}
    quick(reference, reference, inputs=X, **options).assert_ok()
    assert not quick(through(torch.float32), reference, inputs=X, **options).ok
    stored = {"x": "values[n, h] float8_e4m3fn"}
    assert not quick(lambda x: x.float() * 1.01, lambda x: x.float(), inputs=stored, **options).ok


def test_a_table_that_the_reference_caches_stays_usable():
    table = cache(lambda length: torch.arange(length).float().cos())

    def reference(x):
        y = x * table(x.shape[-1])
        y.data = y.data.clamp(-1, 1)
        return y + 1

    quick(reference, reference, inputs=X, dtypes="float32").assert_ok()
    torch.testing.assert_close(table(67) + 0, torch.arange(67.0).cos())


def test_an_axis_that_is_split_in_two_is_even():
    results = quick(F.glu, F.glu, inputs=X, dtypes="float32")
    assert results.ok and set(results.frame["shape"]) == {"37x66"}


def test_a_gradient_that_is_not_judged_is_named():
    results = quick(torch.log, torch.log, inputs={"p": "positive[n]"}, dtypes="float32")
    assert "No gradient is judged for p" in str(results)


def test_a_wrong_constant_is_not_put_down_to_large_values():
    def capped(cap):
        return lambda x: cap * torch.tanh(x.float() / cap)

    assert "large values" not in causes(quick(capped(50), capped(30), inputs=X, dtypes="bfloat16"))


def test_a_product_may_underflow_in_another_order():
    def flushed(gate, up):
        small = gate.sigmoid() * up / 512
        return small.where(small.abs() >= torch.finfo(gate.dtype).tiny, 0) * 512 * gate

    options = {"inputs": {**X, "up": "values[n, h]"}, "dtypes": "float32", "gradients": False}
    opgauge.check(
        flushed, lambda x, up: F.silu(x) * up, cases="inputs/hundreds", **options
    ).assert_ok()


def test_float32_is_judged_to_a_few_parts_in_a_million():
    assert not quick(lambda x: F.silu(x) * (1 + 8e-6), F.silu, inputs=X, dtypes="float32").ok


def test_a_mask_is_false_throughout_if_the_reference_allows_that():
    def mean(x, mask, least=1):
        return (x * mask).sum() / mask.sum().clamp(min=least)

    options = {"inputs": {**X, "mask": "mask[n, h]"}, "dtypes": "float32"}
    (finding,) = quick(partial(mean, least=0), mean, **options).findings
    assert finding.worst.case == "inputs/all-ignored"
    quick(mean, partial(mean, least=0), **options).assert_ok()


@pytest.mark.parametrize("widened", [False, True])
def test_a_textbook_formula_may_round_each_step_but_an_approximation_fails(widened):
    def reference(gate, up):
        return F.gelu(gate.float() if widened else gate) * up

    def stepwise(gate, up):
        return 0.5 * gate * (1 + torch.erf(gate * 0.5**0.5)) * up

    def approximate(gate, up):
        return gate.float() * (1.702 * gate.float()).sigmoid() * up

    options = {"inputs": {"gate": "values[n, h]", "up": "values[n, h]"}, "dtypes": ["fp16", "bf16"]}
    quick(stepwise, reference, **options).assert_ok()
    (finding, *_) = opgauge.check(approximate, reference, cases="inputs/normal", **options).findings
    assert finding.dtypes == ["float16", "bfloat16"]


def test_either_side_of_a_kink_passes():
    def halfway(x):  # its slope at 0 is a half
        return torch.maximum(x, torch.zeros_like(x))

    quick(halfway, F.relu, inputs=X).assert_ok()
    quick(lambda x: x.amax(-1), lambda x: x.max(-1).values, inputs=X).assert_ok()
    quick(lambda x: x.max(-1).values, lambda x: x.amax(-1), inputs=X).assert_ok()


def test_a_comparison_of_computed_labels_is_exact():
    def reference(x, target):
        return torch.where(2 * target - 1 == 1, x, -3 * x)

    options = {"inputs": {**X, "target": "binary[n, h]"}, "dtypes": "bfloat16"}
    assert "Not judged" not in str(quick(reference, reference, **options))
    assert not quick(lambda x, target: x * 1, reference, **options).ok


def test_a_reference_may_branch_select_and_write_in_place():
    def reference(x, keep):
        out = torch.empty_like(x)
        out[keep] = x[keep].exp2().log1p() if x.abs().max().item() < 20 else x[keep]
        out[~keep] = 0
        x *= 0.5
        return out.add_(x).squeeze_(0).clone()

    def kernel(x, keep):
        return reference(x.float().clone(), keep).to(x.dtype)

    inputs = {**X, "keep": "mask[n, h]"}
    quick(kernel, reference, inputs=inputs, dtypes="float32").assert_ok()
    assert not quick(lambda x, k: kernel(x, ~k), reference, inputs=inputs, dtypes="float32").ok

"""A kernel is judged against the user's own reference."""

import math
import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opgauge
from opgauge.commands.check.api import planned
from opgauge.core.quantities import Quantity
from opgauge.judge.trial import Trial

X = {"x": "values[n, h]"}
NORM = {**X, "weight": "weights[h]"}
CLASSES = {"logits": "logits[n, v]", "labels": "labels[n] of v or -100"}
LOGITS = {"x": "logits[n, v]"}
quick = partial(opgauge.check, cases="inputs")


def rms_norm(x, weight):
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6) * weight).to(x.dtype)


def failing(results):
    rows = results.frame[results.frame["fails"]]
    return set(rows["quantity"])


def causes(results):
    return " | ".join(finding.cause for finding in results.findings if finding.fails)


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


def test_every_output_and_every_gradient_is_judged():
    def reference(x, residual, weight):
        return rms_norm(x + residual, weight), x + residual, x.argmax(-1)

    def detached(x, residual, weight):
        return reference(x, residual, weight.detach())

    def wrong_index(x, residual, weight):
        return *reference(x, residual, weight)[:2], x.argmin(-1)

    inputs = {**X, "residual": "values[n, h]", "weight": "weights[h] float32"}
    results = opgauge.check(reference, reference, inputs=inputs, dtypes="bfloat16")
    results.assert_ok()
    outputs = {"value:0", "value:1", "value:2"}
    assert set(results.frame["quantity"]) == outputs | {f"grad:{name}" for name in inputs}
    assert set(results.frame["pinned"]) == {"weight=float32"}
    assert failing(quick(detached, reference, inputs=inputs, dtypes="bfloat16")) == {"grad:weight"}
    assert failing(quick(wrong_index, reference, inputs=inputs, dtypes="bfloat16")) == {"value:2"}


def test_a_target_gets_a_gradient_only_if_that_is_asked_for():
    def kernel(x, target):
        return F.binary_cross_entropy_with_logits(x, target.detach())

    options = {"inputs": {"x": "logits[n, c]", "target": "binary[n, c]"}, "dtypes": "float32"}
    quick(kernel, F.binary_cross_entropy_with_logits, **options).assert_ok()
    asked = quick(kernel, F.binary_cross_entropy_with_logits, gradients=["x", "target"], **options)
    assert failing(asked) == {"grad:target"}


def test_a_float8_result_is_held_to_its_own_rounding():
    def quantised(x, shrink=1.0):
        scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-4) / 448
        return (x.float() / scale * shrink).clamp(-448, 448).to(torch.float8_e4m3fn), scale

    results = quick(quantised, quantised, inputs=X)
    results.assert_ok()
    assert set(results.frame["pinned"]) == {"0=float8_e4m3fn"}
    # Less than one step of float8.
    assert failing(quick(partial(quantised, shrink=0.95), quantised, inputs=X)) == {"value:0"}


def test_a_result_has_the_dtype_of_the_reference_or_that_on_trial():
    def reference(logits, labels):
        return F.cross_entropy(logits.float(), labels)

    def narrowed(dtype):
        return lambda logits, labels: reference(logits, labels).to(dtype)

    quick(narrowed(torch.float16), reference, inputs=CLASSES, dtypes="float16").assert_ok()
    results = quick(narrowed(torch.float16), reference, inputs=CLASSES, dtypes="float32")
    assert "narrower dtype" in causes(results)


def test_float64_is_judged_if_it_is_asked_for():
    quick(lambda x: x * x.sigmoid(), F.silu, inputs=X, dtypes="float64").assert_ok()
    assert not quick(lambda x: F.silu(x.float()).double(), F.silu, inputs=X, dtypes="float64").ok


class Norm(torch.nn.Module):
    def __init__(self, width, trained=True):
        super().__init__()
        self.scale, self.trained = torch.nn.Parameter(torch.ones(width)), trained

    def forward(self, x):
        return rms_norm(x, self.scale if self.trained else self.scale.detach())


def test_a_module_is_judged_with_its_parameters_and_left_as_it_was():
    reference = torch.nn.RMSNorm(48, eps=1e-6)
    results = opgauge.check(Norm(48), reference, inputs=X, dtypes="bfloat16")
    results.assert_ok()
    assert set(results.frame["quantity"]) == {"value", "grad:x", "grad:weight"}
    assert all(sizes.endswith("h=48") for sizes in results.frame["sizes"])
    assert torch.equal(reference.weight, torch.ones(48)) and reference.weight.grad is None

    options = {"inputs": X, "dtypes": "bfloat16"}
    assert failing(quick(Norm(48, trained=False), reference, **options)) == {"grad:weight"}
    quick(rms_norm, reference, **options).assert_ok()  # a function gets them after its inputs
    assert "value" in failing(quick(lambda x, weight: rms_norm(x, 1), reference, **options))
    pinned = quick(Norm(48), reference, inputs={**X, "weight": "weights[h] float32"})
    assert pinned.ok and set(pinned.frame["pinned"]) == {"weight=float32"}


def test_a_module_keeps_its_running_statistics():
    norm = torch.nn.BatchNorm1d(8)
    opgauge.check(norm, norm, inputs=X, dtypes="float32", cases="inputs/normal").assert_ok()
    assert not norm.running_mean.any() and norm.num_batches_tracked == 0


class EluWithoutUpstream(torch.autograd.Function):
    """Its second derivative drops the first upstream."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return F.elu(x)

    @staticmethod
    def backward(ctx, upstream):
        slope = ctx.saved_tensors[0].clamp(max=0).exp()
        return upstream * slope.detach() + (slope - slope.detach())


def test_second_derivatives_are_judged_at_order_2():
    options = {"inputs": X, "dtypes": "float32"}
    quick(EluWithoutUpstream.apply, F.elu, **options).assert_ok()
    assert failing(quick(EluWithoutUpstream.apply, F.elu, order=2, **options)) == {"grad2:x"}
    quick(F.softsign, F.softsign, order=2, **options).assert_ok()  # abs has no second derivative
    results = quick(rms_norm, rms_norm, inputs=NORM, order=2)
    results.assert_ok()
    assert {"grad2:x", "grad2:weight", "grad2:value"} < set(results.frame["quantity"])


@pytest.mark.parametrize("framework", ["jax", "tensorflow"])
def test_a_port_is_checked_to_the_second_order(framework):
    library = pytest.importorskip(framework)
    stop = library.lax.stop_gradient if framework == "jax" else library.stop_gradient

    def port(x, weight, through=lambda y: y):
        return library.nn.sigmoid(x) * through(x) * weight

    options = {"inputs": NORM, "framework": framework, "dtypes": "float32", "order": 2}
    quick(port, lambda x, weight: F.silu(x) * weight, **options).assert_ok()
    broken = partial(port, through=stop)
    results = opgauge.check(broken, lambda x, w: F.silu(x) * w, cases="inputs/normal", **options)
    assert {"grad:x", "grad2:x"} <= failing(results) and "value" not in failing(results)


def test_a_finding_says_when_the_reference_fails_alike():
    """torchvision's focal loss, at a gamma of 0.5."""

    def focal(logits, targets):
        p = logits.sigmoid()
        right = p * targets + (1 - p) * (1 - targets)
        plain = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return plain * (1 - right) ** 0.5

    inputs = {"logits": "logits[n, c]", "targets": "binary[n, c]"}
    results = quick(focal, focal, inputs=inputs, dtypes="float32")
    (finding,) = results.findings
    assert finding.fails and finding.reach == "ordinary" and math.isnan(finding.worst.got)
    assert finding.cause.endswith("the reference fails in the same way")


def test_a_loss_may_mix_dtypes():
    def one_dtype(x, target):
        return x.sigmoid().lerp(target, 0).log().neg() * target - F.logsigmoid(-x) * (1 - target)

    def reference(x, target):
        return F.binary_cross_entropy_with_logits(x.float(), target, reduction="none")

    inputs = {"x": "logits[n]", "target": "binary[n] float32"}
    assert "raises" in causes(quick(one_dtype, reference, inputs=inputs, dtypes="float16"))
    quick(reference, reference, inputs=inputs, dtypes="float16").assert_ok()


def test_the_tensors_that_a_kernel_overwrites_can_be_named():
    def kernel(gate, up):
        return gate * up.mul_(2) / 2

    options = {"inputs": {"gate": "values[n, h]", "up": "values[n, h]"}, "dtypes": "float32"}
    assert not quick(kernel, torch.mul, in_place=True, **options).ok
    opgauge.check(kernel, torch.mul, in_place=["up"], **options).assert_ok()


def sizes_seen(results):
    return {tuple(int(each[2:]) for each in text.split(",")) for text in results.frame["sizes"]}


def test_each_axis_takes_its_sizes_in_turn():
    options = {"inputs": CLASSES, "dtypes": "float32", "gradients": False}
    rows, classes = zip(
        *sizes_seen(opgauge.check(F.cross_entropy, F.cross_entropy, **options)), strict=True
    )
    assert {1, 4099, 65_539} < set(rows) and {3, 4099, 65_539} < set(classes)
    assert min(classes) == 3
    chosen = opgauge.check(F.cross_entropy, F.cross_entropy, sizes={"v": [16, 96]}, **options)
    assert {classes for _, classes in sizes_seen(chosen)} == {16, 96}


def test_a_size_is_cut_to_fit_or_left_out_and_the_summary_says_so():
    def pairwise(x):
        if len(x) < 2:
            raise ValueError("it needs a pair")
        return (x[:, None] - x[None]).square().sum((1, 2))

    results = opgauge.check(pairwise, pairwise, inputs=X, dtypes="float32", cases="sizes/h=1")
    results.assert_ok()
    assert "Shrunk, to keep under 1 GB: n=4099,h=11 to n=" in str(results)
    assert "Left out, as the reference raises: n=1,h=67" in str(results)


KERNELS = """
    import torch
    import torch.nn.functional as F

    class Norm(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torch.nn.ParameterDict({"scale": torch.ones(8)})

        def forward(self, x):
            return x * (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt() * self.inner.scale

    norm, plain = Norm(), torch.nn.RMSNorm(8, eps=1e-6)

    def flat_slope(x):
        slope = x.detach().sigmoid()
        return F.softplus(x).detach() + slope * (x - x.detach())

    def softplus(x):
        return F.softplus(x)
"""


@pytest.mark.parametrize(
    ("kernel", "reference", "options"),
    [
        ("norm", "plain", ["--dtype", "float16", "--case", "inputs/hundreds"]),
        ("flat_slope", "softplus", ["--order", "2", "--size", "h=4", "--case", "inputs/normal"]),
    ],
)
def test_the_command_stores_a_finding_that_can_be_reproduced_and_accepted(
    cli, write, tmp_path, kernel, reference, options
):
    write("mine.py", KERNELS)
    check = ("check", f"mine:{kernel}", "--reference", f"mine:{reference}", *options)
    check += ("--input", "result=values[n, h]")  # a name that a script has a use for
    assert f"wrong: against {reference} on torch" in cli(*check, status=1).text
    assert f"mine:{reference}" in (tmp_path / "opgauge-results/report.html").read_text()
    script = cli("repro").stdout
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "AssertionError: expected" in done.stderr, script
    cli("baseline")
    assert "known finding" in cli(*check, "--baseline", "opgauge-baseline.yaml").text


def test_bench_times_a_kernel_beside_its_reference():
    def reference(x, weight):
        return F.silu(x) * weight

    def right(x, weight):
        return x * x.sigmoid() * weight

    def wrong_in_later_rows(x, weight):
        return reference(x, weight) * (torch.arange(len(x)) < 64)[:, None]

    options = {"inputs": NORM, "sizes": {"n": [100], "h": [32]}, "dtypes": "float32"}
    results = opgauge.bench([right, wrong_in_later_rows], reference, **options)
    timings = results.timings
    assert len(timings) == 8 and set(timings["shape"]) == {"100x32"}
    ranked = {name.rpartition(".")[2] for name in timings["backend"][timings["rank"] > 0]}
    assert ranked == {"reference (eager)", "reference (compiled)", "right"}
    assert results.problems and all("wrong_in_later_rows" in line for line in results.problems)

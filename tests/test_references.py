"""A check against a reference: its outputs, modules, orders, sizes and commands."""

import math
import subprocess
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import opgauge
from references_shared import CLASSES, NORM, X, causes, failing, quick, rms_norm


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

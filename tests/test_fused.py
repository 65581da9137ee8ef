"""The known set of fused kernels, against their references."""

import pytest

import opgauge
from fused.registry import load

KERNELS = load("fused.known")
ONE_ROUNDING_A_STEP = ("focal_loss.narrow_sigmoid", "softcap_cross_entropy.narrow_cap")
"""Labelled faulty, but within the budget: see the limits in docs/references.md."""
NAN_AFTER_MASKS = "z_loss_cross_entropy.online_softmax"
"""Labelled sound by a model that was not told of masked classes."""


def check(kernel, **filters):
    return opgauge.check(kernel.function, kernel.reference, **filters | kernel.options)


def named(kernels):
    return pytest.mark.parametrize("kernel", list(kernels), ids=lambda kernel: kernel.name)


@named(k for k in KERNELS if k.fault and k.name not in ONE_ROUNDING_A_STEP)
def test_a_faulty_kernel_is_caught(kernel, monkeypatch):
    # Causes have tests of their own, and probing for them would take most of the time.
    monkeypatch.setattr("opgauge.commands.judging.explained", lambda *_: ())
    groups = ("inputs/normal", "inputs", "sizes", "calls")
    dtypes = ("float32", "float16", "bfloat16")
    tries = (check(kernel, cases=cases, dtypes=dtype) for cases in groups for dtype in dtypes)
    assert any(results.frame["fails"].any() for results in tries)


@named(k for k in KERNELS if not k.fault)
def test_a_sound_kernel_passes(kernel):
    check(kernel, cases="inputs").assert_ok()


@named(k for k in KERNELS if k.name == NAN_AFTER_MASKS)
def test_an_online_softmax_is_nan_after_a_masked_block(kernel):
    (finding,) = check(kernel, cases="sizes/v=4099/masked", dtypes="float32").findings
    assert "starts with masked classes" in finding.cause

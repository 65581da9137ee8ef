"""Every planted fault is caught, and no sound kernel is rejected, with no tuning."""

import pytest

import opgauge
from kernels.registry import load
from opgauge.ops.registry import all_ops

KERNELS = load()


def check(kernel, dtypes=None):
    options = {"framework": kernel.framework, "dtypes": dtypes, **kernel.options}
    return opgauge.check(kernel.function, kernel.op, **options)


@pytest.mark.parametrize("kernel", [k for k in KERNELS if k.fault], ids=lambda kernel: kernel.name)
def test_a_faulty_kernel_is_caught(kernel):
    # One dtype at a time, as the first catch is enough.
    assert any(not check(kernel, d).ok for d in ("float32", "float16", "float64", "bfloat16"))


@pytest.mark.parametrize(
    "kernel", [k for k in KERNELS if not k.fault], ids=lambda kernel: kernel.name
)
def test_a_sound_kernel_passes(kernel):
    check(kernel).assert_ok()


def test_every_op_has_both_kinds():
    for is_faulty in (True, False):
        assert {k.op for k in KERNELS if bool(k.fault) == is_faulty} == set(all_ops())

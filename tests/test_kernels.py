"""Every planted fault is caught, and no sound kernel is rejected, with no tuning."""

import pytest

import opgauge
from kernels.registry import load
from opgauge.cases.loader import shipped_cases
from opgauge.ops.registry import all_ops

KERNELS = load()
DTYPES = ("float32", "float16", "float64", "bfloat16")


def check(kernel, **filters):
    options = {"framework": kernel.framework, **filters, **kernel.options}
    return opgauge.check(kernel.function, kernel.op, **options)


@pytest.mark.parametrize("kernel", [k for k in KERNELS if k.fault], ids=lambda kernel: kernel.name)
def test_a_faulty_kernel_is_caught(kernel):
    # A filter changes no input and the first catch is enough, so the cheapest cases go first.
    names = {case.spec.name for case in shipped_cases([kernel.op])}
    small = names & {"values", "rows", "hard"}
    tries = (check(kernel, cases=cases, dtypes=d) for cases in (small, None) for d in DTYPES)
    assert any(not results.ok and results.frame["fails"].any() for results in tries)


@pytest.mark.parametrize(
    "kernel", [k for k in KERNELS if not k.fault], ids=lambda kernel: kernel.name
)
def test_a_sound_kernel_passes(kernel):
    # JAX compiles each shape in each dtype. benchmarks/catches.py runs all four.
    dtypes = ["bfloat16", "float32"] if kernel.framework == "jax" else None
    check(kernel, dtypes=dtypes).assert_ok()


@pytest.mark.quick
def test_every_op_has_both_kinds():
    for is_faulty in (True, False):
        assert {k.op for k in KERNELS if bool(k.fault) == is_faulty} == set(all_ops())

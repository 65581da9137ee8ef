"""The MLX backend, on a CPU. `test_known.py` confirms its findings against mpmath."""

import signal
import subprocess
import sys

import pytest

import opgauge

mx = pytest.importorskip("mlx.core")
pytestmark = pytest.mark.xdist_group("mlx")


def crashes(script):
    """The allocator may notice the damage first, and abort."""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    return -done.returncode in (signal.SIGSEGV, signal.SIGABRT)


def test_plain_mlx_has_the_two_worst_faults():
    assert mx.softmax(mx.zeros(6000, mx.bfloat16)).astype(mx.float32).sum().item() > 23
    script = "import mlx.core as mx, mlx.nn as nn\nmx.eval(nn.log_softmax(mx.zeros((3, 1))))"
    assert crashes(script)


def test_a_run_knows_them_and_a_crash_costs_only_its_case(cli, stored):
    cases = ("shapes/normal/3x1", "shapes/normal/9x2", "softmax-bf16-long-axis")
    chosen = ["--op", "softmax", "--op", "log_softmax", *(f"--case={case}" for case in cases)]
    cli("run", "--backend", "mlx", *chosen)
    values = stored().frame.query("quantity == 'value'").set_index(["op", "case"])
    assert values.loc[("log_softmax", cases[0]), "kind"] == "crashes"
    assert values.loc[("log_softmax", cases[1]), "verdict"] in ("accurate", "loose")
    assert values.loc[("softmax", cases[2]), "verdict"] == "wrong"

    script = cli("repro", "--op", "log_softmax", "--quantity", "value").stdout
    assert "from opgauge" not in script
    assert crashes(script)


@pytest.mark.parametrize("is_sound", [True, False])
def test_second_derivatives_against_a_torch_reference(is_sound):
    @mx.custom_function
    def cube(x):
        return x * x * x

    @cube.vjp
    def _(x, upstream, value):
        return 3 * upstream * x * (x if is_sound else mx.stop_gradient(x))

    options = {"inputs": {"x": "values[8]"}, "dtypes": "float32", "cases": "inputs/normal"}
    frame = opgauge.check(cube, lambda x: x * x * x, framework="mlx", order=2, **options).frame
    assert set(frame.query("fails")["quantity"]) == (set() if is_sound else {"grad2:x"})


def test_a_constant_output_does_not_shift_the_upstreams():
    from opgauge_backends.mlx.adapter import Mlx

    program = Mlx().backward(lambda x: (mx.stop_gradient(x), mx.argmax(x), 2 * x), (0,))
    value, (gradient,) = program((mx.array([5.0]), None, mx.array([3.0])), mx.ones(1))
    assert (len(value), gradient.item()) == (3, 6)


def test_timing_waits_for_the_lazy_result():
    from opgauge_backends.mlx.adapter import Mlx

    singular = mx.zeros((2, 2))
    with pytest.raises(RuntimeError):  # only once it is computed
        Mlx().time(lambda: (None, [mx.linalg.inv(singular, stream=mx.cpu)]), 1, None)


def test_a_port_gives_mlx_the_class_axis():
    found = opgauge.port("cross_entropy", "torch", "mlx")
    assert "nn.losses.cross_entropy(input, target, axis=1)" in found.matching


def test_a_missing_gpu_is_said_so(cli):
    if mx.is_available(mx.gpu):
        pytest.skip("this MLX has a GPU")
    assert "sees no GPU" in cli("run", "--backend", "mlx:gpu", "--op", "tanh", status=3).text

"""Every output of a kernel is judged, and by the definition that applies to it."""

import numpy as np
import pytest

import opgauge
from conftest import NUMPY_RELU, RUN, relu_cases

SOUND = "np.maximum(x, 0)"
COUNTING = "import itertools\ncalls = itertools.count()"
ONE_PART = ("--dtype", "float32", "--jobs", 1, "--shard", "17/64")  # from 2 to 512


def verdicts(results):
    return dict(zip(results.frame["quantity"], results.frame["verdict"], strict=True))


@pytest.mark.quick
@pytest.mark.parametrize("wrong_call", [0, 1, 2])
def test_check_judges_the_value_of_every_call(wrong_call):
    calls = []

    def tanh(x):
        calls.append(x.shape)
        return x.tanh() + 1000 * (calls.count(x.shape) - 1 == wrong_call)

    results = opgauge.check(tanh, "tanh", dtypes="float32", cases="curve")
    assert verdicts(results)["value"] == "wrong"


def test_a_sweep_judges_the_first_call(cli, kernel, stored):
    cli("sweep", kernel(), *NUMPY_RELU, *ONE_PART)
    function = kernel(f"{SOUND} + np.float32(1000 * (next(calls) == 0))", COUNTING)
    cli("sweep", function, *NUMPY_RELU, *ONE_PART, status=1)
    assert list(stored().sweeps["verdict"]) == ["wrong"]


def test_a_sweep_that_is_wrong_in_one_part_and_unsupported_in_another_is_wrong(cli, kernel, stored):
    function = kernel("x + x if x[0] < 512 else unsupported()")
    two_parts = ("--dtype", "float32", "--jobs", 1, "--shard", "9/32")
    cli("sweep", function, *NUMPY_RELU, *two_parts, status=1)
    assert list(stored().sweeps["verdict"]) == ["wrong"]


def timed_verdict(cli, stored, function, status):
    cli("bench", "suite.yaml", "--function", function, *NUMPY_RELU, status=status)
    (verdict,) = stored().timings.query("backend == @function and `pass` == 'forward'")["verdict"]
    return verdict


def test_bench_judges_the_first_call_for_the_timed_shape(cli, write, kernel, stored):
    write("suite.yaml", relu_cases(64))
    function = kernel(f"{SOUND} + np.float32(1000 * (x.size == 64 and next(calls) == 0))", COUNTING)
    assert timed_verdict(cli, stored, function, status=(0, 1)) == "wrong"
    assert not stored().ok


def test_bench_judges_the_whole_of_a_large_result(cli, write, kernel, stored):
    write("suite.yaml", relu_cases(2**20))
    assert timed_verdict(cli, stored, kernel(), status=0) == "accurate"
    setup = f"def cut(x):\n    y = {SOUND}\n    y.flat[2**19 :] = 0\n    return y"
    assert timed_verdict(cli, stored, kernel("cut(x)", setup), status=1) == "wrong"


def test_a_wrong_value_is_found_although_the_backward_is_unsupported():
    import torch

    class Tanh(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return torch.zeros_like(x) if x.dtype == torch.float16 else x.tanh()

        @staticmethod
        def backward(ctx, upstream):
            (x,) = ctx.saved_tensors
            if x.dtype == torch.float16:
                raise opgauge.Unsupported("no float16 backward")
            return upstream * (1 - x.tanh() ** 2)

    results = opgauge.check(Tanh.apply, "tanh", dtypes=["float16", "float32"], cases="curve")
    half = results.frame.query("dtype == 'float16'")
    assert list(half["verdict"]) == ["wrong", "unsupported"]
    assert not results.ok
    assert any(line.startswith("Not judged:") for line in str(results).splitlines())


@pytest.mark.parametrize(("relu", "value"), [(SOUND, "accurate"), ("0 * x", "wrong")])
@pytest.mark.parametrize(
    ("slope", "gradient"), [("unsupported()", "unsupported"), ("os.abort()", "error")]
)
def test_the_value_is_judged_whatever_befalls_the_backward(
    cli, bendable, write, stored, relu, value, slope, gradient
):
    write("spec.yaml", relu_cases(64))
    cli(*RUN, env=bendable(relu, SLOPE=slope), status=int(value == "wrong" or gradient == "error"))
    assert verdicts(stored()) == {"value": value, "grad:input": gradient}


@pytest.mark.quick
@pytest.mark.parametrize(("plain", "rule"), [(0, 0), (1, 0), (0, 1)])
def test_both_values_of_a_custom_vjp_are_judged(plain, rule):
    import jax
    import jax.numpy as jnp

    tanh = jax.custom_vjp(lambda x: jnp.tanh(x) + plain)
    tanh.defvjp(lambda x: (jnp.tanh(x) + rule, x), lambda x, g: (g * (1 - jnp.tanh(x) ** 2),))
    results = opgauge.check(tanh, "tanh", framework="jax", dtypes="float32", cases="curve")
    assert (verdicts(results)["value"] == "wrong") == bool(plain or rule)
    assert results.ok == (not (plain or rule))


WEIGHTED = """
import os
import numpy as np
from opgauge import Adapter, Backend, hookimpl
from opgauge.ops.toolkit import Answer, Exact, op, size

def exactly(value):
    return Exact(value, size(value))

@op("weight·x", {})
def times(input, weight):
    def pullback(upstream):
        return {"input": exactly(upstream * weight), "weight": exactly(upstream * input)}

    return Answer(exactly(input * weight), pullback)

class Weighted(Adapter):
    ops = {"times": np.multiply}
    differentiates = True

    def backward(self, function, positions):
        def with_gradients(upstream, x, weight):
            gradients = (upstream * weight, upstream * x * int(os.environ["FACTOR"]))
            return function(x, weight), [gradients[position] for position in positions]

        return with_gradients

@hookimpl
def opgauge_ops():
    return [times]

@hookimpl
def opgauge_backends():
    return [Backend("weighted", "weighted:Weighted", default=False)]
"""


@pytest.mark.quick
@pytest.mark.parametrize(("factor", "verdict"), [("1", "accurate"), ("3", "wrong")])
def test_every_gradient_that_a_pullback_returns_is_judged(
    cli, plugin, write, stored, factor, verdict
):
    write("spec.yaml", "op: times\ncases: [{name: two, inputs: {input: [1, 2], weight: [3, 4]}}]")
    env = plugin("weighted", WEIGHTED) | {"FACTOR": factor}
    arguments = ("run", "spec.yaml", "--backend", "weighted", "--dtype", "float32")
    cli(*arguments, env=env, status=int(verdict == "wrong"))
    assert verdicts(stored()).get("grad:weight") == verdict


STEEP = """
import os
import numpy as np
from opgauge import Adapter, Backend, hookimpl

def leaky_relu(x, negative_slope):
    return np.where(x > 0, x, x * x.dtype.type(float(os.environ["NEGATIVE_SLOPE"])))

class Steep(Adapter):
    ops = {"leaky_relu": leaky_relu}

@hookimpl
def opgauge_backends():
    return [Backend("steep", "steep:Steep", default=False, conventions={"leaky_relu": "slope=0.2"})]
"""


@pytest.mark.parametrize(("slope", "status"), [("0.2", 0), ("0.01", 1)])
def test_a_sweep_holds_a_backend_to_its_convention_as_a_run_does(cli, plugin, slope, status):
    env = plugin("steep", STEEP) | {"NEGATIVE_SLOPE": slope}
    chosen = ("--backend", "steep", "--op", "leaky_relu")
    negative_part = ("--dtype", "float32", "--jobs", 1, "--shard", "49/64")
    for out, arguments in {
        "run": ("run", "--case", "values/normal"),
        "half": ("sweep", "--dtype", "float16"),
        "single": ("sweep", *negative_part),
    }.items():
        cli(*arguments, *chosen, "--out", out, env=env, status=status)


def test_a_sound_function_passes_on_every_call():
    opgauge.check(lambda x: x.tanh(), "tanh", dtypes="float32", cases="curve").assert_ok()
    opgauge.check(np.tanh, "tanh", framework="numpy", dtypes="float32", cases="curve").assert_ok()


@pytest.mark.parametrize(
    ("relu", "cause"),
    [("np.maximum(x, 0, out=x)", "overwrites"), ("np.maximum(x, 0).astype('f2')", "narrower")],
)
def test_a_float32_sweep_sees_the_form_of_its_long_calls(cli, kernel, relu, cause):
    function = kernel(f"{relu} if x.size > 8 else np.maximum(x, 0)")
    negative = ("--dtype", "float32", "--shard", "49/64")
    assert cause in cli("sweep", function, *NUMPY_RELU, *negative, status=1).text

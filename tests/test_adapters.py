"""What a plugin's author relies on: the adapter's own test, conventions, and reproducers."""

import importlib
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import opgauge
from conftest import ROOT, importable, relu_cases
from opgauge import Adapter, Backend, Unsupported
from opgauge.core import plugins
from opgauge.core.arrays import numpy_dtype
from opgauge.core.errors import BackendError
from opgauge.core.formats import FORMATS
from opgauge.ops.registry import find_op
from opgauge.worker.call import Call, Step
from opgauge.worker.host import Host
from opgauge.worker.writing.source import op_source, with_imports_first


class Sound(Adapter):
    """It differentiates by differences, which are exact for a linear function."""

    ops = {"add": lambda x, y: x + y}  # noqa: RUF012
    differentiates = True

    def backward(self, function, positions):
        def with_gradients(upstream, *tensors):
            value = function(*tensors)
            moved = ([*tensors[:i], tensors[i] + 1, *tensors[i + 1 :]] for i in positions)
            return value, [upstream * (function(*each) - value) for each in moved]

        return with_gradients


def adding(dtype="float32", other=None):
    x, y = (np.ones(4, numpy_dtype(name)) for name in (dtype, other or dtype))
    wanted = ("x",) if other else ("x", "y")
    steps = (Step("add", ("y",)),)
    return Call(steps, dtype, {"x": x, "y": y}, differentiate=wanted, upstreams=({"value": x},))


@pytest.fixture
def host(monkeypatch):
    def host(function=None, **methods):
        monkeypatch.setitem(globals(), "Mine", type("Mine", (Sound,), methods))
        return Host(Backend("mine", f"{__name__}:Mine"), function)

    return host


def spoilt(change):
    """A `backward` whose value and gradients go through `change`."""

    def backward(self, function, positions):
        sound = Sound.backward(self, function, positions)
        return lambda upstream, *tensors: change(upstream, *sound(upstream, *tensors))

    return backward


def unstrided(self, array):
    return np.lib.stride_tricks.as_strided(array, strides=array.copy(order="C").strides)


def flushed(self, array):
    return np.where(np.abs(array) < 1e-38, 0 * array, array)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("method", "mistake", "call", "words"),
    [
        ("place", lambda _, a: a.astype("f4"), adding("float64"), "float64 comes back as float32"),
        ("place", lambda _, a: a.astype("f4").astype(a.dtype), adding("float64"), "0.33333334"),
        ("place", lambda _, a: a.astype("f2"), adding("bfloat16"), "comes back as float16"),
        ("place", lambda _, a: a.astype("f4"), adding(other="int64"), "int64 comes back as"),
        ("place", lambda _, a: a * 1, adding(other="bool"), "bool comes back as int64"),
        ("place", lambda _, a: np.ascontiguousarray(a), adding(), r"scalar .* shape \(1,\)"),
        ("place", lambda _, a: a.reshape(*a.shape[:1], -1).reshape(a.shape), adding(), "empty"),
        ("place", unstrided, adding(), "a transposed array"),
        ("place", flushed, adding(), "0.0 in place of 9.99"),
        ("fetch", lambda _, t: t + 0, adding(), "0.0 in place of -0.0"),
        ("fetch", lambda _, t: t.tolist(), adding(), "as a list"),
        ("copy", lambda _, t: t, adding(), "shares its original's memory"),
        ("copy", lambda _, t: np.zeros_like(t), adding(), "a copy comes back with 0.0"),
        ("backward", Adapter.backward, adding(), "NotImplementedError"),
        ("backward", spoilt(lambda u, v, g: (v, [each / u for each in g])), adding(), "of 2·x"),
        ("backward", spoilt(lambda u, v, g: (v, g[::-1])), adding(), "of 2·x"),
        ("backward", spoilt(lambda u, v, g: (v, [0 * u, 0 * u])), adding(), "of 2·x"),
        ("backward", spoilt(lambda u, v, g: (v, g[:1])), adding(), "1 gradients for 2"),
        ("backward", spoilt(lambda u, v, g: ((u * v).sum(), g)), adding(), "the value of a sum"),
    ],
)
def test_a_mistake_is_blamed_on_the_adapter(host, method, mistake, call, words):
    with pytest.raises(BackendError, match=f"adapter of mine failed .*`{method}`.*{words}"):
        host(**{method: mistake}).execute(call)


@pytest.mark.quick
def test_an_adapter_may_decline_a_dtype_and_narrow_labels(host):
    def place(self, array):
        if array.dtype == np.float64:
            raise Unsupported("no float64")
        return array.astype(np.int32) if array.dtype == np.int64 else array

    mine = host(place=place)
    assert mine.execute(adding("float64")).value_failure.kind == "unsupported"
    assert mine.execute(adding(other="int64")).value_failure is None


@pytest.mark.quick
def test_it_runs_once_and_never_runs_the_users_function(host):
    calls, placed = [], []
    mine = host(
        lambda x, y: calls.append(x.shape) or x + y, place=lambda _, a: placed.append(a) or a
    )
    mine.execute(adding())
    assert set(calls) == {(4,)}
    placed.clear()
    mine.execute(adding())
    assert {array.shape for array in placed} == {(4,)}


@pytest.mark.quick
def test_it_costs_no_compilation(host):
    mine = host(compiles=True, copy=lambda _, t: pytest.fail("copied"), backward=Adapter.backward)
    assert mine.execute(adding()).gradient_failure.kind == "raises"


@pytest.mark.parametrize("name", ["torch", "jax:eager", "tensorflow"])
def test_the_shipped_adapters_pass(name):
    shipped = Host(plugins.find_backend(name), lambda x, y: x * 1)
    for dtype in (*FORMATS, "bool", "uint8", "int32", "int64"):
        call = replace(adding(other=dtype), differentiate=("x",))
        assert shipped.execute(call).gradient_failure is None


PLUGIN = """
import os
import numpy as np
from opgauge import Adapter, Backend, hookimpl

{}

@hookimpl
def opgauge_backends():
    return [Backend("mine", "mine:Mine", default=False)]
"""
NARROWING = """
class Mine(Adapter):
    ops = {"relu": lambda x: np.maximum(x, 0)}

    def place(self, array):
        return array.astype(np.float32)
"""
MINE = ("--backend", "mine", "--op", "relu")


def test_an_adapter_that_narrows_stops_the_run(cli, plugin):
    env = plugin("mine", PLUGIN.format(NARROWING))
    text = cli("run", *MINE, "--dtype", "float64", env=env, status=3).text
    assert "an array of float64 comes back as float32" in " ".join(text.split())


PAGE = (ROOT / "docs/plugins.md").read_text()
CAPPED = PAGE.partition("# capped.py\n")[2].partition("```")[0]


@pytest.mark.parametrize(("cap", "status"), [("6", 0), ("np.inf", 1)])
def test_a_backend_is_held_to_its_plugins_convention(cli, plugin, write, stored, cap, status):
    env = plugin("capped", CAPPED.replace("type(6)", f"type({cap})"))
    write("spec.yaml", relu_cases(256).replace("normal", "magnitudes"))
    cli("run", "spec.yaml", "--backend", "capped", env=env, status=status)
    assert set(stored().frame.query("quantity == 'value'")["convention"]) == {"cap=6"}


OFFERS = """
@hookimpl
def opgauge_conventions():
    from opgauge.ops.toolkit import Convention

    names = [("elu", "new"), ("elu", "alpha=1"), ("absent", "new")]
    return [(*name, Convention("mine", lambda plain, **rest: plain(**rest))) for name in names]
"""


def test_a_plugin_cannot_redefine_a_convention(plugin, tmp_path):
    plugin("mine", PLUGIN.format(OFFERS))
    with importable([str(tmp_path / "site")]):
        described = {name: each.description for name, each in find_op("elu").conventions.items()}
    assert described == {"alpha=1": "alpha is ignored", "new": "mine"}


def test_the_two_floors_of_bce_are_told_apart():
    import torch
    import torch.nn.functional as F

    def floored_log(p):
        floor = p.log() < -100
        return torch.where(floor, -100, torch.where(floor, 1, p).log())

    def logs_alone(p, t):
        p, t = p.double(), t.double()
        return -(t * floored_log(p) + (1 - t) * floored_log(1 - p)).mean()

    def passes(function, convention):
        options = {"dtypes": "float32", "cases": "values/*", "convention": convention}
        return opgauge.check(function, "binary_cross_entropy", **options).ok

    for function, own, other in (
        (logs_alone, "log-floor-only", "log-floor"),
        (F.binary_cross_entropy, "log-floor", "log-floor-only"),
    ):
        assert passes(function, own)
        assert not passes(function, other)


LAZY = """
class Lazy:
    def __init__(self, shape):
        self.shape = shape

    def __array__(self, dtype=None, copy=None):
        os.abort()

class Mine(Adapter):
    ops = {"relu": lambda x: Lazy(x.shape)}
"""


def test_a_reproducer_reads_its_result_and_needs_no_plugin(cli, plugin, write):
    write("spec.yaml", relu_cases(1))
    env = plugin("mine", PLUGIN.format(LAZY))
    cli("run", "spec.yaml", *MINE, env=env, status=1)
    script = cli("repro", env=env).stdout
    assert "from mine" not in script
    assert subprocess.run([sys.executable, "-c", script]).returncode == -6, script


TABLE = """
from functools import partial
import numpy as np
from opgauge import Adapter, Unsupported

OFFSET = 10

def shifted(x, by):
    if by < 0:
        raise Unsupported("backwards")
    return x + by

class Mine(Adapter):
    ops = {
        "first": lambda x: np.square(x), "second": lambda x: shifted(x, OFFSET),
        "nested": (lambda by: lambda x: x * by)(7),
        "shifted": partial(shifted, by=2),
        **{f"closed-{f.__name__}": lambda x: f(x) for f in [np.negative]},
        **{f"bound-{n}": lambda x, n=n, *, m=-n: x**n + m for n in (2, 3)},
    }
"""


@pytest.mark.quick
def test_lambdas_and_partials_are_written_out(write, tmp_path):
    write("table.py", TABLE)
    with importable([str(tmp_path)]):
        mine = Host(Backend("mine", "table:Mine"))
        for op, function in mine.adapter.ops.items():
            definitions, expression = op_source(mine, op)
            script = with_imports_first([definitions, f"result = {expression}(3.0)"])
            assert "table" not in script and "opgauge" not in script
            exec(script, names := {})
            assert names["result"] == function(3.0), script


def test_the_onnxruntime_example_keeps_its_sessions(monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime")
    built, build = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda m: built.append(m) or build(m))
    with importable([str(ROOT / "examples/opgauge-onnxruntime")]):
        leaky_relu = importlib.import_module("opgauge_onnxruntime.adapter").OPS["leaky_relu"]
        got = [leaky_relu(np.float32([x]), s)[0] for x, s in ((-1, 0.5), (-2, 0.5), (-2, 0.25))]
    assert (got, len(built)) == ([-0.5, -1, -0.5], 2)

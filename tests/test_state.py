"""No verdict rests on stale code or on the caller's settings, and ours do not leak out."""

import os
import py_compile
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

import opgauge
from conftest import NUMPY_RELU, RUN, relu_cases, wait_for

RELU = "import numpy as np\ndef relu(x):\n    return {}\n"


@pytest.mark.parametrize(
    ("function", "edited"),
    [("kernels:relu", "kernels"), ("kernels.py:relu", "kernels"), ("kernels:relu", "helper")],
)
def test_an_edit_that_keeps_size_and_time_is_seen(cli, write, function, edited):
    """Python would run the .pyc, as it tells an edit by those two alone."""
    arguments = ("check", function, *NUMPY_RELU, "--dtype", "float32", "--case", "dying")
    write("kernels.py", "from helper import relu")
    file = write(f"{edited}.py", RELU.format("np.maximum(x, 0)"))
    py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    cli(*arguments)
    before = file.stat()
    file.write_text(RELU.format("np.minimum(x, 0)"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    cli(*arguments, status=1)


CACHING = """
import os
import numpy as np
from opgauge import Adapter, Backend, hookimpl

class Caching(Adapter):
    ops = {"tanh": np.tanh}

    def versions(self):
        with open("folders", "a") as file:
            print(os.environ["PROGRAMS"], file=file)
        return {}

@hookimpl
def opgauge_backends():
    options = {"environment": {"PROGRAMS": "{cache}/x"}, "cache_variables": ("VECTORS",)}
    return [Backend("caching", "caching:Caching", default=False, **options)]
"""


def test_a_cache_is_shared_only_while_its_variables_agree(cli, plugin, tmp_path):
    env = plugin("caching", CACHING) | {"OPGAUGE_CACHE": str(tmp_path / "cache")}

    def folder(vectors):
        arguments = ("run", "--backend", "caching", "--op", "tanh", "--case", "curve")
        cli(*arguments, env=env | {"VECTORS": vectors})
        return (tmp_path / "folders").read_text().splitlines()[-1]

    wide = folder("wide")
    assert wide.startswith(env["OPGAUGE_CACHE"])
    assert folder("narrow") != wide
    assert folder("wide") == wide


def stop_after_one(done, total):
    if done:
        raise KeyboardInterrupt


def stopped(results):
    assert "Incomplete" in str(results)


@pytest.mark.parametrize(
    ("command", "finished"),
    [
        (
            partial(opgauge.check, op="relu", dtypes="float32", cases=["curve", "dying"]),
            "x.size == 101",
        ),
        (
            partial(opgauge.sweep, ops="relu", dtypes=["float16", "bfloat16"]),
            "x.dtype == 'float16'",
        ),
        (lambda name, **more: opgauge.bench("suite.yaml", functions=name, **more), "x.size == 64"),
    ],
    ids=["check", "sweep", "bench"],
)
def test_a_resume_judges_an_edited_helper_afresh(write, monkeypatch, tmp_path, command, finished):
    monkeypatch.chdir(tmp_path)
    write("suite.yaml", relu_cases(64, 65))
    write("kernels.py", "import helper\ndef relu(x):\n    return helper.relu(x)")
    write("helper.py", RELU.format("np.maximum(x, 0)"))
    measure = partial(command, "kernels:relu", framework="numpy", out="out")
    stopped(measure(progress=stop_after_one))
    write("helper.py", RELU.format(f"x if {finished} else np.maximum(x, 0)"))
    results = measure(resume=True)
    assert "wrong" in {
        *results.frame["verdict"],
        *results.sweeps["verdict"],
        *results.timings["verdict"],
    }
    assert not results.ok


CELL = "def relu(x):\n    return {}"
FUSED = """
import torch

class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return {}

relu = Fused.apply
"""


@pytest.mark.parametrize("source", [CELL, FUSED], ids=["notebook-cell", "autograd-class"])
def test_a_resume_judges_a_redefined_function_afresh(tmp_path, source):
    def check(expression, **options):
        names = {"__name__": "__main__"}
        exec(source.format(expression), names)
        options |= {"dtypes": "float32", "cases": ["curve", "dying"], "gradients": False}
        return opgauge.check(names["relu"], "relu", out=tmp_path, **options)

    stopped(check("x.relu()", progress=stop_after_one))
    results = check("x.clone() if x.numel() == 101 else x.relu()", resume=True)
    assert list(results.frame.query("quantity == 'value'")["verdict"]) == ["wrong", "accurate"]


def test_a_resume_refuses_a_backend_whose_source_changed(cli, start, bendable, write, tmp_path):
    write("spec.yaml", relu_cases(64, 65))
    hang = "open('reached', 'w') and time.sleep(1000) if x.size == 65 else np.maximum(x, 0)"
    run = start(*RUN, env=bendable(hang))
    wait_for((tmp_path / "reached").exists)
    run.terminate()
    assert run.wait(120) == 3

    file = tmp_path / "site/bendable.py"
    source = file.read_text()
    file.write_text(source.replace("lambda x: eval", "lambda x: x if x.size == 64 else eval"))
    assert "cannot resume" in cli(*RUN, "--resume", env=bendable(), status=2).text
    file.write_text(source)
    cli(*RUN, "--resume", env=bendable())


@pytest.mark.parametrize(
    ("setup", "floor", "file", "text"),
    [
        ("import helper", "helper.FLOOR", "helper.py", "FLOOR = {}"),
        ("", "__import__('helper').FLOOR", "helper.py", "FLOOR = {}"),
        ("FLOOR = int(open('floor.txt').read())", "FLOOR", "floor.txt", "{}"),
        ("", "int(np.loadtxt('floor.txt'))", "floor.txt", "{}"),
    ],
    ids=["helper", "lazy-helper", "data", "lazy-data"],
)
def test_a_merge_refuses_shards_of_different_code(cli, write, kernel, setup, floor, file, text):
    function = kernel(f"np.maximum(x, {floor} if x.dtype == 'float16' else 0 * {floor})", setup)
    sweep = ("sweep", function, *NUMPY_RELU, "--dtype", "float16", "--dtype", "bfloat16")
    write(file, text.format(0))
    for index in (1, 2):
        cli(*sweep, "--shard", f"{index}/2", "--out", index)
    cli("merge", 1, 2)
    write(file, text.format(-1))  # which breaks float16, the first shard's dtype
    cli(*sweep, "--shard", "2/2", "--out", 2)
    cli("merge", 1, 2, status=2)


def verdicts(results):
    return list(results.frame["verdict"])


def test_the_callers_autocast_neither_hides_a_fault_nor_makes_one():
    import torch
    import torch.nn.functional as F

    def overflowing(x, target):
        return F.mse_loss(x, target, reduction="sum") / x.numel()

    def by_matmul(x):
        return (x.tanh()[..., None] @ torch.ones(1, 1))[..., 0]

    with torch.autocast("cpu", torch.float16):
        options = {"dtypes": "float16", "cases": "mse-fp16-mean", "gradients": False}
        assert verdicts(opgauge.check(overflowing, "mse_loss", **options))[0] == "wrong"
        opgauge.check(by_matmul, "tanh", dtypes="float32", cases="curve").assert_ok()
        assert by_matmul(torch.ones(1)).dtype == torch.float16


@contextmanager
def default_float64():
    import torch

    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def test_the_callers_default_dtype_hides_no_fault():
    import torch

    def through_a_buffer(x):
        return torch.zeros(x.shape).copy_(x.tanh()).to(x.dtype)

    with default_float64():
        results = opgauge.check(through_a_buffer, "tanh", dtypes="float64", cases="curve")
        assert torch.get_default_dtype() == torch.float64
    assert verdicts(results)[0] == "wrong"


def test_the_callers_anomaly_mode_makes_no_fault():
    import torch

    with torch.autograd.set_detect_anomaly(True):
        opgauge.check(torch.tanh, "tanh", dtypes="float32", cases="values/special").assert_ok()
        assert torch.is_anomaly_enabled()


def test_the_callers_debug_nans_makes_no_fault():
    import jax

    options = {"framework": "jax", "dtypes": "float32", "cases": "values/special"}
    with jax.debug_nans(True):
        opgauge.check(jax.numpy.tanh, "tanh", **options).assert_ok()
        assert jax.config.jax_debug_nans


def test_the_callers_disable_jit_hides_no_fault():
    import jax

    def wrong_when_jitted(x):
        return jax.numpy.tanh(x) + isinstance(x, jax.core.Tracer)

    options = {"framework": "jax", "dtypes": "float32", "cases": "curve", "gradients": False}
    with jax.disable_jit():
        assert verdicts(opgauge.check(wrong_when_jitted, "tanh", **options))[0] == "wrong"
        assert jax.config.jax_disable_jit


def test_checks_from_several_threads_leave_warnings_working():
    first_is_in, second_is_in, first_is_done = (threading.Event() for _ in range(3))

    def check(entered, awaited):
        def tanh(x):
            if not entered.is_set():
                entered.set()
                awaited.wait(1)  # in vain, if checks take turns
            return np.tanh(x)

        return opgauge.check(tanh, "tanh", framework="numpy", dtypes="float32", cases="curve")

    # The first to start is the first to end, which is what `catch_warnings` cannot undo.
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("always")
        first = pool.submit(check, first_is_in, second_is_in)
        first.add_done_callback(lambda _: first_is_done.set())
        assert first_is_in.wait(120)
        second = pool.submit(check, second_is_in, first_is_done)
        assert first.result().ok
        assert second.result().ok
        warnings.warn("heard", stacklevel=1)
    assert "heard" in [str(warning.message) for warning in caught]

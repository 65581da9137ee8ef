"""Other devices and modes, as far as they can be tried without one."""

import math
import subprocess
import sys
from dataclasses import replace

import pytest

import opgauge
from conftest import ROOT
from opgauge.commands.check.referenced import reference_backend
from opgauge.core import plugins
from opgauge.core.faults import Kind, Verdict
from opgauge.core.plugins import installed_backend
from opgauge.engine.caches import worker_environment
from opgauge.results.gate.known import shipped_findings
from opgauge.results.rows import ResultRow


@pytest.mark.quick
@pytest.mark.parametrize(
    ("spelled", "name", "device", "mode"),
    [
        ("torch:cuda:1", "torch:cuda:1", "cuda:1", ""),
        ("torch:cuda:0", "torch:cuda", "cuda", ""),
        ("Torch:XPU:2:compile", "torch:xpu:2:compile", "xpu:2", "compile"),
        ("torch:mps", "torch:mps", "mps", ""),
        ("torch:cpu:compile", "torch:compile", "cpu", "compile"),
        ("jax:cuda:1:eager", "jax:cuda:1:eager", "cuda:1", "eager"),
        ("tensorflow:cuda:10", "tensorflow:cuda:10", "cuda:10", ""),
    ],
)
def test_a_device_is_taken_by_name(spelled, name, device, mode):
    backend = plugins.find_backend(spelled)
    assert (backend.name, backend.device, backend.mode) == (name, device, mode)
    assert bool(backend.driver) == device.startswith("cuda")


@pytest.mark.quick
def test_a_slip_is_no_device():
    with pytest.raises(opgauge.OpgaugeError, match="did you mean 'torch:cuda'"):
        plugins.find_backend("torch:cdua")
    assert installed_backend("torch:compile", "xpu:1").name == "torch:xpu:1:compile"
    assert installed_backend("keras:jax", "cpu").name == "keras:jax"


@pytest.mark.parametrize("device", ["xpu:77", "abacus", "meta"])
def test_a_device_that_is_not_there_is_missing(device):
    with pytest.raises(opgauge.Unavailable, match=f"sees no device '{device}'"):
        opgauge.check(abs, "relu", device=device)


@pytest.mark.quick
def test_a_cpu_worker_is_kept_off_the_gpu_whatever_the_user_has_set(monkeypatch):
    for name, value in (("CUDA_VISIBLE_DEVICES", "3"), ("JAX_PLATFORMS", "cuda")):
        monkeypatch.setenv(name, value)
    for name in ("jax", "tensorflow", "keras", "keras:jax", "keras:torch"):
        assert worker_environment(plugins.find_backend(name))["CUDA_VISIBLE_DEVICES"] == "-1"
    assert worker_environment(plugins.find_backend("jax"))["JAX_PLATFORMS"] == "cpu"
    for name in ("torch:cuda", "jax:cuda", "tensorflow:cuda"):
        assert worker_environment(plugins.find_backend(name))["CUDA_VISIBLE_DEVICES"] == "3"


@pytest.mark.quick
def test_a_known_finding_covers_other_devices_and_modes_by_its_kind():
    nan = ResultRow(
        op="cross_entropy",
        case="smoothing-vocabulary",
        backend="torch:cuda:1",
        dtype="float16",
        quantity="value",
        verdict=Verdict.WRONG,
        kind=Kind.INFINITE,
        budget_used=math.inf,
        failed=50,
    )
    for backend in ("torch:cuda:1", "torch:compile", "torch:mps"):
        ((entry, rows), *_) = shipped_findings(row := replace(nan, backend=backend))
        assert entry.reason.endswith("It was measured on torch.") and not rows.excess(row)
    assert not shipped_findings(replace(nan, kind=Kind.INEXACT, budget_used=5))
    assert not shipped_findings(replace(nan, kind=Kind.RAISES, verdict=Verdict.ERROR))
    assert not shipped_findings(replace(nan, dtype="float32"))
    assert not shipped_findings(replace(nan, backend="jax:cuda"))

    # Only the compiled ELU cancels. On the CPU, where all was measured, that would be new.
    elu = replace(nan, op="elu", case="values/near-zero", dtype="float32", kind=Kind.INEXACT)
    assert shipped_findings(replace(elu, backend="torch:cuda:compile", budget_used=1e9))
    assert not shipped_findings(replace(elu, backend="torch", budget_used=9))


@pytest.mark.quick
def test_no_known_finding_names_a_gpu():
    assert not any("cuda" in file.read_text() for file in plugins.shipped_files("known"))


def test_tensorflow_does_not_run_on_the_cpu_for_want_of_a_gpu_kernel():
    """Without a GPU no op has a kernel there, so TensorFlow's own refusal can be had."""
    tf = pytest.importorskip("tensorflow")
    if tf.config.get_visible_devices("GPU"):
        pytest.skip("this needs a machine without a GPU")
    from opgauge_backends.tensorflow.adapter import TensorFlow

    adapter, x = TensorFlow(), tf.ones(3)
    adapter.device, adapter._device = "cuda", "GPU:0"
    with pytest.raises(opgauge.Unsupported, match="no kernel"), adapter.scope("float32"):
        tf.nn.softplus(x)
    assert tf.config.get_soft_device_placement()


def test_a_reference_runs_on_the_cpu_if_torch_cannot_follow_the_kernel():
    if not plugins.find_backend("torch:cuda").missing():
        pytest.skip("this needs a machine without a GPU")
    assert reference_backend(plugins.find_backend("jax:cuda:1")).name == "torch"
    assert reference_backend(plugins.find_backend("torch:xpu:1")).name == "torch:xpu:1"
    done = subprocess.run([sys.executable, ROOT / "benchmarks/on_gpu.py"], capture_output=True)
    assert done.returncode == 1 and b"nothing was checked" in done.stderr


@pytest.mark.parametrize("beneath", ["jax", "torch"])
def test_keras_runs_on_another_framework_whatever_the_user_has_set(cli, stored, beneath):
    filters = (
        "--op",
        "silu",
        "--op",
        "nll_loss",
        "--case",
        "values/special",
        "--case",
        "spatial",
    )
    env = {"KERAS_BACKEND": "tensorflow"}
    cli("run", "--backend", f"keras:{beneath}", *filters, env=env)
    results = stored()
    assert set(results.meta["backends"][f"keras:{beneath}"]["versions"]) >= {"keras", beneath}
    assert "accurate" in set(results.frame.query("dtype == 'float64'")["verdict"])
    script = next(iter(results.meta["reproducers"].values()))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "AssertionError: expected" in done.stderr, done.stderr

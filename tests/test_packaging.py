"""The wheel, and the example plugins as packages of their own."""

import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

import opgauge
from conftest import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def required(extra=None, platform="linux", machine="x86_64"):
    """The versions of each package that the project, or one extra, asks for on a platform."""
    found = {}
    lines = PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    for each in map(Requirement, lines):
        if each.name == "opgauge":
            for inner in each.extras:
                found |= required(inner, platform, machine)
        elif not each.marker or each.marker.evaluate(
            {"sys_platform": platform, "platform_machine": machine}
        ):
            found[each.name] = str(each.specifier)
    return found


def test_ci_pins_every_floor():
    pins, _ = (ROOT / ".ci/oldest.txt").read_text().split("\n\n")
    floors = required() | required("sweep")
    assert pins.replace("==", ">=").splitlines()[1:] == sorted(map("".join, floors.items()))


@pytest.mark.parametrize(
    ("platform", "machine", "has_wide_longdouble"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "x86_64", True),
        ("darwin", "arm64", False),
        ("win32", "AMD64", False),
    ],
)
def test_what_each_platform_installs(platform, machine, has_wide_longdouble):
    assert ("numpy-quaddtype" in required(None, platform, machine)) != has_wide_longdouble
    # tensorflow-cpu would overwrite the files of a GPU user's tensorflow.
    everything = {"torch", "jax", "optax", "keras", "tensorflow", "numba"}
    assert set(required("all", platform, machine)) == everything


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", "-q"]
    subprocess.run(command, check=True)


def test_the_wheel_holds_all_that_a_run_needs(launch, tmp_path):
    pip("wheel", ROOT, "--wheel-dir", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    packages = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"opgauge", "opgauge_backends", "opgauge_reports", "opgauge_specs"}
    env = {"PYTHONPATH": str(tmp_path / "site")}
    where = "import opgauge_specs; print(opgauge_specs.__file__)"
    assert subprocess.check_output(
        [sys.executable, "-c", where], env=os.environ | env, text=True
    ).startswith(str(tmp_path))
    assert (
        "known"
        in launch(
            "run", "--backend", "numpy", "--op", "log_softmax", "--dtype", "float16", env=env
        ).text
    )
    assert "<h1" in (tmp_path / "opgauge-results/report.html").read_text()


@pytest.fixture
def installed(tmp_path):
    def install(example):
        pip("install", ROOT / "examples" / example, "--target", tmp_path / "site")
        return {"PYTHONPATH": str(tmp_path / "site")}

    return install


def test_the_onnxruntime_backend(cli, installed, tmp_path):
    arguments = ("run", "--backend", "onnxruntime", "--dtype", "float32", "--dtype", "bfloat16")
    cli(*arguments, env=installed("opgauge-onnxruntime"), status=1)  # it has faults of its own
    frame = opgauge.load(tmp_path / "opgauge-results").frame
    assert frame[frame["verdict"] == "accurate"]["op"].nunique() == 13
    # Its cross-entropy cannot reshape an empty batch.
    assert set(frame.query("verdict == 'error'")["case"]) <= {"empty-sum"}
    assert set(frame.query("dtype == 'bfloat16'")["verdict"]) == {"unsupported"}


FOCAL = """
import torch.nn.functional as F

def focal(x, t, gamma=2.0):
    x, t = x.double(), t.double()
    hit, miss = F.logsigmoid(x), F.logsigmoid(-x)
    return -(t * (gamma * miss).exp() * hit + (1 - t) * (gamma * hit).exp() * miss).mean()

def always_squared(x, t, gamma=2.0):
    return focal(x, t)
"""


def test_the_focal_loss_op(cli, installed, write):
    env = installed("opgauge-focal")
    write("kernels.py", FOCAL)
    spec = ROOT / "examples/opgauge-focal/opgauge_focal/ops"
    assert (
        "the backend has no focal_loss"
        in cli("run", spec, "--backend", "numpy", env=env, status=1).text
    )
    cli("check", "kernels:focal", "--op", "focal_loss", env=env)
    assert (
        "only with gamma"
        in cli("check", "kernels:always_squared", "--op", "focal_loss", env=env, status=1).text
    )

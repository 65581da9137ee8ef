"""Crashes, hangs, kills and missing backends, with real processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import opgauge
from conftest import NUMPY_RELU, RUN, opgauge_command, relu_cases
from opgauge.cases.loader import load_cases
from opgauge.core.plugins import find_backend
from opgauge.engine.candidate import Candidate, cores
from opgauge.engine.pipeline import records_of
from opgauge.engine.subjects import started

FLOAT32 = (*RUN, "--dtype", "float32")


def verdicts(folder):
    frame = opgauge.load(folder / "opgauge-results").frame.query("quantity == 'value'")
    return dict(zip(frame["case"], zip(frame["verdict"], frame["cause"], strict=True), strict=True))


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ("ctypes.string_at(0)", "SIGSEGV"),
        ("os.abort()", "SIGABRT"),
        ("os._exit(5)", "exited with status 5"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed (SIGKILL)"),
        ("time.sleep(1000)", "hangs: no answer in 3 s"),
        ("np.ones(2**50)", "MemoryError"),
    ],
)
def test_a_mishap_costs_its_one_case(cli, bendable, tmp_path, mishap, cause):
    env = bendable(f"{mishap} if x.size == 7 else np.maximum(x, 0)")
    cli(*FLOAT32, "--timeout", 3, env=env, status=1)
    found = verdicts(tmp_path)
    assert found["before"] == found["after"] == ("accurate", "")
    assert found["seven"][0] == "error"
    assert cause in found["seven"][1]


@pytest.mark.quick
@pytest.mark.parametrize("words", ["", "my own last words"])
def test_a_death_is_told_with_what_its_own_call_printed(cli, bendable, tmp_path, words):
    """The calls are sent at once, so the worker may be dead before the first reply is read."""
    dying = f"os.write(2, b'{words}') * 0 or os._exit(5)"
    chatty = "os.write(2, b'all is well') and np.maximum(x, 0)"
    cli(*FLOAT32, env=bendable(f"({dying}) if x.size == 7 else {chatty}"), status=1)
    found = verdicts(tmp_path)
    assert found["before"] == found["after"] == ("accurate", "")
    assert found["seven"][1].endswith(f"status 5 ({words})" if words else "status 5")


@pytest.mark.quick
def test_later_cases_are_not_blamed_for_a_failed_device(cli, bendable, tmp_path):
    """As after a CUDA assertion, every later call in the process raises."""
    trip = "(x.size == 7 and os.environ.update(TRIPPED='1')) or 1 / ('TRIPPED' not in os.environ)"
    env = bendable(f"({trip}) and np.maximum(x, 0)", AT_SYNC="assert 'TRIPPED' not in os.environ")
    cli(*FLOAT32, env=env, status=1)
    assert [verdict for verdict, _ in verdicts(tmp_path).values()] == [
        "accurate",
        "error",
        "accurate",
    ]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_its_results_and_resumes(cli, bendable, tmp_path, how):
    if how == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux ends a hung worker whose parent was killed")
    out, journal = tmp_path / "opgauge-results", tmp_path / "opgauge-results/opgauge-run.journal"
    env = bendable("time.sleep(1000) if x.size == 65 else np.maximum(x, 0)")
    run = psutil.Popen(
        opgauge_command(*FLOAT32),
        cwd=tmp_path,
        env=os.environ | env,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: journal.exists() and journal.read_text().count("\n") == 3)
    (worker,) = run.children()
    run.send_signal(how)
    assert run.wait(60) == (-how if how == signal.SIGKILL else 3)
    wait_for(lambda: is_gone(worker))

    assert list(verdicts(tmp_path)) == ["before", "seven"]
    assert opgauge.load(out).exit_status == 3
    assert "incomplete" in cli("baseline", status=3).text
    assert "cannot resume" in cli(*FLOAT32, "--resume", "--seed", 1, env=bendable(), status=2).text
    # What was finished would now raise, so it is not run again.
    cli(*FLOAT32, "--resume", env=bendable("np.maximum(x, 0) if x.size == 65 else 1 / 0"))
    assert list(verdicts(tmp_path)) == ["before", "seven", "after"]
    assert not journal.exists()


@pytest.mark.quick
def test_a_backend_that_fails_to_start_exits_3_with_the_cause(cli, bendable):
    env = bendable(AT_START="raise OSError('libfoo.so: cannot open')")
    assert "bendable failed to start: OSError: libfoo.so" in cli(*RUN, env=env, status=3).text
    assert "SIGABRT" in cli(*RUN, env=bendable(AT_START="os.abort()"), status=3).text


ABSENT = """
from opgauge import Backend, hookimpl
@hookimpl
def opgauge_backends():
    return [Backend("absent", "x:Y", requires=("no_such_module",), install="pip install thing")]
"""


@pytest.mark.quick
def test_a_missing_backend_exits_3_with_the_install_command(cli, plugin):
    text = cli("run", "--backend", "absent", env=plugin("absent", ABSENT), status=3).text
    assert "no_such_module is not installed; run: pip install thing" in text


def test_a_broken_plugin_is_named_and_the_others_work(cli, plugin):
    env = plugin("shaky", "import no_such_module")
    text = cli("run", "--backend", "numpy", "--op", "relu", "--case", "dying", env=env).text
    assert "the plugin 'shaky' is broken" in text
    assert "no_such_module" in cli("run", "--backend", "shaky", env=env, status=3).text


@pytest.mark.quick
@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["run", "--help"]])
def test_listing_imports_no_framework(launch, arguments):
    imported = launch(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "jax", "tensorflow", "keras", "pandas", "scipy"}


def test_another_environment_needs_only_its_framework(cli, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "old"], check=True)
    other = "numpy@old/bin/python"
    arguments = ("run", "--op", "tanh", "--case", "curve", "--backend", other, "--backend", "numpy")
    assert "pip install numpy" in cli(*arguments, status=3).text

    (site,) = tmp_path.glob("old/lib/*/site-packages")
    for package in Path(np.__file__).parents[1].iterdir():
        if package.name in ("numpy", "numpy.libs", "scipy", "scipy.libs"):
            (site / package.name).symlink_to(package)
    assert f"From {other} to numpy" in cli(*arguments).text
    frame = opgauge.load(tmp_path / "opgauge-results").frame.query("quantity == 'value'")
    found = frame[frame["backend"] == other].set_index("dtype")
    assert found.loc["float32", "verdict"] == "accurate"
    assert "pip install ml_dtypes" in found.loc["bfloat16", "cause"]

    # A tensor that the worker cannot read must not take the calls that are sent with it.
    pinned = "  - {name: pinned, family: normal, shape: [3], pinned: {input: float8_e5m2}}"
    (tmp_path / "spec.yaml").write_text(relu_cases(3) + pinned)
    cli("run", "spec.yaml", "--dtype", "float32", "--backend", other)
    found = verdicts(tmp_path)
    assert found["size-3"] == ("accurate", "")
    assert found["pinned"][0] == "unsupported"
    assert "pip install ml_dtypes" in found["pinned"][1]


@pytest.mark.skipif(cores() < 2, reason="needs two cores")
def test_a_backend_that_compiles_shares_its_dtypes_among_processes(cli, bendable, write, tmp_path):
    sizes = ", ".join(f"[{size}]" for size in range(1, 31))
    write(
        "spec.yaml", f"op: relu\ncases: [{{name: a, family: normal, grid: {{shape: [{sizes}]}}}}]"
    )
    noting = "open(f'{x.dtype}-{os.getpid()}.seen', 'w').close() or np.maximum(x, 0)"
    cli(*RUN, env=bendable(noting, AT_START="self.compiles = True"))
    dtypes, processes = zip(*(p.stem.split("-") for p in tmp_path.glob("*.seen")), strict=True)
    assert (len(dtypes), len(set(processes))) == (4, 2)
    frame = opgauge.load(tmp_path / "opgauge-results").frame
    assert list(frame["verdict"][frame["quantity"] == "value"]) == ["accurate"] * 120


def test_bad_usage_stops_the_worker_that_had_a_head_start(cli, kernel):
    before = set(psutil.Process().children())
    cli("check", kernel(), "--op", "rlu", "--framework", "numpy", status=2)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(("dtype", "workers"), [("fp32", 2), ("float16", 1)])
def test_a_sweep_uses_the_workers_that_had_a_head_start(cli, bendable, tmp_path, dtype, workers):
    env = bendable(AT_START=f"open({str(tmp_path / 'starts')!r}, 'a').write('x')")
    chosen = ("--op", "relu", "--backend", "bendable", "--dtype", dtype, "--jobs", 2)
    cli("sweep", *chosen, "--shard", "1/32" if workers > 1 else "1/1", env=env)
    assert (tmp_path / "starts").read_text() == "x" * workers


@pytest.mark.quick
@pytest.mark.parametrize(
    ("flags", "status"), [((), 1), (("--in-place",), 0), (("--overwrites", "input"), 0)]
)
def test_the_worker_is_told_what_a_function_may_overwrite(cli, kernel, flags, status):
    in_place = kernel("np.maximum(x, 0, out=x)")
    cli("check", in_place, *NUMPY_RELU, "--dtype", "float32", *flags, status=status)


@pytest.mark.quick
@pytest.mark.parametrize(("size", "count"), [(3, 600), (400_000, 8)])
def test_few_trials_are_drawn_ahead_of_a_slow_worker(write, kernel, monkeypatch, size, count):
    (case,) = load_cases([write("spec.yaml", relu_cases(size))])
    function = kernel("time.sleep(next(waits, 0)) or np.maximum(x, 0)", "waits = iter([1])")
    jobs = iter([(case, "float32")] * count)
    monkeypatch.chdir(case.file.parent)
    with started([Candidate(find_backend("numpy"), function)]) as subjects:
        subjects[0].learn_signature(case.op)
        first = next(records_of(subjects, jobs, 0))
    assert first["results"][0].verdict == "accurate"
    assert len(list(jobs)) >= count / 2

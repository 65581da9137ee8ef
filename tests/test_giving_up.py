"""A kernel or a cluster that is past hope ends the run in good time, with the cause."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from conftest import NUMPY_RELU, RUN, relu_cases, wait_for
from opgauge.engine import patience, process

SOUND = "np.maximum(x, 0)"


def values(results):
    return results.frame.query("quantity == 'value'")


@pytest.mark.parametrize(
    ("mishap", "timeout", "cause"),
    [("os.abort()", 120, "SIGABRT"), ("time.sleep(99)", 0.05, "hangs")],
)
def test_a_run_gives_up_after_ten_deaths_in_a_row(
    cli, bendable, write, stored, mishap, timeout, cause
):
    write("spec.yaml", relu_cases(*range(1, 14)))
    assert "gave up" in cli(*RUN, "--timeout", timeout, env=bendable(mishap), status=1).text
    rows = values(stored())
    assert list(rows["verdict"]) == ["error"] * 13
    assert all(cause in text for text in rows["cause"][:10])
    assert ["gave up" in text for text in rows["cause"]] == [False] * 10 + [True] * 3


def test_no_baseline_accepts_the_cases_that_were_given_up(cli, bendable, write, tmp_path):
    """They were never run, so any fault could hide there."""
    write("spec.yaml", relu_cases(*range(1, 12)))
    env = bendable("os.abort()")
    cli(*RUN, env=env, status=1)
    if cli("baseline", status=(0, 1, 2, 3)).returncode == 0:
        cli(*RUN, "--baseline", "opgauge-baseline.yaml", env=env, status=1)
    else:
        assert not (tmp_path / "opgauge-baseline.yaml").exists()


def test_deaths_with_answers_between_them_are_no_reason_to_give_up(cli, bendable, write, stored):
    grid = {"shape": [[size] for size in range(1, 7)]}
    cases = [{"name": "sizes", "family": "normal", "grid": grid}]
    write("spec.yaml", json.dumps({"op": "relu", "cases": cases}))
    cli(*RUN, env=bendable(f"os.abort() if x.size % 2 else {SOUND}"), status=1)
    rows = values(stored())
    assert rows["verdict"].value_counts().to_dict() == {"error": 12, "accurate": 12}
    assert not rows["cause"].str.contains("gave up").any()


def test_an_import_that_hangs_is_given_up(cli, kernel, monkeypatch):
    monkeypatch.setattr(process, "_IMPORT_SECONDS", 2)
    function = kernel(setup="time.sleep(60)")
    options = (*NUMPY_RELU, "--dtype", "float32", "--case", "dying", "--timeout", 0.5)
    assert "hangs" in cli("check", function, *options, status=3).text


def test_a_kernel_that_forks_gets_a_report(launch, kernel, stored, tmp_path):
    # The child returns too, so two processes would answer the one request.
    function = kernel(f"(x.size == 101 and os.fork(), {SOUND})[1]")
    cases = ("--case", "curve", "--case", "dying", "--case", "values")
    launch("check", function, *NUMPY_RELU, "--dtype", "float32", *cases, status=(0, 1))
    assert (tmp_path / "opgauge-results/report.html").exists()
    assert list(values(stored()).query("case != 'curve'")["verdict"]) == ["accurate"] * 7


def test_a_cluster_that_has_lost_every_worker_is_reported(
    start, bendable, plugin, stored, tmp_path
):
    plugin("impatient", "from opgauge.engine import cluster\ncluster._LOST_SECONDS = 1")
    env, file = bendable("open('reached', 'w') and time.sleep(1000)"), tmp_path / "scheduler.json"
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:

        def dask(*arguments):
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                *loopback,
                "--scheduler-file",
                file,
            ]
            child = subprocess.Popen(
                command, cwd=tmp_path, env=os.environ | env, stderr=subprocess.DEVNULL
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            return child

        dask("scheduler", "--port", "0")
        worker = dask("worker", "--nthreads", "1", "--no-nanny")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        run = start(*RUN, "--scheduler", json.loads(file.read_text())["address"], env=env)
        wait_for((tmp_path / "reached").exists)
        worker.kill()
        text, _ = run.communicate(timeout=90)
    assert run.returncode == 3, text
    assert "workers" in text
    assert "Traceback" not in text
    assert not stored().ok


def test_hangs_are_given_up_once_they_have_cost_minutes(cli, bendable, write, stored, monkeypatch):
    monkeypatch.setattr(patience, "_MOST_LOST_SECONDS", 1)
    write("spec.yaml", relu_cases(1, 2, 3, 4, 5, 6))
    hanging = bendable("time.sleep(1000) if x.size % 2 else np.maximum(x, 0)")
    cli(*RUN, "--timeout", 1, env=hanging, status=1)
    assert "gave up after lost workers had cost" in stored().frame["cause"].iloc[-2]

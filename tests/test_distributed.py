"""Shards, and a real Dask cluster on loopback, give the table of a local run."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import pandas as pd
import psutil
import pytest
from distributed import Client

import opgauge
from conftest import RUN, opgauge_command
from test_workers import wait_for

GRID = {"shape": [[n] for n in range(1, 65)]}
MANY = json.dumps({"op": "relu", "cases": [{"name": "many", "family": "normal", "grid": GRID}]})
FAULTY = "np.maximum(x, 0) + (x.size == 7)"


def assert_same(tmp_path, *tables):
    for name in tables:
        here, there = (opgauge.load(tmp_path / out).table(name) for out in ("local", "spread"))
        assert len(here)
        pd.testing.assert_frame_equal(here, there)


def test_shards_merge_and_a_gap_is_refused(cli, bendable, tmp_path):
    command, env = (*RUN, "--backend", "numpy"), bendable(FAULTY)
    cli(*command, "--out", "local", env=env, status=1)
    for index in (1, 2, 3):
        cli(*command, "--shard", f"{index}/3", "--out", index, env=env, status=int(index == 2))
    assert "missing shards: 2/3" in cli("merge", 1, 3, env=env, status=3).text
    assert "given twice" in cli("merge", 1, 1, 2, 3, env=env, status=2).text
    assert "incomplete" in cli("baseline", 1, status=3).text
    cli("merge", 3, 1, 2, "--out", "spread", env=env, status=1)
    assert_same(tmp_path, "results", "disagreement")
    cli(*command, "--shard", "3/3", "--out", 3, "--seed", 1, env=env)
    assert "different runs" in cli("merge", 1, 2, 3, env=env, status=2).text


SWEEP = ("sweep", "--backend", "numpy", "--op", "tanh", "--op", "relu", "--dtype", "float16")


@pytest.mark.quick
def test_a_sweeps_shards_merge(cli, tmp_path):
    cli(*SWEEP, "--out", "local")
    for index in (1, 2):
        cli(*SWEEP, "--shard", f"{index}/2", "--out", index)
    cli("merge", 1, 2, "--out", "spread")
    assert_same(tmp_path, "sweeps", "binades")


@pytest.fixture
def cluster(bendable, tmp_path):
    """The scheduler's address, the two workers, and their environment."""
    slow = f"time.sleep(0.02) or open('calls', 'a').write(f'{{os.getppid()}}\\n') and {FAULTY}"
    env, file = os.environ | bendable(slow), tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
            process = psutil.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.DEVNULL)
            stack.callback(lambda: process.poll() is None and (process.kill(), process.wait()))
            return process

        start("scheduler", "--port", "0")
        worker = ("worker", "--nthreads", "1", "--no-nanny")
        workers = [start(*worker) for _ in range(2)]
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], workers, env, partial(start, *worker)


def test_dask_gives_the_local_table_even_when_a_worker_is_killed(
    cli, bendable, write, cluster, tmp_path
):
    address, workers, env, start_worker = cluster
    write("spec.yaml", MANY)
    cli(*RUN, "--out", "local", env=bendable(FAULTY), status=1)
    command = opgauge_command(*RUN, "--scheduler", address, "--out", "spread")
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as run:
        calls = tmp_path / "calls"
        wait_for(lambda: calls.exists() and len(calls.read_text().split()) > 5)
        victim = next(w for w in workers if str(w.pid) == calls.read_text().split()[0])
        victim.kill()
    assert run.returncode == 1
    assert len(set(calls.read_text().split())) == 2
    assert_same(tmp_path, "results")
    wait_for(lambda: not any(w.children() for w in workers if w is not victim))

    cli(*SWEEP, "--out", "local")
    cli(*SWEEP, "--scheduler", address, "--out", "spread")
    assert_same(tmp_path, "sweeps")
    text = cli("run", "--backend", "torch:cuda", "--scheduler", address, status=3).text
    assert "--resources GPU=1" in text

    # The CPU's backend does not wait for the one worker that has a device.
    with_device = start_worker("--resources", "GPU=1")
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
    both = ("run", "spec.yaml", "--backend", "bendable:abacus", "--backend", "bendable")
    cli(*both, "--out", "local", env=bendable(FAULTY), status=1)
    calls.unlink()
    cli(*both, "--scheduler", address, "--out", "spread", env=bendable(FAULTY), status=1)
    assert_same(tmp_path, "results")
    assert set(calls.read_text().split()) > {str(with_device.pid)}

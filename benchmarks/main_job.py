"""Times `opgauge run` beside the pytest loop, each with an empty cache and then again.

The loop runs in one process, as most do, and then as well as it can: on every core, and with
JAX's own cache of compiled programs.
"""

import tempfile
from pathlib import Path

from measure import measure

LOOP = ("pytest", Path(__file__).with_name("plain_loop.py"), "-q", "--tb=no", "-rN")
LOOP += ("-p", "no:cacheprovider", "-p", "no:opgauge")


def loop(name, *options, env=None):
    run = measure(*LOOP, *options, env=env)
    assert run.status in (0, 1), "the loop did not run"
    print(f"{name}: {run.seconds:.0f} s; {run.printed.splitlines()[-1]}", flush=True)
    return run.seconds


with tempfile.TemporaryDirectory() as folder:
    plain = loop("the loop in one process")
    cached = {"JAX_COMPILATION_CACHE_DIR": f"{folder}/loop", "OMP_NUM_THREADS": "1"}
    cached["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    for name in ("first", "repeat"):
        best = loop(f"{name} loop on every core", "-n", "auto", "--dist", "worksteal", env=cached)
        run = measure("opgauge", "run", cwd=folder, env={"OPGAUGE_CACHE": folder})
        print(
            f"{name} run: {run.seconds:.0f} s, {plain / run.seconds:.2f}× as fast as the loop in "
            f"one process and {best / run.seconds:.2f}× as that on every core; "
            f"its own work is {run.own_cpu / run.all_cpu:.0%} of {run.all_cpu:.0f} CPU seconds; "
            f"largest worker {run.worker_peak_mb:.0f} MB; exit {run.status}",
            flush=True,
        )

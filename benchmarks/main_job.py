"""Times `opgauge run` beside the pytest loop, each with an empty cache and then again.

    python benchmarks/main_job.py [ROUNDS]

The plain loop runs in one process, as most do. The tuned one runs on every core, with JAX's own
cache of compiled programs. A shared machine's speed drifts, so each ratio is taken within a round,
and every other round goes in the opposite order.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measure import measure

LOOP = ("pytest", Path(__file__).with_name("plain_loop.py"), "-q", "--tb=no", "-rN")
LOOP += ("-p", "no:cacheprovider", "-p", "no:opgauge")


def plain(folder):
    run = measure(*LOOP)
    return {"first": run, "repeat": run}  # it has no cache


def tuned(folder):
    env = {"JAX_COMPILATION_CACHE_DIR": f"{folder}/loop", "OMP_NUM_THREADS": "1"}
    env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    shared_out = (*LOOP, "-n", "auto", "--dist", "worksteal")
    return {name: measure(*shared_out, env=env) for name in ("first", "repeat")}


def opgauge(folder):
    options = {"cwd": folder, "env": {"OPGAUGE_CACHE": folder}}
    return {name: measure("opgauge", "run", **options) for name in ("first", "repeat")}


def one_round(is_reversed):
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for side in (tuned, opgauge, plain) if is_reversed else (plain, opgauge, tuned):
            found[side] = side(folder)
            for name, run in found[side].items():
                assert run.status in ((0,) if side is opgauge else (0, 1)), run.printed
                print(
                    f"{side.__name__}, {name}: {run.seconds:.0f} s, {run.all_cpu:.0f} CPU seconds",
                    flush=True,
                )
    return found


def spread(values, digits):
    middle, low, high = (each(values) for each in (statistics.median, min, max))
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


rounds = [one_round(number % 2) for number in range(int(sys.argv[1]) if sys.argv[1:] else 3)]
print("the plain loop:", rounds[0][plain]["first"].printed.splitlines()[-1])
for name in ("first", "repeat"):
    ours = [each[opgauge][name] for each in rounds]
    print(f"{name} run: {spread([run.seconds for run in ours], 0)} s")
    for loop in (plain, tuned):
        theirs = [each[loop][name].seconds for each in rounds]
        ratios = [seconds / run.seconds for seconds, run in zip(theirs, ours, strict=True)]
        print(f"  {spread(ratios, 2)}× as fast as the {loop.__name__} loop's {spread(theirs, 0)} s")
    print(f"  own share of the CPU time: {spread([100 * r.own_cpu / r.all_cpu for r in ours], 0)}%")
    print(f"  largest worker: {max(run.worker_peak_mb for run in ours):.0f} MB")

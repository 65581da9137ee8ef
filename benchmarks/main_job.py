"""Times `opgauge run`, with an empty cache and again, beside the plain pytest loop."""

import tempfile
from pathlib import Path

from measure import measure

with tempfile.TemporaryDirectory() as folder:
    loop = Path(__file__).with_name("plain_loop.py")
    plain = measure("pytest", loop, "-q", "--tb=no", "-p", "no:cacheprovider")
    assert plain.status in (0, 1), "the plain loop did not run"
    print(f"plain pytest loop: {plain.seconds:.0f} s", flush=True)
    for name in ("first", "repeat"):
        run = measure("opgauge", "run", cwd=folder, env={"OPGAUGE_CACHE": folder})
        print(
            f"{name} run: {run.seconds:.0f} s, {plain.seconds / run.seconds:.2f}× as fast; "
            f"its own work is {run.own_cpu / run.all_cpu:.0%} of {run.all_cpu:.0f} CPU seconds; "
            f"largest worker {run.worker_peak_mb:.0f} MB; exit {run.status}",
            flush=True,
        )

"""Times `opgauge sweep` of float32 beside the plain script, each from the start of its process.

python benchmarks/sweep.py [cpu|cuda] [OP...]
"""

import statistics
import sys
import tempfile
from pathlib import Path

import opgauge
from measure import measure

ROUNDS = 3


def compare(device, op, folder):
    sweep = ("sweep", "--op", op, "--backend", f"torch:{device}", "--dtype", "float32")
    plain, ours = [], []
    for _ in range(ROUNDS):
        plain.append(measure("plain_sweep", device, op, cwd=Path(__file__).parent))
        ours.append(measure("opgauge", *sweep, "--out", folder))
    assert not any(run.status for run in plain + ours)
    theirs, own = (statistics.median(run.seconds for run in runs) for runs in (plain, ours))
    largest = opgauge.load(folder).sweeps["max_ulps"].item()
    print(
        f"{op}: plain {theirs:.2f} s, opgauge {own:.2f} s, {theirs / own:.2f}× as fast; "
        f"largest error {plain[0].printed.strip()} and {largest:.4f} ulps",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        for name in sys.argv[2:] or ("tanh", "sigmoid"):
            compare(sys.argv[1] if sys.argv[1:] else "cpu", name, out)

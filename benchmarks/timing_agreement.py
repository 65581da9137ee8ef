"""Sets opgauge's medians beside `torch.utils.benchmark`'s, or on a GPU `triton.testing.do_bench`'s.

python benchmarks/timing_agreement.py [cpu|cuda]
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from torch.utils.benchmark import Timer

import opgauge

DEVICE = sys.argv[1] if sys.argv[1:] else "cpu"
SHAPE = [8192, 8192] if DEVICE == "cuda" else [1024, 512]
REPEATS = 3


def theirs(function, x):
    if DEVICE == "cuda":
        from triton.testing import do_bench

        return do_bench(lambda: function(x), return_mode="median") / 1000
    timer = Timer("function(x)", globals={"function": function, "x": x}, num_threads=1)
    return timer.blocked_autorange(min_run_time=0.3).median


FUNCTIONS = {"sigmoid": torch.sigmoid, "tanh": torch.tanh, "gelu": F.gelu, "softplus": F.softplus}
FUNCTIONS |= {"softmax": lambda x: F.softmax(x, -1), "log_softmax": lambda x: F.log_softmax(x, -1)}
with tempfile.TemporaryDirectory() as folder:
    spec = Path(folder, "suite.yaml")
    case = {"name": "one", "family": "normal", "shape": SHAPE, "dtypes": "float32"}
    spec.write_text(json.dumps({"op": list(FUNCTIONS), "cases": [case]}))
    x, pairs = 2 * torch.randn(SHAPE, device=DEVICE), {op: [] for op in FUNCTIONS}
    for _ in range(REPEATS):
        timings = opgauge.bench(spec, backends=f"torch:{DEVICE}").timings
        ours = timings[timings["pass"] == "forward"].set_index("op")["seconds"]
        for op, function in FUNCTIONS.items():
            pairs[op].append((ours[op], theirs(function, x)))
for op, both in pairs.items():
    a, b = map(statistics.median, zip(*both, strict=True))
    print(f"{op:12} opgauge {a * 1e6:7.1f} µs, reference {b * 1e6:7.1f} µs, {a / b - 1:+.1%}")

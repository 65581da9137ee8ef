"""Times a float32 sweep of torch beside the plain script, on the same cores or GPU.

python benchmarks/sweep.py [cpu|cuda] [OP...]
"""

import multiprocessing
import sys
import time

import numpy as np
from scipy import special

import opgauge
from opgauge.engine.session import cores

REFERENCES = {"tanh": np.tanh, "sigmoid": special.expit}
CHUNK = 2**18  # the quickest size for the plain script, as its arrays then stay in cache


def plain_chunk(op, start):
    import torch

    torch.set_num_threads(1)
    x = np.arange(start, start + CHUNK, dtype=np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        got, exact = (
            getattr(torch, op)(torch.from_numpy(x)).numpy(),
            REFERENCES[op](x.astype(np.float64)),
        )
        ulp = np.ldexp(1.0, np.frexp(np.maximum(np.abs(exact), 2.0**-126))[1] - 24)
        return np.fmax.reduce(np.abs(got - exact) / ulp, initial=0)


def plain_on_cpu(op):
    with multiprocessing.get_context("spawn").Pool(cores()) as pool:
        return max(pool.starmap(plain_chunk, [(op, start) for start in range(0, 2**32, CHUNK)], 64))


def plain_on_gpu(op):
    import torch

    function, worst = getattr(torch, op), torch.zeros((), dtype=torch.float64, device="cuda")
    for start in range(-(2**31), 2**31, 2**26):
        x = (torch.arange(2**26, dtype=torch.int32, device="cuda") + start).view(torch.float32)
        exact = function(x.double())
        ulp = torch.exp2(torch.frexp(exact.abs().clamp(min=2.0**-126)).exponent.double() - 24)
        worst = torch.maximum(worst, ((function(x) - exact).abs() / ulp).nan_to_num(0).max())
    return worst.item()


def compare(device, op):
    sweep = opgauge.sweep  # imported before the clock starts, as the plain script's modules are
    if device == "cuda":
        plain_on_gpu(op)  # so that neither side pays for starting or compiling
    start = time.perf_counter()
    theirs = (plain_on_gpu if device == "cuda" else plain_on_cpu)(op)
    plain, start, parts = time.perf_counter() - start, time.perf_counter(), []
    results = sweep(
        ops=op,
        backends=f"torch:{device}",
        dtypes="float32",
        progress=lambda done, total: parts.append(time.perf_counter()),
    )
    ours = time.perf_counter() - start
    if device == "cuda":
        ours = (parts[-1] - parts[0]) * len(parts) / (len(parts) - 1)
    print(
        f"{op}: plain {plain:.2f} s, opgauge {ours:.2f} s, {plain / ours:.1f}× as fast; "
        f"largest error {theirs:.4f} and {results.sweeps['max_ulps'].item():.4f} ulps",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[2:] or REFERENCES:
        compare(sys.argv[1] if sys.argv[1:] else "cpu", name)

"""What a user would write to find a torch op's largest error over all float32 inputs.

    python benchmarks/plain_sweep.py cpu|cuda tanh|sigmoid

On a CPU the chunks stay in cache, and the processes are forked after one import of torch.
"""

import multiprocessing
import os
import sys

import numpy as np
import torch

REFERENCES = {"tanh": np.tanh, "sigmoid": lambda x: 1 / (1 + np.exp(-x))}
CHUNK = 2**16
COUNTING = np.arange(CHUNK, dtype=np.uint32)


def worst_in_chunk(op, start):
    x = (COUNTING + np.uint32(start)).view(np.float32)
    got, exact = getattr(torch, op)(torch.from_numpy(x)).numpy(), REFERENCES[op](x.astype(float))
    ulp = np.spacing(np.abs(exact.astype(np.float32)))
    return np.fmax.reduce(np.abs(got - exact) / ulp, initial=0)


def on_cpu(op):
    torch.set_num_threads(1)
    np.seterr(all="ignore")
    np.empty(2**21)  # once it has freed a large block, glibc keeps each chunk's pages for the next
    chunks = [(op, start) for start in range(0, 2**32, CHUNK)]
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return max(pool.starmap(worst_in_chunk, chunks, 256))


def on_gpu(op):
    function, worst = getattr(torch, op), torch.zeros((), dtype=torch.float64, device="cuda")
    for start in range(-(2**31), 2**31, 2**26):
        x = (torch.arange(2**26, dtype=torch.int32, device="cuda") + start).view(torch.float32)
        exact = function(x.double())
        ulp = torch.exp2(torch.frexp(exact.abs().clamp(min=2.0**-126)).exponent.double() - 24)
        worst = torch.maximum(worst, ((function(x) - exact).abs() / ulp).nan_to_num(0).max())
    return worst.item()


if __name__ == "__main__":
    device, op = sys.argv[1:]
    print(f"{(on_gpu if device == 'cuda' else on_cpu)(op):.4f}")

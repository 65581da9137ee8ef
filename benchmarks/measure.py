"""Runs a command, and measures it."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    status: int
    own_cpu: float
    """Of the command's own process, without its workers."""
    all_cpu: float
    own_peak_mb: float
    worker_peak_mb: float


def measure(*arguments, cwd=None, env=None):
    """Runs `python -m ARGUMENTS`."""
    command = [sys.executable, "-m", *map(str, arguments)]
    before, start = os.times(), time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, cwd=cwd, env=os.environ | (env or {}), **quiet)
    own_cpu = own_peak = worker_peak = 0
    while True:
        try:
            own_cpu = sum(process.cpu_times()[:2])
            own_peak = max(own_peak, process.memory_info().rss)
            worker_peak = max([worker_peak, *(w.memory_info().rss for w in process.children())])
            status = process.wait(0.25)
            break
        except psutil.Error:
            continue
    all_cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Measured(
        time.perf_counter() - start, status, own_cpu, all_cpu, own_peak / 1e6, worker_peak / 1e6
    )

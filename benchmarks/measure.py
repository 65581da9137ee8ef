"""Runs a command, and measures it."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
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
    printed: str


def measure(*arguments, cwd=None, env=None):
    """Runs `python -m ARGUMENTS`, with bytecode as an installed package has it."""
    command = [sys.executable, "-m", *map(str, arguments)]
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {})
    own_cpu = own_peak = worker_peak = 0
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor(1) as clock:
        before, start = os.times(), time.perf_counter()
        child = subprocess.Popen(
            command, cwd=cwd, env=env, stdout=output, stderr=subprocess.DEVNULL
        )
        process, ended = psutil.Process(child.pid), clock.submit(_end_of, child)
        while wait([ended], 0.25).not_done:
            with suppress(psutil.Error):
                own_cpu = sum(process.cpu_times()[:2])
                own_peak = max(own_peak, process.memory_info().rss)
                worker_peak = max([worker_peak, *(w.memory_info().rss for w in process.children())])
        output.seek(0)
        printed = output.read()
    all_cpu, seconds = sum(os.times()[2:4]) - sum(before[2:4]), ended.result() - start
    return Measured(
        seconds, child.returncode, own_cpu, all_cpu, own_peak / 1e6, worker_peak / 1e6, printed
    )


def _end_of(child):
    child.wait()
    return time.perf_counter()

"""Runs every check that needs a GPU, and says which passed. It takes about half an hour.

    pip install '.[sweep,dev]' liger-kernel  # beside the frameworks' own CUDA builds
    python benchmarks/on_gpu.py [FOLDER]

Each check's output is kept in FOLDER, `opgauge-on-gpu` by default.
"""

import os
import subprocess
import sys
from pathlib import Path

import opgauge
from opgauge.core import plugins
from opgauge.engine.candidate import Candidate
from opgauge.engine.subjects import started

ROOT = Path(__file__).resolve().parents[1]


def usable_backends():
    """Those of each framework whose installed build sees the GPU, in eager mode."""
    named = [plugins.find_backend(f"{name}:cuda") for name in ("torch", "jax", "tensorflow")]
    left_out = {}
    with started([Candidate(backend) for backend in named], left_out) as subjects:
        for name, why in left_out.items():
            print(f"Left out {name}: {why}")
        return [subject.name for subject in subjects]


def checks(backends):
    yield "default-run", ["-m", "opgauge", "run", "--out", "default-run"]
    for name in (name for name in backends if not name.startswith("torch")):
        folder = name.replace(":", "-")
        yield folder, ["-m", "opgauge", "run", "--backend", name, "--out", folder]
    yield "tests", ["-m", "pytest", ROOT / "tests/test_cuda.py"]
    if "torch:cuda" in backends:
        yield "triton", [ROOT / "examples/liger/check_liger.py"]
        yield "timing", [ROOT / "benchmarks/timing_agreement.py", "cuda"]
        yield "sweep", [ROOT / "benchmarks/sweep.py", "cuda"]


def main(folder="opgauge-on-gpu"):
    if not (backends := usable_backends()):
        return f"opgauge {opgauge.__version__} finds no GPU here, so nothing was checked."
    Path(folder).mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    failed = []
    for name, arguments in checks(backends):
        with (log := Path(folder, f"{name}.log")).open("w") as file:
            command = [sys.executable, *arguments]
            done = subprocess.run(command, cwd=folder, env=environment, stdout=file, stderr=file)
        print(f"{name}: exit {done.returncode}; see {log}", flush=True)
        failed += [name] * bool(done.returncode)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

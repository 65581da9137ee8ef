"""The peak memory of judging one large tensor: python benchmarks/memory.py [PATTERN ...]

Each job runs in a fresh process at 2^22 and at 2^24 elements, so that the growth shows. The
patterns choose among the jobs' names, as in `run/*/float32/*`. Without any, it runs `USUAL`.
"""

import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

POWERS = (22, 24)
COLUMNS = {"tanh": 4096, "mse_loss": 4096, "prelu": 4096, "softmax": 4096, "cross_entropy": 4096}
COLUMNS |= {"softmax-wide": 131072, "cross_entropy-wide": 131072}
SUBJECTS = {
    "run": ("torch", "numpy+torch+jax"),
    "examples": ("right", "wrong"),
    "bench": ("right", "wrong"),
}
JOBS = [
    "/".join(job)
    for command, subjects in SUBJECTS.items()
    for job in itertools.product([command], COLUMNS, ("float32", "bfloat16", "float64"), subjects)
]
JOBS.append("shapes/tanh/float32/right")
USUAL = ("run/*/float32/torch", "run/tanh/*", "*/tanh/float32/*", "examples/softmax/float32/wrong")


def __getattr__(name):
    """The kernels `right_OP` and `wrong_OP`. Only a worker asks for them, and imports torch."""
    quality, _, op = name.partition("_")
    if quality not in ("right", "wrong"):
        raise AttributeError(name)
    import torch

    function = getattr(torch.nn.functional, op)
    keywords = {"dim": -1} if op == "softmax" else {}
    factor = 1.1 if quality == "wrong" else 1
    if op in ("tanh", "softmax"):
        return lambda x: function(x, **keywords) * factor
    return lambda x, other: function(x, other) * factor


def sources(op, rows, columns):
    normal = {"shape": [rows, columns], "normal": [0, 2]}
    others = {
        "mse_loss": {"target": normal},
        "prelu": {"weight": {"shape": [columns], "uniform": [0.1, 0.5]}},
        "cross_entropy": {"target": {"shape": [rows], "labels": columns}},
    }
    return {"input": normal, **others.get(op, {})}


def example(inputs, dtype):
    import numpy as np

    from opgauge.core.formats import FORMATS

    rng = np.random.default_rng(0)
    return tuple(
        rng.integers(source["labels"], size=source["shape"])
        if "labels" in source
        else FORMATS[dtype].round(rng.standard_normal(source["shape"], np.float32))
        for source in inputs.values()
    )


def judge(job, power, folder):
    """Returns the verdicts."""
    import opgauge

    command, name, dtype, subject = job.split("/")
    op, spec, out = name.removesuffix("-wide"), folder / "spec.yaml", folder / "out"
    inputs = sources(op, 2**power // COLUMNS[name], COLUMNS[name])
    case = {"name": "large", "dtypes": [dtype], "inputs": inputs}
    spec.write_text(json.dumps({"op": op, "cases": [case]}))
    function = f"memory:{subject}_{op}"
    if command == "run":
        return opgauge.run(spec, backends=subject.split("+"), out=out).tables["results"]["verdict"]
    if command == "bench":
        timed = opgauge.bench(spec, backends=["torch"], functions=[function], out=out)
        return timed.tables["timings"]["verdict"]
    options = {"framework": "torch", "dtypes": [dtype], "out": out}
    if command == "shapes":  # two families in turn, of which the second takes the most room
        options |= {"shapes": [inputs["input"]["shape"]], "layouts": ["contiguous"]}
        options |= {"cases": ["values/normal/*", "values/exp-limits/*"]}
    else:
        options |= {"examples": [example(inputs, dtype)], "cases": ["examples/*"]}
    return opgauge.check(function, op, **options).tables["results"]["verdict"]


def peak_mb(who):
    return resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def one(job, power):
    with tempfile.TemporaryDirectory() as folder:
        verdicts = ",".join(sorted(set(judge(job, power, Path(folder)))))
    own, worker = map(peak_mb, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"{job:50} 2^{power} {own:10.0f} {worker:9.0f} {time.process_time():13.1f}  {verdicts}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        one(sys.argv[2], int(sys.argv[3]))
    else:
        print(f"{'job':50} size harness MB worker MB harness CPU s  verdicts", flush=True)
        chosen = [job for job in JOBS if any(fnmatch(job, each) for each in sys.argv[1:] or USUAL)]
        for job, power in itertools.product(chosen, POWERS):
            subprocess.run([sys.executable, __file__, "--one", job, str(power)], check=True)

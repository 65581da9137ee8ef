"""Counts the faulty fused kernels that are caught, and the sound ones that are rejected.

opgauge runs with its defaults. Beside it run two common tests, on normal random inputs, for values
and gradients in the same dtypes: `torch.testing.assert_close` against the reference, and "within
twice the reference's own error". The second takes each error against float64, at its worst element.
It also allows one epsilon of the largest result, or a reference that is exact would pass nothing.

    python benchmarks/fused_catches.py [known | blind] [NAME_PART]
"""

import sys

import numpy as np

import opgauge
from catches import is_close, print_tally
from fused.registry import load
from opgauge.commands.check.api import planned
from opgauge.judge.trial import Trial


def is_within_twice(got, own, truth):
    errors = [np.abs(a.astype(np.float64).ravel() - truth.value).max() for a in (got, own)]
    return errors[0] <= 2 * errors[1] + truth.format.eps * np.abs(truth.value).max()


def common_tests(kernel):
    """The names of those that reject it."""
    rejecting = set()
    plan = planned(kernel.function, kernel.reference, cases="inputs/normal", **kernel.options)
    with plan.started() as (subject, jobs):
        for case, dtype in jobs:
            trial = Trial(case, dtype, 0)
            got, own = (s.submit(trial.call()).result() for s in (subject, subject.reference))
            if got.value_failure or got.gradient_failure:
                return {"assert_close", "twice"}
            for quantity, (truth, *_) in trial.truths().items():
                pair = got.arrays[quantity][0], own.arrays[quantity][0]
                if not is_close(*pair, dtype):
                    rejecting.add("assert_close")
                if pair[0].size != truth.value.size or not is_within_twice(*pair, truth):
                    rejecting.add("twice")
    return rejecting


def main(package="known", name_part=""):
    kernels = [kernel for kernel in load(f"fused.{package}") if name_part in kernel.name]
    rejected = {"opgauge": set(), "assert_close": set(), "twice": set()}
    for kernel in kernels:
        results = opgauge.check(kernel.function, kernel.reference, **kernel.options)
        for method in common_tests(kernel) | (set() if results.ok else {"opgauge"}):
            rejected[method].add(kernel.name)
        mistaken = "" if results.ok == (kernel.fault is None) else "MISTAKEN "
        causes = [f"{f.cause} [{f.mildest.case}]" for f in results.findings if f.fails]
        said = " | ".join([*causes, *results.problems]) or "passes"
        used = results.frame["budget_used"].max()
        print(
            f"{mistaken}{kernel.name} ({kernel.fault or 'sound'}): {used:.2g}: {said}", flush=True
        )
    print_tally(kernels, rejected)


if __name__ == "__main__":
    main(*sys.argv[1:])

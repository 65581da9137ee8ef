"""Measures how small a fault is caught, with mutants of the exact answer. It needs no framework.

docs/sharpness.md explains the table, and holds it.

    python benchmarks/sharpness.py [OP ...]
"""

import math
import sys
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from opgauge.cases.loader import shipped_cases
from opgauge.cases.options import CheckOptions, Signature
from opgauge.cases.tailor import tailored
from opgauge.core.formats import DEFAULT_DTYPES
from opgauge.judge.measurement import measure
from opgauge.judge.trial import Trial
from opgauge.ops.registry import all_ops
from opgauge.ops.wide import as_float64

MOST_ELEMENTS = 2500
GAINS = 2 ** np.arange(-2, 12, 1 / 8)
"""In eps."""
FAR = 2.0**12
"""Every activation is a straight line from here on."""
VARIANTS = {"gelu, tanh form": ("gelu", {"approximate": "tanh"})}
NAMES = sorted([*all_ops(), *VARIANTS])


def trials(name, dtype):
    """Those that `check` gives a function that takes only a reduction, but for long ones."""
    op, params = VARIANTS.get(name, (name, {}))
    signature = Signature(frozenset(["reduction", *params]), frozenset())
    of_targets = [c for c in shipped_cases([op]) if "grad:target" in (c.spec.quantities or ())]
    cases = tailored(shipped_cases([op]), signature, CheckOptions(params=params)) + of_targets
    for case in cases:
        if case.shape and math.prod(case.shape) <= MOST_ELEMENTS and case.layout == "contiguous":
            yield Trial(case, dtype, 0)


def caught(trial, quantity, position, mutant):
    """Where the mutant, rounded to the dtype, is wrong. An overflow would be too easy a catch."""
    truth = trial.truths()[quantity][position]
    measured = measure(trial, quantity, position, truth.format.round(mutant), None)
    return measured.is_wrong & (np.abs(truth.value) < truth.format.max / 2)


def asymptote(trial, quantity, position, side):
    """The straight line that an activation, or its gradient, nears on one side."""
    far = side * FAR * np.array([1.0, 2.0])
    near, further = as_float64(
        trial.op.evaluate({"input": far}, trial.case.params, np.dtype(float)).value.value
    )
    slope, x = (further - near) / far[0], as_float64(trial.lead).ravel()
    if quantity.is_gradient:
        return slope * as_float64(trial.upstreams[position]["value"]).ravel()
    return near - slope * far[0] + slope * x


def sharpness(name, dtype):
    """For each quantity, its figures by name. A tail that is never missed has none."""
    found = {}
    for trial in trials(name, dtype):
        for quantity in trial.quantities:
            figures = found.setdefault(str(quantity), {})
            for position, truth in enumerate(trial.truths().get(quantity, ())):
                with np.errstate(all="ignore"):
                    _try_gains(figures, trial, quantity, position, truth)
                    _try_cuts(figures, trial, quantity, position, truth)
    for figures in found.values():
        figures["gain"] = GAINS[max(figures.pop(1), figures.pop(-1))]
    return found


def _try_gains(figures, trial, quantity, position, truth):
    for sign in (1, -1):
        step = figures.get(sign, GAINS.size - 1)
        while step:
            gain = 1 + sign * GAINS[step - 1] * truth.format.eps
            if not caught(trial, quantity, position, truth.value * gain).any():
                break
            step -= 1
        figures[sign] = step


def _try_cuts(figures, trial, quantity, position, truth):
    if not trial.op.elementwise:
        sizes = np.abs(truth.value)[caught(trial, quantity, position, np.zeros_like(truth.value))]
        figures["floor"] = sizes.min(initial=figures.get("floor", np.inf))
        return
    for key, side in (("left", -1), ("right", 1)):
        distance = side * as_float64(trial.lead).ravel()
        is_caught = caught(trial, quantity, position, asymptote(trial, quantity, position, side))
        if (chosen := distance[is_caught & (distance > 0) & (distance < FAR)]).size:
            figures[key] = max(chosen.max(), figures.get(key, 0))


def cell(figures):
    """Two digits, rounded to the blunt side."""
    up, down = (Context(2, way).create_decimal for way in (ROUND_CEILING, ROUND_FLOOR))
    words = [f"{float(up(figures['gain'])):g}"]
    if "floor" in figures:
        words.append(f"<{float(up(figures['floor'])):.2g}")
    words += [f"{s}{float(down(figures[k])):g}" for k, s in _SIDES.items() if k in figures]
    return " ".join(words)


_SIDES = {"left": "-", "right": "+"}


def figures_in(cell):
    keys = {"<": "floor", **{sign: key for key, sign in _SIDES.items()}}
    gain, *cuts = cell.split()
    return {"gain": float(gain)} | {keys[word[0]]: float(word[1:]) for word in cuts}


def main(*names):
    print("| op | quantity |", " | ".join(DEFAULT_DTYPES), "|")
    print("|---" * (2 + len(DEFAULT_DTYPES)) + "|")
    for name in names or NAMES:
        columns = [sharpness(name, dtype) for dtype in DEFAULT_DTYPES]
        for quantity in columns[0]:
            cells = (cell(column[quantity]) for column in columns)
            print(f"| {name} | {quantity} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Departures from torch's meaning, as code that any framework can be made to follow."""

from collections.abc import Callable, Mapping
from typing import Any

from opgauge.core.phrasebook import Quirk

# For the ops that some framework has only with a quirk, and that must then be written out.
FORMULAS: dict[str, Callable[[Mapping[str, Any]], tuple[str, ...]]] = {
    "binary_cross_entropy": lambda arguments: (
        "result = -target * {log}({where}(target == 0, 1.0, input))",
        "result -= (1 - target) * {log1p}(-{where}(target == 1, 0.0, input))",
    ),
    "kl_div": lambda arguments: (
        "p = {exp}(target)" if arguments["log_target"] else "p = target",
        "result = p * ({log}({where}(p == 0, 1.0, p)) - {where}(p == 0, 0.0, input))",
    ),
}

QUIRKS = {
    "classes-last": Quirk(
        "class axis is last, which matters above rank 2",
        before=("input = {moveaxis}(input, -1, 1)",),
    ),
    "channels-last": Quirk(
        "channel axis is last, which matters above rank 2",
        before=("input = {moveaxis}(input, -1, 1)",),
        after=("result = {moveaxis}(result, 1, -1)",),
    ),
    "clipped": Quirk(
        "probabilities are clipped at 1e-7", before=("input = {clip}(input, 1e-7, 1 - 1e-7)",)
    ),
    "clipped-logs": Quirk(
        "probabilities are clipped at 1e-7",
        before=("input = {log}({clip}({exp}(input), 1e-7, 1))", "target = {clip}(target, 1e-7, 1)"),
    ),
    "log-floor": Quirk(
        "logarithms are floored at -100 and the gradient's denominator at 1e-12",
        before=(
            "p = {stop}(input)",
            "result = -target * {clip}({log}(p), -100, 0)",
            "result -= (1 - target) * {clip}({log1p}(-p), -100, 0)",
            "result += (input - p) * (p - target) / {clip}(p * (1 - p), 1e-12, 1)",
        ),
        unreduced=True,
        replaces=True,
    ),
    "log-floor-only": Quirk(
        "logarithms are floored at -100, and the gradient is NaN at a probability of 0 or 1",
        before=(
            "result = -target * {clip}({log}(input), -100, 1)",
            "result -= (1 - target) * {clip}({log}(1 - input), -100, 1)",
        ),
        unreduced=True,
        replaces=True,
    ),
    "huber": Quirk(
        "this is Huber loss, which is beta times as large",
        unless={"beta": 1},
        after=("result = result * {beta}",),
    ),
    "last-axis-mean": Quirk(
        "the last axis is averaged before the reduction",
        unless={"reduction": "mean"},
        after=("result = {mean}(result, -1)",),
        unreduced=True,
    ),
    "row-sums": Quirk(
        "the last axis is summed first, so a mean divides by the rows and not by the elements",
        after=("result = {sum}(result, -1)",),
        unreduced=True,
    ),
    "batch-mean": Quirk(
        "mean divides by the batch size, not the sum of the weights",
        only_with={"weight": None, "reduction": "mean"},
        unreduced=True,
    ),
}

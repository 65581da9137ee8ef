"""Departures from torch's meaning, as code that any framework can be made to follow.

One without code is followed by the op's formula, or else is a fault that no port copies.
"""

from opgauge.core.phrasebook import Quirk

QUIRKS = {
    "classes-last": Quirk(
        "class axis is last, which matters above rank 2",
        before=("input = moveaxis(input, -1, 1)",),
    ),
    "channels-last": Quirk(
        "channel axis is last, which matters above rank 2",
        before=("input = moveaxis(input, -1, 1)",),
        after=("output = moveaxis(output, 1, -1)",),
    ),
    "fifth-slope": Quirk(
        "the slope is 0.2, as in Keras 2 and ONNX, and not 1/6", inside=True, subtle=True
    ),
    # Reductions
    "last-axis-mean": Quirk(
        "the last axis is averaged before the reduction",
        after=("losses = mean(losses, axis=-1)",),
        unreduced=True,
        unless={"reduction": "mean"},
    ),
    "row-sums": Quirk(
        "the last axis is summed first, so a mean divides by the rows and not by the elements",
        after=("losses = sum(losses, axis=-1)",),
        unreduced=True,
        reductions={"batchmean": "mean"},
    ),
    "batch-mean": Quirk(
        "mean divides by the batch size, not the sum of the weights",
        unreduced=True,
        only_with={"weight": None, "reduction": "mean"},
    ),
    "row-weights": Quirk(
        "a label's weight also scales the share that smoothing gives to the other classes",
        unreduced=True,
        only_with={"weight": None},
        unless={"label_smoothing": 0},
    ),
    "huber": Quirk(
        "this is Huber loss, which is beta times as large",
        after=("losses = losses * beta",),
        unless={"beta": 1},
    ),
    # Guards of logarithms and roots
    "clipped": Quirk(
        "probabilities are clipped at 1e-7",
        before=("input = clip(input, 1e-7, 1 - 1e-7)",),
        subtle=True,
    ),
    "clipped-logs": Quirk(
        "probabilities are clipped at 1e-7",
        before=("input = clip(input, math.log(1e-7), 0)", "target = clip(target, 1e-7, 1)"),
        subtle=True,
    ),
    "log-floor": Quirk(
        "logarithms are floored at -100 and the gradient's denominator at 1e-12",
        inside=True,
        subtle=True,
    ),
    "log-floor-only": Quirk(
        "logarithms are floored at -100, and the gradient is NaN at a probability of 0 or 1",
        inside=True,
        subtle=True,
    ),
    "unclamped-gradient": Quirk(
        "a variance below eps has the gradient of one at eps, and not 0", inside=True, subtle=True
    ),
    "eps-under-root": Quirk(
        "eps is added under the distance's root, and not to each difference",
        inside=True,
        subtle=True,
    ),
    "signed-powers": Quirk(
        "the differences keep their signs, so an odd p gives no distance",
        inside=True,
        subtle=True,
        unless={"p": 2},
    ),
    # Sequences
    "batch-major": Quirk(
        "the batch is the first axis and time the second",
        before=("log_probs = moveaxis(log_probs, 0, 1)",),
    ),
    "logits": Quirk(
        "the input is logits, which the call normalises",
        before=("log_probs = log_softmax(log_probs, axis=-1)",),
    ),
    "plain-mean": Quirk(
        "mean does not divide each loss by its target's length",
        unreduced=True,
        only_with={"reduction": "mean"},
    ),
    # Faults
    "exp-overflows": Quirk(
        "exp overflows past 88, and spoils the value or the gradient", subtle=True
    ),
    "nan-at-zero": Quirk("a target of 0 gives NaN", subtle=True),
    "nan-at-beta-0": Quirk(
        "the gradient is NaN at a beta of 0", subtle=True, only_with={"beta": 0}
    ),
    "slope-at-zero": Quirk("the gradient at exactly 0 is wrong", subtle=True),
}

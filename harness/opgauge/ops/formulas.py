"""Each op as a few lines of neutral code, for a framework whose own call will not do.

A formula is chosen by the arguments and by the source's quirks, so that it has no branches. It
stays finite wherever the answer is, and so does its gradient. A number is never the first branch of
a `where`, from which TensorFlow's graphs take the dtype.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from opgauge.core.phrasebook import Formula, Lines

Arguments = Mapping[str, Any]
"""Every parameter, and those weights that are given."""
Quirks = Collection[str]
_Chooser = Callable[[Arguments, Quirks], Formula]


def formula_for(op: str, arguments: Arguments, quirks: Quirks) -> Formula:
    """It is empty for an op that has none."""
    if op in _CHOSEN:
        return _CHOSEN[op](arguments, quirks)
    return _weighted(_FIXED.get(op, ()), arguments)


def _weighted(core: Lines, arguments: Arguments) -> Formula:
    if "weight" not in arguments:
        return Formula(core)
    return Formula(core, after=("losses = losses * weight",), around=("weight",))


# Activations

_LEFT = "negative = where(input <= 0, input, 0)"  # or exp would overflow, and spoil the gradient


def _prelu(_: Arguments, quirks: Quirks) -> Formula:
    if "channels-last" in quirks:
        return Formula(("where(input > 0, input, weight * input)",), follows=("channels-last",))
    slopes = "slopes = reshape(weight, [-1] + [1] * (len(input.shape) - 2))"
    return Formula((slopes, "where(input > 0, input, slopes * input)"))


def _softplus(arguments: Arguments, _: Quirks) -> Formula:
    curve = "softplus(beta * input) / beta"
    if arguments["threshold"] >= 20:  # where the curve and the line are one in float32
        return Formula((curve,), around=("threshold",))
    return Formula((f"where(beta * input > threshold, input, {curve})",))


def _hardsigmoid(_: Arguments, quirks: Quirks) -> Formula:
    line = "0.2 * input" if "fifth-slope" in quirks else "input / 6"
    return Formula((f"clip({line} + 0.5, 0, 1)",))


# Losses of each element

_LOG_SIGMOIDS = ("log_p = log_sigmoid(input)", "log_q = log_sigmoid(-input)")


def _error_loss(core: str) -> _Chooser:
    def choose(arguments: Arguments, _: Quirks) -> Formula:
        formula = _weighted((core,), arguments)
        return replace(formula, mean="sum(losses) / sum(weight)") if formula.after else formula

    return choose


def _smooth_l1(arguments: Arguments, quirks: Quirks) -> Formula:
    if not arguments["beta"]:
        return Formula(("abs(input - target)",))
    curve = "where(error < beta, 0.5 * square(error) / beta, error - 0.5 * beta)"
    if "huber" in quirks:
        curve = "where(error < beta, 0.5 * square(error), beta * (error - 0.5 * beta))"
    return Formula(("error = abs(input - target)", curve), follows=("huber",))


def _binary_cross_entropy(arguments: Arguments, quirks: Quirks) -> Formula:
    loss = "-target * log_p - (1 - target) * log_q"
    core: Lines
    if "log-floor" in quirks:
        core = (
            "p = stop(input)",
            "log_p = at_least(log(p), -100)",
            "log_q = at_least(log1p(-p), -100)",
            "# torch's gradient, which is finite at 0 and 1. Its term adds 0 to the value.",
            "slope = (p - target) / at_least(p * (1 - p), 1e-12)",
            f"{loss} + slope * (input - p)",
        )
    elif "log-floor-only" in quirks:
        core = (
            "# The inner `where` keeps NaN out of the gradient.",
            "log_p = where(input > 0, log(where(input > 0, input, 1)), -100)",
            "log_q = where(input < 1, log1p(-where(input < 1, input, 0)), -100)",
            loss,
        )
    elif "clipped" in quirks:
        core = ("-target * log(input) - (1 - target) * log1p(-input)",)
    else:
        core = (
            "# `where` keeps NaN out of a certain, right prediction.",
            "log_p = log(where(target != 0, input, 1))",
            "log_q = log1p(-where(target != 1, input, 0))",
            loss,
        )
    return _weighted(core, arguments)


def _with_logits(arguments: Arguments, _: Quirks) -> Formula:
    positive = "pos_weight * target" if "pos_weight" in arguments else "target"
    return _weighted((*_LOG_SIGMOIDS, f"-{positive} * log_p - (1 - target) * log_q"), arguments)


def _kl_div(arguments: Arguments, quirks: Quirks) -> Formula:
    if arguments["log_target"]:
        return Formula(("exp(target) * (target - input)",))
    if "clipped-logs" in quirks:
        return Formula(("target * (log(target) - input)",))
    return Formula(("target * (log(where(target != 0, target, 1)) - input)",))


def _poisson(arguments: Arguments, _: Quirks) -> Formula:
    of_rate = "input - target * log(input + eps)"
    core = "exp(input) - target * input" if arguments["log_input"] else of_rate
    if not arguments["full"]:
        return Formula((core,))
    stirling = (
        "n = at_least(target, 1)",
        "stirling = n * log(n) - n + 0.5 * log(2 * math.pi * n)",
        "losses = losses + where(target > 1, stirling, 0)",
    )
    return Formula((core,), after=stirling, around=("full",))


def _gaussian(arguments: Arguments, quirks: Quirks) -> Formula:
    floor: Lines = ("var = at_least(var, eps)",)
    if "unclamped-gradient" in quirks:
        floor = (
            "# As in torch, a variance below the floor still gets a gradient.",
            "var = var + stop(at_least(var, eps) - var)",
        )
    log = "log(2 * math.pi * var)" if arguments["full"] else "log(var)"
    return Formula((*floor, f"0.5 * ({log} + square(input - target) / var)"))


# Losses of each row


def _class_loss(arguments: Arguments, quirks: Quirks, core: Lines, is_weighted: bool) -> Formula:
    """Adds the class weights, unless the core `is_weighted`, and leaves out ignored labels."""
    before: list[str] = []
    after: list[str] = []
    mean, weights, around = Formula.mean, "take(weight, target)", ["ignore_index"]
    if arguments["ignore_index"] is not None:
        before += ["kept = target != ignore_index"]
        before += ["target = where(kept, target, 0)"] if arguments["ignore_index"] else []
        after += ["losses = where(kept, losses, 0)"]
        mean = "sum(losses) / count(kept, losses)"
    if "weight" in arguments:
        if arguments["reduction"] == "mean" and "batch-mean" not in quirks:
            mean = "sum(losses) / sum(weights)"
            weights = f"where(kept, {weights}, 0)" if before else weights
        before.append(f"weights = {weights}")
        if not is_weighted:
            after.insert(0, "losses = losses * weights")
            around.append("weight")
    if "classes-last" not in quirks:
        core = ("input = moveaxis(input, 1, -1)", *core)
    return Formula(core, tuple(before), tuple(after), mean, tuple(around), ("classes-last",))


def _picked(scores: str) -> str:
    return f"gather({scores}, target[..., None])[..., 0]"


def _nll(arguments: Arguments, quirks: Quirks) -> Formula:
    return _class_loss(arguments, quirks, (f"-{_picked('input')}",), False)


def _cross_entropy(arguments: Arguments, quirks: Quirks) -> Formula:
    log_p = "log_p = log_softmax(input, axis=-1)"
    if not arguments["label_smoothing"]:
        return _class_loss(arguments, quirks, (log_p, f"-{_picked('log_p')}"), False)
    is_weighted = "weight" in arguments and "row-weights" not in quirks
    own, each = ("weights * ", "weight * ") if is_weighted else ("", "")
    core = (
        log_p,
        f"hard = -{own}{_picked('log_p')}",
        f"uniform = -mean({each}log_p, axis=-1)",
        "(1 - label_smoothing) * hard + label_smoothing * uniform",
    )
    return _class_loss(arguments, quirks, core, is_weighted)


def _multilabel_soft_margin(arguments: Arguments, _: Quirks) -> Formula:
    terms = "target * log_p + (1 - target) * log_q"
    terms = f"weight * ({terms})" if "weight" in arguments else terms
    return Formula((*_LOG_SIGMOIDS, f"-mean({terms}, axis=-1)"))


def _multi_margin(arguments: Arguments, _: Quirks) -> Formula:
    core = (
        "labels = target[..., None]",
        "hinges = relu(margin - gather(input, labels) + input) ** p",
        "is_other = labels != positions(input, target)",
        "mean(where(is_other, hinges, 0), axis=-1)",
    )
    if "weight" not in arguments:
        return Formula(core)
    return Formula(core, after=("losses = losses * take(weight, target)",), around=("weight",))


def _triplet(arguments: Arguments, quirks: Quirks) -> Formula:
    p, is_under_root = arguments["p"], "eps-under-root" in quirks

    def distance(one: str, other: str) -> str:
        gap = f"{one} - {other}" if is_under_root else f"{one} - {other} + eps"
        power = f"({gap}) ** p" if "signed-powers" in quirks else f"abs({gap}) ** p"
        total = f"sum({f'square({gap})' if p == 2 else power}, axis=-1)"
        if is_under_root:
            total += " + eps"
        elif not arguments["eps"] and p != 1:  # a root has no finite slope at 0
            total = f"at_least({total}, 1e-30)"
        return total if p == 1 else f"sqrt({total})" if p == 2 else f"({total}) ** (1 / p)"

    core = [f"near = {distance('anchor', 'positive')}", f"far = {distance('anchor', 'negative')}"]
    if arguments["swap"]:
        core += [f"swapped = {distance('positive', 'negative')}", "far = minimum(far, swapped)"]
    return Formula((*core, "relu(near - far + margin)"))


def _ctc(arguments: Arguments, quirks: Quirks) -> Formula:
    """Its core is no short formula, so it needs the framework's own call."""
    by_lengths = "mean(losses / cast(at_least(target_lengths, 1), losses))"
    formula = Formula(mean=Formula.mean if "plain-mean" in quirks else by_lengths)
    if not arguments["zero_infinity"]:
        return formula
    after = (
        "# A repeated label needs a blank in between. Too short an input scores 0.",
        "places = positions(targets, target_lengths)",
        "inside = places[1:] < target_lengths[:, None]",
        "repeats = inside & (targets[:, 1:] == targets[:, :-1])",
        "needed = target_lengths + sum(cast(repeats, target_lengths), axis=-1)",
        "losses = where(input_lengths >= needed, losses, 0)",
    )
    return replace(formula, after=after, around=("zero_infinity",))


_FIXED: dict[str, Lines] = {
    "relu6": ("clip(input, 0, 6)",),
    "leaky_relu": ("where(input > 0, input, negative_slope * input)",),
    "hardtanh": ("clip(input, min_val, max_val)",),
    "hardswish": ("input * clip(input / 6 + 0.5, 0, 1)",),
    "elu": (_LEFT, "where(input > 0, input, alpha * expm1(negative))"),
    "celu": (_LEFT, "where(input > 0, input, alpha * expm1(negative / alpha))"),
    "selu": (
        "scale = 1.0507009873554805",
        "alpha = 1.6732632423543772",
        _LEFT,
        "scale * where(input > 0, input, alpha * expm1(negative))",
    ),
    "mish": ("input * tanh(softplus(input))",),
    "tanhshrink": ("input - tanh(input)",),
    "softshrink": ("input - clip(input, -lambd, lambd)",),
    "hardshrink": ("filled(abs(input) <= lambd, 0, input)",),
    "threshold": ("filled(input <= threshold, value, input)",),
    "softmin": ("softmax(-input, axis=dim)",),
    "glu": ("values, gates = halves(input, axis=dim)", "values * sigmoid(gates)"),
    "huber_loss": (
        "error = abs(input - target)",
        "where(error < delta, 0.5 * square(error), delta * (error - 0.5 * delta))",
    ),
    "soft_margin_loss": ("softplus(-target * input)",),
    "hinge_embedding_loss": ("where(target == 1, input, relu(margin - input))",),
    "margin_ranking_loss": ("relu(margin - target * (input1 - input2))",),
    "cosine_embedding_loss": (
        "norm1 = sqrt(sum(square(input1), axis=-1) + 1e-12)",
        "norm2 = sqrt(sum(square(input2), axis=-1) + 1e-12)",
        "cosine = sum(input1 * input2, axis=-1) / (norm1 * norm2)",
        "where(target == 1, 1 - cosine, relu(cosine - margin))",
    ),
    "multilabel_margin_loss": (
        "# A row's labels end at its first -1. Axis -2 is the label, and -1 the class.",
        "listed = running_count(target < 0) == 0",
        "scores = gather(input, where(listed, target, 0))",
        "hinges = relu(1 - scores[..., None] + input[..., None, :])",
        "classes = positions(input, target)",
        "hits = listed[..., None] & (target[..., None] == classes)",
        "counted = listed[..., None] & ~any(hits, axis=-2)[..., None, :]",
        "by_class = sum(where(counted, hinges, 0), axis=-2)",
        "mean(by_class, axis=-1)",
    ),
}
_CHOSEN: dict[str, _Chooser] = {
    "prelu": _prelu,
    "softplus": _softplus,
    "hardsigmoid": _hardsigmoid,
    "l1_loss": _error_loss("abs(input - target)"),
    "mse_loss": _error_loss("square(input - target)"),
    "smooth_l1_loss": _smooth_l1,
    "binary_cross_entropy": _binary_cross_entropy,
    "binary_cross_entropy_with_logits": _with_logits,
    "kl_div": _kl_div,
    "poisson_nll_loss": _poisson,
    "gaussian_nll_loss": _gaussian,
    "nll_loss": _nll,
    "cross_entropy": _cross_entropy,
    "multilabel_soft_margin_loss": _multilabel_soft_margin,
    "multi_margin_loss": _multi_margin,
    "triplet_margin_loss": _triplet,
    "ctc_loss": _ctc,
}

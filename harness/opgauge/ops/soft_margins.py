"""Binary cross-entropy on logits, under its other two names."""

from dataclasses import replace
from functools import partial

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.answer import Answer, Exact, Reduction, Undefined, computed, reduced
from opgauge.ops.binary import binary_cross_entropy_with_logits as _on_logits
from opgauge.ops.conventions import ELEMENTWISE_REDUCTIONS, ROW_REDUCTIONS, holding, times
from opgauge.ops.families.binary import BINARY_LOGIT_FAMILIES, POSITIVE_WEIGHTS
from opgauge.ops.families.margins import SIGNED_LOGIT_FAMILIES, signs_probe
from opgauge.ops.op import op
from opgauge.ops.probes import binary_logit_probe
from opgauge.ops.tensors import PREDICTION, TARGET
from opgauge.ops.validation import Mismatch, require_broadcast, require_shape, require_signs
from opgauge.ops.wide import like


@op(
    families=SIGNED_LOGIT_FAMILIES,
    validate=lambda input, target, **_: require_shape("target", target, input.shape),
    probe=signs_probe,
    conventions=ELEMENTWISE_REDUCTIONS,
)
def soft_margin_loss(input: Array, target: Array, *, reduction: Reduction = "mean") -> Answer:
    """log(1 + exp(-t·x)), where t is 1 or -1"""
    require_signs(target)
    answer = _on_logits.define(input, (target + 1) / 2, reduction=reduction)
    return Answer(answer.value, lambda upstream: {"input": answer.pullback(upstream)["input"]})


def _labels_fit(input: Array, target: Array, weight: Array | None, **_: object) -> None:
    if not input.ndim:
        raise Mismatch("input needs an axis of classes")
    require_shape("target", target, input.shape)
    require_broadcast("weight", weight, input.shape)


@op(
    families=BINARY_LOGIT_FAMILIES,
    companions={"weight": POSITIVE_WEIGHTS},
    tensors={
        "input": replace(PREDICTION, axes="... c"),
        "target": replace(TARGET, axes="... c"),
        "weight": replace(TARGET, axes="... c", optional_gradient=False),
    },
    validate=_labels_fit,
    probe=binary_logit_probe,
    ranks=(2,),
    conventions={
        **ROW_REDUCTIONS,
        "class-sum": times(
            "the classes are summed, not averaged", lambda input, **_: input.shape[-1]
        ),
        "no-weight": holding("weight is ignored", weight=None),
    },
)
def multilabel_soft_margin_loss(
    input: Array, target: Array, weight: Array | None = None, *, reduction: Reduction = "mean"
) -> Answer:
    """The mean over the last axis of -weight·(t·log sigmoid(x) + (1 - t)·log sigmoid(-x))"""
    if not input.shape[-1]:
        raise Undefined("there are no classes")
    each = _on_logits.define(input, target, weight, reduction="none")
    classes = like(input, input.shape[-1])

    def gradient(name: str, upstream: Array) -> Exact:
        shares = np.broadcast_to(upstream[..., None] / classes, input.shape)
        return computed(each.pullback(shares)[name]).rounded(2)

    losses = each.value.summed(classes, -1).rounded(2)  # the divisor, and the quotient
    others = {"target": partial(gradient, "target")}
    return reduced(losses, partial(gradient, "input"), reduction, others=others)

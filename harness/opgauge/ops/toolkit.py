"""What a plugin may use to define an op. docs/plugins.md explains it."""

from opgauge.inputs.binary import BINARY_LOGIT_FAMILIES, PROBABILITY_FAMILIES
from opgauge.inputs.classes import CLASS_FAMILIES
from opgauge.inputs.draw import Draw
from opgauge.inputs.logits import SOFTMAX_FAMILIES
from opgauge.inputs.pairs import pair_families
from opgauge.inputs.scalars import ACTIVATION_FAMILIES
from opgauge.ops.activations import activation, logistic, soft_ramp
from opgauge.ops.answer import Answer, Exact, Kink, Reduction, Undefined, elementwise_loss
from opgauge.ops.op import Convention, Mismatch, Op, op
from opgauge.ops.wide import like, product, size

__all__ = [
    "BINARY_LOGIT_FAMILIES",
    "PROBABILITY_FAMILIES",
    "CLASS_FAMILIES",
    "Draw",
    "SOFTMAX_FAMILIES",
    "pair_families",
    "ACTIVATION_FAMILIES",
    "activation",
    "logistic",
    "soft_ramp",
    "Answer",
    "Exact",
    "Kink",
    "Reduction",
    "Undefined",
    "elementwise_loss",
    "Convention",
    "Mismatch",
    "Op",
    "op",
    "like",
    "product",
    "size",
]

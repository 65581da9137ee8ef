"""What a plugin may use to define an op. docs/plugins.md explains it."""

from opgauge.ops.activations import activation, logistic, soft_ramp
from opgauge.ops.answer import Answer, Exact, Kink, Reduction, Undefined, elementwise_loss
from opgauge.ops.families.binary import BINARY_LOGIT_FAMILIES, PROBABILITY_FAMILIES
from opgauge.ops.families.classes import CLASS_FAMILIES
from opgauge.ops.families.draw import Draw
from opgauge.ops.families.logits import SOFTMAX_FAMILIES
from opgauge.ops.families.pairs import pair_families
from opgauge.ops.families.scalars import ACTIVATION_FAMILIES
from opgauge.ops.op import Convention, Op, op
from opgauge.ops.tensors import Tensor
from opgauge.ops.validation import Mismatch
from opgauge.ops.wide import like, magnitude, product

size = magnitude

__all__ = [
    "ACTIVATION_FAMILIES",
    "BINARY_LOGIT_FAMILIES",
    "CLASS_FAMILIES",
    "PROBABILITY_FAMILIES",
    "SOFTMAX_FAMILIES",
    "Answer",
    "Convention",
    "Draw",
    "Exact",
    "Kink",
    "Mismatch",
    "Op",
    "Reduction",
    "Tensor",
    "Undefined",
    "activation",
    "elementwise_loss",
    "like",
    "logistic",
    "op",
    "pair_families",
    "product",
    "size",
    "soft_ramp",
]

"""The exact answers against ONNX's node tests, whose outputs other people have computed."""

import importlib

import numpy as np
import pytest
from onnx.backend.test.case import node as node_tests
from onnx.helper import get_attribute_value

from opgauge import exact
from opgauge.ops.registry import find_op

pytestmark = pytest.mark.quick


def clip(x, min=-np.inf, max=np.inf):
    return exact("hardtanh", x, *np.clip([min, max], -1e30, 1e30).tolist()) if min <= max else None


def hard_sigmoid(x, alpha=0.2, beta=0.5):
    if (alpha, beta) == (0.2, 0.5):
        answer = find_op("hardsigmoid").evaluate({"input": x}, {}, np.dtype(float), "slope=0.2")
        return answer.value.value
    return exact("hardsigmoid", 6 * (alpha * x.astype(float) + beta) - 3)


def selu(x, alpha=None, gamma=None):
    return gamma * exact("elu", x, alpha) if alpha else exact("selu", x)


def shrink(x, lambd=0.5, bias=0.0):
    return exact("softshrink" if bias else "hardshrink", x, lambd)


def class_loss(op):
    return lambda x, target, weight=None, **params: exact(op, x, target, weight, **params)


# By ONNX's module. Each takes a node's inputs and attributes, and gives None if we refuse those.
OURS = {
    "celu": lambda x, alpha=1.0: exact("celu", x, alpha),
    "clip": clip,
    "elu": lambda x, alpha=1.0: exact("elu", x, alpha),
    "gelu": lambda x, approximate="none": exact("gelu", x, approximate=approximate),
    "hardsigmoid": hard_sigmoid,
    "hardswish": lambda x: exact("hardswish", x),
    "leakyrelu": lambda x, alpha=0.01: exact("leaky_relu", x, alpha),
    "logsoftmax": lambda x, axis=-1: exact("log_softmax", x, axis),
    "mish": lambda x: exact("mish", x),
    "negativeloglikelihoodloss": class_loss("nll_loss"),
    "prelu": lambda x, slope: exact("prelu", x.reshape(-1, slope.size), slope.ravel()),
    "relu": lambda x: exact("relu", x),
    "selu": selu,
    "shrink": shrink,
    "sigmoid": lambda x: exact("sigmoid", x),
    "softmax": lambda x, axis=-1: exact("softmax", x, axis),
    "softmax_cross_entropy_loss": class_loss("cross_entropy"),
    "softplus": lambda x: exact("softplus", x),
    "softsign": lambda x: exact("softsign", x),
    "swish": lambda x, alpha=1.0: exact("silu", alpha * x) / alpha,
    "tanh": lambda x: exact("tanh", x),
    "thresholdedrelu": lambda x, alpha=1.0: exact("threshold", x, alpha, 0.0),
}


def cases_in(module):
    """Importing a module adds its cases to ONNX's list. Collecting all of them takes a minute."""
    before = len(node_tests._NodeTestCases)
    importlib.import_module(f"{node_tests.__name__}.{module}")
    return [case for case in node_tests._NodeTestCases[before:] if "expanded" not in case.name]


@pytest.mark.parametrize("module", OURS)
def test_the_exact_answer_is_that_of_onnx(module):
    compared = 0
    for case in cases_in(module):
        (node,), ((inputs, (expected, *_)),) = case.model.graph.node, case.data_sets
        if not (isinstance(expected, np.ndarray | np.generic) and expected.dtype == np.float32):
            continue
        given = {each.name: get_attribute_value(each) for each in node.attribute}
        given = {k: v.decode() if isinstance(v, bytes) else v for k, v in given.items()}
        if module == "clip":  # either bound may be left out
            given, inputs = (
                dict(zip(filter(None, node.input[1:]), inputs[1:], strict=True)),
                inputs[:1],
            )
        if (ours := OURS[module](*inputs, **given)) is not None:
            ours = ours.reshape(expected.shape)
            np.testing.assert_allclose(ours, expected, 1e-5, 1e-6, err_msg=case.name)
            compared += 1
    assert compared

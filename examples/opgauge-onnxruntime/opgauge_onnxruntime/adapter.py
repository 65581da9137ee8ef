"""Each op is a model of one ONNX node. ONNX Runtime takes no gradients."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from opgauge import Adapter, Unsupported


@lru_cache(maxsize=256)
def session(operator: str, inputs: tuple[Any, ...], **attributes: Any) -> Any:
    """Building one takes far longer than running it, and is not what `bench` should time."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
        for name, dtype, shape in inputs
    ]
    node = helper.make_node(operator, [name for name, _, _ in inputs], ["y"], **attributes)
    graph = helper.make_graph(
        [node], operator, declared, [helper.make_empty_tensor_value_info("y")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    try:
        return onnxruntime.InferenceSession(model.SerializeToString())
    except NoKernel:
        raise Unsupported(f"ONNX Runtime has no {operator} for {inputs[0][1]}") from None


def run(operator: str, *inputs: Any, **attributes: Any) -> Any:
    if inputs[0].dtype.name == "bfloat16":
        raise Unsupported("ONNX Runtime takes no bfloat16 arrays from NumPy")
    feeds = {f"x{i}": np.asarray(x, order="C") for i, x in enumerate(inputs) if x is not None}
    declared = tuple((name, x.dtype, x.shape) for name, x in feeds.items())
    return session(operator, declared, **attributes).run(None, feeds)[0]


def class_loss(operator: str, x: Any, target: Any, weight: Any = None, **params: Any) -> Any:
    if x.ndim < 2 or target.shape == x.shape or params.pop("label_smoothing", 0):
        raise Unsupported("ONNX's class losses take batches of class indices, with no smoothing")
    return run(operator, x, target, weight, **params)


def prelu(x: Any, weight: Any) -> Any:
    return run("PRelu", x, weight.reshape(-1, *[1] * (x.ndim - 2)))


def softplus(x: Any, beta: float, threshold: float) -> Any:
    if beta != 1:
        raise Unsupported("ONNX's Softplus has no beta")
    return run("Softplus", x)


OPS = {
    "sigmoid": partial(run, "Sigmoid"),
    "tanh": partial(run, "Tanh"),
    "relu": partial(run, "Relu"),
    "leaky_relu": lambda x, negative_slope: run("LeakyRelu", x, alpha=negative_slope),
    "prelu": prelu,
    "softplus": softplus,
    "elu": partial(run, "Elu"),
    "mish": partial(run, "Mish"),
    "gelu": partial(run, "Gelu"),
    "softmax": lambda x, dim: run("Softmax", x, axis=dim),
    "log_softmax": lambda x, dim: run("LogSoftmax", x, axis=dim),
    "nll_loss": partial(class_loss, "NegativeLogLikelihoodLoss"),
    "cross_entropy": partial(class_loss, "SoftmaxCrossEntropyLoss"),
}


class OnnxRuntime(Adapter):
    ops = OPS

    def versions(self) -> dict[str, str]:
        return {"onnxruntime": onnxruntime.__version__}

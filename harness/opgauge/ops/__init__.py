"""The exact definitions of the built-in ops, offered through the same hook as any plugin's."""

from dataclasses import replace
from importlib import import_module

from opgauge.core.hookspecs import hookimpl
from opgauge.ops.op import Op

_MODULES = (
    *("regression", "binary", "classification", "divergence", "likelihood", "soft_margins"),
    *("hinges", "class_margins", "embeddings", "ctc"),
    *("activations", "gated", "exponential", "piecewise", "glu", "softmax"),
)


@hookimpl
def opgauge_ops() -> list[Op]:
    modules = (import_module(f"{__name__}.{name}") for name in _MODULES)
    found = (each for module in modules for each in vars(module).values() if isinstance(each, Op))
    return list({op.name: replace(op, separable=True) for op in found}.values())

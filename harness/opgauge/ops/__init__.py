"""The exact definitions of the built-in ops, offered through the same hook as any plugin's."""

from opgauge.core.hookspecs import hookimpl
from opgauge.ops import activations, binary, classification, divergence, gated, regression, softmax
from opgauge.ops.op import Op


@hookimpl
def opgauge_ops() -> list[Op]:
    modules = (regression, binary, classification, divergence, activations, gated, softmax)
    return [each for module in modules for each in vars(module).values() if isinstance(each, Op)]

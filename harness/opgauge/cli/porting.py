"""The text of `opgauge port`."""

import numpy as np

from opgauge.commands.port.api import Port
from opgauge.core.arrays import Array


def _numbers(result: Array | str) -> str:
    if isinstance(result, str):
        return result
    text = np.array2string(
        result, separator=", ", threshold=64, formatter={"float_kind": "{:.7g}".format}
    )
    return " ".join(text.split())


def port_text(port: Port) -> str:
    source, target = port.frameworks
    width = max(map(len, (*port.frameworks, "target"))) + 1
    lines = ["The obvious calls"]
    for name, phrase in zip(port.frameworks, port.phrases, strict=True):
        lines.append(f"  {name + ':':{width}} {phrase.expression or 'none; it has no such op'}")
    lines.append("")
    if difference := port.difference:
        what = "values" if difference.quantity == "value" else f"gradients ({difference.quantity})"
        lines.append(f"They differ. For example, the {what} for")
        lines += [f"  {name} = {_numbers(array)}" for name, array in difference.tensors.items()]
        lines.append("are")
        for name, result in zip(port.frameworks, difference.results, strict=True):
            lines.append(f"  {name + ':':{width}} {_numbers(result)}")
        lines += ["", "Why", *(f"  {reason}" for reason in port.reasons), ""]
    elif port.phrases[1].expression:
        lines += ["They agree, in value and gradient.", ""]
    if port.kink:
        slopes = f"{port.kink[0]:.6g} in {source} and {port.kink[1]:.6g} in {target}"
        lines += [f"At the kink itself the gradient is {slopes}; either is a subgradient.", ""]
    if not port.matching:
        return "\n".join([*lines, f"No call in {target} was found that matches."])
    lines.append(
        f"This {target} code was run, and matched {source}'s values and gradients "
        f"on {port.inputs_tried} float32 inputs:"
    )
    return "\n".join([*lines, "", "```python", port.matching.rstrip(), "```"])

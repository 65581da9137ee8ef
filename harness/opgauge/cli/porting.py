"""The text of `opgauge port`."""

import textwrap

import numpy as np

from opgauge.commands.port.api import Port
from opgauge.core.arrays import Array

_WIDTH = 88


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
    elif port.reasons:
        lines += [f"They agree on the inputs tried, wherever {source} is finite. But elsewhere,"]
        lines += [*(f"  {reason}" for reason in port.reasons), ""]
    elif port.phrases[1].expression:
        lines += [f"They agree, in value{' and gradient' * port.has_gradients}.", ""]
    if port.kink:
        slopes = f"{port.kink[0]:.6g} in {source} and {port.kink[1]:.6g} in {target}"
        lines += [f"At the kink itself the gradient is {slopes}; either is a subgradient.", ""]
    lines += _code(port)
    if port.behind:
        lines += ["", *_behind(port, *port.behind)]
    return "\n".join(lines)


def _code(port: Port) -> list[str]:
    source, target = port.frameworks
    if not port.code and not port.phrases[1].expression:
        return [f"There is no short formula for {port.op} in {target} that matches."]
    if not port.code:
        return [f"No call in {target} was found that matches."]
    return [
        f"This {target} code was run, and matched {source}'s values"
        f"{' and gradients' * port.has_gradients} on {port.inputs_tried} float32 inputs:",
        *("", "```python", port.code.rstrip(), "```"),
    ]


def _behind(port: Port, activation: str, together: Port) -> list[str]:
    """Only a match shows that the loss did find the logits."""
    source, target = port.frameworks
    is_source = bool(port.phrases[0].behind)
    if not together.code:
        text = (
            f"If your model ends in {activation}, take care: with these arguments, "
            f"{source if is_source else target}'s loss did not match a port of the logits behind "
            "it, and may clip the probabilities instead."
        )
        return textwrap.wrap(text, _WIDTH)
    if is_source:
        text = (
            f"If your model ends in {activation}, {source}'s loss works from the logits behind it, "
            f"and clips nothing. Leave that activation out in {target}, and pass the logits"
        )
    else:
        text = (
            f"If your model ends in {activation}, {target}'s own loss works from the logits behind "
            f"it, and clips nothing. It is then {source}'s {together.op} of the logits"
        )
    if together.code == port.code:
        return textwrap.wrap(f"{text} to the code above. That was run too, and matched.", _WIDTH)
    return [*textwrap.wrap(f"{text} as `input`.", _WIDTH), "", *_code(together)]

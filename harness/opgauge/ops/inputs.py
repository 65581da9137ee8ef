"""How a user declares a reference's tensors: `values[n, h]`, `labels[n] of v or -100`."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from opgauge.core.arrays import Array, Shape
from opgauge.core.errors import UsageError, choose
from opgauge.core.formats import dtype_name
from opgauge.ops.tensors import Tensor

DIFFERENTIATED = ("values", "weights", "logits", "log_probabilities", "probabilities")
CLASSES = ("logits", "log_probabilities", "distribution")
KINDS = (*DIFFERENTIATED, "distribution", "binary", "positive", "mask", "labels")
PARAMETER = "parameter"
"""The kind of a module's parameter, which is drawn near its own values."""
_DECLARATION = re.compile(
    r"(?P<kind>\w+)\s*\[(?P<axes>[^\[\]]*)\]"
    r"(\s*of\s+(?P<into>\w+)(\s+or\s+(?P<ignored>-?\d{1,9}))?)?\s*(?P<dtype>[\w.]+)?",
    re.ASCII,
)
_EXAMPLE = "{'x': 'values[n, h]', 'weight': 'weights[h]'}"


@dataclass(frozen=True)
class Input:
    kind: str
    axes: tuple[str, ...]
    """A number among them is an axis of just that length."""
    into: str = ""
    """The axis that labels point into."""
    ignored: int | None = None
    dtype: str | None = None
    integers: str = "int64"
    """The dtype of labels."""
    own: Array | None = None
    """A parameter's values."""

    @property
    def is_float(self) -> bool:
        return self.kind not in ("labels", "mask")

    def shape(self, sizes: Mapping[str, int]) -> Shape:
        return tuple(sizes[axis] for axis in self.axes)

    def tensor(self, gradient: bool) -> Tensor:
        kind: Literal["float", "index", "boolean"] = "float"
        if not self.is_float:
            kind = "index" if self.kind == "labels" else "boolean"
        masks = self.kind in ("logits", "log_probabilities")
        return Tensor(
            " ".join(self.axes), kind, gradient, masks=masks, dtype=self.dtype, into=self.into
        )


Inputs = Mapping[str, Input]


def axes_of(inputs: Inputs) -> list[str]:
    """In the order of their first use."""
    named = (axis for each in inputs.values() for axis in (*each.axes, each.into))
    return list(dict.fromkeys(filter(None, named)))


def class_axes(inputs: Inputs) -> set[str]:
    last = {each.axes[-1] for each in inputs.values() if each.kind in CLASSES and each.axes}
    return last | {each.into for each in inputs.values() if each.into}


def parsed_inputs(given: Any) -> dict[str, Input]:
    if not (isinstance(given, Mapping) and given):
        raise UsageError(f"inputs should be a dict like {_EXAMPLE}, not {given!r:.60}")
    inputs: dict[str, Input] = {}
    for name, text in given.items():
        try:
            inputs[_checked_name(name, inputs)] = _parsed(text)
        except UsageError as error:
            raise UsageError(f"inputs[{name!r}] = {text!r:.60}: {error}") from None
    if not any(each.is_float for each in inputs.values()):
        raise UsageError("inputs holds no floating-point tensor, so there is no dtype to judge")
    return inputs


def _checked_name(name: Any, earlier: Mapping[str, Input]) -> str:
    parts = name.split(".") if isinstance(name, str) else [""]
    if not parts[0].isidentifier() or keyword.iskeyword(name) or not re.fullmatch(r"[\w.]+", name):
        raise UsageError("the name should be a Python identifier")
    if name == "value" or name.lower() in map(str.lower, earlier):
        raise UsageError("that name is taken, by another input or by the result; choose another")
    return name


def _parsed(text: Any) -> Input:
    if not (isinstance(text, str) and (found := _DECLARATION.fullmatch(text.strip()))):
        raise UsageError("write KIND[AXES], such as 'values[n, h]' or 'labels[n] of v or -100'")
    kind, into = choose("kind", found["kind"], KINDS), found["into"] or ""
    listed = found["axes"].strip().removesuffix(",")
    axes = tuple(axis.strip() for axis in listed.split(",")) if listed else ()
    for axis in filter(None, (*(axis or "," for axis in axes), into)):
        if not (axis.isidentifier() or (axis.isdecimal() and int(axis))):
            raise UsageError(
                f"an axis is a name or a length above 0, with commas between: {axis!r}"
            )
    if kind == "labels" and not into:
        raise UsageError("say which axis the labels point into, as in 'labels[n] of v'")
    if into and kind != "labels":
        raise UsageError("only labels point into an axis")
    if kind in CLASSES and not axes:
        raise UsageError(f"{kind} need an axis for their classes")
    ignored = None if found["ignored"] is None else int(found["ignored"])
    declared, dtype = Input(kind, axes, into, ignored), found["dtype"]
    if not dtype or declared.is_float:
        return replace(declared, dtype=dtype and dtype_name(dtype))
    if kind == "mask" or dtype.removeprefix("torch.") not in ("int32", "int64"):
        raise UsageError("labels are int32 or int64, and a mask is boolean")
    return replace(declared, integers=dtype.removeprefix("torch."))

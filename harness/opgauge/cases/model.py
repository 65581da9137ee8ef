"""The keys of a spec file. The docstrings appear in the JSON Schema."""

import math
import unicodedata
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from opgauge.cases.document import Strict
from opgauge.core.arrays import Array
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS, dtype_name

MAX_ELEMENTS = 2**24
MAX_TIMED_ELEMENTS = 2**48
"""`bench` tiles a small input in the worker, and reports a size that does not fit in memory."""
MAX_RANK = 8
MAX_CASES = 100_000
"""In one run, with every grid written out."""


def _leaves(value: Any, shape: list[int], depth: int, flat: list[float]) -> None:
    """Gathers the numbers of nested lists, whose first path gave `shape`."""
    if depth < len(shape):
        if not isinstance(value, list) or len(value) != shape[depth]:
            raise ValueError(f"ragged array: {value!r:.40} is not a list of {shape[depth]}")
        for item in value:
            _leaves(item, shape, depth + 1, flat)
    elif isinstance(value, list):
        raise ValueError(f"ragged array: {value!r:.40} stands where a number should")
    else:
        try:  # float() also reads `inf`, `-inf` and `nan`, which YAML takes for text
            flat.append(float(value))
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{value!r:.40} is not a number") from None


def numbers(value: Any) -> Array:
    shape: list[int] = []
    first = value
    while isinstance(first, list) and len(shape) <= MAX_RANK:
        shape.append(len(first))
        first = first[0] if first else None
    flat: list[float] = []
    _leaves(value, checked_shape(shape), 0, flat)
    return np.array(flat).reshape(shape)


def checked_shape(shape: list[int], limit: int = MAX_ELEMENTS) -> list[int]:
    if len(shape) > MAX_RANK:
        raise ValueError(f"more axes than the limit of {MAX_RANK}")
    if math.prod(max(1, length) for length in shape) > limit:
        raise ValueError(f"{shape} has more elements than the limit of {limit:,}")
    return shape


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _one_line(name: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise ValueError("should be one line, with no control characters")
    return name


def _one_or_many(item: dict[str, Any]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [item, {"type": "array", "items": item}]})


Numbers = Annotated[
    Any, PlainValidator(numbers), WithJsonSchema({"type": ["number", "string", "array"]})
]
Lengths = Annotated[
    list[Annotated[int, Field(ge=0)]],
    BeforeValidator(listed),
    AfterValidator(lambda shape: checked_shape(shape, MAX_TIMED_ELEMENTS)),
]
Names = Annotated[
    list[str], BeforeValidator(listed), Field(min_length=1), _one_or_many({"type": "string"})
]
Dtypes = Annotated[
    list[Annotated[str, AfterValidator(dtype_name)]],
    BeforeValidator(listed),
    Field(min_length=1),
    _one_or_many({"enum": list(FORMATS)}),
]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Tolerance = Annotated[Finite, Field(ge=0)]


_GENERATED = ("fill", "tile", "linspace", "normal", "uniform", "labels")


class Source(Strict):
    """Where a tensor's values come from."""

    shape: Lengths | None = None
    values: Numbers = None
    """The numbers themselves; a bare list means the same."""
    fill: Numbers = None
    """A number, or an array that broadcasts to the shape."""
    tile: Numbers = None
    """Numbers that repeat until the shape is full."""
    linspace: tuple[Finite, Finite] | None = None
    """Evenly spaced values, with both ends."""
    normal: tuple[Finite, Tolerance] | None = None
    """Seeded normal values: mean and standard deviation."""
    uniform: tuple[Finite, Finite] | None = None
    """Seeded uniform values: low and high."""
    labels: Annotated[int, Field(gt=0, le=MAX_ELEMENTS)] | None = None
    """Seeded class indices below this number."""
    file: str | None = None
    """A .npy file, relative to the spec."""
    op: str | None = None
    """The exact result of this activation on `of`, with `params`."""
    of: Numbers = None
    params: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _bare_numbers(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"values": data}

    @property
    def is_generated(self) -> bool:
        return any(getattr(self, kind) is not None for kind in _GENERATED)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = ("values", *_GENERATED, "file", "op")
        given = [kind for kind in kinds if getattr(self, kind) is not None]
        if len(given) != 1:
            raise ValueError(f"give exactly one of {', '.join(kinds)}")
        if self.is_generated and self.shape is None:
            raise ValueError(f"{given[0]} needs a shape")
        if (self.op is None) != (self.of is None) or (self.params and self.op is None):
            raise ValueError("op, of and params go together")
        return self


class Figure(Strict):
    """Numbers that are compared, once, with the exact answer for the decimals as written."""

    value: Numbers = None
    """Of the first output."""
    outputs: dict[str, Numbers] = Field(default_factory=dict)
    """By name, for an op that has several."""
    grad: dict[str, Numbers] = Field(default_factory=dict)
    """By input: the gradient of the sum of the outputs."""
    at: list[Annotated[int, Field(ge=0)]] | None = None
    """The flat positions that `value` and `grad` give, if not all."""
    atol: Tolerance = 0.0
    rtol: Tolerance | None = None
    """1e-6 unless `atol` is given."""

    @model_validator(mode="before")
    @classmethod
    def _bare_numbers(cls, data: Any) -> Any:
        if data == "undefined":
            return {"undefined": True}
        return data if isinstance(data, dict) else {"value": data}


class Expect(Figure):
    """What must be true of the exact answer, and so, within the budget, of every backend."""

    undefined: bool = False
    """There is no answer. Mismatched shapes are an error without this."""
    sum: Numbers = None
    """The sum of the outputs."""
    within: tuple[float, float] | None = None
    """Bounds on every output."""
    grad_within: tuple[float, float] | None = None
    """Bounds on every element of the first tensor's gradient."""
    rising: bool = False
    """Each output is above the one before."""


class Printed(Figure):
    """A published figure."""

    erratum: str | None = None
    """Why it is wrong. The figure must then disagree with the exact answer."""


class Link(Strict):
    """One link of a chain: an op, or `scale·x + shift`."""

    op: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    scale: Finite = 1
    shift: Finite = 0

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, data: Any) -> Any:
        return {"op": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _op_or_line(self) -> Self:
        if self.op and self.model_fields_set & {"scale", "shift"}:
            raise ValueError("a link is an op or a scale and shift, not both")
        return self


class CaseSpec(Strict):
    name: Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_one_line)]
    note: str = ""
    report: str = ""
    """The public bug report that the case comes from."""
    dtypes: Dtypes = Field(default=list(DEFAULT_DTYPES))
    pinned: dict[str, Annotated[str, AfterValidator(dtype_name)]] = Field(default_factory=dict)
    """The tensors and outputs that keep a dtype of their own, whichever is on trial."""
    params: dict[str, Any] = Field(default_factory=dict)
    """The op's parameters and weights. A weight may name a way to draw it, such as `uneven`."""
    inputs: dict[str, Any] = Field(default_factory=dict)
    """The op's tensors, by name: nested lists, or keys as in Source."""
    family: str | None = None
    """A family of hard inputs, in place of `inputs`."""
    shape: Lengths | None = None
    """Of the family's input."""
    cut_from: Lengths | None = None
    """The first tensor's shape before rows were cut. `bench` repeats the rows to that size."""
    layout: str = "contiguous"
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Lists for `family`, `shape`, `layout` or parameters. Each combination is a case."""
    via: list[Link] = Field(default_factory=list)
    """A chain of ops that backends run in place of this one, and that must equal it."""
    quantities: Names | None = None
    """What to judge, if not the value and every gradient."""
    expect: Expect | None = None
    printed: Printed | None = None
    sample: Annotated[int, Field(ge=0, le=4096)] = 0
    """How many evenly spaced elements to store for the report's plots."""
    check: bool = True
    """False keeps it from users' functions, as an input that is outside the generated range."""
    reach: Literal["ordinary", "large", "extreme"] = "ordinary"
    """The least reach of a shipped case's faults, for parameters at odd edges."""
    profile: Literal["default", "spread", "full"] = "default"
    """Without `--profile full`, `spread` runs each case in one dtype, and `full` in none."""


class SpecFile(Strict):
    op: Names
    """The op, or several that share these cases."""
    cases: Annotated[list[Any], Field(min_length=1)]
    anchors: Any = None
    """Not read: a place to define YAML anchors."""


def json_schema() -> dict[str, Any]:
    class Spec(SpecFile):
        """An opgauge spec file."""

        cases: list[CaseSpec]

    schema = Spec.model_json_schema()
    definitions = schema["$defs"]
    definitions["Source"] = Source.model_json_schema()
    bare = {"type": ["number", "string", "array", "null"]}
    definitions["CaseSpec"]["properties"]["inputs"]["additionalProperties"] = {
        "$ref": "#/$defs/Source"
    }
    for name in ("Source", "Expect", "Printed", "Link"):
        definitions[name] = {"anyOf": [definitions[name], bare]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}

"""Checks an op's arguments against the signature of its definition."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from opgauge.cases.document import explain
from opgauge.core.errors import UsageError, unknown
from opgauge.ops.op import Op


@cache
def _validator(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def checked_param(op: Op, name: str, value: Any) -> Any:
    if name not in op.defaults:
        raise UsageError(unknown(f"{op.name} parameter", name, [*op.defaults, *op.optional]))
    parameter = op.signature.parameters[name]
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    try:
        plain = value.strip().lower() if isinstance(value, str) else value
        checked = _validator(annotation).validate_python(plain)
    except ValidationError as error:
        raise UsageError(explain({**error.errors()[0], "loc": (name,)})) from None
    if isinstance(value, bool) != isinstance(checked, bool) or (
        isinstance(checked, float) and not math.isfinite(checked)
    ):
        raise UsageError(f"{name}: should be a finite number, not {value!r}")
    if isinstance(checked, int) and abs(checked) >= 2**31:
        raise UsageError(f"{name}: {value} does not fit a 32-bit integer")
    return checked


def checked_params(op: Op, params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: checked_param(op, name, value) for name, value in params.items()}

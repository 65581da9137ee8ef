"""A user's own tensors, as cases."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opgauge.cases.case import Case
from opgauge.cases.exact import as_array
from opgauge.cases.model import CaseSpec, Source, checked_shape
from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.core.errors import UsageError, describe, unknown
from opgauge.core.formats import FORMATS, dtype_name
from opgauge.core.usage import Usage
from opgauge.ops.inputs import Input
from opgauge.ops.op import Op

ROWS = "rows"
"""The first axis of an example, and of any other tensor that matches it."""


@dataclass(frozen=True)
class Example:
    name: str
    arrays: Mapping[str, Array]
    dtypes: Sequence[str] = ()
    """Its own; none if it was given as plain numbers."""
    pinned: Mapping[str, str] = field(default_factory=dict)
    layouts: Mapping[str, str] = field(default_factory=dict)
    trained: Sequence[str] = ()
    """The tensors that asked for a gradient."""

    def case(self, op: Op, dtypes: Sequence[str]) -> Case:
        return Case(
            op,
            self.name,
            CaseSpec(name=self.name, pinned=dict(self.pinned)),
            sources={name: Source.model_construct(values=a) for name, a in self.arrays.items()},
            dtypes=tuple(dtypes),
            is_users=True,
            integers={k: a.dtype.name for k, a in self.arrays.items() if a.dtype.kind in "iu"},
            usage=Usage(layouts=tuple(self.layouts.items()), guard=math.nan),
        )

    def declared(self) -> dict[str, Input]:
        """What its tensors seem to be."""
        rows = next(iter(self.arrays.values())).shape[:1]
        inputs = {}
        for position, (name, array) in enumerate(self.arrays.items()):
            axes = [f"{name}#{axis}" for axis in range(array.ndim)]
            axes[:1] = [ROWS] if rows and array.shape[:1] == rows else axes[:1]
            is_asked = name in self.trained or not position
            is_trained = is_asked if self.trained else not _is_target(array, position)
            kind = (
                "values" if is_trained else "binary" if _is_target(array, position) else "positive"
            )
            if is_discrete(array):
                kind = "mask" if array.dtype == bool else "labels"
            inputs[name] = Input(kind, tuple(axes), integers=array.dtype.name)
        return inputs


def _is_target(array: Array, position: int) -> bool:
    """Zeros and ones, or rows that sum to 1. A weight that is still all ones is neither."""
    if not (position and array.size and array.min() >= 0 and array.min() < array.max()):
        return False
    is_distribution = array.ndim > 1 and np.allclose(array.sum(-1), 1, atol=0.02)
    return bool(is_distribution or np.isin(array, (0, 1)).all())


def split(examples: Any) -> tuple[list[str], list[Any]]:
    """The paths of specs among them, and the tuples or dicts of tensors."""
    if examples is None:
        return [], []
    given = [examples] if isinstance(examples, str | os.PathLike) else examples
    is_listed = isinstance(given, Iterable) and not hasattr(given, "shape")
    if not is_listed or isinstance(given, Mapping) or not (given := list(given)):
        raise UsageError("examples should be a list of tuples of tensors, such as [(x, weight)]")
    if isinstance(examples, tuple) and all(hasattr(each, "shape") for each in examples):
        raise UsageError("examples is a list of examples; write one as [(x, weight)]")
    paths = [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
    return paths, [each for each in given if not isinstance(each, str | os.PathLike)]


def read_example(given: Any, number: int, names: Sequence[str], needed: int) -> Example:
    """A tuple holds the first of the `names`, and a dict any. Each holds the first `needed`."""
    try:
        return _read(f"examples/{number}", _by_name(given, names, needed))
    except ValueError as error:
        raise UsageError(f"example {number}: {error}") from None


def _by_name(given: Any, names: Sequence[str], needed: int) -> dict[str, Any]:
    if isinstance(given, Mapping):
        for name in given.keys() - set(names):
            raise UsageError(unknown("tensor", name, names))
        tensors = {name: given[name] for name in names if name in given}
    else:
        listed = given if isinstance(given, tuple | list) else (given,)
        if len(listed) > len(names):
            raise UsageError(f"it has {len(listed)} tensors, for {', '.join(names)}")
        tensors = dict(zip(names, listed, strict=False))
    if absent := [name for name in names[: max(1, needed)] if name not in tensors]:
        raise UsageError(f"it lacks {absent[0]}; write each example as a tuple: [(x, weight)]")
    return tensors


def _read(case: str, tensors: Mapping[str, Any]) -> Example:
    arrays, dtypes = {}, {}
    for name, tensor in tensors.items():
        if tensor is None or isinstance(tensor, int | float | str):
            raise UsageError(
                f"{name} is {tensor!r:.20}, not a tensor; bind it with functools.partial"
            )
        checked_shape(list(getattr(tensor, "shape", ())))
        try:
            array = as_array(tensor)
            if array.dtype.kind not in "biufV":
                raise TypeError(f"it holds {array.dtype}")
            arrays[name] = array.copy() if is_discrete(array) else np.asarray(array, _holder(array))
        except (TypeError, ValueError, RuntimeError) as error:
            raise UsageError(f"{name} is no tensor of real numbers: {describe(error)}") from None
        if hasattr(tensor, "dtype") and not is_discrete(array):
            dtypes[name] = dtype_name(tensor.dtype)
    own = list(dtypes.values())[:1]
    layouts = {name: _layout(tensor) for name, tensor in tensors.items()}
    return Example(
        case,
        arrays,
        own,
        {name: dtype for name, dtype in dtypes.items() if dtype not in own},
        {name: layout for name, layout in layouts.items() if layout != "contiguous"},
        [name for name, tensor in tensors.items() if getattr(tensor, "requires_grad", False)],
    )


def _holder(array: Array) -> type:
    """A type that holds each of its numbers, and that NumPy can compute in."""
    return np.float32 if array.itemsize <= 4 else np.float64


def _layout(tensor: Any) -> str:
    if isinstance(tensor, np.ndarray):
        strides = [stride // tensor.itemsize for stride in tensor.strides]
    elif hasattr(tensor, "stride"):
        strides = list(tensor.stride())
    else:
        return "contiguous"
    return nearest_layout(tuple(tensor.shape), strides)


def nearest_layout(shape: Shape, strides: Sequence[int]) -> str:
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    if all(strides[axis] == math.prod(shape[axis + 1 :]) for axis in axes):
        return "contiguous"
    if strides[0] == 0 or strides[-1] == 0:
        return "expanded" if strides[0] == 0 else "expanded-last"
    fastest = min(axes, key=lambda axis: abs(strides[axis]))
    if strides[fastest] != 1:
        return "sliced"
    return "padded" if fastest == axes[-1] else "permuted" if fastest else "transposed"


def of_spec(case: Case, seed: int) -> Example:
    """A spec's case, for a reference. That has no exact answer to hold a claim to."""
    if stated := {"expect", "printed", "via", "quantities"} & case.spec.model_fields_set:
        raise UsageError(f"{case.file}: {case.name}: a reference's case takes no {min(stated)}")
    example = _read(case.name, case.unrounded(seed, FORMATS["float64"]))
    layouts = {case.op.lead: case.layout} if case.layout != "contiguous" else {}
    dtypes = case.dtypes if "dtypes" in case.spec.model_fields_set else ()
    return replace(example, dtypes=dtypes, pinned=case.spec.pinned, layouts=layouts)

"""The faults of a result that need no look at its numbers."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.core.faults import Fault, Kind
from opgauge.core.formats import FORMATS, Format
from opgauge.core.quantities import Quantity
from opgauge.judge.truth import Form
from opgauge.worker.call import Outcome


def is_measurable(form: Form, arrays: Sequence[Array]) -> bool:
    """Whether they have a number for each element, even if in another shape or dtype."""
    fit = (array.size == form.size and array.dtype.kind in "fViub" for array in arrays)
    return bool(form.size and arrays and all(fit))


def faults_of_form(
    forms: Mapping[Quantity, Form], outcome: Outcome, quantity: Quantity
) -> list[Fault]:
    """The most telling first."""
    form, arrays = forms[quantity], outcome.arrays.get(quantity, [])
    # An output of the wrong shape is why the backward pass fails.
    outputs = [q for q in forms if not q.is_gradient] if quantity.is_gradient else [quantity]
    faults = [f for q in outputs for f in _misshapen(outcome.arrays.get(q, []), forms[q].shape)]
    failure = outcome.failure_of(quantity)
    if failure and failure.kind != Kind.UNSUPPORTED:
        faults.append(failure)
    for array in arrays:
        if not (
            array.dtype.kind in "iub" if form.is_discrete else _holds(array.dtype, form.format)
        ):
            due = "indices or booleans" if form.is_discrete else form.format.name
            faults.append(Fault(Kind.NARROWER_DTYPE, f"returns {array.dtype} for {due}"))
    faults += _misshapen(arrays, form.shape)
    effects = outcome.side_effects.items()
    faults += [fault for fault, is_backward in effects if is_backward == quantity.is_gradient]
    return list(dict.fromkeys(faults))


@cache
def _holds(dtype: np.dtype[Any], format: Format) -> bool:
    returned = FORMATS.get(dtype.name)
    return returned.holds(format) if returned else dtype == np.longdouble


def _misshapen(arrays: Sequence[Array], expected: Shape) -> list[Fault]:
    shapes = [array.shape for array in arrays if array.shape != expected]
    return [Fault(Kind.WRONG_SHAPE, _shape_detail(shape, expected)) for shape in shapes]


def _shape_detail(got: Shape, expected: Shape) -> str:
    if got and not expected:
        return "returns an array where the reduction gives a scalar"
    if expected and not got:
        return "returns a scalar where an array is due"
    return f"returns {list(got)} for {list(expected)}"

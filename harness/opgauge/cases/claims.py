"""Holds a spec's `expect` and `printed` figures to the exact answer."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from opgauge.cases.case import Case
from opgauge.cases.model import Expect, Figure
from opgauge.core.arrays import Array, is_discrete
from opgauge.core.errors import unknown
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.ops.answer import Undefined, computed
from opgauge.ops.wide import WIDEST, as_float64, finite, like

_MOST_DECIMALS = 4096
"""Larger arrays were not typed by hand, and are taken as the float64 values that they are."""
_STRETCH = 2**16


def as_written(case: Case, seed: int) -> dict[Quantity, Array]:
    """The exact outputs, and then the gradients of their sum, for the inputs' decimals.

    Even the wide type rounds a decimal, and a difference of close inputs magnifies that. So the
    answer is interpolated, between the rounded inputs and ones that overshoot the decimals.
    """
    tensors = case.unrounded(seed, FORMATS["float64"])
    near, far = (
        _exact(case, {name: _decimals(array, stretch) for name, array in tensors.items()})
        for stretch in (0, _STRETCH)
    )
    return {q: as_float64(near[q] + finite(far[q] - near[q]) / _STRETCH) for q in near}


def _decimals(array: Array, stretch: int) -> Array:
    """In the wide type, plus `stretch` times what that rounds away."""
    if is_discrete(array) or array.size > _MOST_DECIMALS:
        return array
    wide = array.astype(str).astype(WIDEST)
    rests = [float(Decimal(str(x)) - Decimal(x)) for x in finite(array).ravel().tolist()]
    lost = finite(array - wide) + like(wide, rests).reshape(array.shape)
    return np.where(lost == 0, wide, wide + stretch * lost)


def _exact(case: Case, tensors: dict[str, Array]) -> dict[Quantity, Array]:
    answer = case.op.evaluate(tensors, case.params, WIDEST)
    values = {name: e.value for name, e in zip(case.op.outputs, answer.outputs, strict=True)}
    exact = {Quantity(name): value for name, value in values.items()}
    figures = (case.spec.expect, case.spec.printed)
    if any(f and (f.grad or getattr(f, "grad_within", None)) for f in figures):
        summed = [values[name] for name, output in case.op.outputs.items() if output.gradient]
        gradients = answer.pullback(*(like(value, np.ones(value.shape)) for value in summed))
        gradients = {name: computed(each) for name, each in gradients.items()}
        exact |= {gradient_of(name): gradient.value for name, gradient in gradients.items()}
    return exact


def broken_claims(case: Case, seed: int) -> Iterator[tuple[str, str]]:
    """The key and the complaint for each claim that is false."""
    expect, printed = case.spec.expect, case.spec.printed
    try:
        with np.errstate(all="ignore"):
            exact = as_written(case, seed)
    except Undefined as reason:
        if not (expect and expect.undefined):
            yield "expect" if expect else "printed", f"there is no exact answer: {reason}"
        return
    if expect:
        for complaint in (
            *_disagreements(expect, exact),
            *_false_properties(expect, exact, case.op.lead),
        ):
            yield "expect", complaint
    if printed:
        complaints = list(_disagreements(printed, exact))
        if printed.erratum and not complaints:
            yield "printed", "is marked as an erratum, but agrees with the exact answer"
        elif not printed.erratum:
            yield from (("printed", complaint) for complaint in complaints)


def stated_in(figure: Figure, first_output: Quantity) -> dict[Quantity, Array]:
    stated = {} if figure.value is None else {first_output: figure.value}
    stated |= {Quantity(name): numbers for name, numbers in figure.outputs.items()}
    return stated | {gradient_of(name): numbers for name, numbers in figure.grad.items()}


def _disagreements(figure: Figure, exact: Mapping[Quantity, Array]) -> Iterator[str]:
    for quantity, numbers in stated_in(figure, next(iter(exact))).items():
        if quantity not in exact:
            yield unknown("quantity", str(quantity), map(str, exact))
        elif figure.at and max(figure.at) >= exact[quantity].size:
            yield f"position {max(figure.at)} is past the end of the {quantity}"
        else:
            truth = exact[quantity] if figure.at is None else exact[quantity].ravel()[figure.at]
            yield from _compare(str(quantity), numbers, truth, figure)


def _compare(what: str, stated: Array, truth: Array, figure: Figure) -> Iterator[str]:
    if stated.ndim and np.squeeze(stated).shape != np.squeeze(truth).shape:
        yield f"the {what} has shape {list(stated.shape)}, but the exact one {list(truth.shape)}"
        return
    stated = stated.reshape(truth.shape) if stated.ndim else np.broadcast_to(stated, truth.shape)
    rtol = figure.rtol if figure.rtol is not None else 0 if figure.atol else 1e-6
    with np.errstate(all="ignore"):
        agree = np.isclose(stated, truth, rtol=rtol, atol=figure.atol, equal_nan=True)
    if not agree.all():
        index = np.unravel_index(np.argmin(agree), agree.shape)
        where = f" at {[int(i) for i in index]}" if index else ""
        yield (
            f"the {what}{where} is given as {stated[index]:.15g}, but the exact answer is "
            f"{truth[index]:.15g} (atol {figure.atol:g}, rtol {rtol:g})"
        )


def _false_properties(expect: Expect, exact: Mapping[Quantity, Array], lead: str) -> Iterator[str]:
    first, value = next(iter(exact.items()))
    if expect.undefined:
        yield f"says undefined, but the exact answer is {_brief(value)}"
    if expect.sum is not None:
        yield from _compare("sum", expect.sum, np.asarray(value.sum()), expect)
    if expect.rising and not np.all(np.diff(value.ravel()) > 0):
        yield f"says rising, but the exact answer is {_brief(value)}"
    for quantity, bounds in ((first, expect.within), (gradient_of(lead), expect.grad_within)):
        if bounds and not np.all((bounds[0] <= exact[quantity]) & (exact[quantity] <= bounds[1])):
            low, high = exact[quantity].min(), exact[quantity].max()
            yield f"says within {list(bounds)}, but the exact {quantity} spans [{low:g}, {high:g}]"


def _brief(array: Any) -> str:
    return np.array2string(array.squeeze(), threshold=8, precision=9).replace("\n", "")

"""The few elements of a result that are stored, for the report's plots and worked examples."""

from collections.abc import Iterator, Sequence

import numpy as np

from opgauge.core.arrays import Array, shape_text
from opgauge.core.faults import Verdict
from opgauge.core.quantities import Quantity
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth
from opgauge.results.rows import ResultRow, SampleRow
from opgauge.results.tables import KEY

_PRINTED_SAMPLE, _PRINTED_INPUTS = 32, 12
_OF_A_FAULT = 16
"""A wrong result keeps this many of its wrong elements, and as many of its right ones."""


def samples(
    trial: Trial, quantity: Quantity, truth: Truth, compared: Sequence[tuple[ResultRow, Array]]
) -> Iterator[SampleRow]:
    """Of each result if the spec asks for that, and otherwise of the wrong ones."""
    asked = _asked_for(trial, quantity, truth.value.size)
    for row, got in compared:
        is_wrong = row.verdict == Verdict.WRONG and not row.tamed  # or it is of other inputs
        if asked is None and not is_wrong:
            continue
        own = trial.truths(row.convention)[quantity][-1] if row.convention else truth
        if own.value.size != got.size:
            continue
        errors = own.errors(got)
        chosen = _around_fault(errors > own.budget) if asked is None else asked
        sample = SampleRow(
            **{name: getattr(row, name) for name in KEY},
            input=_inputs(trial, quantity, chosen).tolist(),
            upstream=_upstream(trial, quantity, chosen, got.size).tolist(),
            expected=own.value[chosen].tolist(),
            got=got[chosen].tolist(),
            ulps=(errors[chosen] / own.format.ulp(own.value[chosen])).tolist(),
            tensors=_tensors_text(trial) if trial.case.spec.printed else "",
        )
        if is_wrong:
            sample.element = chosen.astype(float).tolist()
            sample.budget_used = (errors[chosen] / own.budget[chosen]).tolist()
        yield sample


def _asked_for(trial: Trial, quantity: Quantity, size: int) -> Array | None:
    spec, is_paired = trial.case.spec, trial.follows_lead(quantity)
    if not (is_paired or (spec.printed and not quantity.is_gradient)):
        return None
    if spec.sample:
        everything = np.arange(size)
        is_cut = size > spec.sample
        order = np.argsort(_inputs(trial, quantity, everything)) if is_cut else everything
        return _spread(order, spec.sample)
    if spec.printed:
        at = np.arange(size) if spec.printed.at is None else np.array(spec.printed.at, int)
        return at[:_PRINTED_SAMPLE]
    return None


def _spread(positions: Array, count: int) -> Array:
    """Evenly, with the first and the last."""
    return positions[np.linspace(0, positions.size - 1, min(count, positions.size)).astype(int)]


def _around_fault(is_wrong: Array) -> Array:
    wrong, right = (_spread(np.flatnonzero(each), _OF_A_FAULT) for each in (is_wrong, ~is_wrong))
    return np.union1d(wrong, right)


def _inputs(trial: Trial, quantity: Quantity, chosen: Array) -> Array:
    if not trial.follows_lead(quantity):
        return np.full(chosen.size, np.nan)
    return trial.lead.ravel()[chosen].astype(np.float64)


def _upstream(trial: Trial, quantity: Quantity, chosen: Array, size: int) -> Array:
    """What each element of a gradient was multiplied by, where that is one number."""
    if quantity.is_gradient and trial.follows_lead(quantity):
        first, *others = trial.upstreams[-1].values()
        if not others and first.shape in ((), trial.lead.shape):
            return np.broadcast_to(first.ravel(), size)[chosen].astype(np.float64)
    return np.ones(chosen.size)


def _tensors_text(trial: Trial) -> str:
    """A line for each. With `printed.at`, a long tensor is shown at those positions."""
    at, lines = trial.case.spec.printed and trial.case.spec.printed.at, []
    for name, array in trial.tensors.items():
        values = array.astype(np.float64)
        if array.size > _PRINTED_INPUTS and at and array.shape == trial.lead.shape:
            name, values = f"{name} at {list(at)}", values.ravel()[list(at)]
        if values.size > _PRINTED_INPUTS:
            text = (
                f"{shape_text(array.shape)} numbers from {values.min():.6g} to {values.max():.6g}"
            )
        else:
            text = np.array2string(values, separator=", ", formatter={"all": "{:.6g}".format})
        lines.append(f"{name} = {' '.join(text.split())}")
    return "\n".join(lines)

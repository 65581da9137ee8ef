"""The few elements of a result that are stored, for the report's plots and worked examples."""

from collections.abc import Iterator, Sequence

import numpy as np

from opgauge.core.arrays import Array, shape_text
from opgauge.core.faults import Verdict
from opgauge.core.quantities import Quantity
from opgauge.judge.chunks import read
from opgauge.judge.excerpt import Reading
from opgauge.judge.form import is_measurable
from opgauge.judge.measurement import Measurement
from opgauge.judge.trial import Trial
from opgauge.results.rows import ResultRow, SampleRow
from opgauge.results.tables import KEY

_PRINTED_SAMPLE, _PRINTED_INPUTS = 32, 12
_MOST_SORTED = 2**19
_OF_A_FAULT = 16
"""A wrong result keeps this many of its wrong elements, and as many of its right ones."""


def samples(
    trial: Trial, quantity: Quantity, compared: Sequence[tuple[ResultRow, list[Array]]]
) -> Iterator[SampleRow]:
    """Of each last result if the spec asks for that, and otherwise of the wrong ones."""
    asked = _asked_for(trial, quantity, trial.forms()[quantity].size) if compared else None
    readings = [
        (row, Reading(quantity, arrays, asked))
        for row, arrays in compared
        if (asked is not None or _is_wrong(row))
        and is_measurable(trial.forms(row.convention or None)[quantity], arrays)
    ]
    for convention in {row.convention for row, _ in readings}:
        alike = [reading for row, reading in readings if row.convention == convention]
        read(trial, convention or None, alike)
    for row, reading in readings:
        with np.errstate(all="ignore"):
            sample = _sample(row, reading.measurements()[-1], asked)
        yield sample


def _is_wrong(row: ResultRow) -> bool:
    return row.verdict == Verdict.WRONG and not row.tamed  # or it is of other inputs


def _sample(row: ResultRow, measured: Measurement, asked: Array | None) -> SampleRow:
    trial, quantity, truth = measured.trial, measured.quantity, measured.truth
    if asked is None:
        chosen = _around_fault(measured.errors > truth.budget)
    else:
        chosen = asked if measured.places is None else np.searchsorted(measured.places, asked)
    places = measured.places_of(chosen)
    sample = SampleRow(
        **{name: getattr(row, name) for name in KEY},
        input=_inputs(trial, quantity, places).tolist(),
        upstream=_upstream(trial, quantity, places, measured.size).tolist(),
        expected=truth.value[chosen].tolist(),
        got=measured.got[chosen].tolist(),
        ulps=measured.ulps_at(chosen).tolist(),
        tensors=_tensors_text(trial) if trial.case.spec.printed else "",
    )
    if _is_wrong(row):
        sample.element = places.astype(float).tolist()
        sample.budget_used = (measured.errors[chosen] / truth.budget[chosen]).tolist()
    return sample


def _asked_for(trial: Trial, quantity: Quantity, size: int) -> Array | None:
    spec, is_paired = trial.case.spec, trial.follows_lead(quantity)
    if not (is_paired or (spec.printed and not quantity.is_gradient)):
        return None
    if spec.sample:
        places = np.arange(0, size, 1 + 2 * (size // _MOST_SORTED))
        if size > spec.sample:
            places = places[np.argsort(_inputs(trial, quantity, places))]
        return _spread(places, spec.sample)
    if spec.printed:
        at = (
            np.arange(min(size, _PRINTED_SAMPLE))
            if spec.printed.at is None
            else np.array(spec.printed.at, int)
        )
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

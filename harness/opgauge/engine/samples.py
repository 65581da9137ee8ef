"""The few elements of a result that are stored, for the report's plots."""

from collections.abc import Iterator, Sequence

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.quantities import Quantity
from opgauge.judge.trial import Trial
from opgauge.judge.truth import Truth
from opgauge.results.rows import ResultRow, SampleRow
from opgauge.results.tables import KEY

_PRINTED_SAMPLE = 32


def samples(
    trial: Trial, quantity: Quantity, truth: Truth, compared: Sequence[tuple[ResultRow, Array]]
) -> Iterator[SampleRow]:
    spec, paired = trial.case.spec, trial.follows_lead(quantity)
    count = spec.sample or (_PRINTED_SAMPLE if spec.printed else 0)
    if not count or not (paired or (spec.printed and not quantity.is_gradient)):
        return
    size = truth.value.size
    chosen = np.arange(size)
    inputs = trial.lead.astype(np.float64).ravel() if paired else np.full(size, np.nan)
    if spec.printed and not spec.sample:
        chosen = (chosen if spec.printed.at is None else np.array(spec.printed.at, int))[:count]
    elif size > count:
        chosen = np.argsort(inputs)[np.linspace(0, size - 1, count).astype(int)]
    upstream = np.ones(size)
    if quantity.is_gradient:
        first, *others = trial.upstreams[-1].values()
        if not others and first.shape in ((), trial.lead.shape):
            upstream = upstream * first.astype(np.float64).ravel()
    for row, got in compared:
        yield SampleRow(
            **{name: getattr(row, name) for name in KEY},
            input=inputs[chosen].tolist(),
            upstream=upstream[chosen].tolist(),
            expected=truth.value[chosen].tolist(),
            got=got[chosen].tolist(),
            ulps=(truth.errors(got)[chosen] / truth.format.ulp(truth.value[chosen])).tolist(),
        )

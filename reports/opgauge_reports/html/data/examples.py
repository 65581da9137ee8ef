"""The worked examples, and the curves and surfaces that the backends gave."""

import numpy as np

from opgauge import Results
from opgauge.results.rows import SampleRow
from opgauge.results.tables import KEY
from opgauge_reports.html.data.cells import Json
from opgauge_reports.html.data.series import Samples, texts

_MOST_EXAMPLES, _MOST_NUMBERS = 100, 5
_SIDE = 25
"""A surface is a square grid of two weights, with a few examples at each point."""


def worked(results: Results, samples: Samples) -> list[Json]:
    """Each printed figure, with its inputs and what each backend gave in each dtype."""
    examples = results.meta.get("examples", [])[:_MOST_EXAMPLES]
    cases = {example["case"] for example in examples}
    frame = results.frame.loc[results.frame["case"].isin(cases), [*KEY, "verdict", "arguments"]]
    judged = {tuple(row[: len(KEY)]): row for row in frame.itertuples(index=False)}
    seen: dict[tuple[str, ...], list[Json]] = {}
    for sample in (sample for rows in samples.values() for sample in rows if sample.case in cases):
        if row := judged.get(tuple(getattr(sample, name) for name in KEY)):
            observed = {"verdict": row.verdict, "arguments": row.arguments, **_observed(sample)}
            seen.setdefault((sample.op, sample.case, sample.quantity), []).append(observed)
    return [
        {**example, "observed": seen.get((example["op"], example["case"], example["quantity"]), [])}
        for example in examples
    ]


def _observed(sample: SampleRow) -> Json:
    inputs = np.asarray(sample.input)[:_MOST_NUMBERS]  # all that an older run stored of them
    older = "" if np.isnan(inputs).all() else f"input starts with {', '.join(texts(inputs, 6))}"
    return {
        "backend": sample.backend,
        "dtype": sample.dtype,
        "tensors": sample.tensors or older,
        "values": texts(_unscaled(sample)[:_MOST_NUMBERS], 6),
    }


def _unscaled(sample: SampleRow) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.divide(sample.got, sample.upstream)


def _of_case(samples: Samples, case: str) -> list[SampleRow]:
    return [sample for rows in samples.values() for sample in rows if sample.case == case]


def _place(sample: SampleRow) -> Json:
    return {name: getattr(sample, name) for name in ("op", "backend", "dtype", "quantity")}


def curves(samples: Samples) -> list[Json]:
    return [
        {**_place(sample), "x": texts(sample.input), "y": texts(_unscaled(sample))}
        for sample in _of_case(samples, "curve")
        if not np.isnan(sample.input).any()
    ]


def surfaces(samples: Samples) -> list[Json]:
    return [
        _place(sample)
        | {"z": list(map(texts, np.reshape(sample.got, (_SIDE, _SIDE, -1)).mean(-1).T))}
        for sample in _of_case(samples, "surface")
        if sample.quantity == "value" and len(sample.got) == _SIDE * _SIDE * 4
    ]

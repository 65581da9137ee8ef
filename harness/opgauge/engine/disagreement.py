"""How far apart each pair of backends is, in units of the budget."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.faults import Verdict
from opgauge.core.quantities import Quantity
from opgauge.judge.chunks import Chunk
from opgauge.judge.truth import Truth
from opgauge.results.rows import DisagreementRow, ResultRow
from opgauge.results.tables import KEY


class Disagreement:
    def __init__(self, quantity: Quantity, results: Mapping[int, Array]) -> None:
        """`results` holds each subject's last, by the subject's position."""
        self.quantity, self._results = quantity, results
        self._distances = dict.fromkeys(itertools.combinations(results, 2), 0.0)

    def add(self, chunk: Chunk) -> None:
        truth = chunk.truths[self.quantity][-1]
        got = {i: chunk.cut(self.quantity, array) for i, array in self._results.items()}
        for (i, j), so_far in self._distances.items():
            self._distances[i, j] = max(so_far, _distance(truth, got[i], got[j]))

    def rows(self, compared: Mapping[int, ResultRow]) -> Iterator[DisagreementRow]:
        for (i, first), (j, second) in itertools.combinations(compared.items(), 2):
            yield DisagreementRow(
                **{name: getattr(first, name) for name in KEY},
                other=second.backend,
                distance=self._distances[i, j],
                agree=self._distances[i, j] <= 2,  # sound results may err in opposite directions
                both_wrong=first.verdict == second.verdict == Verdict.WRONG,
            )


def _distance(truth: Truth, x: Array, y: Array) -> float:
    distances = x - y
    np.abs(distances, out=distances)
    distances /= truth.budget
    if truth.judged is None and np.isfinite(distance := distances.max()):
        return float(distance)
    same = (x == y) | (np.isnan(x) & np.isnan(y))
    if truth.judged is not None:
        same |= ~truth.judged
    return float(np.where(same, 0, np.where(np.isnan(distances), np.inf, distances)).max())

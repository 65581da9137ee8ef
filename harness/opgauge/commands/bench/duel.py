"""The speed gate: is one subject slower than another, measured live?

Two identical processes can differ by a tenth for their whole lives, so the unit of evidence is a
fresh pair of processes, not a call. A suspect is then measured again, from nothing, on new pairs.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import mstats

from opgauge.commands.bench.benchmark import Benchmark
from opgauge.core.faults import Timing
from opgauge.engine.subjects import Subject
from opgauge.results.rows import ComparisonRow

FALSE_ALARMS = 0.05
"""For each look at all the comparisons together, before the second measurement."""
FEWEST_PAIRS, MOST_PAIRS = 4, 12
_ROUNDS, _ROUND_SECONDS = 12, 0.002
_TRIMMED = (0.2, 0.2)

StartPair = Callable[[], AbstractContextManager[list[Subject]]]
"""Starts the reference and the subject on trial, in that order."""


@dataclass
class Duel:
    benchmark: Benchmark
    which: str
    log_ratios: list[float] = field(default_factory=list)
    """One for each pair of processes."""
    pairs: int = 0
    outcome: str = ""
    suspected: str = ""
    cause: str = ""
    interval: tuple[float, float, float] = (math.nan, math.nan, math.nan)

    def measure(self, pair: Sequence[Subject]) -> None:
        timed = self.benchmark.time(pair, self.which, _ROUNDS, _ROUND_SECONDS)
        for subject, (prepared, _) in zip(pair, timed, strict=True):
            if prepared.status != Timing.TIMED:
                self.outcome = (
                    prepared.status
                    if prepared.status in (Timing.UNSUPPORTED, Timing.ERROR)
                    else "inconclusive"
                )
                self.cause = f"{subject.name}: {prepared.status}: {prepared.cause}"
                return
        self.pairs += 1
        self.log_ratios.append(float(np.median(np.log(np.divide(timed[1][1], timed[0][1])))))

    def weigh(self, threshold: float, comparisons: int) -> None:
        if self.outcome or len(self.log_ratios) < FEWEST_PAIRS:
            return
        self.interval = interval(self.log_ratios, comparisons)
        found = outcome(*self.interval, threshold)
        if found in ("slower", "faster") and not self.suspected:
            self.suspected, self.log_ratios = found, []
        elif found in ("same", self.suspected):
            self.outcome = found
        elif len(self.log_ratios) >= MOST_PAIRS:
            self.outcome = "inconclusive"

    def row(self, backend: str, against: str) -> ComparisonRow:
        ratio, low, high = self.interval
        place = {**self.benchmark.key, "pass_": self.which, "backend": backend, "against": against}
        numbers: dict[str, Any] = {"ratio": ratio, "low": low, "high": high, "pairs": self.pairs}
        return ComparisonRow(**place | numbers, outcome=self.outcome, cause=self.cause)


def interval(log_ratios: Sequence[float], comparisons: int) -> tuple[float, float, float]:
    """The ratio of times with its bounds. The mean is trimmed against the odd slow process."""
    values = np.asarray(log_ratios)
    low, high = mstats.trimmed_mean_ci(values, _TRIMMED, alpha=FALSE_ALARMS / comparisons)
    return math.exp((low + high) / 2), math.exp(low), math.exp(high)


def outcome(ratio: float, low: float, high: float, threshold: float) -> str:
    limit = 1 + threshold
    if low > 1 and ratio > limit:
        return "slower"
    if high < 1 and ratio < 1 / limit:
        return "faster"
    return "same" if low > 1 / limit and high < limit else "inconclusive"


def decide(
    duels: Sequence[Duel], start_pair: StartPair, threshold: float, rivals: int
) -> Iterator[None]:
    """Decides every duel of one of the reference's `rivals`. It yields after each pair."""
    while undecided := [duel for duel in duels if not duel.outcome]:
        with start_pair() as pair:
            for duel in undecided:
                duel.measure(pair)
        for duel in undecided:
            duel.weigh(threshold, rivals * sum(bool(each.pairs) for each in duels))
        yield

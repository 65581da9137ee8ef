"""The rows of the timings table."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from opgauge.commands.bench.benchmark import PASSES, Benchmark
from opgauge.core.faults import Reach, Timing
from opgauge.engine.subjects import Subject
from opgauge.results.rows import TimingRow

ROUNDS = 9
_ROUND_SECONDS = 0.005


def timing_rows(
    benchmark: Benchmark, subjects: Sequence[Subject], copy_rates: dict[str, float], reach: Reach
) -> list[TimingRow]:
    timed = {p: benchmark.time(subjects, p, ROUNDS, _ROUND_SECONDS, keep=True) for p in PASSES}
    kept = [[timed[which][i][0].outcome for which in PASSES] for i in range(len(subjects))]
    verdicts = benchmark.verdicts(
        subjects, kept, reach
    )  # afterwards, so that the first call is the first
    rows = []
    for which in PASSES:
        group = []
        for subject, (prepared, samples), verdict in zip(
            subjects, timed[which], verdicts, strict=True
        ):
            # Only a user's function is asked for a backward pass, if its framework has any.
            is_unasked = subject.is_backend or not benchmark.has_backward(subject)
            if which != PASSES[0] and prepared.status == Timing.UNSUPPORTED and is_unasked:
                continue
            place = {**benchmark.key, "pass_": which, "backend": subject.name}
            row = TimingRow(**place, **verdict[which], status=prepared.status)
            row.cause = prepared.cause or row.cause
            if prepared.status == Timing.TIMED:
                row.seconds = float(np.median(samples))
                row.low, row.high = median_bounds(samples)
                row.first_call_seconds = prepared.first_call_seconds
                row.peak_bytes = prepared.peak_bytes
                row.bytes_per_second = prepared.moved_bytes / row.seconds
                row.of_copy = row.bytes_per_second / copy_rates[subject.worker.backend.device]
            group.append(row)
        rank(group)
        rows += group
    return rows


def rank(rows: list[TimingRow]) -> None:
    """Overlapping intervals tie. A wrong result gets no rank, however fast it is."""
    sound = [row for row in rows if row.status == Timing.TIMED and not row.is_at_fault]
    leader = None
    for place, row in enumerate(sorted(sound, key=lambda row: row.seconds), 1):
        if leader and row.low <= leader.high:
            row.rank = leader.rank
        else:
            row.rank, leader = place, row


def median_bounds(samples: Sequence[float]) -> tuple[float, float]:
    """The order statistics that hold the median with 95% confidence; NaN if there are too few."""
    outside = int(stats.binom.ppf(0.025, len(samples), 0.5))
    ordered = [math.nan, *sorted(map(float, samples)), math.nan]
    return ordered[outside], ordered[-1 - outside]

"""The rows of the timings table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from opgauge.commands.bench.benchmark import NO_GRADIENTS, PASSES, Benchmark
from opgauge.engine.subjects import Subject
from opgauge.results.tables import FAULTS
from opgauge.worker.stopwatch import Prepared

ROUNDS = 9
_ROUND_SECONDS = 0.005
Row = dict[str, Any]


def timing_rows(
    benchmark: Benchmark, subjects: Sequence[Subject], copy_rates: dict[str, float]
) -> list[Row]:
    timed = {
        which: benchmark.time(subjects, which, ROUNDS, _ROUND_SECONDS, keep=True)
        for which in PASSES
    }
    kept = [{which: timed[which][i][0].outcome for which in PASSES} for i in range(len(subjects))]
    verdicts = benchmark.verdicts(subjects, kept)  # afterwards, so that the first call is the first
    rows = []
    for which in PASSES:
        group = []
        for subject, (prepared, samples), verdict in zip(
            subjects, timed[which], verdicts, strict=True
        ):
            row: Row = {**benchmark.key, "pass": which, "backend": subject.name, **verdict[which]}
            row |= {"status": prepared.status, "cause": prepared.cause or row["cause"]}
            if prepared.status == "timed":
                seconds = float(np.median(samples))
                low, high = stats.quantile_test(samples).confidence_interval(0.95)
                rate = prepared.moved_bytes / seconds
                row |= {"seconds": seconds, "low": float(low), "high": float(high)}
                row |= {
                    "first_call_seconds": prepared.first_call_seconds,
                    "peak_bytes": prepared.peak_bytes,
                }
                row |= {
                    "bytes_per_second": rate,
                    "of_copy": rate / copy_rates[subject.worker.backend.device],
                }
            if (
                which == PASSES[0]
                or prepared.status != "unsupported"
                or _lacks_backward(subject, prepared)
            ):
                group.append(row)
        rank(group)
        rows += group
    return rows


def _lacks_backward(subject: Subject, prepared: Prepared) -> bool:
    """A user's function is asked for one wherever its framework takes gradients."""
    return not subject.is_backend and prepared.cause != NO_GRADIENTS


def rank(rows: list[Row]) -> None:
    """Overlapping intervals tie. A wrong result gets no rank, however fast it is."""
    sound = [row for row in rows if row["status"] == "timed" and row["verdict"] not in FAULTS]
    leader = None
    for place, row in enumerate(sorted(sound, key=lambda row: row["seconds"]), 1):
        if leader and row["low"] <= leader["high"]:
            row["rank"] = leader["rank"]
        else:
            row["rank"], leader = place, row

"""The workers that a sweep needs. This imports little, so that they can have a head start."""

from collections.abc import Collection, Sequence

from opgauge.core.backend import Backend
from opgauge.engine.candidate import Candidate, cores

_MOST_ON_A_DEVICE = 4
"""Workers. Each has a context there, and scans its outputs on one core of the host."""


def candidate_on(
    backend: Backend, function: str | None, timeout: float, shard: str | None
) -> Candidate:
    return Candidate(
        backend, function, timeout=timeout, threads=1, witnessed=bool(function and shard)
    )


def how_many(candidate: Candidate, jobs: int | None, dtypes: Collection[str]) -> int:
    """Only float32, which is among the default dtypes, takes long enough to share out."""
    most = cores() if candidate.backend.is_on_cpu else min(cores(), _MOST_ON_A_DEVICE)
    return (jobs or most) if "float32" in dtypes or not dtypes else 1


def first_workers(
    candidates: Sequence[Candidate], jobs: int | None, dtypes: Collection[str]
) -> list[Candidate]:
    """One for each backend, and the rest of those that sweep the first."""
    if not candidates:
        return []
    first = candidates[0]
    return [*candidates, *[first] * (how_many(first, jobs, dtypes) - 1)]

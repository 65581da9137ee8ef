"""What changed between two runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from opgauge.cases.selection import Selection
from opgauge.core.errors import UsageError
from opgauge.results.gate.accepted import GROWTH
from opgauge.results.gate.baseline import CLEARLY_ACCURATE, CLEARLY_INACCURATE, accept, comparable
from opgauge.results.gate.gate import Gate
from opgauge.results.gate.passing import nothing_judged
from opgauge.results.results import Meta, Results
from opgauge.results.tables import FAULTS, KEY
from opgauge.results.views import sweep_text

_TIMING_KEY = ["op", "backend", "dtype", "case", "shape", "pass"]
_SWEEP_KEY = ["op", "backend", "dtype", "quantity"]
_NOTABLE = 1.1
Row = dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    versions: list[tuple[str, str, str]]
    """Each library or piece of hardware, in the old run and in the new."""
    accuracy: Results | None
    """The new run, gated by the old one."""
    gained: pd.DataFrame
    """The rows that were clearly loose and are now clearly accurate."""
    speed: pd.DataFrame
    """Stored timings, with `ratio` and `change`. They advise, and never fail."""
    problems: list[str]
    """What the new sweeps and benchmarks have lost, or newly get wrong."""
    is_complete: bool

    @property
    def exit_status(self) -> int:
        if not self.is_complete:
            return 3
        return int(bool(self.problems) or (self.accuracy is not None and not self.accuracy.ok))


def compare(old: Results, new: Results) -> Comparison:
    if not old.runs.keys() & new.runs.keys():
        raise UsageError("there is nothing to compare: give two runs, sweeps or benchmarks")
    before, after = _versions(old), _versions(new)
    versions = [(name, before.get(name, "-"), after.get(name, "-")) for name in before | after]
    accuracy, gained = None, pd.DataFrame()
    if "run" in old.runs and "run" in new.runs:
        gate = Gate(Selection(), new.meta["seed"], baseline=accept(old))
        frame = new.frame.copy()
        meta: Meta = new.meta | {
            "shard": None,
            "remarks": [],
        }  # it must cover all that the old run does
        accuracy = Results({"run": meta | gate.apply(frame, meta)}, {"results": frame})
        both = comparable(frame).merge(comparable(old.frame), on=KEY, suffixes=("", "_old"))
        was_loose = (both["verdict_old"] == "loose") & (both["inaccuracy_old"] > CLEARLY_INACCURATE)
        gained = both[
            was_loose & (both["verdict"] == "accurate") & (both["inaccuracy"] <= CLEARLY_ACCURATE)
        ]
    speed = comparable(new.timings).merge(
        comparable(old.timings), on=_TIMING_KEY, suffixes=("", "_old")
    )
    speed = speed.assign(ratio=speed["seconds"] / speed["seconds_old"], change="").dropna(
        subset="ratio"
    )
    speed.loc[(speed["low"] > speed["high_old"]) & (speed["ratio"] > _NOTABLE), "change"] = "slower"
    speed.loc[(speed["high"] < speed["low_old"]) & (speed["ratio"] < 1 / _NOTABLE), "change"] = (
        "faster"
    )
    problems = [
        f"lost coverage: the new folder holds no {kind}" for kind in old.runs - new.runs.keys()
    ]
    problems += [*_worse_sweeps(old, new), *_worse_timings(old, new)]
    return Comparison(versions, accuracy, gained, speed, problems, new.complete)


def _worse_sweeps(old: Results, new: Results) -> Iterator[str]:
    if "sweep" not in new.runs:
        return
    before, after = (_by_key(each.sweeps, _SWEEP_KEY) for each in (old, new))
    for key in before | after:
        was, now, where = before.get(key), after.get(key), f"the sweep of {', '.join(key)}"
        if now and now["fails"] and now["verdict"] in FAULTS and _is_worse_sweep(was, now):
            yield f"{now['verdict']}: {where}: {sweep_text(now)}"
        elif was and was["inputs"] > (now["inputs"] if now else 0):
            yield f"lost coverage: {where}"
    yield from nothing_judged("sweep", new.sweeps, new.runs["sweep"])


def _is_worse_sweep(was: Row | None, now: Row) -> bool:
    if not was or (was["verdict"], was["kind"]) != (now["verdict"], now["kind"]):
        return True
    if not now["failed"]:
        return now["cause"] != was["cause"]
    if not now["budget_used"] <= GROWTH * was["budget_used"]:
        return True
    # Rounding moves the ends of a range in which the error only just passes the budget.
    slack = GROWTH if math.isfinite(was["budget_used"]) else 1
    is_within = all(
        any(low <= b and a <= high for a, b in was["failing_ranges"]) or math.isnan(low + high)
        for low, high in now["failing_ranges"]
    )
    return now["failed"] > slack * was["failed"] or not is_within


def _worse_timings(old: Results, new: Results) -> Iterator[str]:
    if "bench" not in new.runs:
        return
    before = _by_key(old.timings, _TIMING_KEY)
    for key, now in _by_key(new.timings, _TIMING_KEY).items():
        was = before.get(key)
        if was and now["verdict"] in FAULTS and was["verdict"] not in FAULTS:
            yield f"{now['verdict']}: the benchmark of {', '.join(key)}: {now['cause']}"
    yield from nothing_judged("bench", new.timings, new.runs["bench"])


def _by_key(table: pd.DataFrame, columns: list[str]) -> dict[tuple[str, ...], Row]:
    rows = comparable(table).to_dict("records")
    return {tuple(row[column] for column in columns): row for row in rows}


def side_by_side(results: Results) -> list[tuple[str, str, Comparison]]:
    """Compares each `backend@python` of one run, as the old, with the plain backend, as the new."""
    names = list(results.meta["backends"])
    pairs = [(old, new) for old in names for new in names if old.startswith(f"{new}@")]
    return [(old, new, compare(_only(results, old), _only(results, new))) for old, new in pairs]


def _only(results: Results, backend: str) -> Results:
    runs = {
        kind: meta | {"backends": {backend: meta["backends"][backend]}, "problems": []}
        for kind, meta in results.runs.items()
        if backend in meta["backends"]
    }
    return Results(runs, {name: t[t["backend"] == backend] for name, t in results.tables.items()})


def _versions(results: Results) -> dict[str, str]:
    found: dict[str, dict[str, None]] = {}
    for meta in results.runs.values():
        facts = [
            item for backend in meta["backends"].values() for item in backend["versions"].items()
        ]
        for name, version in [
            *facts,
            ("cpu", meta["hardware"].get("cpu", "-")),
            ("opgauge", meta["opgauge"]),
        ]:
            found.setdefault(name, {})[version] = None
    return {name: ", ".join(versions) for name, versions in found.items()}

"""What changed between two runs."""

from dataclasses import dataclass

import pandas as pd

from opgauge.cases.selection import Selection
from opgauge.core.errors import UsageError
from opgauge.results.gate.baseline import CLEARLY_ACCURATE, CLEARLY_INACCURATE, accept, comparable
from opgauge.results.gate.gate import Gate
from opgauge.results.gate.regressions import regressions
from opgauge.results.results import Meta, Results
from opgauge.results.tables import KEY

_TIMING_KEY = ["op", "backend", "dtype", "case", "shape", "pass"]
_NOTABLE = 1.1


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
        gate = Gate(
            Selection(),
            new.meta["seed"],
            baseline=accept(old),
            reach=new.meta.get("reach", "extreme"),
        )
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
    return Comparison(versions, accuracy, gained, speed, list(regressions(old, new)), new.complete)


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

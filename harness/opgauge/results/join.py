"""Several stored runs as one, for a report."""

from collections.abc import Mapping

import pandas as pd

from opgauge.results.results import Meta, Results
from opgauge.results.tables import TABLES_OF

_UNITED = ("ops", "reproducers", "conventions", "copy_rates")
_LISTED = ("problems", "remarks", "fixed", "examples", "defaults")


def joined(stored: Mapping[str, Results]) -> Results:
    """Where two folders hold the same op on the same backend, their names tell them apart."""
    runs: dict[str, Meta] = {}
    tables: dict[str, pd.DataFrame] = {}
    for kind, names in TABLES_OF.items():
        holders = {label: results for label, results in stored.items() if kind in results.runs}
        if not holders:
            continue
        keys = [results.table(next(iter(names))) for results in holders.values()]
        columns = [c for c in ("op", "backend", "dtype", "case", "quantity") if c in keys[0]]
        clash = pd.concat([frame[columns].drop_duplicates() for frame in keys]).duplicated().any()
        functions = {results.runs[kind].get("function") for results in holders.values()}
        suffixes = {
            label: f" ({label})" if clash or len(functions) > 1 else "" for label in holders
        }
        for name in names:
            frames = [_relabelled(r.table(name), suffixes[label]) for label, r in holders.items()]
            tables[name] = pd.concat(frames, ignore_index=True)
        runs[kind] = _facts(holders, kind, suffixes)
    return Results(runs, tables)


def _relabelled(frame: pd.DataFrame, suffix: str) -> pd.DataFrame:
    return frame.assign(**{c: frame[c] + suffix for c in ("backend", "other") if c in frame})


def _facts(holders: Mapping[str, Results], kind: str, suffixes: Mapping[str, str]) -> Meta:
    metas = {label: results.runs[kind] for label, results in holders.items()}
    first, *rest = metas.values()
    if not rest:
        return first
    facts = first | {"complete": all(meta["complete"] for meta in metas.values()), "function": None}
    facts["joined"] = list(metas.values())
    facts["backends"] = {
        name + suffixes[label]: backend
        for label, meta in metas.items()
        for name, backend in meta["backends"].items()
    }
    for key in _UNITED:
        facts[key] = {k: v for meta in metas.values() for k, v in meta.get(key, {}).items()}
    for key in _LISTED:
        every = [item for meta in metas.values() for item in meta.get(key, [])]
        facts[key] = list({repr(item): item for item in every}.values())
    return facts

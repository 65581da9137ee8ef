"""Joins shards into the one run that they are part of."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from opgauge.cases.loader import load_cases, shipped_cases
from opgauge.cases.selection import Selection
from opgauge.commands.judging import conclude
from opgauge.commands.run import PathLike
from opgauge.commands.sweep.summary import changed_file, concluded
from opgauge.core.errors import BackendError, UsageError
from opgauge.core.faults import Reach
from opgauge.engine.session import Session
from opgauge.results.gate.gate import Gate
from opgauge.results.results import Meta, Results
from opgauge.results.store import load
from opgauge.results.tables import TABLES_OF


def merge(folders: Sequence[PathLike], out: PathLike, baseline: PathLike | None = None) -> Results:
    """The run that the shards make together. It refuses a gap, an overlap or a stranger."""
    loaded = [(folder, load(folder)) for folder in folders]
    kinds = {kind for _, results in loaded for kind, meta in results.runs.items() if meta["shard"]}
    if len(kinds) != 1:
        raise UsageError("merge takes the shards of one `run --shard` or one `sweep --shard`")
    (kind,) = kinds
    for folder, results in loaded:
        if not results.runs.get(kind, {}).get("shard"):
            raise UsageError(f"{folder} holds no shard of a {kind}")
    loaded.sort(key=lambda each: each[1].runs[kind]["shard"])
    first = loaded[0][1].runs[kind]
    for folder, results in loaded:
        if not (meta := results.runs[kind])["complete"]:
            raise BackendError(f"the shard in {folder} is incomplete; finish it with --resume")
        if key := next(
            (k for k, value in _identity(meta).items() if _identity(first)[k] != value), None
        ):
            raise UsageError(
                f"{folder} and {loaded[0][0]} are shards of different runs: their {key} differ"
            )
    indices, count = [results.runs[kind]["shard"][0] for _, results in loaded], first["shard"][1]
    if len(set(indices)) < len(indices):
        raise UsageError(f"shard {max(indices, key=indices.count)}/{count} is given twice")
    if gaps := sorted(set(range(1, count + 1)) - set(indices)):
        raise BackendError(
            f"missing shards: {', '.join(f'{index}/{count}' for index in gaps[:20])}"
        )

    metas = [results.runs[kind] for _, results in loaded]
    tables = {
        name: pd.concat([results.table(name) for _, results in loaded], ignore_index=True)
        for name in TABLES_OF[kind]
    }
    is_strict = any(meta["strict"] for meta in metas)
    meta = first | {"id": uuid.uuid4().hex, "shard": None, "strict": is_strict, "remarks": []}
    reaches = (Reach(each.get("reach", "extreme")) for each in metas)
    meta["reach"] = max(reaches, key=lambda reach: reach.rank).value
    if kind == "sweep":
        if file := changed_file(tables["parts"]):
            raise UsageError(f"the shards ran different code: {file} was changed between them")
        meta |= concluded(tables, meta)
    else:
        baselines = sorted({each["baseline"] for each in metas} - {""})
        if len(baselines) > 1 and not baseline:
            raise UsageError(f"the shards had {' and '.join(baselines)}; choose with --baseline")
        meta |= _gated(tables["results"], meta, baseline or next(iter(baselines), None))
        meta["reproducers"] = {k: v for m in metas for k, v in m.get("reproducers", {}).items()}
    with Session.open(kind, out) as session:
        return session.close(Results({kind: meta}, tables))


def _gated(frame: pd.DataFrame, meta: Meta, baseline: PathLike | None) -> Meta:
    settings, seed = meta["settings"], meta["seed"]
    selection = Selection.of(
        *(settings[k] for k in ("ops", "backends", "dtypes", "cases", "profile"))
    )
    if not settings["specs"]:
        cases = shipped_cases()
    elif all(Path(path).exists() for path in settings["specs"]):
        cases = load_cases(settings["specs"], seed)
    else:  # they stayed on the shards' machines, and no convention can be named without them
        cases = []
    gate = Gate(selection, seed, meta["strict"], baseline, meta["reach"])
    return conclude(frame, gate, meta, {(case.op.name, case.name): case for case in cases})


def _identity(meta: Meta) -> dict[str, Any]:
    return {
        "shard counts": meta["shard"][1],
        "opgauge versions": meta["opgauge"],
        "settings": {**meta["settings"], "specs": None},
        "specs": meta.get("fingerprint"),
        "backends or their code": {
            name: backend | {"device": None} for name, backend in meta["backends"].items()
        },
    }

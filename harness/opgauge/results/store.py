"""A folder of results: Parquet tables, `run.json` with the facts of each run, and the reports."""

import json
import logging
import os
from pathlib import Path
from typing import Any

import pandas as pd

from opgauge import plugins
from opgauge.errors import UsageError, describe
from opgauge.results.files import replace_files
from opgauge.results.journal import Journal
from opgauge.results.results import Results
from opgauge.results.tables import FAULTS, TABLES_OF, table

FORMAT = 1
MANIFEST = "run.json"
_log = logging.getLogger("opgauge")


def load(folder: str | os.PathLike[str]) -> Results:
    """The results stored in a folder. A run that was killed there comes back incomplete."""
    folder = Path(folder)
    folder = folder.parent if folder.is_file() else folder
    results = _stored(folder)
    for kind, names in TABLES_OF.items():
        journal = Journal(folder, kind)
        if journal.path.exists():
            meta, records = journal.read()
            if results.runs.get(kind, {}).get("id") != meta["id"]:
                results.runs[kind] = meta
                for name in names:
                    rows = [row for record in records for row in record.get(name, ())]
                    results.tables[name] = table(name, rows)
                if kind == "run":
                    results.frame["fails"] = results.frame["verdict"].isin(FAULTS)
    if not results.runs:
        raise UsageError(f"{folder} holds no opgauge results: there is no {MANIFEST} in it")
    return results


def claim(folder: Path, kind: str) -> None:
    """Refuses, before any work is done, a folder where saving would replace someone's file."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder")
    names = [f"{name}.parquet" for name in TABLES_OF[kind]]
    names += [format.filename for format in plugins.report_formats()]
    ours = set(_manifest(folder)["files"])
    if Journal(folder, kind).path.exists() and not ours:  # killed while it first saved
        return
    if foreign := [name for name in names if name not in ours and os.path.lexists(folder / name)]:
        raise UsageError(
            f"{folder / foreign[0]} was not written by opgauge and would be replaced; "
            "choose another --out"
        )


def save(results: Results, folder: Path) -> None:
    """Replaces the folder's runs of the same kinds, keeps the others, and renders them all."""
    for kind in results.runs:
        claim(folder, kind)
    kept = _stored(folder, without=set(results.runs))
    whole = Results(kept.runs | results.runs, kept.tables | results.tables)
    names = [name for kind in results.runs for name in TABLES_OF[kind]]
    files = {f"{name}.parquet": results.table(name).to_parquet(index=False) for name in names}
    for format in plugins.report_formats():
        try:
            files[format.filename] = format.render(whole).encode(errors="replace")
        except Exception as error:  # a plugin's fault must not cost the tables
            _log.warning("opgauge: %s was not written: %s", format.filename, describe(error))
            files[format.filename] = b""
    owned = sorted({*_manifest(folder)["files"], *files})
    manifest = {"format": FORMAT, "files": owned, **whole.runs}
    files[MANIFEST] = json.dumps(manifest, indent=1, ensure_ascii=False).encode(errors="replace")
    replace_files({folder / name: data for name, data in files.items()})


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.exists():
        return {"files": []}
    try:
        manifest = json.loads(path.read_bytes())
        version, _ = int(manifest["format"]), manifest["files"]
    except (OSError, ValueError, KeyError, TypeError):
        raise UsageError(f"{path} is damaged, or was not written by opgauge") from None
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}, which needs a newer opgauge")
    return manifest


def _stored(folder: Path, without: frozenset[str] | set[str] = frozenset()) -> Results:
    manifest = _manifest(folder)
    runs = {kind: manifest[kind] for kind in TABLES_OF if kind in manifest and kind not in without}
    tables = {}
    for name in (name for kind in runs for name in TABLES_OF[kind]):
        path = folder / f"{name}.parquet"
        try:
            tables[name] = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot read {path}: {describe(error)}") from None
    return Results(runs, tables)

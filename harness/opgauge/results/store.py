"""A folder of results: Parquet tables, `run.json` with the facts of each run, and the reports."""

import json
import logging
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from opgauge import plugins
from opgauge.errors import UsageError, describe
from opgauge.results.files import replace_files, write_own
from opgauge.results.journal import Journal
from opgauge.results.results import Meta, Results
from opgauge.results.tables import FAULTS, TABLES_OF, table

FORMAT = 1
MANIFEST = "run.json"
_PAGE = "report.html"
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


def claim(folder: Path, kinds: Iterable[str]) -> None:
    """Refuses, before any work is done, a folder where saving would replace someone's file."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder")
    ours = set(_manifest(folder)["files"])
    names = [f"{name}.parquet" for kind in kinds for name in TABLES_OF[kind]]
    names += [format.filename for format in plugins.report_formats()]
    if foreign := [name for name in names if name not in ours and os.path.lexists(folder / name)]:
        raise UsageError(
            f"{folder / foreign[0]} was not written by opgauge and would be replaced; "
            "choose another --out"
        )


def save(results: Results, folder: Path) -> None:
    """Replaces the folder's runs of the same kinds, keeps the others, and renders them all."""
    kept = _stored(folder, without=set(results.runs))
    whole = Results(kept.runs | results.runs, kept.tables | results.tables)
    names = [name for kind in results.runs for name in TABLES_OF[kind]]
    tables = {f"{name}.parquet": results.table(name).to_parquet(index=False) for name in names}
    _write(folder, tables | _reports(whole), results.runs)


def render(results: Results, place: Path) -> Path:
    """Writes the reports alone, to a folder or as one HTML file, and returns the HTML's path."""
    reports = _reports(results)
    if place.suffix.lower() == ".html":
        write_own(
            place, reports[_PAGE].decode(), is_own=lambda old: 'content="opgauge' in old[:1000]
        )
        return place
    _write(place, reports, {})
    return place / _PAGE


def _reports(results: Results) -> dict[str, bytes]:
    files = {}
    for format in plugins.report_formats():
        try:
            text = format.render(results)
        except Exception as error:  # a plugin's fault must not cost the tables
            text = f"opgauge could not write {format.filename}: {describe(error)}"
            _log.warning(text)
        files[format.filename] = text.encode(errors="replace")
    return files


def _write(folder: Path, files: dict[str, bytes], runs: Mapping[str, Meta]) -> None:
    claim(folder, runs)
    before = _manifest(folder)
    owned = {"format": FORMAT, "files": sorted({*before["files"], *files})}

    def manifest(content: Mapping[str, Any]) -> dict[Path, bytes]:
        return {
            folder / MANIFEST: json.dumps(content, indent=1, ensure_ascii=False).encode(
                errors="replace"
            )
        }

    if (
        owned["files"] != before["files"]
    ):  # first, so that a kill cannot leave files without an owner
        replace_files(manifest(before | owned))
    replace_files(
        {folder / name: data for name, data in files.items()}
        | manifest({**before, **owned, **runs})
    )


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.exists():
        return {"format": FORMAT, "files": []}
    try:
        manifest = json.loads(path.read_bytes())
        version, _ = int(manifest["format"]), manifest["files"]
    except (OSError, ValueError, KeyError, TypeError):
        raise UsageError(f"{path} is damaged, or was not written by opgauge") from None
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}, which needs a newer opgauge")
    return manifest


def _stored(folder: Path, without: Collection[str] = ()) -> Results:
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

"""A folder of results: Parquet tables, `run.json` with the facts of each run, and the reports."""

import hashlib
import json
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from opgauge.core import plugins
from opgauge.core.errors import ImportFailed, StorageError, UsageError, describe
from opgauge.core.faults import FAULTY
from opgauge.results import parquet
from opgauge.results.files import replace_files, write_own
from opgauge.results.format_1 import migrated
from opgauge.results.journal import Journal
from opgauge.results.results import Meta, Results
from opgauge.results.tables import TABLES_OF, table, with_every_column

FORMAT = 2
MANIFEST = "run.json"
_PAGE = "report.html"
_LOCK = ".opgauge.lock"
_UNFINISHED = {"complete": False, "stopped": "a later one was started here, and did not finish"}
_log = logging.getLogger("opgauge")


def load(folder: str | os.PathLike[str]) -> Results:
    """The results stored in a folder. A run that was killed there comes back incomplete."""
    folder = Path(folder)
    folder = folder.parent if folder.is_file() else folder
    results = _stored(folder)
    if not results.runs:
        raise UsageError(f"{folder} holds no opgauge results: there is no {MANIFEST} in it")
    return results


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other commands out of a folder. The lock ends with the process, however that ends."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder")
    lock = filelock.FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise UsageError(f"another command is writing to {folder}; choose another --out") from None
    except OSError as error:
        raise StorageError(f"cannot write {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def superseded(folder: Path, kind: str, meta: Meta) -> Iterator[None]:
    """While a command runs, and if it is killed, nothing in its folder tells of an earlier pass.

    The earlier tables stay until the new ones are whole. After bad usage or a full disk they
    open as before, and the reports say that it did not finish.
    """
    before = _manifest(folder)
    if not before["files"]:
        yield
        return
    unfinished = {"unfinished": {**before.get("unfinished", {}), kind: meta}}
    reports = _reports(Results({kind: meta}, {}))
    marked = {folder / name: data for name, data in reports.items() if name in before["files"]}
    replace_files(marked | _manifest_file(folder, before | unfinished))
    try:
        yield
    except ImportFailed:
        raise  # the function is broken, whatever an earlier run found
    except (UsageError, StorageError):
        with suppress(StorageError):
            if _manifest(folder).get("unfinished", {}).get(kind, {}).get("id") == meta["id"]:
                replace_files(_manifest_file(folder, before))
        raise


def claim(folder: Path, kinds: Iterable[str]) -> None:
    """Refuses, before any work is done, a folder where saving would replace someone's file."""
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
    files: dict[str, bytes] = {}
    runs = {}
    for kind, meta in results.runs.items():
        tables = {name: parquet.encoded(results.table(name)) for name in TABLES_OF[kind]}
        files |= {f"{name}.parquet": data for name, data in tables.items()}
        runs[kind] = meta | {
            "format": FORMAT,
            "digests": {k: _digest(v) for k, v in tables.items()},
        }
    _write(folder, files | _reports(whole), runs)


def render(results: Results, place: Path) -> Path:
    """Writes the reports alone, to a folder or as one HTML file, and returns the HTML's path."""
    reports = _reports(results)
    if place.suffix.lower() == ".html":
        write_own(
            place, reports[_PAGE].decode(), is_own=lambda old: 'content="opgauge' in old[:1000]
        )
        return place
    with locked(place):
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
    owned = {"files": sorted({*before["files"], *files})}
    if owned["files"] != before["files"]:  # first, so that a kill leaves no file without an owner
        replace_files(_manifest_file(folder, before | owned))
    unfinished = {k: v for k, v in before.get("unfinished", {}).items() if k not in runs}
    after = {**before, **owned, **runs, "unfinished": unfinished}
    after["format"] = FORMAT if runs else before["format"]
    contents = {folder / name: data for name, data in files.items()}
    replace_files(contents | _manifest_file(folder, after))


def _manifest_file(folder: Path, content: Mapping[str, Any]) -> dict[Path, bytes]:
    text = json.dumps(content, indent=1, ensure_ascii=False)
    return {folder / MANIFEST: text.encode(errors="replace")}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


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
    results, unfinished = Results({}, {}), manifest.get("unfinished", {})
    for kind in (kind for kind in TABLES_OF if kind not in without):
        journal, stored = Journal(folder, kind), manifest.get(kind)
        meta, records = journal.read() if journal.path.exists() else (stored, [])
        if meta and meta["id"] != (stored or {}).get("id"):
            results.tables |= _journalled(kind, meta, records)
        elif stored:
            meta = stored | (_UNFINISHED if kind in unfinished else {})
            results.tables |= {name: _table(folder, name, stored) for name in TABLES_OF[kind]}
        if meta := meta or unfinished.get(kind):
            results.runs[kind] = meta
    return results


def _journalled(kind: str, meta: Meta, records: list[Any]) -> dict[str, pd.DataFrame]:
    tables = {
        name: _current(name, meta, table(name, [row for r in records for row in r.get(name, ())]))
        for name in TABLES_OF[kind]
    }
    if kind == "run":
        tables["results"]["fails"] = tables["results"]["verdict"].isin(FAULTY)
    return tables


def _table(folder: Path, name: str, meta: Meta) -> pd.DataFrame:
    path = folder / f"{name}.parquet"
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {describe(error)}") from None
    if "digests" in meta and meta["digests"][name] != _digest(data):
        raise UsageError(f"cannot read {path}: not the table of the run in {folder / MANIFEST}")
    try:
        frame = parquet.decoded(data)
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # arro3 panics. Only format 1, with no digests, gets this far.
        raise UsageError(f"cannot read {path}: {describe(error)}") from None
    return _current(name, meta, with_every_column(name, frame))


def _current(name: str, meta: Meta, frame: pd.DataFrame) -> pd.DataFrame:
    """A folder may hold runs of several formats, so each states its own."""
    return frame if "format" in meta else migrated(name, frame)

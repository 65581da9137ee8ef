"""What every measuring command shares: its facts, its journal, resuming, and saving."""

import json
import os
import platform
import re
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from opgauge.core import VERSION
from opgauge.core.errors import BackendError, StorageError, UsageError
from opgauge.engine.candidate import cores
from opgauge.results import store
from opgauge.results.collector import Collector
from opgauge.results.gate.passing import functions_of
from opgauge.results.journal import Entry, Journal
from opgauge.results.results import Meta, Results

Progress = Callable[[int, int], None]
"""Takes the units of work that are done, and their total."""
Unit = TypeVar("Unit")
Record = dict[str, list[Any]]
"""The rows that one unit of work adds, by table."""


def _processor() -> tuple[str, list[str]]:
    """Its name, which Arm Linux does not give, and its instruction sets, which only Linux does.

    Depending on py-cpuinfo2 would overwrite a training stack's own py-cpuinfo.
    """
    if sys.platform == "linux":
        lines = re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        facts = dict(lines)
        return facts.get("model name", ""), facts.get("flags", facts.get("Features", "")).split()
    elif sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True), []
    else:
        return platform.processor(), []


@cache
def hardware() -> dict[str, Any]:
    name, flags = _processor()
    vectors = ("avx512f", "avx2", "sve", "asimd")
    return {
        "cpu": name.strip() or platform.machine(),
        "vectors": next((flag for flag in vectors if flag in flags), ""),
        "cores": cores(),
        "platform": platform.platform(),
        "python": platform.python_version(),
    }


@dataclass(frozen=True)
class Session:
    kind: str
    out: Path | None = None
    resume: bool = False
    shard: tuple[int, int] | None = None
    progress: Progress | None = None

    @classmethod
    @contextmanager
    def open(
        cls,
        kind: str,
        out: str | os.PathLike[str] | None,
        resume: bool = False,
        shard: str | None = None,
        progress: Progress | None = None,
    ) -> Iterator["Session"]:
        """Holds the folder for one command."""
        session = cls(kind, None if out is None else Path(out), resume, _shard(shard), progress)
        if resume and not session.out:
            raise UsageError("resuming needs the folder of the run to resume")
        with ExitStack() as stack:
            if session.out:
                stack.enter_context(store.locked(session.out))
                store.claim(session.out, [kind])
                stack.enter_context(store.superseded(session.out, kind, session._first_facts()))
            yield session

    def _first_facts(self) -> Meta:
        return {
            "id": uuid.uuid4().hex,
            "format": store.FORMAT,
            "opgauge": VERSION,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "hardware": {},
            "complete": False,
            "shard": self.shard,
            "seed": 0,
            "command": f"opgauge {self.kind}",
            "backends": {},
        }

    def gather(
        self,
        meta: Meta,
        units: Mapping[str, Unit],
        work: Callable[[Sequence[tuple[str, Unit]]], Iterable[tuple[str, Record]]],
    ) -> tuple[Meta, dict[str, pd.DataFrame]]:
        """Does the units that are not yet done. Ctrl-C or a lost backend makes the run incomplete.

        `meta["settings"]` and `meta["backends"]` must be the same for a run to be resumed.
        """
        meta = self._first_facts() | {"hardware": hardware() if self.out else {}} | meta
        if self.shard:
            index, count = self.shard
            size = len(units)  # neighbours share compiled programs, so shards are runs of them
            units = dict(list(units.items())[(index - 1) * size // count : index * size // count])
        resumed, collector = self._resumed(meta), Collector(self.kind, units)
        done = collector.done
        for entry in resumed:
            collector.add(entry)
        with ExitStack() as stack:
            append: Callable[[Entry], None] = lambda entry: None  # noqa: E731
            if self.out:
                stack.enter_context(self._dropped_if_disk_is_full())
                journal = Journal(self.out, self.kind)
                append = stack.enter_context(journal.appending(meta, resumed))
            try:
                for key, record in work([item for item in units.items() if item[0] not in done]):
                    entry = {
                        "unit": key,
                        **{k: list(map(vars, rows)) for k, rows in record.items()},
                    }
                    collector.add(entry)
                    append(entry)
                    if self.progress:
                        self.progress(len(done), len(units))
            except (KeyboardInterrupt, BackendError) as cause:
                if not self.out:
                    raise
                meta["stopped"] = str(cause) or "interrupted"
        meta["complete"] = len(done) == len(units)
        return meta, collector.tables()

    def close(self, results: Results) -> Results:
        if self.out:
            with self._dropped_if_disk_is_full():
                store.save(results, self.out)
            if results.complete:
                Journal(self.out, self.kind).remove()
        return results

    @contextmanager
    def _dropped_if_disk_is_full(self) -> Iterator[None]:
        """Without its journal, the folder holds the previous results again, and has room again."""
        try:
            yield
        except StorageError:
            if self.out and not self.resume and self.out.is_dir():
                Journal(self.out, self.kind).remove()
            raise

    def _resumed(self, meta: Meta) -> list[Entry]:
        if not (self.resume and self.out and Journal(self.out, self.kind).path.exists()):
            return []
        if functions_of(meta):  # nothing could prove that all it depends on is as it was
            remark = "Resume: a user's function is always judged afresh."
            meta["remarks"] = [*meta.get("remarks", ()), remark]
            return []
        earlier, records = Journal(self.out, self.kind).read()
        now = json.loads(json.dumps(meta))
        for key in ("opgauge", "format", "settings", "backends", "fingerprint", "shard"):
            if earlier.get(key) != now.get(key):
                what = {"fingerprint": "specs", "backends": "backends or their code"}.get(key, key)
                raise UsageError(
                    f"cannot resume: the run in {self.out} differs in its {what}; "
                    "repeat its command, or run without --resume"
                )
        return records


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise UsageError(f"the shard {text!r} should be I/N, with I from 1 to N")
    return int(index), int(count)

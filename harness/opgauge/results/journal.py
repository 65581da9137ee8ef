"""Finished work, appended as it is done, so that a killed run loses nothing and can resume."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from opgauge.core.errors import StorageError, UsageError
from opgauge.results.files import replace_files

Entry = dict[str, Any]
"""The key of a unit of work, and the fields of its rows by table."""


class Journal:
    """JSON lines: the run's facts, and then one record for each unit of work."""

    def __init__(self, folder: Path, kind: str) -> None:
        self.path = folder / f"opgauge-{kind}.journal"

    def read(self) -> tuple[dict[str, Any], list[Any]]:
        entries = []
        with self.path.open("rb") as lines, contextlib.suppress(ValueError):
            for line in lines:  # a kill may have cut the last one short
                entries.append(json.loads(line))
        if not entries:
            raise UsageError(f"{self.path} is damaged; remove it and run again")
        return entries[0], entries[1:]

    @contextlib.contextmanager
    def appending(self, meta: dict[str, Any], records: list[Any]) -> Iterator[Any]:
        """Starts anew from `records`, and yields a function that adds one."""
        heading = json.dumps(meta).encode() + b"\n"  # it may hold a path that is not UTF-8
        replace_files({self.path: b"".join([heading, *map(_line, records)])})
        with self.path.open("ab", buffering=0) as file:

            def append(record: Any) -> None:
                try:
                    line = _line(record)
                    while line:
                        line = line[file.write(line) :]
                except OSError as error:
                    raise StorageError(f"cannot write {self.path}: {error.strerror}") from None

            yield append

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _line(entry: Any) -> bytes:
    return to_json(entry) + b"\n"  # several times as quick as `json` on floats

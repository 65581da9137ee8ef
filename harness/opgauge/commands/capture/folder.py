"""The folder of a capture. A file is removed only if it is just as a capture wrote it."""

import hashlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from opgauge.core import plugins
from opgauge.core.arrays import Array
from opgauge.core.errors import StorageError, UsageError

SUMMARY = "capture.txt"
_MANIFEST = ".capture.json"
"""The digest of each file that the last capture wrote."""


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self.path = Path(path).expanduser().absolute()  # the block may change directory

    def prepare(self) -> None:
        """Makes the folder, and refuses one whose specs would be mixed in or overwritten."""
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.name} is a file; a capture needs a folder")
        with self._reporting():
            self.path.mkdir(parents=True, exist_ok=True)
            listed = [self.path / name for name in (SUMMARY, *self._manifest())]
            in_the_way = {*plugins.yaml_files(self.path), *filter(Path.exists, listed)}
            if foreign := in_the_way - set(self.earlier_files()):
                raise UsageError(
                    f"{min(foreign)} was not written by a capture, or has been changed since; "
                    "move it, or capture to another folder"
                )
        if not os.access(self.path, os.W_OK):
            raise StorageError(f"cannot write the capture to {self.name}: Permission denied")

    def earlier_files(self) -> list[Path]:
        digests = self._manifest()
        # The folder is listed, so that no name in the manifest can lead out of it.
        found = [*self.path.glob("*"), *self.path.glob("tensors/*")]
        named = {file: digests.get(file.relative_to(self.path).as_posix()) for file in found}
        with self._reporting():
            return [
                f for f, digest in named.items() if digest and digest == _digest(f.read_bytes())
            ]

    def replace(self, files: Mapping[str, str | Array]) -> None:
        """The manifest goes first and each file appears whole, so a failed write can be retried."""
        self.prepare()  # the block may have added files
        with self._reporting():
            for file in self.earlier_files():
                file.unlink()
            (self.path / _MANIFEST).unlink(missing_ok=True)
            if files:
                digests = {name: _digest(_encoded(content)) for name, content in files.items()}
                for name, content in {_MANIFEST: json.dumps(digests, indent=1), **files}.items():
                    self._write(self.path / name, _encoded(content))

    def _write(self, file: Path, content: bytes) -> None:
        partial = self.path / ".capture.partial"
        file.parent.mkdir(exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)

    def _manifest(self) -> dict[str, str]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.path / _MANIFEST).read_bytes()))
        return {}

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise StorageError(f"cannot write the capture to {self.name}: {reason}") from None


def _encoded(content: str | Array) -> bytes:
    if isinstance(content, str):
        return content.encode(errors="backslashreplace")
    stream = io.BytesIO()
    np.save(stream, content)
    return stream.getvalue()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

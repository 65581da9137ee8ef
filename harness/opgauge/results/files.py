"""Writing files so that a failure leaves the old ones whole."""

import os
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from opgauge.core.errors import StorageError, UsageError


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Writes every file beside its place, and only then moves them all in, in order."""
    staged = {path: path.with_name(f".opgauge-{uuid.uuid4().hex}.tmp") for path in contents}
    try:
        for path, data in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with staged[path].open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for path, temporary in staged.items():
            temporary.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for temporary in staged.values():
            if os.path.lexists(temporary):
                temporary.unlink()


def write_own(path: Path, text: str, is_own: Callable[[str], bool]) -> None:
    """Writes one file, unless that would replace something that opgauge did not write."""
    if path.exists() and not (
        path.is_file() and (not (old := path.read_text("utf-8", "replace")) or is_own(old))
    ):
        raise UsageError(
            f"{path} was not written by opgauge and would be replaced; choose another --out"
        )
    replace_files({path: text.encode(errors="replace")})

"""Evidence of which code a worker runs, so that results of two versions are never joined."""

import hashlib
import importlib.machinery
import os
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

_OUR_OWN = ("__main__", "opgauge", "numba", "llvmlite")
_NOT_CODE = ("/proc/", "/sys/", "/dev/", "/etc/")


@cache
def _installed_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(folder, "") for folder in folders)


def _is_installed(path: str) -> bool:
    return path.startswith(_installed_folders())


def _digest(path: str | Path) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
    except OSError:
        return ""


def _module_files(but: Collection[str]) -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if package not in but and package not in sys.stdlib_module_names:
            file = getattr(module, "__dict__", {}).get("__file__")  # a lazy module stays unloaded
            if isinstance(file, str) and os.path.isabs(file):
                yield name, file


def distrust_bytecode(but: Collection[str]) -> None:
    """Compiles the user's modules from their source.

    Python takes a .pyc file to be current if the source has its size, and its time to the second.
    """
    loader: Any = importlib.machinery.SourceFileLoader
    path_stats = loader.path_stats
    _installed_folders()  # now, as sysconfig imports a module, and cannot be re-entered from that

    def installed_path_stats(self: Any, path: str) -> Any:
        if _is_installed(path) or self.name.partition(".")[0] in (*but, *_OUR_OWN):
            return path_stats(self, path)
        raise OSError("a loader's documented way to do without bytecode")

    loader.path_stats = installed_path_stats


def code_digest(packages: Collection[str]) -> str:
    """Of these packages, and of every loaded module that is not an installed one."""
    modules = dict(_module_files(but=(*_OUR_OWN, *packages)))
    digests = {name: _digest(file) for name, file in modules.items() if not _is_installed(file)}
    for name in packages:
        package = sys.modules[name]
        files = [file for path in getattr(package, "__path__", ()) for file in _sources(path)]
        digests[name] = "".join(map(_digest, files)) or _digest(package.__file__ or "")
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()[:16]


def _sources(folder: str) -> list[Path]:
    return sorted(Path(folder).rglob("*.py"))


class Witness:
    """Notes each file that a function depends on: modules, libraries and data, however late."""

    def __init__(self, frameworks: Collection[str]) -> None:
        self._skipped = (*frameworks, "numpy", *_OUR_OWN)
        self._seen: set[str] = set()
        self._digests: dict[str, str] = {}
        sys.addaudithook(self._hear)

    def news(self) -> dict[str, str]:
        """The digests of the files that were first used since the last call."""
        for name, file in _module_files(but=self._skipped):
            self._note(name, file)
        news, self._digests = self._digests, {}
        return news

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (is_read or event == "ctypes.dlopen") and isinstance(arguments[0], str | os.PathLike):
            path = os.path.abspath(arguments[0])
            is_derived = "__pycache__" in path or path.startswith(_NOT_CODE)
            if not (is_derived or _is_installed(path)) and os.path.isfile(path):
                self._note(os.path.relpath(path), path)

    def _note(self, name: str, path: str) -> None:
        if path not in self._seen:
            self._seen.add(path)  # first, as reading it is heard too
            self._digests[name] = _digest(path)

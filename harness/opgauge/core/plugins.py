"""What the installed plugins offer."""

import difflib
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import pluggy

from opgauge.core import hookspecs
from opgauge.core.backend import Backend
from opgauge.core.errors import choose, describe

YAML_SUFFIXES = (".yaml", ".yml")
_log = logging.getLogger("opgauge")
broken: dict[str, str] = {}
"""The plugins that failed, with the cause. The others go on working."""


def _set_aside(name: str, error: BaseException) -> None:
    broken[name] = describe(error)
    _log.warning("opgauge: the plugin %r is broken and was left out: %s", name, broken[name])


@cache
def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("opgauge")
    manager.add_hookspecs(hookspecs)
    for entry in entry_points(group="opgauge"):
        try:
            manager.register(entry.load(), entry.value)
        except (Exception, SystemExit) as error:
            _set_aside(entry.name, error)
    return manager


@cache
def offered(hook: str) -> list[Any]:
    offers = []
    for implementation in getattr(_manager().hook, hook).get_hookimpls():
        try:
            offers += implementation.function()
        except Exception as error:
            _set_aside(implementation.plugin_name, error)
    return offers


def backends() -> dict[str, Backend]:
    return {backend.name: backend for backend in offered("opgauge_backends")}


def find_backend(name: str) -> Backend:
    """The backend for FRAMEWORK[:DEVICE][:MODE][@PYTHON]."""
    plain, _, python = name.partition("@")
    plain = re.sub(r":cpu\b|:0\b", "", plain.strip().lower())
    backend = _on_other_device(plain) or backends()[choose("backend", plain, backends())]
    return replace(backend, name=f"{backend.name}@{python}", python=python) if python else backend


def chosen_backends(
    names: Sequence[str], here: bool = True
) -> tuple[list[Backend], dict[str, str]]:
    """The backends to start, and why each other default one is left out.

    Unless they are to run `here`, only their workers can tell whether they are missing.
    """
    if names:
        named = [find_backend(name) for name in names]
        return [backend.required() if here else backend for backend in named], {}
    defaults = [backend for backend in backends().values() if backend.default]
    left_out = {backend.name: why for backend in defaults if here and (why := backend.missing())}
    return [backend for backend in defaults if backend.name not in left_out], left_out


def installed_backend(framework: str, device: object = None) -> Backend:
    """`device` takes the place of any that the name has."""
    backend = find_backend(framework)
    if device is not None:
        plain, at, python = backend.name.partition("@")
        rest = plain.removeprefix(backend.framework).removeprefix(f":{backend.device}")
        named = str(device).lower()
        if f"{backend.framework}:gpu" not in backends():  # as JAX and TensorFlow call it
            named = named.replace("gpu", "cuda")
        backend = find_backend(f"{backend.framework}:{named}{rest}{at}{python}")
    return backend.required()


def _on_other_device(name: str) -> Backend | None:
    """A near miss of a listed name is taken for a slip, and not for a device."""
    if not re.search(r":\d", name) and difflib.get_close_matches(name, backends(), cutoff=0.88):
        return None
    for backend in (each for each in backends().values() if each.devices):
        before, _, after = map(re.escape, backend.name.partition(f":{backend.device}"))
        if found := re.fullmatch(f"{before}:({backend.devices}){after}", name):
            return backend.on(found[1])
    return None


def report_formats() -> list[hookspecs.ReportFormat]:
    return offered("opgauge_report_formats")


def yaml_files(folder: Path) -> list[Path]:
    """The YAML files in and below a folder, without hidden ones such as an editor's copies."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in YAML_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def shipped_files(kind: str) -> list[Path]:
    """The plugins' files of one kind: `ops`, `known` or `suites`."""
    folders = offered("opgauge_spec_folders")
    return [path for folder in folders for path in yaml_files(Path(folder) / kind)]

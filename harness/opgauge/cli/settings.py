"""Defaults for the options, from `[tool.opgauge]` in the nearest pyproject.toml."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opgauge.core.errors import UsageError, unknown

COMMANDS = ("run", "check", "bench", "sweep")
# These describe what one kind of run holds, and would mislead the other commands.
_RUN_ONLY = ("specs", "baseline", "ops", "cases", "profile")
_PATHS = ("specs", "examples", "baseline", "out")


def defaults(commands: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By command. `[tool.opgauge.COMMAND]` overrides the keys above it."""
    folder = Path.cwd()
    file = next(
        (f for d in (folder, *folder.parents) if (f := d / "pyproject.toml").is_file()), None
    )
    if file is None:
        return {}
    try:
        table = (
            tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {}).get("opgauge", {})
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: {error}") from None
    if not isinstance(table, dict):
        raise UsageError(f"{file}: tool.opgauge should be a table")
    options = {name: _options(commands[name]) for name in COMMANDS}
    found: dict[str, dict[str, Any]] = {name: {} for name in COMMANDS}
    own_tables = {name: table.pop(name) for name in COMMANDS if isinstance(table.get(name), dict)}
    sections = [(COMMANDS, table), *(((name,), own) for name, own in own_tables.items())]
    for names, section in sections:
        for key, value in section.items():
            takers = {n: option for n in names if (option := options[n].get(key.replace("_", "-")))}
            if not takers:
                valid = sorted({spelling for name in names for spelling in options[name]})
                raise UsageError(f"{file}: [tool.opgauge]: {unknown('setting', key, valid)}")
            for name, option in takers.items():
                if len(names) == 1 or name == "run" or not _is_run_only(takers):
                    found[name][option.name] = _value(file, key, option, value)
    return found


def _is_run_only(takers: Mapping[str, Any]) -> bool:
    return "run" in takers and takers["run"].name in _RUN_ONLY


def _options(command: Any) -> dict[str, Any]:
    """A setting is spelled as its option, and in the plural too if that repeats."""
    return {
        spelling.removeprefix("--").replace("_", "-"): option
        for option in command.params
        for spelling in (*option.opts, option.name)
    }


def _value(file: Path, key: str, option: Any, value: Any) -> Any:
    repeats = option.multiple or option.nargs == -1
    values = value if isinstance(value, list) and repeats else [value]
    for each in values:
        if isinstance(each, list | dict) or isinstance(each, bool) != getattr(
            option, "is_flag", False
        ):
            raise UsageError(f"{file}: [tool.opgauge]: {key} cannot be {each!r}")
    if option.name in _PATHS:
        values = [os.path.relpath(file.parent / str(each)) for each in values]
    values = [each if isinstance(each, bool) else str(each) for each in values]
    return values if repeats else values[0]

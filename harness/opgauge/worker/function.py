"""Finds a user's function, and what can be told of it without calling it."""

import importlib.util
import inspect
import operator
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from opgauge.adapter import Function
from opgauge.core.errors import ImportFailed, UsageError, describe


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    positional: bool
    keyword: bool


@dataclass(frozen=True)
class FunctionFacts:
    parameters: tuple[Parameter, ...]
    """Empty if it has no useful signature."""
    bound: dict[str, Any]
    """The numbers, words and arrays that a `functools.partial` has fixed by keyword."""


def facts_of(function: Function) -> FunctionFacts:
    keywords = function.keywords if isinstance(function, partial) else {}
    plain = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in keywords.items()}
    bound = {k: v for k, v in plain.items() if isinstance(v, int | float | str | list)}
    return FunctionFacts(_parameters(function), bound)


def _parameters(function: Function) -> tuple[Parameter, ...]:
    try:  # a torch module's own signature is (*args, **kwargs)
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return ()
    return tuple(
        Parameter(
            p.name,
            required=p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD),
            positional=p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD),
            keyword=p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY),
        )
        for p in parameters
    )


def import_function(target: str) -> tuple[ModuleType, Function]:
    """What `package.module:name` or `path/to/file.py:name` names."""
    location, _, name = target.rpartition(":")
    if not location or not name:
        raise UsageError(f"{target!r} does not name a function; write MODULE:FUNCTION")
    try:
        module = _import(location)
        function = operator.attrgetter(name)(module)
    except (Exception, SystemExit) as error:
        raise ImportFailed(f"cannot import {target}: {describe(error)}") from None
    if not callable(function):
        raise UsageError(f"{target} is not a function")
    return module, function


def _import(location: str) -> ModuleType:
    if not location.endswith(".py"):
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(location)
    file = Path(location).resolve()
    sys.path.insert(0, str(file.parent))
    name = file.stem.replace(".", "_")
    spec = importlib.util.spec_from_file_location(f"{name}_" if name in sys.modules else name, file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

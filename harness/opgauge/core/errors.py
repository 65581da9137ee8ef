"""Failures that are reported in a sentence, never as a traceback."""

import difflib
import re
from collections.abc import Iterable


class OpgaugeError(Exception):
    """Something that the user can put right. `status` is the command's exit status."""

    status = 2


class UsageError(OpgaugeError, ValueError):
    """A bad argument, setting, spec or stored run."""


class ImportFailed(UsageError):
    """A user's function cannot be imported."""


class BackendError(OpgaugeError):
    """A backend is installed but does not start."""

    status = 3


class Unavailable(BackendError):
    """A backend's framework or device is missing."""


class StorageError(OpgaugeError):
    """The results could not be written."""

    status = 3


class Unsupported(Exception):
    """Raised by a backend, with the reason, for a call that its framework lacks."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Says that `name` is no valid `kind`, and offers the nearest one."""
    names = list(valid)
    if near := difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5):
        return f"unknown {kind} {name!r}; did you mean {near[0]!r}?"
    choices = f"choose from {', '.join(names)}" if names else "there are none here"
    return f"unknown {kind} {name!r}; {choices}"


def choose(kind: str, name: object, valid: Iterable[str]) -> str:
    """Returns the valid name that `name` spells, in any letter case."""
    names = {each.lower(): each for each in valid}
    spelled = str(name).strip().lower()
    if spelled not in names:
        raise UsageError(unknown(kind, name, names.values()))
    return names[spelled]


def describe(error: BaseException) -> str:
    """An exception on one short line."""
    message = " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x1f\ud800-\udfff]", " ", str(error)).split())
    if len(message) > 300:
        message = message[:300] + "..."
    return f"{type(error).__name__}: {message}" if message else type(error).__name__

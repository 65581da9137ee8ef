"""The hooks that a plugin may implement. Everything built in uses them too.

A plugin is a module listed in the `opgauge` entry-point group. It is imported by every command,
so it must not import a framework.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pluggy

from opgauge.core.backend import Backend

hookspec = pluggy.HookspecMarker("opgauge")
hookimpl = pluggy.HookimplMarker("opgauge")


@dataclass(frozen=True)
class ReportFormat:
    """A file that is written beside every stored run."""

    filename: str
    render: Callable[[Any], str]
    """Takes the `Results`."""


@hookspec
def opgauge_backends() -> Iterable[Backend]:
    """Offers backends."""
    return ()


@hookspec
def opgauge_ops() -> Iterable[Any]:
    """Offers `Op`s, each with its exact definition."""
    return ()


@hookspec
def opgauge_conventions() -> Iterable[tuple[str, str, Any]]:
    """Offers conventions for any plugin's ops, each as (op, name, `Convention`)."""
    return ()


@hookspec
def opgauge_spec_folders() -> Iterable[Path]:
    """Offers folders that hold `ops/` (specs), `known/` (findings) and `suites/` (benchmarks)."""
    return ()


@hookspec
def opgauge_report_formats() -> Iterable[ReportFormat]:
    """Offers report formats."""
    return ()

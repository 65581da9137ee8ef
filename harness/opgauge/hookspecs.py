"""The hooks that a plugin may implement. Everything built in uses them too.

A plugin is a module listed in the `opgauge` entry-point group. It is imported by every command,
so it must not import a framework.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from opgauge.backend import Backend
    from opgauge.ops.op import Op
    from opgauge.results.results import Results

hookspec = pluggy.HookspecMarker("opgauge")
hookimpl = pluggy.HookimplMarker("opgauge")


@dataclass(frozen=True)
class ReportFormat:
    """A file that is written beside every stored run."""

    filename: str
    render: Callable[["Results"], str]


@hookspec
def opgauge_backends() -> Iterable["Backend"]:
    """Offers backends."""
    return ()


@hookspec
def opgauge_ops() -> Iterable["Op"]:
    """Offers ops, each with its exact definition."""
    return ()


@hookspec
def opgauge_spec_folders() -> Iterable[Path]:
    """Offers folders that hold `ops/` (specs), `known/` (findings) and `suites/` (benchmarks)."""
    return ()


@hookspec
def opgauge_report_formats() -> Iterable[ReportFormat]:
    """Offers report formats."""
    return ()

"""opgauge says whether a loss or activation is right, and how fast it is, in every framework."""

import importlib
from typing import TYPE_CHECKING, Any

from opgauge.core import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from opgauge.adapter import Adapter as Adapter
    from opgauge.cases.exact import exact as exact
    from opgauge.commands.bench.api import bench as bench
    from opgauge.commands.capture.api import capture as capture
    from opgauge.commands.check.api import check as check
    from opgauge.commands.port.api import port as port
    from opgauge.commands.run import run as run
    from opgauge.commands.suite import suite as suite
    from opgauge.commands.sweep.api import sweep as sweep
    from opgauge.core.backend import Backend as Backend
    from opgauge.core.errors import OpgaugeError as OpgaugeError
    from opgauge.core.errors import Unavailable as Unavailable
    from opgauge.core.errors import Unsupported as Unsupported
    from opgauge.core.hookspecs import ReportFormat as ReportFormat
    from opgauge.core.hookspecs import hookimpl as hookimpl
    from opgauge.results.results import Results as Results
    from opgauge.results.store import load as load

# Each name is imported on first use, so that `--help`, pytest and the workers start quickly.
_HOMES = {
    "Adapter": "adapter",
    "Backend": "core.backend",
    "OpgaugeError": "core.errors",
    "ReportFormat": "core.hookspecs",
    "Results": "results.results",
    "Unavailable": "core.errors",
    "Unsupported": "core.errors",
    "bench": "commands.bench.api",
    "capture": "commands.capture.api",
    "check": "commands.check.api",
    "exact": "cases.exact",
    "hookimpl": "core.hookspecs",
    "load": "results.store",
    "port": "commands.port.api",
    "run": "commands.run",
    "suite": "commands.suite",
    "sweep": "commands.sweep.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opgauge' has no attribute {name!r}")
    return getattr(importlib.import_module(f"opgauge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

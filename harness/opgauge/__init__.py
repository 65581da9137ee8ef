"""opgauge says whether a loss or activation is right, and how fast it is, in every framework."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opgauge.adapter import Adapter as Adapter
    from opgauge.backend import Backend as Backend
    from opgauge.checking.api import check as check
    from opgauge.checking.suite import suite as suite
    from opgauge.errors import OpgaugeError as OpgaugeError
    from opgauge.errors import Unavailable as Unavailable
    from opgauge.errors import Unsupported as Unsupported
    from opgauge.hookspecs import ReportFormat as ReportFormat
    from opgauge.hookspecs import hookimpl as hookimpl
    from opgauge.porting.api import port as port
    from opgauge.reference import exact as exact
    from opgauge.results.results import Results as Results
    from opgauge.results.store import load as load
    from opgauge.runner.api import run as run
    from opgauge.sweeping.api import sweep as sweep
    from opgauge.timing.api import bench as bench

__version__ = "0.1.0"

# Each name is imported on first use, so that `--help`, pytest and the workers start quickly.
_HOMES = {
    "Adapter": "adapter",
    "Backend": "backend",
    "OpgaugeError": "errors",
    "ReportFormat": "hookspecs",
    "Results": "results.results",
    "Unavailable": "errors",
    "Unsupported": "errors",
    "bench": "timing.api",
    "check": "checking.api",
    "exact": "reference",
    "hookimpl": "hookspecs",
    "load": "results.store",
    "port": "porting.api",
    "run": "runner.api",
    "suite": "checking.suite",
    "sweep": "sweeping.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opgauge' has no attribute {name!r}")
    return getattr(importlib.import_module(f"opgauge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

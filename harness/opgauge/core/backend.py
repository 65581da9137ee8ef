"""A backend as it is listed: everything that can be said without importing its framework."""

import ctypes
import importlib.util
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from opgauge.core.errors import Unavailable


@dataclass(frozen=True)
class Backend:
    name: str
    adapter: str
    """`module:Class` of its `Adapter`, which is imported only in the worker."""
    requires: tuple[str, ...] = ()
    """The modules that must be importable."""
    install: str = ""
    """The command that installs them."""
    device: str = "cpu"
    mode: str = ""
    default: bool = True
    """Whether a run takes it without being asked."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables for its worker, where the user has not set them. `{cache}` is a lasting folder."""
    conventions: Mapping[str, str] = field(default_factory=dict)
    """By op, the named departure from the mathematics that the framework documents."""
    python: str = ""
    """Another environment's interpreter."""
    cache_variables: tuple[str, ...] = ()
    """Variables that choose its instruction set. Each setting of them has its own `{cache}`."""

    @property
    def framework(self) -> str:
        return self.name.partition("@")[0].partition(":")[0]

    def missing(self) -> str | None:
        """Why it cannot run here, as far as can be told without starting it."""
        if self.python:
            if not shutil.which(os.path.expanduser(self.python)):
                return f"there is no interpreter at {self.python}"
        elif absent := [name for name in self.requires if not importlib.util.find_spec(name)]:
            return self.lacks(absent[0])
        if self.device == "cuda" and not _has_cuda_driver():
            return "there is no CUDA driver on this machine"
        return None

    def required(self) -> "Backend":
        """Itself, unless it is missing."""
        if reason := self.missing():
            raise Unavailable(f"{self.name} is missing: {reason}")
        return self

    def lacks(self, module: str) -> str:
        if self.python:
            return f"{module} is not installed; run: {self.python} -m pip install {module}"
        return f"{module} is not installed; run: {self.install or f'pip install {module}'}"


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True

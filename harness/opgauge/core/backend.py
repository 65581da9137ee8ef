"""A backend as it is listed: everything that can be said without importing its framework."""

import ctypes
import importlib.util
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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
    pinned: Mapping[str, str] = field(default_factory=dict)
    """Variables for its worker that win over the user's, as those that keep it off a GPU."""
    driver: str = ""
    """A shared library without which there is no such device, so that no worker need be started."""
    devices: str = ""
    """A regular expression for the other devices, such as `cuda:1`, that its adapter takes."""

    @property
    def framework(self) -> str:
        return self.name.partition("@")[0].partition(":")[0]

    @property
    def device_kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def is_on_cpu(self) -> bool:
        return self.device == "cpu"

    def on(self, device: str) -> "Backend":
        """The same on another of its `devices`."""
        name = self.name.replace(f":{self.device}", f":{device}", 1)
        driver = self.driver if device.partition(":")[0] == self.device_kind else ""
        return replace(self, name=name, device=device, default=False, driver=driver)

    def missing(self) -> str | None:
        """Why it cannot run here, as far as can be told without starting it."""
        if self.python:
            if not shutil.which(os.path.expanduser(self.python)):
                return f"there is no interpreter at {self.python}"
        elif absent := [name for name in self.requires if not importlib.util.find_spec(name)]:
            return self.lacks(absent[0])
        if self.driver and not _loads(self.driver):
            return f"there is no {self.device_kind.upper()} driver on this machine"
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


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True

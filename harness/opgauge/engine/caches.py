"""The folder in which a backend keeps compiled programs between runs."""

import hashlib
import os
import platform
import re
from functools import cache
from pathlib import Path

from platformdirs import user_cache_dir

from opgauge.core.backend import Backend


def worker_environment(backend: Backend) -> dict[str, str]:
    """The user's variables win over a backend's, but for pinned ones and caches."""
    variables = backend.environment.items()
    caches = {k: v.replace("{cache}", _folder(backend)) for k, v in variables if "{cache}" in v}
    return {**backend.environment, **os.environ, **backend.pinned, **caches}


def _folder(backend: Backend) -> str:
    """One for each instruction set, as a program built for another may compute nonsense."""
    chosen = [os.environ.get(name) for name in backend.cache_variables]
    digest = hashlib.sha256(repr((_instructions(), chosen)).encode()).hexdigest()
    return str(Path(os.environ.get("OPGAUGE_CACHE") or user_cache_dir("opgauge"), digest[:12]))


@cache
def _instructions() -> list[str]:
    cpus = Path("/proc/cpuinfo")
    if not cpus.exists():
        return [platform.machine(), platform.processor(), platform.node()]
    return sorted(set(re.findall(r"^(?:flags|Features)\s*:(.*)", cpus.read_text(), re.MULTILINE)))

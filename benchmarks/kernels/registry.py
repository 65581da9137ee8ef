"""The record of a kernel, the decorators that label one, and the loader."""

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Kernel:
    """One implementation. `fault` is None if it is sound; `options` are keywords for `check`."""

    name: str
    op: str
    framework: str
    function: Callable[..., Any]
    fault: str | None
    options: dict[str, Any]


_KERNELS: dict[str, dict[str, Kernel]] = defaultdict(dict)
"""By package and name."""


def faulty(op: str, fault: str, **options: Any) -> Callable[[Function], Function]:
    """Label a function as an implementation of `op` that has the given fault."""
    return _labeller(op, fault, options)


def sound(op: str, **options: Any) -> Callable[[Function], Function]:
    """Label a function as a right implementation of `op`."""
    return _labeller(op, None, options)


def load(package: str = "kernels") -> list[Kernel]:
    """The kernels of a package. Each of its modules' names starts with a framework."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if not module.ispkg:
            importlib.import_module(f"{package}.{module.name}")
    return list(_KERNELS[package].values())


def _labeller(
    op: str, fault: str | None, options: dict[str, Any]
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        package, _, module = function.__module__.rpartition(".")
        framework = module.partition("_")[0]
        name = f"{framework}.{function.__name__}"
        if name in _KERNELS[package]:
            raise ValueError(f"two kernels are named {name}")
        _KERNELS[package][name] = Kernel(name, op, framework, function, fault, options)
        return function

    return register

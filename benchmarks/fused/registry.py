"""A fused function with its reference, and the labelled kernels that implement it."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Kernel:
    """One implementation. `fault` is None if it is sound; `options` are keywords for `check`."""

    name: str
    function: Callable[..., Any]
    reference: Callable[..., Any]
    fault: str | None
    options: dict[str, Any]


@dataclass
class Fused:
    name: str
    reference: Callable[..., Any]
    inputs: dict[str, str]
    sizes: dict[str, list[int]] = field(default_factory=dict)
    kernels: list[Kernel] = field(default_factory=list)

    def faulty(self, fault: str | None, **options: Any) -> Callable[[Any], Any]:
        def register(function: Any) -> Any:
            name = f"{self.name}.{function.__name__}"
            given = {"inputs": self.inputs, "sizes": self.sizes, **options}
            self.kernels.append(Kernel(name, function, self.reference, fault, given))
            return function

        return register

    def sound(self, **options: Any) -> Callable[[Any], Any]:
        return self.faulty(None, **options)


def load(package: str) -> list[Kernel]:
    """The kernels of every `Fused` in a package's modules."""
    kernels = {}
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
        module = importlib.import_module(f"{package}.{found.name}")
        for fused in vars(module).values():
            if isinstance(fused, Fused):
                kernels |= {kernel.name: kernel for kernel in fused.kernels}
    return list(kernels.values())

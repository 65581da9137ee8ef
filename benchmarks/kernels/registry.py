"""The record of a kernel, the decorators that label one, and the loader."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# A module's name starts with its framework.
MODULES = (
    "torch_activations",
    "torch_softmax",
    "torch_regression",
    "torch_binary",
    "torch_classes",
    "torch_smooth",
    "jax_kernels",
    "tensorflow_kernels",
    "numpy_kernels",
)


@dataclass(frozen=True)
class Kernel:
    """One implementation. `fault` is None if it is sound; `options` are keywords for `check`."""

    name: str
    op: str
    framework: str
    function: Callable[..., Any]
    fault: str | None
    options: dict[str, Any]


_KERNELS: dict[str, Kernel] = {}


def faulty(op: str, fault: str, **options: Any) -> Callable[[Function], Function]:
    """Label a function as an implementation of `op` that has the given fault."""
    return _labeller(op, fault, options)


def sound(op: str, **options: Any) -> Callable[[Function], Function]:
    """Label a function as a right implementation of `op`."""
    return _labeller(op, None, options)


def load() -> list[Kernel]:
    """Import every framework's kernels and return them all."""
    for module in MODULES:
        importlib.import_module(f".{module}", __package__)
    return list(_KERNELS.values())


def _labeller(
    op: str, fault: str | None, options: dict[str, Any]
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        framework = function.__module__.rpartition(".")[2].partition("_")[0]
        name = f"{framework}.{function.__name__}"
        if name in _KERNELS:
            raise ValueError(f"two kernels are named {name}")
        _KERNELS[name] = Kernel(name, op, framework, function, fault, options)
        return function

    return register

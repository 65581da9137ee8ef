"""What a backend can tell of a user's reference. This runs in the worker."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from opgauge.core.arrays import Array
from opgauge.core.errors import OpgaugeError, UsageError, describe
from opgauge.core.quantities import Quantity
from opgauge.worker.call import Call

if TYPE_CHECKING:
    from opgauge.adapter import Function
    from opgauge.worker.host import Host

MOST_ELEMENTS = 2**24
"""In the inputs and all results of a forward pass. Simulating each takes some 60 bytes, or 1 GB."""
_NONE = np.empty(0)


class TooLarge(UsageError):
    def __init__(self, message: str = "the reference would need over 1 GB") -> None:
        super().__init__(message)


class Raised(UsageError):
    """The reference has raised, which may only mean that it does not take these inputs."""


@dataclass
class Survey:
    """Of one forward pass in float64."""

    outputs: dict[str, Array]
    dtypes: dict[str, str]
    """That the outputs would have had."""
    differentiable: list[str]
    """The outputs that have a gradient."""
    reached: list[str]
    """The tensors that get one."""
    draws: bool = False
    """Whether it has drawn random numbers."""


class Simulated(NamedTuple):
    value: Array
    deviation: Array = _NONE
    """The root mean square of each element's errors, over the runs."""
    largest: Array = _NONE
    """Each element's largest error in any run."""
    judged: Array = _NONE


@dataclass
class Simulation:
    results: dict[Quantity, list[Simulated]]
    """An output has one, and a derivative one for each backward pass."""
    has_branches: bool = False
    """Whether a small error could make a result jump."""
    has_masks: bool = False
    """Whether an output holds infinities that were put there, and so are judged."""


def output_names(count: int) -> list[str]:
    return ["value"] if count == 1 else [str(position) for position in range(count)]


def parameters(host: "Host") -> dict[str, tuple[Array, bool]] | None:
    return host.adapter.parameters(host.op_function("", native=False))


def survey(host: "Host", call: Call) -> Survey:
    with _reference(host, call) as function:
        return host.adapter.survey(function, call)


def simulate(host: "Host", call: Call, runs: int, bold_runs: int) -> Simulation:
    with _reference(host, call) as function:
        return host.adapter.simulate(function, call, runs, bold_runs)


@contextmanager
def _reference(host: "Host", call: Call) -> Iterator["Function"]:
    try:
        with host.scope(call.dtype):
            yield host.chain(call.steps, tuple(call.tensors), native=False)
    except OpgaugeError:
        raise
    except (Exception, SystemExit) as error:
        is_foreign = re.search(r"\bWide\b|subclass|ScriptModule|numpy", str(error))
        hint = "; a reference must be plain torch" if is_foreign else ""
        raise Raised(f"the reference raises {describe(error)}{hint}") from None

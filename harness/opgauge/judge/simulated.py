"""Truths from a user's reference. Each budget is twelve deviations of simulated rounding."""

import hashlib
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from opgauge.core.arrays import Array, Shape, is_discrete
from opgauge.core.formats import FORMATS, Format, Precision
from opgauge.core.quantities import Quantity
from opgauge.judge.truth import Truth, lost_in_underflow
from opgauge.ops.answer import Undefined
from opgauge.ops.reference import Reference
from opgauge.worker import simulation
from opgauge.worker.call import Call
from opgauge.worker.simulation import Raised, Simulated, TooLarge

T = TypeVar("T")
DEVIATIONS = 12
_ACCURATE = 2 / 3
"""Of the budget."""
_PAST_A_JUMP = 1.25
"""Of the largest error of any run, which may have taken another branch."""
_RUNS = ((6, 0), (18, 12), (54, 36))
"""Plain and bold ones, at each stage. Few runs may make a deviation too small by chance."""
_BEYOND_CHANCE = (10, 3)
"""Of the budget, at each stage but the last. Under one deviation in a million is so far out."""
_LARGEST = 1e300


class Simulations(NamedTuple):
    truths: dict[Quantity, list[Truth]]
    has_branches: bool


def is_in_doubt(stage: int, has_branches: bool, budget_used: float, share_wrong: float) -> bool:
    """A branch that flips too rarely to have been seen may explain any error, but few of them."""
    if stage == len(_BEYOND_CHANCE) or budget_used == math.inf:
        return False
    may_have_flipped = has_branches and (stage == 0 or share_wrong < 1 / 4)
    return budget_used < _BEYOND_CHANCE[stage] or may_have_flipped


def upstream_shapes(op: Reference, call: Call) -> dict[str, Shape]:
    def shapes() -> dict[str, Shape]:
        outputs = op.ask(simulation.survey, call).outputs
        return {name: a.shape for name, a in outputs.items() if op.outputs[name].gradient}

    return _recalled(op, ("shapes", _digest(call.tensors.values())), shapes)


def simulations(op: Reference, call: Call, precision: Precision, stage: int) -> Simulations:
    def simulate() -> Simulations:
        found = op.ask(simulation.simulate, call, *_RUNS[stage])
        truths = {
            quantity: [_truth(e, precision.storage(quantity.name), precision) for e in each]
            for quantity, each in found.results.items()
        }
        return Simulations(truths, found.has_branches)

    given = [call.tensors, *call.upstreams, call.directions]
    digest = _digest(array for arrays in given for array in arrays.values())
    return _recalled(op, ("truths", call.dtype, stage, *map(tuple, given), digest), simulate)


def _digest(arrays: Iterable[Array]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.digest()


def _recalled(op: Reference, key: tuple[Any, ...], compute: Callable[[], T]) -> T:
    try:
        return op.recalled(key, compute)
    except (Raised, TooLarge) as reason:
        raise Undefined(str(reason)) from None


def _truth(simulated: Simulated, storage: Format, precision: Precision) -> Truth:
    computation, discrete = precision.computation, is_discrete(simulated.value)
    if discrete:
        storage = computation = FORMATS["float64"]
    value = simulated.value.astype(np.float64, copy=False).ravel()
    last_rounding = computation.eps / math.sqrt(12) * np.abs(value)
    deviation = np.hypot(0 if discrete else simulated.deviation.ravel(), last_rounding)
    budget = np.maximum(DEVIATIONS * deviation, _PAST_A_JUMP * simulated.largest.ravel())
    accurate = budget * _ACCURATE
    besides: Array | float = lost_in_underflow(computation)
    if not storage.holds(computation):  # the result is rounded once more, to be stored
        besides += storage.ulp(value) / 2 + storage.smallest_normal * storage.may_flush
    is_plain = bool(np.abs(value).max(initial=0) <= storage.max)
    judged = None if is_plain or np.isfinite(value).all() else np.isfinite(value)
    # Even an infinite budget must not let a NaN pass.
    budget, accurate = (np.fmin(bound + besides, _LARGEST) for bound in (budget, accurate))
    return Truth(
        storage,
        discrete,
        simulated.value.shape,
        value,
        None,
        accurate=accurate,
        budget=budget,
        hardware=np.broadcast_to(besides, value.shape),
        kink=None,
        judged=judged,
        is_plain=is_plain,
    )

"""Truths from a user's reference. Each budget is twelve deviations of simulated rounding."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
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
_PAST_A_JUMP = 1.25
"""Of the largest error of any run, which may have taken another branch."""
_RUNS = ((6, 0), (18, 12), (54, 36))
"""Plain and bold ones, at each stage. Few runs may make a deviation too small by chance."""
_BEYOND_CHANCE = {False: (10, 3), True: (3, 1.5)}
"""Of the budget, at each stage but the last; by whether much of the result is wrong."""
_MOST_GAIN = 1e4
"""Of one tensor. Past this, its elements are masks."""
_LARGEST = 1e300


class Simulations(NamedTuple):
    truths: dict[Quantity, list[Truth]]
    has_branches: bool = False
    has_masks: bool = False

    def leave_doubt(self, stage: int, budget_used: float, share_wrong: float) -> bool:
        """A branch that flips too rarely to have been seen may explain any error, but few."""
        if stage == len(_RUNS) - 1 or (budget_used == math.inf and not self.has_masks):
            return False
        is_widespread = share_wrong >= 1 / 4
        may_have_flipped = self.has_branches and not (stage and is_widespread)
        return budget_used < _BEYOND_CHANCE[is_widespread][stage] or may_have_flipped


def upstream_shapes(op: Reference, call: Call) -> dict[str, Shape]:
    def shapes() -> dict[str, Shape]:
        outputs = op.ask(simulation.survey, call).outputs
        return {name: a.shape for name, a in outputs.items() if op.outputs[name].gradient}

    return _recalled(op, ("shapes", _digest(call.tensors.values())), shapes)


def simulations(op: Reference, call: Call, precision: Precision, stage: int) -> Simulations:
    def simulate() -> Simulations:
        found = op.ask(simulation.simulate, call, *_RUNS[stage])
        gain = _gain([call.tensors, *call.upstreams[:1], call.directions])
        truths = {
            quantity: [_truth(e, precision.storage(quantity.name), precision, gain) for e in each]
            for quantity, each in found.results.items()
        }
        return Simulations(truths, found.has_branches, found.has_masks)

    given = [call.tensors, *call.upstreams, call.directions]
    digest = _digest(array for arrays in given for array in arrays.values())
    return _recalled(op, ("truths", call.dtype, stage, *map(tuple, given), digest), simulate)


def _gain(given: Iterable[Mapping[str, Array]]) -> float:
    """In another order, a product may underflow before any of these multiplies it."""
    floats = (array for arrays in given for array in arrays.values() if not is_discrete(array))
    sizes = (np.fmax.reduce(np.abs(a.astype(np.float32)), None, initial=1) for a in floats)
    return math.prod(min(float(size), _MOST_GAIN) for size in sizes)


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


def _truth(simulated: Simulated, storage: Format, precision: Precision, gain: float) -> Truth:
    computation, discrete = precision.computation, is_discrete(simulated.value)
    if discrete:
        storage = computation = FORMATS["float64"]
    value = simulated.value.astype(np.float64, copy=False).ravel()
    last_rounding = computation.eps / math.sqrt(12) * np.abs(value)
    deviation = np.hypot(0 if discrete else simulated.deviation.ravel(), last_rounding)
    budget = np.maximum(DEVIATIONS * deviation, _PAST_A_JUMP * simulated.largest.ravel())
    besides: Array | float = lost_in_underflow(computation)
    besides *= gain if computation.may_flush else 1  # float16's subnormals are not negligible
    if not storage.holds(computation):  # the result is rounded once more, to be stored
        besides += storage.ulp(value) / 2 + storage.smallest_normal * storage.may_flush
    judged = None if simulated.judged.all() else simulated.judged.ravel()
    is_plain = judged is None and bool(np.abs(value).max(initial=0) <= storage.max)
    budget = np.fmin(budget + besides, _LARGEST)  # an infinite one would let a NaN pass
    return Truth(
        storage,
        discrete,
        simulated.value.shape,
        value,
        None,
        accurate=budget,
        budget=budget,
        hardware=np.broadcast_to(besides, value.shape),
        kink=None,
        judged=judged,
        is_plain=is_plain,
    )

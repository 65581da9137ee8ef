"""How far simulated rounding moves each of a reference's results."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from opgauge.adapter import Function
from opgauge.core.arrays import Array, is_discrete
from opgauge.core.errors import UsageError, describe
from opgauge.core.quantities import Quantity
from opgauge.worker.call import Call
from opgauge.worker.simulation import Simulated, Simulation
from opgauge_backends.torch.simulation import rules
from opgauge_backends.torch.simulation.noise import Input, Noise
from opgauge_backends.torch.simulation.opening import Opening
from opgauge_backends.torch.simulation.runs import Run, fetched
from opgauge_backends.torch.simulation.tape import Step, Tape, tensors_in

_BOLD = 3.0
"""Runs with so much more noise look for branches that a kernel's own errors could flip."""
_IN_FLOAT64 = 2.0**10
"""Noise of half an epsilon would itself be rounded away, so it is scaled up, and back."""


def simulation(
    function: Function, call: Call, device: str, runs: int, bold_runs: int
) -> Simulation:
    run = Run(function, call, device)
    quantities, tensors = zip(*run.results(), strict=True)
    run.tape.close(tensors := run.numbers(tensors))
    tape, inputs, truths = run.tape, run.inputs, list(map(fetched, tensors))
    del run, tensors  # and with them all that autograd has saved
    found = Simulation({})
    if not runs:
        found.results = {q: [Simulated(t)] for q, t in zip(quantities, truths, strict=True)}
        return found

    is_infinite = [
        not q.order and np.isinf(t).any() for q, t in zip(quantities, truths, strict=True)
    ]
    found.has_masks = any(is_infinite) and not _overflows(tape, inputs)
    selects = bool(bold_runs) and any(rules.selects(step.function) for step in tape.steps)
    on_trial = getattr(torch, call.dtype)
    opening = Opening(inputs, on_trial if on_trial.itemsize > 1 else torch.bfloat16, Noise())
    try:
        with torch.no_grad():
            opening.tape.close(calm := tape.replay(inputs, opening.written))
            spreads = [_Spread(tensor, found.has_masks) for tensor in calm]
            found.has_branches = opening.has_branches
            for results, is_bold in _noisy(opening, inputs, runs, bold_runs, selects):
                for spread, result in zip(spreads, results, strict=True):
                    spread.add(result, is_bold)
    except (RuntimeError, TypeError, IndexError) as error:  # no fault of the reference's inputs
        raise UsageError(
            f"the reference's rounding cannot be simulated: {describe(error)}"
        ) from None

    scale = _scale(opening)
    for quantity, truth, spread in zip(quantities, truths, spreads, strict=True):
        deviation = fetched(spread.squares.div_(runs).sqrt_().div_(scale))
        largest = fetched(spread.largest.div_(scale))
        if selects and quantity.name in call.tensors and truth.size > 1:
            largest = _shared_by_ties(largest, call.tensors[quantity.name].astype(float))
            largest = _shared_in_flat_rows(largest, truth)
        judged = _judged(quantity, truth, largest, found.has_masks)
        found.results.setdefault(quantity, []).append(Simulated(truth, deviation, largest, judged))
    return found


def _scale(opening: Opening) -> float:
    return _IN_FLOAT64 if opening.accumulator == torch.float64 else 1.0


def _noisy(
    opening: Opening, inputs: Sequence[Any], runs: int, bold_runs: int, selects: bool
) -> Iterator[tuple[list[Any], bool]]:
    """The results of each run, and whether it was a bold one."""
    noise, sources = opening.noise, list(map(Input, inputs))
    for seed in range(runs + bold_runs * opening.has_branches):
        is_bold = seed >= runs
        noise.start(seed, _scale(opening) * (_BOLD if is_bold else 1), shuffles=is_bold and selects)
        noisy = [each.noisy(noise, opening.eps, breaks_ties=seed % 2 == 1) for each in sources]
        try:
            yield opening.tape.replay(noisy), is_bold
        except (IndexError, RuntimeError) as error:
            if "out of" not in str(error):  # noise may carry a computed index out of its range
                raise


def _overflows(tape: Tape, inputs: Sequence[Any]) -> bool:
    """Whether arithmetic makes an infinity of finite numbers, as in log(0). A mask is no such."""
    verdicts = []

    def has_infinity(value: Any) -> bool:
        return any(bool(tensor.isinf().any()) for tensor in tensors_in(value))

    def watched(step: Step, args: Any, kwargs: Any) -> Any:
        is_given = has_infinity(args) or any(isinstance(a, float) and math.isinf(a) for a in args)
        result = step.function(*args, **kwargs)
        if not (is_given or rules.is_exact(step.function, args, kwargs)):
            verdicts.append(has_infinity(result))
        return result

    tape.replay(inputs, watched)
    return any(verdicts)


def _judged(quantity: Quantity, truth: Array, largest: Array, has_masks: bool) -> Array:
    """An index or a mask that noise can flip may be anything."""
    if is_discrete(truth):
        return largest == 0
    is_due = ~np.isnan(truth) if has_masks and not quantity.order else np.isfinite(truth)
    return is_due & (largest < np.inf) if has_masks else is_due


def _shared_by_ties(largest: Array, inputs: Array) -> Array:
    """A maximum may be at any of a row's equal elements, and few runs cannot try them all."""
    order = inputs.argsort(-1)
    is_first = np.diff(np.take_along_axis(inputs, order, -1), prepend=np.nan).ravel() != 0
    ordered = np.take_along_axis(largest, order, -1).ravel()
    most = np.maximum.reduceat(ordered, is_first.nonzero()[0])
    shared = np.empty_like(largest)
    np.put_along_axis(shared, order, most[is_first.cumsum() - 1].reshape(largest.shape), -1)
    return shared


def _shared_in_flat_rows(largest: Array, truth: Array) -> Array:
    """Rounding can tie a whole row. The gradient has then jumped to much of it, in some run."""
    has_jumped = largest > np.abs(truth).max(-1, keepdims=True) / 2
    is_flat = has_jumped.sum(-1, keepdims=True) >= max(8, truth.shape[-1] / 4)
    return np.where(is_flat, largest.max(-1, keepdims=True), largest)


class _Spread:
    """How far one result has moved. A run that makes it NaN says nothing, and counts as 0."""

    def __init__(self, calm: Any, has_masks: bool) -> None:
        self._calm, self._infinity = calm.double(), math.inf if has_masks else 0
        self.squares, self.largest = torch.zeros_like(self._calm), torch.zeros_like(self._calm)

    def add(self, noisy: Any, is_bold: bool) -> None:
        distance = (noisy.double() - self._calm).abs_().nan_to_num_(0, self._infinity)
        torch.maximum(self.largest, distance, out=self.largest)
        if not is_bold:
            self.squares.addcmul_(distance, distance)

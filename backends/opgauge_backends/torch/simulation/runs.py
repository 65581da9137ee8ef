"""The truth of a reference, and how far simulated rounding moves it."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from opgauge.adapter import Function
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError, describe
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.worker.call import Call
from opgauge.worker.simulation import MOST_ELEMENTS, Simulated, Simulation, Survey, output_names
from opgauge_backends.torch.simulation import rules
from opgauge_backends.torch.simulation.noise import Input, Noise
from opgauge_backends.torch.simulation.opening import Opening
from opgauge_backends.torch.simulation.tape import Tape
from opgauge_backends.torch.simulation.widening import Wide, Widening

_NONE = np.zeros(())
_BOLD = 3.0
"""Runs with so much more noise look for branches that a kernel's own errors could flip."""
_IN_FLOAT64 = 2.0**10
"""Noise of half an epsilon would itself be rounded away, so it is scaled up, and back."""


class Run:
    """The reference's forward pass in float64, and then any backward passes."""

    def __init__(self, function: Function, call: Call, device: str) -> None:
        self.call, self._device = call, device
        self.inputs = [self._placed(array) for array in call.tensors.values()]
        self.tape = Tape(self.inputs)
        self._mode = Widening(self.tape, MOST_ELEMENTS)
        self.numbers = self._mode.widened
        tensors = dict(zip(call.tensors, self.inputs, strict=True))
        for name, array in call.tensors.items():
            if tensors[name].is_floating_point():
                tensors[name] = Wide(tensors[name], getattr(torch, array.dtype.name))
        self.leaves = {name: tensors[name].requires_grad_() for name in call.differentiate}
        with self._widened():
            result = function(*(tensor.clone() for tensor in tensors.values()))  # it may write
        outputs = list(result) if isinstance(result, tuple | list) else [result]
        if strangers := [each for each in outputs or [result] if not torch.is_tensor(each)]:
            kind = type(strangers[0]).__name__
            raise UsageError(f"the reference returns a {kind}, not a tensor or a tuple of them")
        self.outputs = dict(zip(output_names(len(outputs)), outputs, strict=True))

    def _placed(self, array: Array) -> Any:
        is_float = array.dtype.kind not in "iub"
        return torch.from_numpy(array.astype(float if is_float else array.dtype)).to(self._device)

    @contextmanager
    def _widened(self) -> Iterator[None]:
        with ExitStack() as stack:
            if "torch._dynamo" in sys.modules:  # the reference may be compiled
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            yield stack.enter_context(self._mode)

    def survey(self) -> Survey:
        reached, nodes = set(), [output.grad_fn for output in self.outputs.values()]
        while nodes:
            if (node := nodes.pop()) and node not in reached:
                reached.add(node)
                nodes += [source for source, _ in node.next_functions]
        leaves = {id(node.variable) for node in reached if hasattr(node, "variable")}
        return Survey(
            {name: _fetched(self.numbers(output)) for name, output in self.outputs.items()},
            {name: str(y.dtype).removeprefix("torch.") for name, y in self.outputs.items()},
            [name for name, output in self.outputs.items() if output.requires_grad],
            [name for name, leaf in self.leaves.items() if id(leaf) in leaves],
        )

    def results(self) -> Iterator[tuple[Quantity, Any]]:
        yield from ((Quantity(name), output) for name, output in self.outputs.items())
        self._mode.most_elements = math.inf
        directions = self.call.directions
        for upstream in self.call.upstreams:
            given = self._like(self.outputs, upstream)
            for tensor in given.values() if directions else ():
                tensor.requires_grad_()
            gradients = self._gradients(self.outputs, given, self.leaves, bool(directions))
            yield from ((gradient_of(name), tensor) for name, tensor in gradients.items())
            if directions:
                along = self._like(gradients, directions)
                seconds = self._gradients(gradients, along, self.leaves | given, False)
                yield from ((gradient_of(name, 2), tensor) for name, tensor in seconds.items())

    def _like(self, tensors: Mapping[str, Any], arrays: Mapping[str, Array]) -> dict[str, Any]:
        return {name: Wide(self._placed(a), tensors[name].dtype) for name, a in arrays.items()}

    def _gradients(self, outputs: Any, upstreams: Any, leaves: Any, again: bool) -> dict[str, Any]:
        names = [name for name in upstreams if outputs[name].requires_grad]
        with self._widened():
            if not names:
                return {name: torch.zeros_like(leaf) for name, leaf in leaves.items()}
            gradients = torch.autograd.grad(
                [outputs[name] for name in names],
                list(leaves.values()),
                [upstreams[name] for name in names],
                retain_graph=True,
                create_graph=again,
                materialize_grads=True,
            )
        return dict(zip(leaves, gradients, strict=True))


def _fetched(tensor: Any) -> Array:
    return tensor.detach().contiguous().cpu().numpy()


def survey(function: Function, call: Call, device: str) -> Survey:
    devices = [torch.cuda.current_device()] if device == "cuda" else []

    def states() -> list[Any]:
        return [torch.get_rng_state(), *map(torch.cuda.get_rng_state, devices)]

    with torch.random.fork_rng(devices):
        before = states()
        found = Run(function, call, device).survey()
        found.draws = not all(map(torch.equal, before, states()))
    return found


def simulation(
    function: Function, call: Call, device: str, runs: int, bold_runs: int
) -> Simulation:
    run = Run(function, call, device)
    quantities, tensors = zip(*run.results(), strict=True)
    run.tape.close(tensors := run.numbers(tensors))
    tape, inputs, truths = run.tape, run.inputs, list(map(_fetched, tensors))
    del run, tensors  # and with them all that autograd has saved
    errors, has_branches = [(_NONE, _NONE)] * len(truths), False
    if runs:
        try:
            errors, has_branches = _errors(
                tape, inputs, getattr(torch, call.dtype), runs, bold_runs
            )
        except (RuntimeError, TypeError, IndexError) as error:  # no fault of the reference's inputs
            raise UsageError(
                f"the reference's rounding cannot be simulated: {describe(error)}"
            ) from error
    results: dict[Quantity, list[Simulated]] = {}
    has_ties = bold_runs and any(rules.selects(step.function) for step in tape.steps)
    for quantity, truth, (deviation, largest) in zip(quantities, truths, errors, strict=True):
        if has_ties and quantity.name in call.tensors and truth.size > 1:
            largest = _shared_by_ties(largest, call.tensors[quantity.name].astype(float))
        results.setdefault(quantity, []).append(Simulated(truth, deviation, largest))
    return Simulation(results, has_branches)


def _errors(
    tape: Tape, inputs: Sequence[Any], on_trial: Any, runs: int, bold_runs: int
) -> tuple[list[tuple[Array, Array]], bool]:
    """Each result's deviation and largest error, and whether any op branches."""
    on_trial = on_trial if on_trial.itemsize > 1 else torch.bfloat16
    opening = Opening(inputs, on_trial, noise := Noise())
    with torch.no_grad():
        opening.tape.close(calm := tape.replay(inputs, opening.written))
        spreads = [_Spread(tensor) for tensor in calm]
        eps = torch.finfo(opening.accumulator).eps
        scale = _IN_FLOAT64 if on_trial == torch.float64 else 1.0
        sources = list(map(Input, inputs))
        for seed in range(runs + bold_runs * opening.has_branches):
            noise.start(seed, scale * (1 if seed < runs else _BOLD))
            noisy = [each.noisy(noise, eps, breaks_ties=seed % 2 == 1) for each in sources]
            for spread, result in zip(spreads, _replayed(opening.tape, noisy), strict=False):
                spread.add(result, counts=seed < runs)
    errors = [(each.squares.div_(runs).sqrt_(), each.largest) for each in spreads]
    return [(_fetched(a / scale), _fetched(b / scale)) for a, b in errors], opening.has_branches


def _shared_by_ties(largest: Array, inputs: Array) -> Array:
    """A maximum may be at any of a row's equal elements, and few runs cannot try them all."""
    order = inputs.argsort(-1)
    ordered = np.take_along_axis(inputs, order, -1)
    is_first = np.diff(ordered, prepend=np.nan).ravel() != 0
    most = np.maximum.reduceat(
        np.take_along_axis(largest, order, -1).ravel(), is_first.nonzero()[0]
    )
    shared = np.empty_like(largest)
    np.put_along_axis(shared, order, most[is_first.cumsum() - 1].reshape(largest.shape), -1)
    return shared


def _replayed(tape: Tape, inputs: Sequence[Any]) -> list[Any]:
    try:
        return tape.replay(inputs)
    except (IndexError, RuntimeError) as error:
        if "out of" not in str(error):  # noise may carry a computed index out of its range
            raise
        return []


class _Spread:
    """How far one result has moved. A run that makes it NaN says nothing, and counts as 0."""

    def __init__(self, calm: Any) -> None:
        self._calm = calm.double()
        self.squares, self.largest = torch.zeros_like(self._calm), torch.zeros_like(self._calm)

    def add(self, noisy: Any, counts: bool) -> None:
        distance = (noisy.double() - self._calm).nan_to_num_(0, 0, 0).abs_()
        torch.maximum(self.largest, distance, out=self.largest)
        if counts:
            self.squares.addcmul_(distance, distance)

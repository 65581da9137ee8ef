"""A reference in float64: its results, its gradients, and the tape of both."""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from opgauge.adapter import Function
from opgauge.core.arrays import Array, is_discrete
from opgauge.core.errors import UsageError
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.worker.call import Call
from opgauge.worker.simulation import MOST_ELEMENTS, Survey, output_names
from opgauge_backends.torch.simulation.tape import Tape
from opgauge_backends.torch.simulation.widening import Wide, Widening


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
        dtype = array.dtype if is_discrete(array) else np.dtype(np.float64)
        return torch.from_numpy(array.astype(dtype)).to(self._device)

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
            {name: fetched(self.numbers(output)) for name, output in self.outputs.items()},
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


def fetched(tensor: Any) -> Array:
    return tensor.detach().contiguous().cpu().numpy()


def survey(function: Function, call: Call, device: str) -> Survey:
    kind = torch.device(device).type
    devices = [] if kind == "cpu" else [device]

    def states() -> list[Any]:
        return [torch.get_rng_state(), *(getattr(torch, kind).get_rng_state(d) for d in devices)]

    with torch.random.fork_rng(devices, device_type=kind):
        before = states()
        found = Run(function, call, device).survey()
        found.draws = not all(map(torch.equal, before, states()))
    return found

"""Makes an op of a user's reference, by trying it: what it returns, and what depends on what."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgauge.cases.sizes import Sizes
from opgauge.commands.check.fitter import TRIED_IN, Fitter, Tensors
from opgauge.core.arrays import is_discrete
from opgauge.core.errors import UsageError
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.ops.families.kinds import MASKED, families_of
from opgauge.ops.inputs import DIFFERENTIATED, Inputs
from opgauge.ops.reference import Reference
from opgauge.ops.tensors import Tensor
from opgauge.worker import simulation
from opgauge.worker.simulation import Raised, Survey


@dataclass(kw_only=True)
class Surveyor(Fitter):
    gradients: bool | Sequence[str] = True
    order: int = 1

    def op(self, inputs: Inputs, tensors: Tensors, fixed: Collection[str]) -> Reference:
        """Raises `UsageError` if the reference will not do as one."""
        found = self._differentiated(inputs, tensors)
        again = self.survey(inputs, tensors, found.reached)
        pairs = zip(found.outputs.values(), again.outputs.values(), strict=False)
        if found.draws or not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
            raise UsageError(
                "the reference is random, so it has no one answer; put a module in eval mode, "
                "or pass the random numbers in as an input"
            )
        lengths = {
            axis: n
            for name, each in inputs.items()
            for axis, n in zip(each.axes, tensors[name].shape, strict=True)
        }
        outputs = {name: self._output(name, found, lengths) for name in found.outputs}
        lead = next(iter(inputs.values()))
        mixed = self._mixed(inputs, tensors, outputs)
        # Cut short, these would no longer sum to 1.
        whole = [
            e.axes[-1] for e in inputs.values() if e.kind in ("distribution", "log_probabilities")
        ]
        return Reference(
            formula=self.name,
            tensors={name: each.tensor(name in found.reached) for name, each in inputs.items()},
            outputs=outputs,
            elementwise=not mixed and all(o.axes.split() == [*lead.axes] for o in outputs.values()),
            fixed_axes=frozenset([*fixed, *whole]),
            ask=self.subject.worker.ask,
            inputs=inputs,
            parameters=tuple(self.parameters),
            mixed=frozenset(mixed),
            order=self.order,
        )

    def with_families(self, inputs: Inputs, sizes: Sizes, fixed: Collection[str]) -> Reference:
        op = self.op(inputs, self.drawn(inputs, sizes), fixed)

        def is_finite(family: str) -> bool:
            with suppress(Raised):
                results = self._truths(op.inputs, self.drawn(op.inputs, sizes, family), op.outputs)
                # A masked class's own log-probability is -inf.
                masked = {
                    Quantity(k) for k, o in op.outputs.items() if op.mixed & {*o.axes.split()}
                }
                return all(
                    np.all(np.isfinite(array) | ((array == -np.inf) & (quantity in masked)))
                    for quantity, array in results.items()
                )
            return False

        outputs = self.survey(op.inputs, self.drawn(op.inputs, sizes)).outputs.values()
        if not any(np.any(np.nan_to_num(array, posinf=0, neginf=0)) for array in outputs):
            raise UsageError(
                "on ordinary inputs the reference returns only zeros or NaN, so nothing could be "
                "judged; do the kinds in inputs suit it?"
            )
        # A sigmoid's logits are not classes, and are never masked.
        classes = [each.axes[-1] for each in op.inputs.values() if each.tensor(False).masks]
        has_masks = not op.mixed.isdisjoint(classes) and is_finite("masked")
        families = {
            name: family
            for name, family in families_of(op.inputs).items()
            if (has_masks if name in MASKED else name != "all-ignored" or is_finite(name))
        }
        return replace(op, families=families)

    def _wanted(self, inputs: Inputs) -> list[str]:
        if not isinstance(self.gradients, bool):
            named = {name.lower() for name in self.gradients}
            return [k for k, each in inputs.items() if each.is_float and k.lower() in named]
        trained = [name for name, (_, is_trained) in self.parameters.items() if is_trained]
        usual = [k for k, each in inputs.items() if each.kind in DIFFERENTIATED or k in trained]
        return usual if self.gradients else []

    def _differentiated(self, inputs: Inputs, tensors: Tensors) -> Survey:
        """torch raises if it is asked for a gradient that it lacks, as for class weights."""
        wanted, allowed = self._wanted(inputs), []
        with suppress(Raised):
            return self.survey(inputs, tensors, wanted)
        for name in wanted:
            with suppress(Raised):
                allowed += self.survey(inputs, tensors, [name]).reached
        return self.survey(inputs, tensors, allowed)

    def _output(self, name: str, found: Survey, lengths: Mapping[str, int]) -> Tensor:
        """Its axes are told by their lengths. It keeps a dtype that is narrower than float32."""
        array, axes = found.outputs[name], list[str]()
        for position, length in enumerate(array.shape):
            alike = (axis for axis, n in lengths.items() if n == length and axis not in axes)
            axes.append(next(alike, f"{name}#{position}"))
        if is_discrete(array):
            return Tensor(" ".join(axes), "boolean" if array.dtype == bool else "index")
        if (dtype := found.dtypes[name]) not in FORMATS:
            raise UsageError(f"the reference returns {dtype}, which is not judged")
        is_pinned = not FORMATS[dtype].holds(FORMATS[TRIED_IN])
        # Nothing is trained through eight bits, although torch would let it.
        gradient = name in found.differentiable and FORMATS[dtype].bits > 8
        return Tensor(" ".join(axes), gradient=gradient, dtype=dtype if is_pinned else None)

    def _truths(self, inputs: Inputs, tensors: Tensors, outputs: Mapping[str, Tensor]) -> Any:
        found = self._differentiated(inputs, tensors)
        upstream = {
            name: np.random.default_rng(0).normal(size=array.shape)
            for name, array in found.outputs.items()
            if outputs[name].gradient and found.reached
        }
        call = self._call(inputs, tensors, found.reached)
        call = replace(call, upstreams=(upstream,) if upstream else ())
        results = self.subject.worker.ask(simulation.simulate, call, 0, 0).results
        return {quantity: each[0].value for quantity, each in results.items()}

    def _mixed(self, inputs: Inputs, tensors: Tensors, outputs: Mapping[str, Tensor]) -> set[str]:
        """The first tensor's axes, along which a change of one position shows at another."""
        lead, declared = next(iter(inputs.items()))
        if declared.kind not in DIFFERENTIATED:
            return set(declared.axes)
        axes = {Quantity(name): output.axes.split() for name, output in outputs.items()}
        axes[gradient_of(lead)] = list(declared.axes)
        before, mixed = self._truths(inputs, tensors, outputs), set()
        for position, axis in enumerate(declared.axes):
            changed = tensors[lead].copy()
            np.moveaxis(changed, position, 0)[:1] *= 0.75
            after = before
            with suppress(Raised):
                after = self._truths(inputs, tensors | {lead: changed}, outputs)
            for quantity in (q for q in before if axis in axes.get(q, ())):
                along = axes[quantity].index(axis)
                old, new = (np.moveaxis(each[quantity], along, 0)[1:] for each in (before, after))
                if not np.array_equal(old, new, equal_nan=True):
                    mixed.add(axis)
        return mixed

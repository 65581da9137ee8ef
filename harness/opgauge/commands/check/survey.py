"""Makes an op of a user's reference, by trying it: what it returns, and what depends on what."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opgauge.cases.model import checked_shape
from opgauge.cases.sizes import Sizer, Sizes, sizes_text
from opgauge.core.arrays import Array, is_discrete
from opgauge.core.errors import UsageError
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.engine.subjects import Subject
from opgauge.ops.families.draw import Draw
from opgauge.ops.families.kinds import IF_FINITE, MASKED, families_of
from opgauge.ops.inputs import DIFFERENTIATED, PARAMETER, Input, Inputs
from opgauge.ops.reference import Reference
from opgauge.ops.tensors import Tensor
from opgauge.worker import simulation
from opgauge.worker.call import Call, Step
from opgauge.worker.simulation import Raised, Survey, TooLarge

Tensors = dict[str, Array]
_TRIED_IN = "float32"
_MOST_GUESSES = 200


@dataclass
class Surveyor:
    subject: Subject
    name: str
    gradients: bool | Sequence[str] = True
    order: int = 1
    shrunk: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """For the summary: the sizes that were cut, and those that the reference does not take."""

    def __post_init__(self) -> None:
        of_module = self.subject.worker.ask(simulation.parameters)
        self.parameters = of_module or {}
        for name, (array, _) in self.parameters.items():
            try:
                checked_shape(list(array.shape))
            except ValueError as error:
                raise UsageError(f"the reference's parameter {name}: {error}") from None

    def with_parameters(self, inputs: Inputs) -> tuple[dict[str, Input], dict[str, list[int]]]:
        """The inputs and then a module's parameters, and the lengths that those fix.

        An entry of `inputs` that names a parameter gives it axes and a dtype.
        """
        joined = {name: each for name, each in inputs.items() if name not in self.parameters}
        lengths: dict[str, list[int]] = {}
        for name, (array, _) in self.parameters.items():
            unnamed = Input(PARAMETER, tuple(f"{name}#{axis}" for axis in range(array.ndim)))
            joined[name] = replace(inputs.get(name, unnamed), kind=PARAMETER, own=array)
            if len(joined[name].axes) != array.ndim:
                raise UsageError(f"the reference's parameter {name} has shape {list(array.shape)}")
            lengths |= {axis: [n] for axis, n in zip(joined[name].axes, array.shape, strict=True)}
        return joined, lengths

    def drawn(self, inputs: Inputs, sizes: Sizes, family: str = "normal") -> Tensors:
        draw = Draw(np.random.default_rng(0), (), FORMATS[_TRIED_IN], {}, sizes)
        with np.errstate(all="ignore"):
            return families_of(inputs)[family](draw)

    def _call(self, inputs: Inputs, tensors: Tensors, differentiate: Collection[str] = ()) -> Call:
        def stored(name: str) -> Array:
            declared, array = inputs[name], tensors[name]
            if declared.is_float:
                return FORMATS[declared.dtype or _TRIED_IN].round(array)
            return array.astype(bool if declared.kind == "mask" else np.int64)

        step = Step(self.name, tuple(inputs)[1:], parameters=tuple(self.parameters))
        arrays = {name: stored(name) for name in inputs}
        return Call((step,), _TRIED_IN, arrays, differentiate=tuple(differentiate))

    def survey(self, inputs: Inputs, tensors: Tensors, wanted: Collection[str] = ()) -> Survey:
        return self.subject.worker.ask(simulation.survey, self._call(inputs, tensors, wanted))

    def has_room(self, inputs: Inputs, sizes: Sizes) -> bool:
        with suppress(TooLarge):
            return bool(self.survey(inputs, self.drawn(inputs, sizes)))
        return False

    def may_fit(self, inputs: Inputs, sizes: Sizes) -> bool:
        """Whether it has room, unless the reference refuses these sizes anyway."""
        with suppress(Raised):
            return self.has_room(inputs, sizes)
        return True

    def shrunk_to_fit(self, sizer: Sizer, wanted: Sizes) -> Sizes:
        """Raises `Raised` if the reference does not take these sizes."""
        sizes: Sizes | None = wanted
        while sizes:
            if self.has_room(sizer.inputs, sizes):
                if sizes != wanted:
                    self.shrunk.append(f"{sizes_text(wanted)} to {sizes_text(sizes)}")
                return sizes
            sizes = sizer.halved(sizes)
        at = sizes_text(wanted)
        raise TooLarge(f"at {at} the reference needs over 1 GB, even for one row; choose less")

    def fitted(self, sizer: Sizer, wanted: Sizes) -> Sizes | None:
        """An odd size that the reference refuses is left out, unless the user has asked for it."""
        try:
            return self.shrunk_to_fit(sizer, wanted)
        except Raised as reason:
            if all(wanted[axis] == sizer.usual[axis] for axis in sizer.allowed):
                self.refused.append(sizes_text(wanted))
                return None
            raise UsageError(f"at {sizes_text(wanted)}, {reason}") from None

    def settled(self, sizer: Sizer) -> tuple[Sizer, Sizes]:
        """With the usual sizes. A module's parameters may fix axes that the user has left free."""
        first = None
        for guess in itertools.islice(self._guesses(sizer), _MOST_GUESSES):
            try:
                return guess, self.shrunk_to_fit(guess, guess.usual)
            except Raised as reason:
                first = first or reason
        hint = "; if it takes only some sizes, name them in sizes" if sizer.free else ""
        raise UsageError(f"at {sizes_text(sizer.usual) or 'these sizes'}, {first}{hint}")

    def _guesses(self, sizer: Sizer) -> Iterator[Sizer]:
        """The fewest axes first, and of those the last."""
        lengths = sorted({n for array, _ in self.parameters.values() for n in array.shape} - {1})
        for name, each in sizer.inputs.items():
            is_loose = all(each.into not in other.axes for other in sizer.inputs.values())
            if each.into in sizer.free and is_loose and self.parameters:
                raise UsageError(
                    f"give the length of {each.into}, which {name} points into, in sizes"
                )
        for count in range(len(sizer.free) + 1):
            for axes in itertools.combinations(sizer.free[::-1], count):
                for chosen in itertools.product(lengths, repeat=count):
                    fixed = {axis: [n] for axis, n in zip(axes, chosen, strict=True)}
                    yield replace(sizer, allowed={**sizer.allowed, **fixed})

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
                return all(np.isfinite(array).all() for array in results.values())
            return False

        outputs = self.survey(op.inputs, self.drawn(op.inputs, sizes)).outputs.values()
        if not any(np.any(np.nan_to_num(array, posinf=0, neginf=0)) for array in outputs):
            raise UsageError(
                "on ordinary inputs the reference returns only zeros or NaN, so nothing could be "
                "judged; do the kinds in inputs suit it?"
            )
        # A sigmoid's logits are not classes, and are never masked.
        masked = [each.axes[-1] for each in op.inputs.values() if each.tensor(False).masks]
        has_classes = not op.mixed.isdisjoint(masked)
        families = {
            name: family
            for name, family in families_of(op.inputs).items()
            if name not in IF_FINITE or ((has_classes or name not in MASKED) and is_finite(name))
        }
        return replace(op, families=families)

    def _wanted(self, inputs: Inputs) -> list[str]:
        if not isinstance(self.gradients, bool):
            named = {name.lower() for name in self.gradients}
            return [k for k, each in inputs.items() if each.is_float and k.lower() in named]
        trained = [name for name, (_, is_trained) in self.parameters.items() if is_trained]
        usual = [k for k, each in inputs.items() if each.kind in DIFFERENTIATED or k in trained]
        return usual * self.gradients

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
        is_pinned = not FORMATS[dtype].holds(FORMATS[_TRIED_IN])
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
                old, new = (np.delete(each[quantity], 0, along) for each in (before, after))
                if not np.array_equal(old, new, equal_nan=True):
                    mixed.add(axis)
        return mixed

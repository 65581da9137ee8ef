"""Calls a user's reference, to find the sizes that it takes and has room for."""

import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from opgauge.cases.model import checked_shape
from opgauge.cases.sizes import Sizer, Sizes, sizes_text
from opgauge.core.arrays import Array
from opgauge.core.errors import UsageError
from opgauge.core.formats import FORMATS
from opgauge.engine.subjects import Subject
from opgauge.ops.families.draw import Draw
from opgauge.ops.families.kinds import families_of
from opgauge.ops.inputs import PARAMETER, Input, Inputs
from opgauge.worker import simulation
from opgauge.worker.call import Call, Step
from opgauge.worker.simulation import Raised, Survey, TooLarge

Tensors = dict[str, Array]
TRIED_IN = "float32"
_MOST_GUESSES = 200
_DIVISIBLE = ([66, 2, 128, 4098], [384, 128, 4224])
"""For an axis that the reference splits in two, or into groups."""


@dataclass
class Fitter:
    subject: Subject
    name: str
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
        draw = Draw(np.random.default_rng(0), (), FORMATS[TRIED_IN], {}, sizes)
        with np.errstate(all="ignore"):
            return families_of(inputs)[family](draw)

    def _call(self, inputs: Inputs, tensors: Tensors, differentiate: Collection[str] = ()) -> Call:
        def stored(name: str) -> Array:
            declared, array = inputs[name], tensors[name]
            if declared.is_float:
                return FORMATS[declared.dtype or TRIED_IN].round(array)
            return array.astype(bool if declared.kind == "mask" else declared.integers)

        step = Step(self.name, tuple(inputs)[1:], parameters=tuple(self.parameters))
        arrays = {name: stored(name) for name in inputs}
        return Call((step,), TRIED_IN, arrays, differentiate=tuple(differentiate))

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

    def fitted(self, sizer: Sizer, given: Collection[str], wanted: Sizes) -> Sizes | None:
        """An odd size that the reference refuses is left out, unless the user has asked for it."""
        try:
            return self.shrunk_to_fit(sizer, wanted)
        except Raised as reason:
            if all(wanted[axis] == sizer.usual[axis] for axis in given):
                self.refused.append(sizes_text(wanted))
                return None
            raise UsageError(f"at {sizes_text(wanted)}, {reason}") from None

    def settled(self, sizer: Sizer) -> tuple[Sizer, Sizes]:
        """With the usual sizes. Parameters or a split may fix axes that the user has left free."""
        first = None
        for guess in itertools.islice(self._guesses(sizer), _MOST_GUESSES):
            try:
                return guess, self.shrunk_to_fit(guess, guess.usual)
            except Raised as reason:
                first = first or reason
        is_of_size = re.search("size|shape|dim|Assertion|ValueError", str(first))
        hint = "; if it takes only some sizes, name them in sizes" if is_of_size else ""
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
        choices = [*([n] for n in lengths), *_DIVISIBLE]
        for count in range(len(sizer.free) + 1):
            for axes in itertools.combinations(sizer.free[::-1], count):
                for chosen in itertools.product(choices, repeat=count):
                    fixed = dict(zip(axes, chosen, strict=True))
                    yield replace(sizer, allowed={**sizer.allowed, **fixed})

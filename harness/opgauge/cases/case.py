"""A case: one op, its parameters, and the recipe for its tensors."""

import hashlib
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from opgauge.cases.model import CaseSpec, Source
from opgauge.cases.sources import materialise
from opgauge.core.arrays import Array, Shape, is_discrete, shape_text, shortened
from opgauge.core.formats import DEFAULT_DTYPES, FORMATS, Format, Precision
from opgauge.core.usage import Usage
from opgauge.ops.families.draw import Draw
from opgauge.ops.op import Op


@dataclass(frozen=True)
class Case:
    op: Op
    name: str
    spec: CaseSpec
    """The entry that it comes from, which a grid shares among its cases."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """Those that the spec states."""
    sources: Mapping[str, Source | str] = field(default_factory=dict)
    """By tensor: its values, or the name of the op's way to draw it."""
    family: str | None = None
    shape: Shape | None = None
    layout: str = "contiguous"
    dtypes: tuple[str, ...] = DEFAULT_DTYPES
    file: Path = Path()
    shipped: bool = False
    is_users: bool = False
    """Whether it comes from a user's own spec."""
    is_pattern: bool = False
    usage: Usage = field(default_factory=Usage)
    gradients: Collection[str] | None = None
    """The tensors whose gradients a user has asked for by name."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """Of every axis of a reference's tensors."""
    integers: Mapping[str, str] = field(default_factory=dict)
    """The dtypes of index tensors, where that is not int64."""
    drawn_as: str = ""
    """A name under which several cases draw the same numbers, and so share a truth."""

    def rng(self, seed: int, purpose: str) -> np.random.Generator:
        """Depends on the seed and the case alone, so that filters and order change nothing."""
        whose = self.drawn_as or f"{self.op.name}\0{self.name}"
        digest = hashlib.sha256(f"{seed}\0{whose}\0{purpose}".encode()).digest()
        return np.random.default_rng(int.from_bytes(digest[:16]))

    def unrounded(self, seed: int, format: Format) -> dict[str, Array]:
        """The tensors in float64. A family draws them to suit `format`."""
        arrays: dict[str, Array] = {}
        with np.errstate(all="ignore"):
            if self.family:
                rng = self.rng(seed, "family")
                draw = Draw(rng, self.shape or (), format, self.params, self.sizes)
                arrays = self.op.families[self.family](draw)
            for name in self.op.tensors:
                source = self.sources.get(name)
                if isinstance(source, Source):
                    arrays[name] = materialise(source, self.rng(seed, name), self.file.parent)
                elif source:
                    draw = Draw(
                        self.rng(seed, name), arrays[self.op.lead].shape, format, self.params
                    )
                    arrays[name] = self.op.companions[name][source](draw, arrays)
        return self.op.typed(arrays)

    @property
    def lead_shape(self) -> Shape | None:
        """Known without making the first tensor, where that is generated."""
        source = self.sources.get(self.op.lead)
        if isinstance(source, Source):
            return tuple(source.shape or ()) if source.is_generated else None
        return self.shape

    def leading_block(self, limit: int) -> "Case":
        """The same case with a generated input cut to at most `limit` elements, rows first."""
        full = self.lead_shape
        if not full or math.prod(full) <= limit:
            return self
        names = self.op.axes(self.op.lead, len(full), len(full))
        # Tiling the block would not lengthen its sequences, so they are cut last.
        order = sorted(range(len(full)), key=lambda i: names[i] in self.op.sequence_axes)
        block = shortened(full, limit, order)
        lengths = dict(zip(names, block, strict=True))
        sources = dict(self.sources)
        for name, source in self.sources.items():
            if isinstance(source, Source) and source.is_generated and source.shape:
                axes = self.op.axes(name, len(source.shape), len(full))
                shape = [min(n, lengths.get(a, n)) for n, a in zip(source.shape, axes, strict=True)]
                sources[name] = source.model_copy(update={"shape": shape})
            elif (
                isinstance(source, Source)
                and name in self.op.required
                and "..." in self.op.tensors[name].axes
            ):
                return self  # written out, so it cannot be cut to match
        return replace(self, shape=self.shape and block, sources=sources)

    def self_contained(self) -> "Case":
        """With its .npy files read in, for a machine that does not have them."""
        read = {
            name: Source.model_construct(
                values=materialise(source, self.rng(0, name), self.file.parent)
            )
            for name, source in self.sources.items()
            if isinstance(source, Source) and source.file
        }
        return replace(self, sources={**self.sources, **read})

    def precision(self, format: Format) -> Precision:
        declared = {**self.op.outputs, **self.op.tensors}.items()
        pinned = {name: tensor.dtype for name, tensor in declared if tensor.dtype}
        return Precision(format, {k: FORMATS[v] for k, v in (pinned | self.spec.pinned).items()})

    def tensors(self, seed: int, format: Format) -> dict[str, Array]:
        storage = self.precision(format).storage

        def stored(name: str, array: Array) -> Array:
            if is_discrete(array):
                return array.astype(self.integers.get(name, array.dtype))
            given = getattr(self.sources.get(name), "values", None)  # such as a user's own tensor
            if given is not None and (given.shape, given.dtype) == (
                array.shape,
                storage(name).dtype,
            ):
                array = given
            return storage(name).stored(array)

        return {name: stored(name, a) for name, a in self.unrounded(seed, format).items()}


Cases = Mapping[tuple[str, str], Case]
"""By op and name."""


def case_name(base: str, settings: Mapping[str, Any]) -> str:
    """`base/gaps/7x37/dim=0`: a path, so that patterns and test ids can select by its parts."""

    def part(key: str, value: Any) -> str:
        if key == "shape":
            return shape_text(tuple(value))
        if key in ("family", "layout"):
            return str(value)
        return f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"

    return "/".join([base, *(part(key, value) for key, value in settings.items())])

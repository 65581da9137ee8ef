"""One call of a model, copied out of it."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgauge.adapter import LiveTensors, ModelCall
from opgauge.cases.examples import nearest_layout
from opgauge.cases.parameters import checked_params
from opgauge.commands.capture.cut import Cut
from opgauge.core.arrays import Array, Shape
from opgauge.core.errors import Unsupported
from opgauge.core.formats import FORMATS, dtype_name
from opgauge.ops.answer import Undefined
from opgauge.ops.evaluation import require_answer
from opgauge.ops.op import Op
from opgauge.ops.validation import Mismatch
from opgauge.worker.layouts import LAYOUTS


@dataclass(frozen=True)
class Sample:
    op: Op
    params: Mapping[str, Any]
    """Without those at their defaults, but with the axis that the op works along."""
    arrays: Mapping[str, Array]
    dtype: str
    pinned: Mapping[str, str]
    shapes: Mapping[str, Shape]
    """In the model."""
    strides: Shape
    """Of the first tensor, in the model."""
    cut: Cut
    peak: float
    """The largest finite magnitude in the first tensor, apart from masks."""
    trained: Collection[str]
    module: str
    line: str
    undefined: str = ""
    """Why more of its rows have no answer, if that is why they were cut."""

    @property
    def caller(self) -> str:
        return self.module or self.line

    @property
    def is_cut(self) -> bool:
        return self.arrays[self.op.lead].shape != self.cut.full_shape

    @property
    def layout(self) -> str:
        nearest = nearest_layout(self.shapes[self.op.lead], self.strides)
        return nearest if nearest in LAYOUTS else "contiguous"

    @property
    def kind(self) -> Hashable:
        """What makes a call distinct."""
        named: list[Mapping[str, Any]] = [self.params, self.pinned, self.shapes]
        parts = tuple(frozenset(each.items()) for each in named)
        return self.op.name, self.dtype, self.layout, parts


def take_sample(op: Op, call: ModelCall, max_elements: int) -> Sample:
    """Raises `Unsupported` or a `ValueError`, with the reason, if no spec can hold the call."""
    stated = {name: _plain(value) for name, value in call.params.items() if name not in op.tensors}
    params = checked_params(op, stated)
    params = {k: v for k, v in params.items() if v != op.defaults[k] or k == op.along}
    with call.open() as live:
        for name in live.shapes.keys() - op.tensors.keys():
            raise Unsupported(f"its {name} is a tensor, which a spec does not take")
        cut = Cut.of(op, params, live.shapes, max_elements)
        peak, position = _peak(op, live)
        cut = cut.around(op.lead, position)
        for name, ignored in op.ignored(params).items():
            cut = _around_a_label(cut, live, name, ignored)
        dtypes, arrays = live.dtypes(cut.window), live.read(cut.window)
    dtype = dtypes[op.lead]
    if FORMATS[dtypes["value"]].holds(FORMATS[dtype]):
        del dtypes["value"]  # a wider result passes, and other frameworks need not widen theirs
    return Sample(
        op,
        params,
        _fitted(op, params, {name: arrays[name] for name in op.tensors if name in arrays}, cut),
        dtype,
        {name: dtype_name(own) for name, own in dtypes.items() if own != dtype},
        live.shapes,
        live.strides[op.lead],
        cut,
        peak,
        live.trained,
        call.module,
        call.line,
    )


def with_answer(sample: Sample, call: ModelCall) -> Sample:
    """A spec without an exact answer would stop `run` and `bench` before any other was judged.

    Only some rows may lack one, as those of attention that are all masked. Fewer are then kept.
    """
    op = sample.op
    try:
        require_answer(op, op.typed(sample.arrays), sample.params)
    except Undefined as reason:
        size = sample.arrays[op.lead].size
        shorter = take_sample(op, call, size // 2)
        if shorter.arrays[op.lead].size == size:
            raise Unsupported(f"it has no exact answer: {reason}") from None
        return with_answer(replace(shorter, undefined=str(reason)), call)
    return sample


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _peak(op: Op, live: LiveTensors) -> tuple[float, Shape]:
    greatest, least = live.extremes(op.lead)
    extremes = [greatest] if op.tensors[op.lead].masks else [greatest, least]
    return max((abs(value) if np.isfinite(value) else 0.0, at) for value, at in extremes)


def _around_a_label(cut: Cut, live: LiveTensors, name: str, ignored: int) -> Cut:
    """Moves the cut if few of its labels count, as where a prompt or padding is ignored."""
    if len(live.shapes[name]) >= len(cut.full_shape):  # probabilities, which ignore nothing
        return cut
    counts = live.read({name: ()})[name] != ignored
    if not counts.any():
        return cut
    first = tuple(map(int, np.unravel_index(counts.argmax(), counts.shape)))
    return max(cut, cut.around(name, first), key=lambda each: counts[each.window[name]].sum())


def _fitted(
    op: Op, params: Mapping[str, Any], arrays: dict[str, Array], cut: Cut
) -> dict[str, Array]:
    """torch broadcasts some tensors that a spec wants written out."""
    arrays[op.lead] = np.broadcast_to(arrays[op.lead], cut.kept_shape(op.lead))
    try:
        op.require_fit(op.typed(arrays), params)
    except Mismatch:
        return {name: np.broadcast_to(a, cut.kept_shape(name)) for name, a in arrays.items()}
    return arrays

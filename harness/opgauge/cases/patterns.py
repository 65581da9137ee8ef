"""Call patterns. A kernel can hold the right formula, and still be wrong in how it is used."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from opgauge.cases.case import Case
from opgauge.cases.model import CaseSpec
from opgauge.cases.options import CheckOptions
from opgauge.core.arrays import Shape
from opgauge.core.formats import DEFAULT_DTYPES
from opgauge.core.usage import Sequence, Usage
from opgauge.ops.op import Op
from opgauge.worker.call import writable
from opgauge.worker.host import Profile

_SHAPE = (37, 67)
_SEQUENCES = (13, 5, 7)
"""Steps, sequences and classes. Each step may cost a kernel a pass of a loop in Python."""
PAST_LAUNCH_LIMIT = 65_539
_NARROW = ("float16", "bfloat16", "float32")
"""Offsets and launch limits do not depend on the dtype, and float64's truth is slow."""


@dataclass(frozen=True)
class Pattern:
    name: str
    cases: list[Case]
    skipped: str = ""
    """The option that rules it out."""


def patterns(op: Op, options: CheckOptions, profile: Profile) -> list[Pattern]:
    """Those that mean something in the profile's framework."""
    if not op.families:
        return []
    has_gradients = profile.differentiates and bool(options.gradients)
    found = [*_sequences(op, options, profile, has_gradients), _long_axes(op, options)]
    if profile.has_strides:
        found += _memory(op, options, has_gradients)
    if has_gradients:
        found.append(Pattern("loss-scale", list(_loss_scales(op))))
        found.append(Pattern("frozen", list(_lone_gradients(op, options))))
    return found


def _case(op: Op, name: str, usage: Usage, reduction: str = "none", **more: Any) -> Case:
    """Of ordinary values. A loss is unreduced unless it is asked for, as that shows more."""
    params = {"reduction": reduction} if "reduction" in op.defaults else {}
    spec = CaseSpec(name=f"calls/{name}", grid={key: [None] for key in params})
    if usage.sequence in (Sequence.INFERENCE, Sequence.REFILLED):
        spec.quantities = [str(quantity) for quantity in op.quantities if not quantity.is_gradient]
    family = "normal" if "normal" in op.families else next(iter(op.families))
    case = Case(op, spec.name, spec, params, {}, family, _shape(op), is_pattern=True, usage=usage)
    return replace(case, **more)


def _shape(op: Op, rows: int = 0) -> Shape:
    """The usual one, or else with so many rows or sequences."""
    *steps, usual_rows, width = _SEQUENCES if op.sequence_axes else _SHAPE
    return (*steps, rows or usual_rows, width)


def _usual(op: Op, name: str) -> str:
    return next(iter(op.companions[name]))


def _lone_gradients(op: Op, options: CheckOptions) -> Iterator[Case]:
    """As when a layer is frozen, or is the first."""
    asked = op.tensors if isinstance(options.gradients, bool) else options.gradients
    gradients = [q for q in op.quantities if q.is_gradient and q.name in asked]
    for gradient in gradients if gradients[1:] else ():
        case = _case(op, f"frozen/all-but-{gradient.name}", Usage())
        case.spec.quantities = [str(gradient)]
        yield case


def _sequences(
    op: Op, options: CheckOptions, profile: Profile, has_gradients: bool
) -> Iterator[Pattern]:
    is_meaningful = {
        Sequence.INTERLEAVED: True,
        Sequence.TWICE: has_gradients,
        Sequence.EDITED: has_gradients and profile.has_strides,
        Sequence.INFERENCE: profile.has_inference,
        Sequence.REFILLED: profile.has_strides,
    }
    optional = {name: _usual(op, name) for name in op.optional if name in op.companions}
    free = tuple(k for k, v in op.defaults.items() if type(v) is float and k not in options.params)
    for sequence in filter(is_meaningful.get, Sequence):
        usage = Usage(sequence, retuned=free)
        cases = [
            _case(op, sequence, usage, "none", sources=optional),
            _case(op, sequence, usage, "mean"),
        ]
        is_ruled_out = sequence == Sequence.TWICE and options.in_place
        yield Pattern(sequence, cases, "in_place" if is_ruled_out else "")


def _long_axes(op: Op, options: CheckOptions) -> Pattern:
    rank, cases = min(max(options.ranks or op.ranks), 4), []
    axes = op.axes(op.lead, rank, rank)
    mixed = op.mixed_axes(rank, {}) if op.has_axis_for(rank, {}) else set()
    # A sequence's classes include a blank, which may be the first or the last.
    short = {axis: 1 + (axis in mixed) * (2 if op.sequence_axes else 1) for axis in axes}
    # No launch spans a sequence's steps, which come in turn. The op's spec has long ones.
    for long in (axis for axis in axes if axis not in op.sequence_axes):
        shape: Shape = tuple((short | {long: PAST_LAUNCH_LIMIT}).values())
        cases.append(
            _case(op, f"long-axis/{axes.index(long)}", Usage(), shape=shape, dtypes=_NARROW)
        )
    size = max([2 * PAST_LAUNCH_LIMIT, *(math.prod(case.shape or ()) for case in cases)])
    is_too_large = (options.max_size or size) < size
    return Pattern("long-axis", cases, "shapes" if options.shapes else "max_size" * is_too_large)


def each_in_layout(
    op: Op, options: CheckOptions, layout: str, has_gradients: bool = False
) -> Pattern:
    """Each tensor in turn. One that may be overwritten never has stride 0."""
    is_writable = not layout.startswith("expanded")
    cases = [
        _case(
            op,
            f"{layout}/{name}",
            Usage(layouts=((name, layout),)),
            sources={name: _usual(op, name)} if name in op.optional else {},
        )
        for name in op.tensors
        if (name in op.required or name in op.companions)
        and (is_writable or name not in writable(options.in_place, op.tensors))
    ]
    if has_gradients and (is_writable or not options.in_place):
        cases.append(_case(op, f"{layout}/upstream", Usage(upstream_layout=layout)))
    return Pattern(layout, cases, _ruled_out(options, layout))


def _ruled_out(options: CheckOptions, layout: str) -> str:
    needed = "contiguous" if layout in ("offset", "unaligned") else layout
    return "layouts" if options.layouts and needed not in options.layouts else ""


def _memory(op: Op, options: CheckOptions, has_gradients: bool) -> Iterator[Pattern]:
    for layout in ("transposed", "sliced", "expanded"):
        yield each_in_layout(op, options, layout, has_gradients)
    if has_gradients:  # as after `.sum()`, and after `.sum(-1)`
        usages = [Usage(upstream_layout=layout) for layout in ("expanded-all", "expanded-last")]
        cases = [_case(op, f"{usage.upstream_layout}/upstream", usage) for usage in usages]
        skipped = _ruled_out(options, "expanded") or "in_place" * bool(options.in_place)
        yield Pattern("summed", cases, skipped)
    for layout in ("offset", "unaligned"):
        yield each_in_layout(op, options, layout, has_gradients)
    distant = _case(op, "distant", Usage(layouts=((op.lead, "distant"),)), dtypes=_NARROW)
    skipped = _ruled_out(options, "distant") or "max_size" * bool(options.max_size)
    yield Pattern("distant", [replace(distant, shape=(3, *_shape(op)[1:]))], skipped)


def _loss_scales(op: Op) -> Iterator[Case]:
    """A float16 upstream cannot hold 65,536, and a product with 1,024 leaves it room."""
    others = tuple(dtype for dtype in DEFAULT_DTYPES if dtype != "float16")
    yield _case(op, "loss-scale/65536", Usage(loss_scale=65_536), "mean", dtypes=others)
    # So many rows that the gradient of their mean is subnormal in float16, until it is scaled.
    shape = _shape(op, 4099 if "reduction" in op.defaults else 0)
    usage = Usage(loss_scale=1024)
    yield _case(op, "loss-scale/1024", usage, "mean", shape=shape, dtypes=("float16",))

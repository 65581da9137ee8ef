"""Fits an op's shipped cases to one function.

A case that uses a parameter or a shape that the function lacks is changed, not dropped, so that
no family of hard inputs is lost.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opgauge.cases.case import Case, case_name
from opgauge.cases.model import Source
from opgauge.cases.options import CheckOptions, Signature
from opgauge.core.arrays import Array, Shape, is_discrete, shortened
from opgauge.core.errors import UsageError
from opgauge.core.formats import FORMATS
from opgauge.ops.answer import Undefined
from opgauge.ops.evaluation import require_answer
from opgauge.ops.families.logits import MASKED_FAMILIES
from opgauge.ops.op import Op

_MOST_ELEMENTS_WITH_OWN_WEIGHTS = 2**18


def tailored(cases: Sequence[Case], signature: Signature, options: CheckOptions) -> list[Case]:
    fitted: dict[Any, Case] = {}
    names = set()
    for case in cases:
        spec = case.spec
        if not spec.check or spec.via or (spec.expect and spec.expect.undefined):
            continue
        for fit in _fits(_with_arguments(case, signature, options), options):
            kinds = sorted((k, v) for k, v in fit.sources.items() if isinstance(v, str))
            stated = sorted(fit.op.in_play(fit.params).items())
            key = (fit.family or spec.name, fit.shape, fit.layout, fit.usage, *kinds, *stated)
            key += (*spec.pinned.items(), *(spec.quantities or ()))
            named = _renamed(fit, case)
            if key not in fitted and named.name not in names and _is_valid(fit, options):
                fitted[key] = named
                names.add(named.name)
    if not fitted:
        raise UsageError("no input fits these options; do the shapes suit the weights and dim?")
    return list(fitted.values())


def as_given(case: Case, signature: Signature, options: CheckOptions, seed: int) -> Case:
    """A user's own case. Nothing of it is changed, so the function must take all that it states."""
    op, held = case.op, options.params
    stated = {*op.in_play(case.params), *case.sources} - {*op.required, *signature.named}
    if lacking := [
        name for name in stated if name not in held or held[name] != case.params.get(name)
    ]:
        raise UsageError(f"{case.name} gives {min(lacking)}, which the function does not take")
    if absent := signature.needed - {*case.sources, *held}:
        raise UsageError(f"the function needs {min(absent)}, which {case.name} lacks")
    weights = {name: Source.model_validate(v) for name, v in held.items() if name in op.tensors}
    case = replace(
        case,
        params={name: v for name, v in held.items() if name in op.defaults} | dict(case.params),
        sources=weights | dict(case.sources),
        usage=replace(case.usage, guard=math.nan),
        gradients=options.named_gradients,
    )
    try:
        if not (case.spec.expect and case.spec.expect.undefined):
            require_answer(op, case.unrounded(seed, FORMATS["float64"]), case.params)
    except Undefined as reason:
        raise UsageError(f"{case.name} has no exact answer: {reason}") from None
    asked = [q for q in op.optional_gradients if q.name in (case.gradients or ())]
    if asked and not case.spec.quantities:
        quantities = list(map(str, (*op.quantities, *asked)))
        case = replace(case, spec=case.spec.model_copy(update={"quantities": quantities}))
    return case


def _with_arguments(case: Case, signature: Signature, options: CheckOptions) -> Case:
    op = case.op
    params = {name: value for name, value in case.params.items() if name in signature.named}
    params |= {name: value for name, value in options.params.items() if name in op.defaults}
    kept = {*op.required, *signature.named}
    sources = {name: source for name, source in case.sources.items() if name in kept}
    for name in signature.needed - set(sources):
        sources[name] = next(iter(op.companions[name]))
    for name in set(options.params) - set(op.defaults):
        sources[name] = Source.model_validate(options.params[name])
    if case.family and op.labels:
        if options.probability_targets:
            sources.setdefault(op.labels, "probabilities")
            params.pop(op.tensors[op.labels].ignored, None)
        else:
            sources.pop(op.labels, None)
    layout = case.layout
    if options.layouts and layout not in options.layouts:
        layout = options.layouts[0] if "contiguous" not in options.layouts else "contiguous"
    return replace(
        case,
        params=params,
        sources=sources,
        layout=layout,
        shipped=False,
        usage=replace(case.usage, guard=math.nan),
        gradients=options.named_gradients,
    )


def _fits(case: Case, options: CheckOptions) -> Iterator[Case]:
    if case.shape is None:
        yield case
        return
    op = case.op
    shape = _with_rank(case.shape, options.ranks or op.ranks, op)
    weights = {
        name: np.shape(value) for name, value in options.params.items() if name in op.tensors
    }
    for name, weight in weights.items():
        shape = _around(shape, name, weight, op)
    if weights:
        shape = shortened(shape, _MOST_ELEMENTS_WITH_OWN_WEIGHTS, axes=[0])
    elif options.max_size:
        longest_first = sorted(range(len(shape)), key=shape.__getitem__, reverse=True)
        shape = shortened(shape, options.max_size, longest_first)
    for each in options.shapes or [shape]:
        yield replace(case, shape=each)


def _with_rank(shape: Shape, ranks: Sequence[int], op: Op) -> Shape:
    """The nearest allowed rank, with the axis of classes and the number of elements kept."""
    rank = min(ranks, key=lambda rank: abs(rank - len(shape)))
    if rank == len(shape):
        return shape
    if op.sequence_axes:  # one sequence has no batch
        return (shape[0], *[1] * (rank - 2), shape[-1])
    if op.has_channels and len(shape) > 1:
        batch = shape[0] * math.prod(shape[rank:])
        return (batch, *shape[1:rank], *[1] * (rank - len(shape))) if rank > 1 else shape[1:2]
    padded = (1,) * rank + shape
    return (math.prod(padded[: len(padded) - rank + 1]), *padded[len(padded) - rank + 1 :])


def _around(shape: Shape, name: str, weight: Shape, op: Op) -> Shape:
    """A shape that the user's own weights fit."""
    rank = max(len(shape), len(weight))
    lengths = dict(zip(op.axes(name, len(weight), rank), weight, strict=True))
    axes = zip(op.axes(op.lead, rank, rank), (1,) * (rank - len(shape)) + shape, strict=True)
    return tuple(lengths.get(axis, length) for axis, length in axes)


def _is_valid(case: Case, options: CheckOptions) -> bool:
    op, limit = case.op, options.max_size or math.inf
    admits_masks = op.admits_masks(case.params)
    varied = {*op.required, *case.sources} - set(options.params)
    if any(name not in varied for name, _ in case.usage.layouts):
        return False  # it is about a tensor that the function does not take, or holds itself
    if case.shape is not None:
        # The user's weights need their own lengths, and the blank of sequences needs its class.
        may_misfit = options.params.keys() & op.tensors or op.sequence_axes
        return (
            op.has_axis_for(len(case.shape), case.params)
            and (admits_masks or case.family not in MASKED_FAMILIES)
            and math.prod(case.shape) <= limit
            and not (may_misfit and _fitting_tensors(case) is None)
        )
    if options.shapes or not (tensors := _fitting_tensors(case)):
        return False
    if not tensors[op.lead].size:
        try:
            require_answer(op, tensors, case.params)
        except Undefined:  # a mean of nothing
            return False
    return (
        tensors[op.lead].ndim in (options.ranks or op.ranks)
        and tensors[op.lead].size <= limit
        and not (op.labels and is_discrete(tensors[op.labels]) == options.probability_targets)
        and (admits_masks or not np.isinf(tensors[op.lead]).any())
    )


def _fitting_tensors(case: Case) -> dict[str, Array] | None:
    tensors = case.unrounded(0, FORMATS["float64"])
    try:
        case.op.require_fit(tensors, case.params)
    except Undefined:
        return None
    return tensors


def _renamed(case: Case, original: Case) -> Case:
    """The name lists the grid's keys as they now are, and the shape if that has changed."""
    settings = {"family": case.family, "shape": case.shape, "layout": case.layout}
    settings |= {**case.params, **{k: v for k, v in case.sources.items() if isinstance(v, str)}}
    keys = [*case.spec.grid, *(["shape"] if case.shape != original.shape else [])]
    labels = {key: settings[key] for key in keys if settings.get(key) is not None}
    return replace(case, name=case_name(case.spec.name, labels))

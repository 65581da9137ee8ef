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
from opgauge.ops.op import Op

# Smoothing puts mass on every class, which makes the loss of these infinite.
_NOT_SMOOTHABLE = ("masked", "extremes")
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
            stated = sorted((k, v) for k, v in fit.params.items() if _matters(fit.op, k, v))
            key = (fit.family or spec.name, fit.shape, fit.layout, *kinds, *stated)
            named = _renamed(fit, case)
            if key not in fitted and named.name not in names and _is_valid(fit, options):
                fitted[key] = named
                names.add(named.name)
    if not fitted:
        raise UsageError("no input fits these options; do the shapes suit the weights and dim?")
    return list(fitted.values())


def _matters(op: Op, name: str, value: Any) -> bool:
    """Stating `ignore_index`, even at its default, makes a family draw ignored labels."""
    return value != op.defaults[name] or name == "ignore_index"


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
            params.pop("ignore_index", None)
        else:
            sources.pop(op.labels, None)
    layout = case.layout
    if options.layouts and layout not in options.layouts:
        layout = options.layouts[0] if "contiguous" not in options.layouts else "contiguous"
    return replace(case, params=params, sources=sources, layout=layout, shipped=False)


def _fits(case: Case, options: CheckOptions) -> Iterator[Case]:
    if case.shape is None:
        yield case
        return
    op = case.op
    shape = _with_rank(case.shape, options.ranks or op.ranks, op)
    weights = [np.shape(value) for name, value in options.params.items() if name in op.tensors]
    for weight in weights:
        shape = _around(shape, weight, op)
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
    if op.has_channels and len(shape) > 1:
        batch = shape[0] * math.prod(shape[rank:])
        return (batch, *shape[1:rank], *[1] * (rank - len(shape))) if rank > 1 else shape[1:2]
    padded = (1,) * rank + shape
    return (math.prod(padded[: len(padded) - rank + 1]), *padded[len(padded) - rank + 1 :])


def _around(shape: Shape, weight: Shape, op: Op) -> Shape:
    """A shape that the user's own weights fit."""
    if op.has_channels:
        return (shape[0], *weight, *shape[2:])
    return shape[: max(0, len(shape) - len(weight))] + weight


def _is_valid(case: Case, options: CheckOptions) -> bool:
    op, smoothed, limit = case.op, case.params.get("label_smoothing"), options.max_size or math.inf
    if case.shape is not None:
        return (
            -len(case.shape) <= case.params.get("dim", -1) < len(case.shape)
            and not (smoothed and case.family in _NOT_SMOOTHABLE)
            and math.prod(case.shape) <= limit
            and not (options.params.keys() & op.tensors and _fitting_tensors(case) is None)
        )
    if options.shapes or not (tensors := _fitting_tensors(case)):
        return False
    return (
        tensors["input"].ndim in (options.ranks or op.ranks)
        and tensors["input"].size <= limit
        and not (op.labels and is_discrete(tensors[op.labels]) == options.probability_targets)
        and not (smoothed and np.isinf(tensors["input"]).any())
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

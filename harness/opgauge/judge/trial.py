"""One case in one dtype: the call that backends make, and the truth that they are held to."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from opgauge.cases.case import Case
from opgauge.core.arrays import Array, is_discrete
from opgauge.core.errors import UsageError
from opgauge.core.formats import FORMATS, Format
from opgauge.judge.truth import Truth, budgeted
from opgauge.ops.answer import Undefined
from opgauge.ops.op import Op
from opgauge.ops.registry import find_op
from opgauge.ops.wide import like, wide_type
from opgauge.worker.call import Call, Step

Truths = dict[str, list[Truth]]
"""By quantity: the value's truth, or a gradient's for each upstream."""


class Trial:
    def __init__(
        self,
        case: Case,
        dtype: str,
        seed: int,
        *,
        gradients: bool = True,
        tensors: dict[str, Array] | None = None,
        upstreams: tuple[Array, ...] | None = None,
    ) -> None:
        """`tensors` and `upstreams` replace those that the case would draw.

        Without `gradients`, none is computed or asked for, and their rows are `unsupported`.
        """
        self.case, self.seed = case, seed
        self.op: Op = case.op
        self.format: Format = FORMATS[dtype]
        self.tensors = case.tensors(seed, self.format) if tensors is None else tensors
        wanted = case.spec.quantities
        self._gradients = gradients and wanted != ["value"]
        self.upstreams = upstreams or ()
        self.undefined = ""
        """Why there is no answer, if there is none."""
        self._truths: dict[tuple[str | None, bool], Truths | None] = {}
        try:
            self._truths[None, False] = truths = self._compute(self.tensors, None)
        except Undefined as reason:
            self.undefined, self.quantities = str(reason), ["value"]
            return
        # Every gradient that the definition gives is judged, whether or not the op declares it.
        offered = truths if self._gradients else self.op.quantities
        known = ["value", *(f"grad:{name}" for name in self.tensors)]
        self.quantities = [q for q in known if q in offered and q in (wanted or known)]

    @property
    def input(self) -> Array:
        return self.tensors["input"]

    def truths(self, convention: str | None = None, *, flushed: bool = False) -> Truths | None:
        """`flushed` asks for the answer to inputs whose subnormals became zero, if any did."""
        key = (convention, flushed)
        if key not in self._truths:
            tensors = self._flushed if flushed else self.tensors
            try:
                self._truths[key] = self._compute(tensors, convention) if tensors else None
            except Undefined:
                self._truths[key] = None
        return self._truths[key]

    def forget_truths(self) -> None:
        self._truths.clear()

    def call(self, named: Collection[str] | None = None) -> Call:
        """The call for a backend's op, or for a user's function that has the `named` parameters."""
        links = self.case.spec.via
        steps = [
            self._step(find_op(link.op), link.params, None)
            if link.op
            else Step(scale=link.scale, shift=link.shift)
            for link in links
        ] or [self._step(self.op, {}, named)]
        differentiate = tuple(q.removeprefix("grad:") for q in self.quantities if q != "value")
        differentiate = differentiate if self._gradients else ()
        return Call(
            tuple(steps),
            self.format.name,
            self.tensors,
            self.case.layout,
            differentiate,
            self.upstreams if differentiate else (),
        )

    def _step(self, op: Op, own: Mapping[str, Any], named: Collection[str] | None) -> Step:
        shared = {name: value for name, value in self.case.params.items() if name in op.defaults}
        params = {**op.defaults, **shared, **own}
        keywords = [name for name in op.tensors[len(op.required) :] if name in self.tensors]
        if named is not None:
            params = {name: value for name, value in params.items() if name in named}
            keywords = [name for name in keywords if name in named]
        elif op.labels in self.tensors and "ignore_index" not in shared | dict(own):
            # Most frameworks have no such parameter, and their plain call is the one on trial.
            labels = self.tensors[op.labels]
            if not (is_discrete(labels) and np.any(labels == params.get("ignore_index"))):
                params.pop("ignore_index", None)
        return Step(op.name, op.required[1:], tuple(keywords), tuple(params.items()))

    def _compute(self, tensors: dict[str, Array], convention: str | None) -> Truths:
        with np.errstate(all="ignore"):
            answer = self.op.evaluate(tensors, self.case.params, wide_type(self.format), convention)
            value = answer.value.value
            truths = {"value": [budgeted(answer.value, self.format)]}
            if self._gradients:
                self.upstreams = self.upstreams or self._draw_upstreams(np.shape(value))
                for upstream in self.upstreams:
                    for name, gradient in answer.pullback(like(value, upstream)).items():
                        truth = budgeted(gradient, self.format, gradient=True)
                        truths.setdefault(f"grad:{name}", []).append(truth)
                for name in self.op.differentiable:
                    if name in tensors and f"grad:{name}" not in truths:
                        raise UsageError(f"the pullback of {self.op.name} lacks {name!r}")
        return truths

    def _draw_upstreams(self, shape: tuple[int, ...]) -> tuple[Array, ...]:
        rng = self.case.rng(self.seed, "upstream")
        if not shape:  # above 1, so that a long mean's float16 gradients do not all underflow
            return (self.format.round(rng.uniform(1.25, 2.5)),)
        # A constant upstream makes softmax's gradient zero; one of mean zero hides a dropped sum.
        signed = np.clip(rng.normal(size=shape), -3, 3)
        return self.format.round(signed), self.format.round(1 + np.abs(signed))

    @cached_property
    def _flushed(self) -> dict[str, Array] | None:
        if not self.format.may_flush:
            return None
        flushed, changed = dict(self.tensors), False
        for name, array in self.tensors.items():
            if not is_discrete(array):
                values = array.astype(np.float64)
                subnormal = (values != 0) & (np.abs(values) < self.format.smallest_normal)
                flushed[name] = self.format.round(np.where(subnormal, 0, values))
                changed |= bool(subnormal.any())
        return flushed if changed else None

"""One case in one dtype: the call that backends make, and the truth that they are held to."""

from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from opgauge.cases.case import Case
from opgauge.core.arrays import Array, Shape, blocks, is_discrete
from opgauge.core.formats import FORMATS, Format
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.core.usage import Sequence
from opgauge.judge import simulated
from opgauge.judge.truth import Form, Truth, budgeted
from opgauge.ops.answer import Undefined
from opgauge.ops.evaluation import Evaluation
from opgauge.ops.op import Op
from opgauge.ops.reference import Reference
from opgauge.ops.registry import find_op
from opgauge.ops.wide import wide_type
from opgauge.ops.windows import Window, Windows
from opgauge.worker.call import Call, Step, Upstream
from opgauge.worker.layouts import EXPANDED

Truths = dict[Quantity, list[Truth]]
"""An output has one truth, and a gradient one for each backward pass."""


class Trial:
    def __init__(
        self,
        case: Case,
        dtype: str,
        seed: int,
        *,
        gradients: bool = True,
        tensors: dict[str, Array] | None = None,
        upstreams: tuple[Upstream, ...] = (),
        directions: Upstream | None = None,
    ) -> None:
        """`tensors`, `upstreams` and `directions` replace those that the case would draw.

        Without `gradients`, none is computed or asked for, and their rows are `unsupported`.
        """
        self.case, self.op, self.seed, self.format = case, case.op, seed, FORMATS[dtype]
        self.precision = case.precision(self.format)
        self.tensors = self._drawn() if tensors is None else tensors
        self.tensors = {
            name: _as_laid_out(a, self._layouts.get(name)) for name, a in self.tensors.items()
        }
        self.upstreams = upstreams
        self.outputs = list(map(Quantity, self.op.outputs))
        wanted = [*self.outputs, *map(gradient_of, self.tensors)]
        wanted += () if case.is_pattern else self.op.second_derivatives
        if case.spec.quantities:
            wanted = [quantity for quantity in wanted if str(quantity) in case.spec.quantities]
        else:
            wanted = [quantity for quantity in wanted if quantity not in self.op.optional_gradients]
        if case.gradients is not None:
            wanted = [q for q in wanted if q.name in (*case.gradients, *self.op.outputs)]
        self._wanted = wanted
        self._gradients = gradients and any(quantity.is_gradient for quantity in wanted)
        self.directions = directions or self._draw_directions()
        self._stage, self._simulations = 0, simulated.Simulations({})
        self.undefined = ""
        """Why there is no answer, if there is none."""
        self._truths: dict[tuple[str | None, bool], Truths] = {}
        self._evaluations: dict[Hashable, Evaluation | None] = {}
        self._forms: dict[str | None, dict[Quantity, Form]] = {}
        self._windows: dict[tuple[str | None, bool], Windows] = {}
        try:
            self._forms[None] = forms = self._find_forms(None)
        except Undefined as reason:
            self.undefined, self.quantities = str(reason), self.outputs[:1]
            return
        # Every gradient that the definition gives is judged, whether or not the op declares it.
        offered = forms if self._gradients else self.op.quantities
        self.quantities = [quantity for quantity in wanted if quantity in offered]

    def _drawn(self) -> dict[str, Array]:
        draw = partial(self.case.tensors, self.seed, self.format)
        if not (isinstance(self.op, Reference) and self.case.drawn_as):
            return draw()
        return self.op.recalled(("tensors", self.case.drawn_as, self.format, self.seed), draw)

    @property
    def lead(self) -> Array:
        """The op's first tensor."""
        return self.tensors[self.op.lead]

    @cached_property
    def size(self) -> int:
        """Of its largest tensor or result, which need not be the first."""
        of_results = [form.size for form in self.forms().values()]
        return max([array.size for array in self.tensors.values()] + of_results)

    @property
    def mixed_axes(self) -> set[str]:
        return self.op.mixed_axes(self.lead.ndim, self.case.params)

    @cached_property
    def _layouts(self) -> dict[str, str]:
        # Some tensors stay contiguous, so that a kernel cannot use one's strides for another.
        layout = self.case.layout
        names = self.op.tensors if layout == "sliced" else [self.op.lead]
        return dict.fromkeys(names, layout) | dict(self.case.usage.layouts)

    @property
    def _upstream_layout(self) -> str:
        shared = self.case.layout if self.case.layout in ("sliced", "transposed") else "contiguous"
        return self.case.usage.upstream_layout or shared

    @property
    def may_lack(self) -> list[Quantity]:
        """The gradients that are taken here, and that a function need not give."""
        optional = (q for q in self.quantities if q in self.op.optional_gradients)
        return [q for q in optional if q.name not in (self.case.gradients or ())]

    def varied(
        self,
        tensors: Mapping[str, Array] | None = None,
        upstreams: tuple[Upstream, ...] | None = None,
        dtype: str = "",
        directions: Upstream | None = None,
        **of_case: Any,
    ) -> "Trial":
        """The same trial, but for these. Every tensor is rounded to its format."""
        case, dtype = replace(self.case, **of_case), dtype or self.format.name
        storage = case.precision(FORMATS[dtype]).storage

        def rounded(arrays: Mapping[str, Array]) -> dict[str, Array]:
            return {k: a if is_discrete(a) else storage(k).stored(a) for k, a in arrays.items()}

        return Trial(
            case,
            dtype,
            self.seed,
            gradients=self._gradients,
            tensors=rounded(self.tensors if tensors is None else tensors),
            upstreams=tuple(map(rounded, self.upstreams if upstreams is None else upstreams)),
            directions=rounded(directions or self.directions),
        )

    def follows_lead(self, quantity: Quantity) -> bool:
        """Whether the quantity has one element for each of the first tensor's."""
        is_own = not quantity.is_gradient or quantity.name == self.op.lead
        form = self.forms().get(quantity)
        return bool(is_own and form and form.shape == self.lead.shape)

    def windows(self, convention: str | None = None, *, also_plain: bool = False) -> Windows:
        if (key := (convention, also_plain)) not in self._windows:
            self._windows[key] = Windows.of(self.op, self.tensors, self.case.params, *key)
        return self._windows[key]

    @property
    def is_large(self) -> bool:
        """Whether it is judged in chunks."""
        return bool(self.windows().lengths)

    def forms(self, convention: str | None = None) -> dict[Quantity, Form]:
        """Empty if there is no answer."""
        if convention not in self._forms:
            try:
                self._forms[convention] = self._find_forms(convention)
            except Undefined:
                self._forms[convention] = {}
        return self._forms[convention]

    def truths(self, convention: str | None = None, *, flushed: bool = False) -> Truths:
        """Of the whole trial, however large it is. Empty if there is no answer.

        `flushed` asks for the answer to inputs whose subnormals became zero, if any did.
        """
        key = (convention, flushed)
        if key not in self._truths:
            tensors = self._flushed if flushed else self.tensors
            try:
                self._truths[key] = self._compute(tensors, convention) if tensors else {}
            except Undefined:
                self._truths[key] = {}
        return self._truths[key]

    def truths_in(
        self,
        windows: Windows,
        window: Window,
        wanted: Collection[Quantity],
        convention: str | None,
        *,
        flushed: bool = False,
    ) -> Truths:
        """Those of one chunk are computed each time that they are asked for."""
        if not window:
            return self.truths(convention, flushed=flushed)
        if (key := (convention, flushed, windows.plan)) not in self._evaluations:
            tensors = self._flushed if flushed else self.tensors
            self._evaluations[key] = None
            with suppress(Undefined):
                if tensors:
                    self._evaluations[key] = self._evaluation(tensors, convention, windows)
        evaluation = self._evaluations[key]
        return self._budgeted(evaluation, window, wanted) if evaluation else {}

    @property
    def is_simulated(self) -> bool:
        return isinstance(self.op, Reference)

    def refine(self, budget_used: float, share_wrong: float) -> bool:
        """Simulates more runs, if such errors may be down to too few. Says if it did."""
        doubts = self._simulations.leave_doubt
        if not (self.is_simulated and doubts(self._stage, budget_used, share_wrong)):
            return False
        self._stage += 1
        self.forget_truths()
        return True

    def forget_truths(self) -> None:
        self._truths.clear()
        self._evaluations.clear()

    def call(self, named: Collection[str] | None = None) -> Call:
        """The call for a backend's op, or for a user's function that has the `named` parameters."""
        steps = [
            self._step(find_op(link.op), link.params, None)
            if link.op
            else Step(scale=link.scale, shift=link.shift)
            for link in self.case.spec.via
        ] or [self._step(self.op, {}, named)]
        differentiate = tuple(q.name for q in self.quantities if q.order == 1 and self._gradients)
        return Call(
            tuple(steps),
            self.format.name,
            self.tensors,
            tuple(self.op.outputs),
            differentiate,
            self.upstreams if differentiate else (),
            self._layouts,
            self._upstream_layout,
            self.case.usage.sequence,
            self.case.usage.guard,
            self.case.usage.retuned,
            directions=self.directions if differentiate else {},
        )

    def _step(self, op: Op, own: Mapping[str, Any], named: Collection[str] | None) -> Step:
        if isinstance(op, Reference):
            return op.step
        stated = {k: v for k, v in self.case.params.items() if k in op.defaults} | dict(own)
        params = {**op.defaults, **stated}
        keywords = [name for name in op.optional if name in self.tensors]
        if named is not None:
            params = {name: value for name, value in params.items() if name in named}
            keywords = [name for name in keywords if name in named]
        else:
            for name in op.opt_in.keys() - stated.keys():
                indices = self.tensors[op.opt_in[name]]
                if not (is_discrete(indices) and np.any(indices == params[name])):
                    del params[name]
        return Step(op.name, op.required[1:], tuple(keywords), tuple(params.items()))

    def _find_forms(self, convention: str | None) -> dict[Quantity, Form]:
        windows = self.windows(convention)
        if not windows.lengths:
            truths = self._truths[convention, False] = self._compute(self.tensors, convention)
            return {q: Form(t.format, t.is_discrete, t.shape) for q, (t, *_) in truths.items()}
        evaluation = self._evaluation(self.tensors, convention, windows)
        self._evaluations[convention, False, windows.plan] = evaluation
        truths = self._budgeted(evaluation, next(iter(windows)), self._answered)
        shapes = evaluation.shapes | {name: array.shape for name, array in self.tensors.items()}
        return {q: Form(t.format, t.is_discrete, shapes[q.name]) for q, (t, *_) in truths.items()}

    @property
    def _answered(self) -> list[Quantity]:
        return [*self.outputs, *(q for q in self._wanted if q.is_gradient and self._gradients)]

    def _compute(self, tensors: dict[str, Array], convention: str | None) -> Truths:
        if isinstance(self.op, Reference):
            return self._simulate(self.op, tensors)
        whole = self._evaluation(tensors, convention, Windows(self.op, self.lead.ndim, {}))
        return self._budgeted(whole, {}, self._answered)

    def _evaluation(
        self, tensors: dict[str, Array], convention: str | None, windows: Windows
    ) -> Evaluation:
        computation = self.precision.computation
        wide = wide_type(self.format, *self.precision.pinned.values())
        rounding = computation.eps / 2 if computation.is_half else None
        found = Evaluation(windows, tensors, self.case.params, wide, convention, rounding)
        if self._gradients and not self.upstreams:
            shapes = {k: shape for k, shape in found.shapes.items() if self.op.outputs[k].gradient}
            self.upstreams = self._draw_upstreams(shapes)
        return found

    def _budgeted(
        self, evaluation: Evaluation, window: Window, wanted: Collection[Quantity]
    ) -> Truths:
        precision, truths = self.precision, Truths()
        with np.errstate(all="ignore"):
            for quantity, exact in evaluation.exacts(window, self.upstreams, wanted):
                formats = precision.storage(quantity.name), precision.computation
                truth = budgeted(exact, *formats, is_gradient=quantity.is_gradient)
                truths.setdefault(quantity, []).append(truth)
        return truths

    def _simulate(self, op: Reference, tensors: dict[str, Array]) -> Truths:
        call = Call((op.step,), self.format.name, tensors)
        if self._gradients:
            if not self.upstreams:
                self.upstreams = self._draw_upstreams(simulated.upstream_shapes(op, call))
            # Every gradient, so that cases which ask for different ones share the work.
            names = tuple(q.name for q in op.quantities if q.is_gradient)
            call = replace(call, differentiate=names, upstreams=self.upstreams)
        call = replace(call, directions=self.directions)
        found = simulated.simulations(op, call, self.precision, self._stage)
        self._simulations = found._replace(truths={})
        return {
            quantity: each for quantity, each in found.truths.items() if quantity in self._wanted
        }

    def _draw_directions(self) -> Upstream:
        names = [q.name for q in self._wanted if q.order == 2 and q.name in self.tensors]
        if not (names and self._gradients):
            return {}
        rng, storage = self.case.rng(self.seed, "directions"), self.precision.storage
        return {
            name: storage(name).round(np.clip(rng.normal(size=self.tensors[name].shape), -3, 3))
            for name in names
        }

    def _draw_upstreams(self, shapes: Mapping[str, Shape]) -> tuple[Upstream, ...]:
        rng, usage = self.case.rng(self.seed, "upstream"), self.case.usage
        signed, positive = {}, {}
        for name, shape in shapes.items():
            pair = _upstream_pair(rng, shape, self.precision.storage(name), usage.loss_scale)
            signed[name], positive[name] = (_as_laid_out(a, self._upstream_layout) for a in pair)
        if not shapes:
            return ()
        has_two = any(shapes.values()) or usage.sequence == Sequence.TWICE
        return (signed, positive) if has_two else (signed,)

    @cached_property
    def _flushed(self) -> dict[str, Array] | None:
        flushed = {
            name: format.flushed(array)
            for name, array in self.tensors.items()
            if (format := self.precision.storage(name)).may_flush and not is_discrete(array)
        }
        is_changed = any(array is not self.tensors[name] for name, array in flushed.items())
        return self.tensors | flushed if is_changed else None


def _upstream_pair(
    rng: np.random.Generator, shape: Shape, format: Format, loss_scale: float
) -> tuple[Array, Array]:
    if not shape:  # above 1, so that a long mean's float16 gradients do not all underflow
        scalar = format.round(rng.uniform(1.25, 2.5) * loss_scale)
        return scalar, scalar.copy()
    # A constant makes softmax's gradient zero; a mean of zero hides a dropped sum.
    signed, positive = np.empty(shape, format.dtype), np.empty(shape, format.dtype)
    for (_, of_signed), (_, of_positive) in zip(blocks(signed), blocks(positive), strict=True):
        normal = np.clip(rng.normal(size=of_signed.size), -3, 3)
        of_signed[:] = format.round(normal * loss_scale)
        of_positive[:] = format.round((1 + np.abs(normal)) * loss_scale)
    return signed, positive


def _as_laid_out(array: Array, layout: str | None) -> Array:
    """With stride 0, an array repeats a part of itself."""
    return EXPANDED[layout](array).copy() if layout in EXPANDED else array

"""The exact answer to one call, a chunk at a time. A small call is one chunk."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.core.errors import UsageError
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.ops.answer import Answer, Exact, computed
from opgauge.ops.op import Op
from opgauge.ops.whole import Whole
from opgauge.ops.wide import widened
from opgauge.ops.windows import Window, Windows

Upstreams = Sequence[Mapping[str, Array]]


class Evaluation:
    def __init__(
        self,
        windows: Windows,
        tensors: Mapping[str, Array],
        params: Mapping[str, Any],
        wide: Any,
        convention: str | None = None,
        rounding: float | None = None,
    ) -> None:
        """Raises `Undefined` if there is no answer. Sums gather their `lost` for one `rounding`."""
        self.windows, self._op = windows, windows.op
        self._params, self._wide, self._convention = params, wide, convention
        self._whole, self._rounding = Whole(tensors), rounding
        self._gathered: set[Quantity] = set()
        if self.windows.lengths:
            self._op.require_fit(tensors, params)
            for window in self.windows:
                outputs = self._answer(window, is_gathering=True).outputs
                self._gather_steps(exact for exact in outputs if not exact.value.ndim)
        self._first: Answer | None = self._answer(next(iter(self.windows)))
        """The answer for the first chunk, until it is asked for."""
        self.shapes: dict[str, Shape] = {
            name: self.windows.whole_shape(name, exact.value.shape)
            for name, exact in zip(self._op.outputs, self._first.outputs, strict=True)
        }
        """Of the whole outputs."""

    def exacts(
        self, window: Window, upstreams: Upstreams, wanted: Collection[Quantity]
    ) -> Iterator[tuple[Quantity, Exact]]:
        """Each wanted output, and then the wanted gradients for each upstream in turn."""
        summed = {q for q in wanted if self._is_summed(q)} - self._gathered
        if summed and upstreams:
            for each in self.windows:
                gradients = self._gradients(each, self._answer(each), upstreams, summed)
                self._gather_steps(exact for _, exact in gradients)
            self._gathered |= summed
        is_first = not any(positions.start for positions in window.values())
        answer, self._first = (is_first and self._first) or self._answer(window), None
        for name, exact in zip(self._op.outputs, answer.outputs, strict=True):
            if Quantity(name) in wanted:
                yield Quantity(name), exact
        if any(quantity.is_gradient for quantity in wanted):
            yield from self._gradients(window, answer, upstreams, wanted)

    def _gather_steps(self, sums: Iterable[Exact]) -> None:
        """What a sum's steps lose is computed only when it is asked for."""
        with np.errstate(all="ignore"):
            for exact in sums:
                if self._rounding and exact.lost:
                    exact.lost(self._rounding)

    def _is_summed(self, quantity: Quantity) -> bool:
        if not (self.windows.lengths and quantity.is_gradient):
            return False
        return bool(self.windows.lacking(quantity.name, self._whole.tensors[quantity.name].shape))

    def _computing(
        self, window: Window, what: Hashable, summed: list[str], is_gathering: bool = False
    ) -> AbstractContextManager[None]:
        if not window:
            return nullcontext()
        place = tuple(positions for axis, positions in window.items() if axis not in summed)
        ratio = self.windows.ratio(window, summed)
        return self._whole.computing((what, place), ratio, is_gathering)

    def _answer(self, window: Window, is_gathering: bool = False) -> Answer:
        tensors = {k: self.windows.cut(window, k, a) for k, a in self._whole.tensors.items()}
        with self._computing(window, "outputs", list(window), is_gathering):
            return self._op.evaluate(tensors, self._params, self._wide, self._convention)

    def _gradients(
        self, window: Window, answer: Answer, upstreams: Upstreams, wanted: Collection[Quantity]
    ) -> Iterator[tuple[Quantity, Exact]]:
        op, tensors = self._op, self._whole.tensors
        outputs = zip(op.outputs.items(), answer.outputs, strict=True)
        shapes = {name: exact.value.shape for (name, output), exact in outputs if output.gradient}
        for backward_pass, upstream in enumerate(upstreams):
            if self._convention and any(a.shape != self.shapes[k] for k, a in upstream.items()):
                return  # the convention's output has another shape, which this does not fit
            given = (
                self.windows.cut(window, k, upstream[k]) if k in upstream else np.zeros(shape)
                for k, shape in shapes.items()
            )
            with self._computing(window, backward_pass, []):
                gradients = answer.pullback(*(widened(array, self._wide) for array in given))
            for name in tensors.keys() - gradients.keys():
                if op.tensors[name].gradient:
                    raise UsageError(f"the pullback of {op.name} lacks {name!r}")
            for name, gradient in gradients.items():
                if (quantity := gradient_of(name)) in wanted:
                    summed = self.windows.lacking(name, tensors[name].shape) if window else []
                    is_gathering = quantity not in self._gathered
                    with self._computing(window, (backward_pass, name), summed, is_gathering):
                        exact = computed(gradient)
                    yield quantity, exact


def require_answer(op: Op, tensors: Mapping[str, Array], params: Mapping[str, Any]) -> None:
    """Raises `Undefined` if there is none."""
    Evaluation(Windows.of(op, tensors, params), tensors, params, np.dtype(np.float64))

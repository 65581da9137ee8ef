"""An op: its exact definition, the shapes that it takes and the inputs that are hard for it."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from opgauge.core.arrays import Array, is_discrete
from opgauge.core.quantities import Quantity, gradient_of
from opgauge.ops.answer import Answer, Gradients, Undefined
from opgauge.ops.families.draw import Companion, Family
from opgauge.ops.probes import Probe, plain_probe
from opgauge.ops.tensors import PREDICTION, Tensor
from opgauge.ops.validation import Mismatch
from opgauge.ops.whole import once, uncut
from opgauge.ops.wide import widened

Definition = Callable[..., Answer]
_CONTENTS = {"index": "indices, which are whole numbers", "boolean": "true or false"}


@dataclass(frozen=True)
class Convention:
    """A documented departure from the mathematics, with a definition of its own."""

    description: str
    define: Definition
    """Takes the op's own definition, and then every one of its arguments by keyword."""
    whole_axes: Callable[[list[str]], list[str]] = lambda axes: []
    """Picks those of the first tensor's axes that a chunk must hold whole.

    They take the place of the axis that an op works `along`, and add to any other mixed axes.
    """


@dataclass(frozen=True)
class Op:
    """The signature of `define` gives the op's name, and its parameters with their defaults."""

    define: Definition
    formula: str
    families: Mapping[str, Family]
    tensors: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor] = field(default_factory=lambda: {"value": PREDICTION})
    companions: Mapping[str, Mapping[str, Companion]] = field(default_factory=dict)
    """Named ways to draw a tensor, such as a weight, to go with a family's inputs."""
    validate: Callable[..., None] | None = None
    """Takes every argument by keyword, and raises `Mismatch` if they do not fit together."""
    conventions: Mapping[str, Convention] = field(default_factory=dict)
    elementwise: bool = False
    along: str = ""
    """The parameter that picks an axis for it to work along."""
    degree: int = 1
    """The power of its inputs that its result grows as."""
    ranks: tuple[int, ...] = (1, 2, 3, 4)
    """The ranks that `check` passes unless it is told others."""
    admits_masks: Callable[[Mapping[str, Any]], bool] = lambda params: True
    """Whether masked inputs have a finite answer, given the parameters that a case states."""
    probe: Probe = plain_probe
    """Draws the small inputs on which `port` compares frameworks."""
    fixed_axes: frozenset[str] = frozenset()
    """Those that no probe may cut."""
    separable: bool = False
    """Whether `define` may be given a chunk of the call: it mixes no more than its named axes say,
    and takes all else from `ops.whole`."""

    @cached_property
    def name(self) -> str:
        return self.define.__name__

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.define, eval_str=True)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The tensors that every call has, and passes by position."""
        return tuple(n for n, p in self.signature.parameters.items() if p.default is p.empty)

    @cached_property
    def optional(self) -> tuple[str, ...]:
        return tuple(name for name in self.tensors if name not in self.required)

    @property
    def lead(self) -> str:
        """The first tensor, whose shape and layout a case states."""
        return self.required[0]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The parameters that are not tensors."""
        parameters = self.signature.parameters.items()
        return {name: p.default for name, p in parameters if name not in self.tensors}

    @cached_property
    def opt_in(self) -> dict[str, str]:
        """The parameters that mark ignored indices, each with its tensor.

        Most frameworks lack them, so one is in play only if a case states it or uses its value.
        """
        tensors = self.tensors.items()
        return {tensor.ignored: name for name, tensor in tensors if tensor.ignored in self.defaults}

    def in_play(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the stated parameters that make a difference."""
        return {k: v for k, v in params.items() if v != self.defaults[k] or k in self.opt_in}

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        gradients = (gradient_of(name) for name, tensor in self.tensors.items() if tensor.gradient)
        return (*map(Quantity, self.outputs), *gradients)

    @cached_property
    def second_derivatives(self) -> tuple[Quantity, ...]:
        return ()

    @cached_property
    def optional_gradients(self) -> tuple[Quantity, ...]:
        return tuple(
            gradient_of(n) for n, tensor in self.tensors.items() if tensor.optional_gradient
        )

    @cached_property
    def labels(self) -> str | None:
        """The tensor that holds indices into an axis of the others, if there is one."""
        return next((name for name, tensor in self.tensors.items() if tensor.into), None)

    @cached_property
    def sequence_axes(self) -> set[str]:
        """Those that come with lengths. A kernel walks along them step by step."""
        return {tensor.counts for tensor in self.tensors.values() if tensor.counts}

    @property
    def has_channels(self) -> bool:
        """Whether the first tensor's axes count from the left, as a batch and its channels do."""
        return not self.tensors[self.lead].axes.startswith("...")

    def axes(self, name: str, rank: int, lead_rank: int) -> list[str]:
        """The names of the axes of a tensor, or of an output, that has this rank."""
        tensor = self.tensors.get(name) or self.outputs[name]
        if tensor.otherwise and rank == lead_rank:
            return tensor.otherwise.axis_names(rank)
        if tensor.lacks_last and rank < lead_rank:
            return tensor.axis_names(lead_rank)[:rank]
        return tensor.axis_names(rank)

    def has_axis_for(self, rank: int, params: Mapping[str, Any]) -> bool:
        return not self.along or -rank <= params.get(self.along, self.defaults[self.along]) < rank

    def mixed_axes(self, rank: int, params: Mapping[str, Any]) -> set[str]:
        """The axes of the first tensor along which one element's result depends on the others."""
        axes = self.axes(self.lead, rank, rank)
        if self.along:
            return {axes[params.get(self.along, self.defaults[self.along])]}
        kept = {axis for output in self.outputs.values() for axis in output.axes.split()}
        return {axis for axis in axes if ("..." if axis.startswith("...") else axis) not in kept}

    def class_axis(self, rank: int, params: Mapping[str, Any]) -> int:
        mixed = self.mixed_axes(rank, params)
        return self.axes(self.lead, rank, rank).index(min(mixed)) if mixed else -1

    def ignored(self, params: Mapping[str, Any]) -> dict[str, int]:
        """By index tensor, the value that marks an element to be left out."""
        return {tensor: params.get(k, self.defaults[k]) for k, tensor in self.opt_in.items()}

    def typed(self, arrays: Mapping[str, Any]) -> dict[str, Array]:
        """In the op's order, each of its declared kind: float64, int64 or bool.

        A float array may be the one that was given, so it is not to be changed.
        """
        with np.errstate(invalid="ignore"):
            typed = {
                n: np.asarray(arrays[n], np.float64, order="C") for n in self.tensors if n in arrays
            }
            for name, array in typed.items():
                tensor = self.tensors[name]
                is_float = tensor.otherwise and array.shape == typed[self.lead].shape
                if tensor.kind != "float" and not is_float:
                    exact = array.astype(np.int64 if tensor.kind == "index" else bool)
                    typed[name] = exact if np.array_equal(exact, array) else array
        return typed

    def require_fit(self, tensors: Mapping[str, Array], params: Mapping[str, Any]) -> None:
        for name, array in tensors.items():
            tensor = self.tensors[name]
            if tensor.kind != "float" and not tensor.otherwise and not is_discrete(array):
                raise Mismatch(f"{name} must hold {_CONTENTS[tensor.kind]}")
        if self.validate:
            self.validate(**{**dict.fromkeys(self.tensors), **self.defaults, **tensors, **params})

    def evaluate(
        self,
        tensors: Mapping[str, Array],
        params: Mapping[str, Any],
        wide: Any,
        convention: str | None = None,
    ) -> Answer:
        """The exact answer in the type `wide`. Raises `Undefined` if there is none."""
        self.require_fit(tensors, params)
        define = self.define
        if convention:
            unstated = {**dict.fromkeys(self.tensors), **self.defaults}
            define = partial(self.conventions[convention].define, self.define, **unstated)
        with np.errstate(all="ignore"):
            arrays = {k: a if is_discrete(a) else widened(a, wide) for k, a in tensors.items()}
            answer = define(**arrays, **params)
            gives_nan = any(np.isnan(output.value).any() for output in answer.outputs)
            if gives_nan and not once("has NaN", partial(_has_nan, tensors)):
                raise Undefined("the infinite inputs leave no limit")
        return answer if "input" in self.tensors else _with_lead(answer, self.lead)


def _has_nan(tensors: Mapping[str, Array]) -> bool:
    return any(np.isnan(uncut(name, array)).any() for name, array in tensors.items())


def _with_lead(answer: Answer, lead: str) -> Answer:
    """The toolkit's helpers call the first tensor `input`, whatever the op calls it."""

    def pullback(*upstreams: Array) -> Gradients:
        return {lead if k == "input" else k: v for k, v in answer.pullback(*upstreams).items()}

    return Answer(answer.value, pullback)


def op(
    formula: str = "",
    families: Mapping[str, Family] | None = None,
    *,
    tensors: Mapping[str, Tensor] | None = None,
    differentiable: Collection[str] = (),
    **more: Any,
) -> Callable[[Definition], Op]:
    """Makes an `Op` of the definition that it decorates.

    A parameter without a default, or whose default is None, is a tensor. One that `tensors` leaves
    out holds floats, and has a gradient if it is the first or is `differentiable`. The formula is
    by default the first paragraph of the docstring.
    """

    def make(define: Definition) -> Op:
        parameters = inspect.signature(define).parameters.values()
        names = [p.name for p in parameters if p.default is p.empty]
        names += [p.name for p in parameters if p.default is None]
        plain = {name: Tensor(gradient=name in (differentiable or names[:1])) for name in names}
        summary = " ".join((define.__doc__ or "").partition("\n\n")[0].split())
        return Op(define, formula or summary, families or {}, {**plain, **(tensors or {})}, **more)

    return make

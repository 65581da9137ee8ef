"""A check against the user's own reference."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from opgauge.adapter import Function
from opgauge.cases.case import Case
from opgauge.cases.examples import ROWS, Example, of_spec, read_example
from opgauge.cases.generated import DTYPES, Generator
from opgauge.cases.loader import cases_for
from opgauge.cases.model import MAX_RANK
from opgauge.cases.options import CheckOptions
from opgauge.cases.selection import Job
from opgauge.cases.sizes import Sizer, checked_sizes
from opgauge.commands.check.plan import Check, checked_function, function_name
from opgauge.commands.check.survey import Surveyor
from opgauge.core.arrays import is_discrete
from opgauge.core.backend import Backend
from opgauge.core.errors import Unavailable, UsageError
from opgauge.core.formats import FORMATS
from opgauge.core.plugins import installed_backend
from opgauge.engine.candidate import Candidate
from opgauge.engine.process import DEFAULT_TIMEOUT
from opgauge.engine.subjects import Subject, started
from opgauge.ops.inputs import DIFFERENTIATED, Input, Inputs, parsed_inputs
from opgauge.ops.op import Op
from opgauge.ops.reference import Reference, op_name
from opgauge.results.results import Meta
from opgauge.worker import simulation
from opgauge.worker.simulation import TooLarge

_FOR_NAMED_OPS = {
    "params": "bind parameters with functools.partial",
    "ranks": "inputs gives each tensor's axes",
    "shapes": "use sizes",
    "probability_targets": "declare the target as a distribution",
    "convention": "the reference is the convention",
}


class ReferenceCheck(Check):
    def __init__(
        self,
        function: Function | str,
        reference: Any,
        *,
        inputs: Any = None,
        sizes: Any = None,
        order: int = 1,
        **options: Any,
    ) -> None:
        self.reference = checked_function(reference, "reference")
        self.reference_name = function_name(reference)
        super().__init__(function, op_name(self.reference_name), **options)
        for name, remedy in _FOR_NAMED_OPS.items():
            if self.given.pop(name, None):
                raise UsageError(f"{name} is for a named op, not a reference: {remedy}")
        if order not in (1, 2):
            raise UsageError(f"order should be 1 or 2, not {order!r:.40}")
        if inputs is None and (sizes or self.specs or not self.examples):
            raise UsageError(
                "say what the reference takes, as in inputs={'x': 'values[n, h]'} "
                "or --input 'x=values[n, h]'"
            )
        self.inputs = {} if inputs is None else parsed_inputs(inputs)
        self.allowed = checked_sizes({} if sizes is None else sizes, self.inputs)
        self.sizes = {axis: self.allowed[axis] for axis in sizes or ()}
        self.order, self.declared = order, dict(inputs or {})

    @contextmanager
    def _subjects(self, own: Candidate) -> Iterator[list[Subject]]:
        """If torch is not built for the kernel's GPU, the reference runs on the CPU."""
        backend = reference_backend(self.backend)
        reference = Candidate(backend, self.reference, timeout=max(self.timeout, DEFAULT_TIMEOUT))
        with ExitStack() as stack:
            try:
                subjects = stack.enter_context(started([own, reference]))
            except Unavailable:
                if backend.is_on_cpu or self.backend.framework == backend.framework:
                    raise
                on_cpu = replace(reference, backend=installed_backend(backend.name, "cpu"))
                subjects = stack.enter_context(started([own, on_cpu]))
            yield subjects

    def _jobs(self, subject: Subject, *others: Subject) -> list[Job]:
        (subject.reference,) = others
        subject.named, subject.lowest_rank = frozenset(), MAX_RANK
        surveyor = self.surveyor(subject.reference)
        cases = list(self._examples(subject, surveyor))
        if self.inputs:
            generator = self.generator(subject, surveyor)
            cases += [*generator.families(), *generator.other_sizes()]
            cases += self._unless_skipped(generator.patterns(subject.worker.profile))
        if surveyor.shrunk:
            self.remarks.append(f"Shrunk, to keep under 1 GB: {'; '.join(surveyor.shrunk)}.")
        if surveyor.refused:
            self.remarks.append(
                f"Left out, as the reference raises: {'; '.join(surveyor.refused)}."
            )
        self.remarks += _without_gradient(cases) if self.options.gradients is True else []
        # One dtype at a time, since neighbours share truths.
        return sorted(self.selection.jobs(cases), key=lambda job: list(FORMATS).index(job[1]))

    def surveyor(self, reference: Subject) -> Surveyor:
        gradients = self.given.get("gradients", True)
        gradients = [gradients] if isinstance(gradients, str) else gradients
        return Surveyor(reference, self.reference_name, gradients=gradients, order=self.order)

    def generator(self, subject: Subject, surveyor: Surveyor) -> Generator:
        inputs, fixed = surveyor.with_parameters(self.inputs)
        _require_fit(subject, inputs, surveyor)
        max_size = CheckOptions.checked_max_size(self.given.get("max_size"))
        sizer, usual = surveyor.settled(Sizer(inputs, self.allowed | fixed, max_size))
        op = surveyor.with_families(inputs, usual, sizer.allowed)
        self.options = CheckOptions.of(op, self.given)
        dtypes = self.selection.dtypes or DTYPES
        fitted, has_room = (
            partial(surveyor.fitted, sizer, self.sizes),
            partial(surveyor.may_fit, inputs),
        )
        return Generator(op, sizer, self.options, dtypes, fitted, has_room)

    def _examples(self, subject: Subject, surveyor: Surveyor) -> Iterator[Case]:
        names = [name for name in self.inputs if name not in surveyor.parameters]
        examples = [
            read_example(given, number, names or _names(surveyor.subject, given), len(names))
            for number, given in enumerate(self.examples, 1)
        ]
        if self.specs:
            tensors = {name: self.inputs[name].tensor(False) for name in names}
            plain = Reference(formula=self.reference_name, tensors=tensors)
            examples += [of_spec(case, self.seed) for case in cases_for(plain, self.specs)]
        for example in examples:
            try:
                yield self._example(
                    subject, surveyor, example, names or _names(surveyor.subject, ())
                )
            except UsageError as error:
                raise UsageError(f"{example.name}: {error}") from None

    def _example(
        self, subject: Subject, surveyor: Surveyor, example: Example, names: Sequence[str]
    ) -> Case:
        inputs = example.declared()
        if gaps := [name for name in names[: len(inputs)] if name not in inputs]:
            raise UsageError(f"tensors are passed by position, so it cannot leave out {gaps[0]}")
        for name, declared in self.inputs.items():
            if name in inputs and declared.is_float == is_discrete(example.arrays[name]):
                raise UsageError(f"{name} does not hold {declared.kind}, as inputs says")
            if name in inputs:
                dtype = None if example.dtypes else declared.dtype
                inputs[name] = replace(inputs[name], kind=declared.kind, dtype=dtype)
        for name, dtype in example.pinned.items():
            if name in inputs:
                inputs[name] = replace(inputs[name], dtype=dtype)
        inputs, _ = surveyor.with_parameters(inputs)
        _require_fit(subject, inputs, surveyor)
        own = {name: each.own for name, each in inputs.items() if each.own is not None}
        example = replace(example, arrays={**example.arrays, **own})
        dtypes = self.selection.dtypes or example.dtypes or DTYPES
        op, example = _cut_to_fit(surveyor, inputs, example)
        self.options = CheckOptions.of(op, self.given)
        return self._of_example(example, op, dtypes)

    def flags(self) -> Meta:
        """As options of the command."""
        sizes = (f"{axis}={','.join(map(str, each))}" for axis, each in self.sizes.items())
        return {
            "op": (),
            "reference": self.reference_name,
            "input": [f"{name}={text}" for name, text in self.declared.items()],
            "size": list(sizes),
            "order": None if self.order == 1 else self.order,
        }

    def facts(self) -> Meta:
        stored = {"reference": self.reference_name, "inputs": self.declared or None}
        return self._facts(
            self.flags(), stored | {"sizes": self.sizes or None, "order": self.order}
        )


def reference_backend(kernel: Backend, mode: str = "") -> Backend:
    """torch, on the kernel's device. It is in the kernel's environment if that is torch's too."""
    python = f"@{kernel.python}" if kernel.python and kernel.framework == "torch" else ""
    name = ":".join(filter(None, ["torch", mode])) + python
    with suppress(Unavailable):
        return installed_backend(name, kernel.device)
    try:
        return installed_backend(name)
    except Unavailable as reason:
        raise Unavailable(f"a reference runs in torch, and {reason}") from None


def _without_gradient(cases: Sequence[Case]) -> list[str]:
    """Targets have none as a rule, and are not named."""
    names = {
        name: None
        for op in (case.op for case in cases if isinstance(case.op, Reference))
        for name, each in op.inputs.items()
        if each.kind in (*DIFFERENTIATED, "positive") and not op.tensors[name].gradient
    }
    why = "the reference gives none, or none was asked for with gradients="
    return [f"No gradient is judged for {', '.join(names)}: {why}."] if names else []


def _names(reference: Subject, example: Any) -> Sequence[str]:
    """The reference's own names for an example's tensors."""
    facts = reference.worker.profile.function
    names = [p.name for p in facts.parameters if p.positional] if facts else []
    count = len(example) if isinstance(example, tuple | list | dict) else 1
    names += ["input", *(f"input_{n}" for n in range(2, count + 1))][len(names) :]
    return ["value_" if name == "value" else name for name in names]


def _require_fit(kernel: Subject, inputs: Inputs, surveyor: Surveyor) -> None:
    """A kernel that cannot be called so would only fail every case with the same exception."""
    theirs = {name: list(array.shape) for name, (array, _) in surveyor.parameters.items()}
    own = kernel.worker.ask(simulation.parameters)
    count = len(inputs)
    if own is not None:
        shapes = {name: list(array.shape) for name, (array, _) in own.items()}
        if shapes != theirs and list(shapes.values()) != list(theirs.values()):
            raise UsageError(
                f"the kernel's parameters are {shapes or 'none'}, and the reference's "
                f"{theirs or 'none'}; they must match by name or in order"
            )
        count -= len(own)
    facts = kernel.worker.profile.function
    parameters = facts.parameters if facts else ()
    positional = [p for p in parameters if p.positional]
    needed = [p.name for p in parameters if p.required and p not in positional[:count]]
    is_open = not parameters or any(not (p.positional or p.keyword) for p in parameters)
    if needed or (len(positional) < count and not is_open):
        lack = f"needs {needed[0]!r} besides" if needed else f"takes only {len(positional)}"
        passed = ", ".join(list(inputs)[:count])
        raise UsageError(f"the kernel is passed {passed} by position, but it {lack}")


def _cut_to_fit(
    surveyor: Surveyor, inputs: dict[str, Input], example: Example
) -> tuple[Op, Example]:
    fixed = {axis for each in inputs.values() for axis in each.axes} - {ROWS}
    cut = [name for name, each in inputs.items() if ROWS in each.axes]
    rows = whole = len(example.arrays[cut[0]]) if cut else 1
    while True:
        arrays = {name: a[:rows] if name in cut else a for name, a in example.arrays.items()}
        with suppress(TooLarge):
            op = surveyor.op(inputs, arrays, fixed)
            surveyor.shrunk += [f"{example.name} from {whole} rows to {rows}"] * (rows < whole)
            return op, replace(example, arrays=arrays)
        if not (rows := rows // 2):
            raise TooLarge("the reference needs over 1 GB, even for one row")

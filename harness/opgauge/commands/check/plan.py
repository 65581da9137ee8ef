"""A function, and everything that decides how it is judged."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from opgauge.adapter import Function
from opgauge.cases.case import Case
from opgauge.cases.examples import Example, read_example, split
from opgauge.cases.loader import load_cases, shipped_cases
from opgauge.cases.model import MAX_RANK
from opgauge.cases.options import CheckOptions, Signature, as_in_place
from opgauge.cases.patterns import Pattern, patterns
from opgauge.cases.selection import Job, Selection
from opgauge.cases.tailor import as_given, tailored
from opgauge.commands.run import Names, PathLike, command_line
from opgauge.core import plugins
from opgauge.core.errors import UsageError
from opgauge.core.formats import DEFAULT_DTYPES
from opgauge.engine.candidate import Candidate
from opgauge.engine.process import DEFAULT_TIMEOUT, checked_timeout
from opgauge.engine.subjects import Subject, started
from opgauge.ops.op import Op
from opgauge.ops.registry import find_op
from opgauge.results.gate.gate import DEFAULT_REACH, Gate
from opgauge.results.results import Meta


class Check:
    """What a check of a named op and one against a reference share."""

    def __init__(
        self,
        function: Function | str,
        op: str,
        *,
        examples: Any = None,
        framework: str = "torch",
        device: object = None,
        dtypes: Names = None,
        cases: Names = None,
        seed: int = 0,
        strict: bool = False,
        reach: str = DEFAULT_REACH,
        baseline: PathLike | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        **options: Any,
    ) -> None:
        self.function, self.name = checked_function(function), function_name(function)
        self.seed, self.timeout = seed, checked_timeout(timeout)
        self.specs, self.examples = split(examples)
        self.given, self.options = options, CheckOptions()
        self.backend = plugins.installed_backend(framework, device)
        chosen = Selection.of(None, self.backend.name, dtypes, cases, "full")
        self.selection = replace(chosen, ops=(op,))
        self.gate = Gate(self.selection, seed, strict, baseline, reach)
        self.remarks: list[str] = []

    @contextmanager
    def started(self) -> Iterator[tuple[Subject, list[Job]]]:
        """The function, ready to be called, and the jobs that suit it."""
        in_place = as_in_place(self.given.get("in_place", False))
        own = Candidate(self.backend, self.function, in_place, self.timeout)
        with self._subjects(own) as subjects:
            jobs = self._jobs(*subjects)
            subjects[0].takes_gradients = bool(self.options.gradients)
            yield subjects[0], jobs

    def _subjects(self, own: Candidate) -> AbstractContextManager[list[Subject]]:
        """The function, and whatever is started beside it."""
        return started([own])

    def _jobs(self, subject: Subject, *others: Subject) -> list[Job]:
        raise NotImplementedError

    def _unless_skipped(self, found: Iterable[Pattern]) -> list[Case]:
        cases, skipped = [], dict[str, list[str]]()
        for pattern in found:
            if pattern.skipped:
                skipped.setdefault(pattern.skipped, []).append(pattern.name)
            else:
                cases += pattern.cases
        if said := [f"{', '.join(names)} (by {option})" for option, names in skipped.items()]:
            self.remarks.append(f"Call patterns skipped: {'; '.join(said)}.")
        return cases

    def _of_example(self, example: Example, op: Op, dtypes: Sequence[str]) -> Case:
        return replace(example.case(op, dtypes), gradients=self.options.named_gradients)

    def facts(self) -> Meta:
        return self._facts({}, {})

    def _facts(self, own_flags: Meta, own_options: Meta) -> Meta:
        filters = replace(self.selection, backends=(), profile="default")
        flags = {**own_flags, "framework": self.backend.name}
        flags |= self.options.flags() | self.gate.flags()
        options = asdict(self.options) | own_options
        options["examples"] = list(map(os.path.abspath, self.specs)) or None
        settings = {"function": self.name, "options": options, "cwd": os.getcwd()}
        return {
            "seed": self.seed,
            "remarks": self.remarks,
            "function": self.name,
            "command": command_line("check", [self.name, *self.specs], filters, self.seed, **flags),
            "settings": {**settings, "seed": self.seed, **asdict(self.selection)},
        }


class OpCheck(Check):
    """Of a function that implements an op of the catalogue."""

    def __init__(self, function: Function | str, op: str, **options: Any) -> None:
        self.op = find_op(op)
        if options.pop("order", 1) != 1:
            raise UsageError(f"order=2 needs a reference, such as torch's own {self.op.name}")
        for name in {"inputs", "sizes"} & options.keys():
            raise UsageError(f"{name} is for a reference; {self.op.name} has inputs of its own")
        super().__init__(function, self.op.name, **options)
        self.options = CheckOptions.of(self.op, self.given)
        is_index = self.op.labels in (self.options.named_gradients or ())
        if is_index and not (self.options.probability_targets or self.examples or self.specs):
            raise UsageError("class indices have no gradient; pass probability_targets=True")

    def _jobs(self, subject: Subject, *others: Subject) -> list[Job]:
        op, facts = self.op, subject.worker.profile.function
        assert facts
        signature = Signature.of(op, facts.parameters)
        subject.named, subject.intended = signature.named, self.options.convention
        bound = {name: value for name, value in facts.bound.items() if name in signature.named}
        params = {**bound, **self.options.params}
        options = CheckOptions.of(op, vars(self.options) | {"params": params})
        if self.examples or self.specs:
            subject.lowest_rank = MAX_RANK
            cases = [as_given(case, signature, options, self.seed) for case in self._own_cases()]
            return self.selection.jobs(cases)
        subject.may_resize = not self.options.shapes
        ranks = self.options.ranks or [len(shape) for shape in self.options.shapes]
        subject.lowest_rank = min(ranks, default=2)
        cases = list(shipped_cases([op.name]))
        cases += self._unless_skipped(patterns(op, options, subject.worker.profile))
        return self.selection.jobs(tailored(cases, signature, options))

    def _own_cases(self) -> Iterator[Case]:
        op = self.op
        for number, given in enumerate(self.examples, 1):
            example = read_example(given, number, [*op.required, *op.optional], len(op.required))
            dtypes = self.selection.dtypes or example.dtypes or DEFAULT_DTYPES
            yield self._of_example(example, op, dtypes)
        loaded = load_cases(self.specs, self.seed) if self.specs else []
        yield from (case for case in loaded if case.op.name == op.name and not case.spec.via)


def checked_function(function: Any, role: str = "function") -> Function | str:
    if isinstance(function, type) and hasattr(function, "forward"):
        how = "its apply" if hasattr(function, "apply") and hasattr(function, "backward") else "one"
        raise UsageError(f"the {role} {function.__name__} is a class; pass {how} in its place")
    if not (callable(function) or isinstance(function, str)):
        raise UsageError(f"{function!r:.60} is not a {role}")
    return function


def function_name(function: Function | str) -> str:
    if isinstance(function, str):
        return function
    if isinstance(function, partial):
        return f"partial({function_name(function.func)})"
    name = getattr(function, "__qualname__", type(function).__name__)
    return f"{getattr(function, '__module__', None) or type(function).__module__}:{name}"

"""`opgauge.check`: judges one function, with no plugin and no reference to write."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from opgauge.adapter import Function
from opgauge.cases.loader import shipped_cases
from opgauge.cases.options import CheckOptions, Signature
from opgauge.cases.patterns import patterns
from opgauge.cases.selection import Job, Selection
from opgauge.cases.tailor import tailored
from opgauge.commands.judging import judge_all, judge_units
from opgauge.commands.run import Names, PathLike, command_line
from opgauge.core import plugins
from opgauge.core.backend import Backend
from opgauge.core.errors import UsageError
from opgauge.engine.process import DEFAULT_TIMEOUT, InProcess, checked_timeout
from opgauge.engine.session import Progress, Session
from opgauge.engine.subjects import Candidate, Subject, started
from opgauge.ops.registry import find_op
from opgauge.results.gate.gate import DEFAULT_REACH, Gate
from opgauge.results.results import Meta, Results


def check(
    function: Function | str,
    op: str,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Results:
    """Judges `function` as an implementation of `op`.

    A function runs in this process, and "MODULE:FUNCTION" in a worker. It gets the op's tensors
    by position, and by keyword those of the op's parameters that its signature names.

    The options are `framework`, `device`, `dtypes`, `params`, `ranks`, `shapes`, `max_size`,
    `layouts`, `in_place`, `gradients`, `probability_targets`, `convention`, `cases`, `seed`,
    `strict`, `reach`, `baseline` and `timeout`. docs/check.md explains them.
    """
    plan = Check(function, op, **options)
    with (
        Session.open("run", out, resume, None, progress) as session,
        plan.started() as (subject, jobs),
    ):
        meta = plan.facts()
        work = partial(
            judge_units, [subject], seed=plan.seed, gradients=bool(plan.options.gradients)
        )
        return judge_all([subject], jobs, session, plan.gate, meta, work)


class Check:
    """A function, and everything that decides how it is judged."""

    def __init__(
        self,
        function: Function | str,
        op: str,
        *,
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
        if not (callable(function) or isinstance(function, str)):
            raise UsageError(f"{function!r:.60} is not a function")
        checked_timeout(timeout)
        self.function, self.name = function, function_name(function)
        self.op, self.seed, self.timeout = find_op(op), seed, timeout
        self.options = CheckOptions.of(self.op, options)
        self.backend = find_backend(framework, device)
        self.selection = Selection.of(self.op.name, self.backend.name, dtypes, cases, "full")
        self.gate = Gate(self.selection, seed, strict, baseline, reach)
        self.skipped: dict[str, list[str]] = {}
        """By option, the call patterns that it rules out."""
        asked = self.options.gradients
        is_index = not isinstance(asked, bool) and self.op.labels in asked
        if is_index and not self.options.probability_targets:
            raise UsageError("class indices have no gradient; pass probability_targets=True")

    @contextmanager
    def started(self) -> Iterator[tuple[Subject, list[Job]]]:
        """The function, ready to be called, and the jobs that suit it."""
        op, function = self.op, self.function
        with ExitStack() as stack:
            if isinstance(function, str):
                candidate = Candidate(self.backend, function, self.options.in_place, self.timeout)
                (subject,) = stack.enter_context(started([candidate]))
            elif self.backend.python:
                raise UsageError("for another environment, name the function as MODULE:FUNCTION")
            else:
                subject = Subject(InProcess(self.backend, function, in_place=self.options.in_place))
            facts = subject.worker.profile.function
            assert facts
            signature = Signature.of(op, facts.parameters)
            subject.named, subject.intended = signature.named, self.options.convention
            subject.takes_gradients = bool(self.options.gradients)
            subject.may_resize = not self.options.shapes
            ranks = self.options.ranks or [len(shape) for shape in self.options.shapes]
            subject.lowest_rank = min(ranks, default=2)
            bound = {name: value for name, value in facts.bound.items() if name in signature.named}
            params = {**bound, **self.options.params}
            options = CheckOptions.of(op, vars(self.options) | {"params": params})
            cases = list(shipped_cases([op.name]))
            for pattern in patterns(op, options, subject.worker.profile):
                if pattern.skipped:
                    self.skipped.setdefault(pattern.skipped, []).append(pattern.name)
                cases += [] if pattern.skipped else pattern.cases
            yield subject, self.selection.jobs(tailored(cases, signature, options))

    def facts(self) -> Meta:
        filters = replace(self.selection, backends=(), profile="default")
        flags = {"framework": self.backend.name, **self.options.flags(), **self.gate.flags()}
        skipped = [f"{', '.join(names)} (by {option})" for option, names in self.skipped.items()]
        settings = {"function": self.name, "options": asdict(self.options), "cwd": os.getcwd()}
        return {
            "seed": self.seed,
            "remarks": [f"Call patterns skipped: {'; '.join(skipped)}."] if skipped else [],
            "function": self.name,
            "command": command_line("check", [self.name], filters, self.seed, **flags),
            "settings": {**settings, "seed": self.seed, **asdict(self.selection)},
        }


def find_backend(framework: str, device: object = None) -> Backend:
    plain, at, python = framework.partition("@")
    name, *rest = plain.split(":")
    if device is not None:
        kind, _, index = str(device).lower().partition(":")
        if index not in ("", "0"):
            raise UsageError(
                f"choose the GPU of {device} with CUDA_VISIBLE_DEVICES, and say 'cuda'"
            )
        rest = [{"gpu": "cuda"}.get(kind, kind), *(p for p in rest if p not in ("cpu", "cuda"))]
    return plugins.find_backend(":".join([name, *rest]) + at + python).required()


def function_name(function: Function | str) -> str:
    if isinstance(function, str):
        return function
    if isinstance(function, partial):
        return f"partial({function_name(function.func)})"
    name = getattr(function, "__qualname__", type(function).__name__)
    return f"{getattr(function, '__module__', None) or type(function).__module__}:{name}"

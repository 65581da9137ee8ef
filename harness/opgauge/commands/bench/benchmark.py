"""One case in one dtype, timed on several subjects in interleaved rounds."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import psutil

from opgauge.cases.case import Case
from opgauge.cases.loader import shipped_cases
from opgauge.cases.model import MAX_ELEMENTS
from opgauge.cases.options import CheckOptions, Signature
from opgauge.cases.tailor import tailored
from opgauge.core.arrays import Shape, is_discrete, shape_text
from opgauge.core.errors import BackendError, UsageError
from opgauge.core.faults import Reach, Timing
from opgauge.engine.attempt import Attempt, measure_together
from opgauge.engine.subjects import Subject
from opgauge.judge.trial import Trial
from opgauge.worker import stopwatch
from opgauge.worker.call import Outcome
from opgauge.worker.stopwatch import Prepared

PASSES = ("forward", "forward+backward")
_MOST_GENERATED = 2**19
"""A larger input is a block of this many elements, tiled in the worker."""
_COPIES = 4
"""A worker's need for memory, in inputs: the host's, the placed one, and two results."""
_HARD_SHAPE = (37, 67)


class Benchmark:
    def __init__(self, case: Case, dtype: str, seed: int) -> None:
        self.case, self.dtype = case, dtype
        self.trial = Trial(self._block(), dtype, seed)
        if self.trial.undefined:
            raise UsageError(
                f"{case.name} cannot be timed, as it has no answer: {self.trial.undefined}"
            )
        self.shape = tuple(case.spec.cut_from or case.lead_shape or self.trial.lead.shape)
        self.shapes = self._full_shapes()

    @property
    def key(self) -> dict[str, Any]:
        name = self.case.op.name
        return {
            "op": name,
            "case": self.case.name,
            "dtype": self.dtype,
            "shape": shape_text(self.shape),
        }

    def _block(self) -> Case:
        return self.case.leading_block(_MOST_GENERATED)

    def _full_length(self, axis: str, length: int) -> int:
        """Of an axis that has this length in the block."""
        op, rank = self.trial.op, len(self.shape)
        cut = zip(op.axes(op.lead, rank, rank), self.trial.lead.shape, strict=True)
        return dict(zip(cut, self.shape, strict=True)).get((axis, length), length)

    def _full_shapes(self) -> dict[str, Shape]:
        """Of each tensor and each output, at full size."""
        trial, op, rank = self.trial, self.trial.op, len(self.shape)
        own = {name: array.shape for name, array in trial.tensors.items()}
        own |= {output.name: trial.forms()[output].shape for output in trial.outputs}
        return {
            name: tuple(
                self._full_length(axis, length)
                for axis, length in zip(op.axes(name, len(shape), rank), shape, strict=True)
            )
            for name, shape in own.items()
        }

    def without_truth(self) -> Self:
        """Small enough to keep many of, for timing alone."""
        self.trial.forget_truths()
        return self

    def time(
        self,
        subjects: Sequence[Subject],
        which: str,
        rounds: int,
        seconds: float,
        keep: bool = False,
    ) -> list[tuple[Prepared, list[float]]]:
        """For each subject, the median call of each round. Only one of them runs at a time.

        With `keep`, a user's function also returns what it computed, for `verdicts`.
        """
        needed = sum(math.prod(self.shapes[n]) * a.itemsize for n, a in self.trial.tensors.items())
        needed *= sum(_COPIES if s.worker.backend.is_on_cpu else 1 for s in subjects)
        if needed > (free := psutil.virtual_memory().available):
            cause = f"needs about {needed / 2**30:,.1f} GB, and {free / 2**30:,.1f} GB are free"
            return [(Prepared(Timing.TOO_LARGE, cause), []) for _ in subjects]
        prepared = [self._prepare(subject, which != "forward", keep) for subject in subjects]
        samples: list[list[float]] = [[] for _ in subjects]
        order = list(range(len(subjects)))
        for _ in range(rounds):
            for i in (i for i in order if prepared[i].status == Timing.TIMED):
                try:
                    samples[i].append(subjects[i].worker.ask(stopwatch.sample, seconds))
                except BackendError as error:
                    prepared[i] = stopwatch.failed(str(error))
            order.reverse()  # so that a drift in the machine's speed favours no one
        for subject, state in zip(subjects, prepared, strict=True):
            if state.status == Timing.TIMED:
                subject.worker.ask(stopwatch.release)
        return list(zip(prepared, samples, strict=True))

    def has_backward(self, subject: Subject) -> bool:
        return subject.worker.profile.differentiates and bool(self.trial.call().differentiate)

    def _prepare(self, subject: Subject, backward: bool, keep: bool) -> Prepared:
        call = self.trial.call(subject.named)
        if self.dtype == "bfloat16" and not subject.worker.profile.has_bfloat16:
            return Prepared(Timing.UNSUPPORTED, subject.worker.backend.lacks("ml_dtypes"))
        if backward and not self.has_backward(subject):
            return Prepared(Timing.UNSUPPORTED, "takes no gradients")
        if subject.named is not None and (lacking := self._stated - subject.named):
            return Prepared(Timing.UNSUPPORTED, f"the function does not take {min(lacking)}")
        keep = keep and not subject.is_backend and self.is_judged_whole
        try:
            return subject.worker.ask(stopwatch.prepare, call, self.shapes, backward, keep)
        except BackendError as error:
            return stopwatch.failed(str(error))

    @property
    def _stated(self) -> set[str]:
        op = self.case.op
        changed = {name for name, value in self.case.params.items() if value != op.defaults[name]}
        return changed | set(self.trial.tensors) - set(op.required)

    @property
    def is_judged_whole(self) -> bool:
        return math.prod(self.shape) <= MAX_ELEMENTS

    def verdicts(
        self, subjects: Sequence[Subject], kept: Sequence[Sequence[Outcome | None]], reach: Reach
    ) -> list[dict[str, dict[str, Any]]]:
        """For each subject and pass: the worst verdict, on the timed input and on hard ones.

        `kept` holds what each subject returned while it was timed.
        """
        trials = [self.trial, *self._hard_trials()]
        futures = [[s.submit(trial.call(s.named)) for trial in trials] for s in subjects]
        found = []
        for subject, outcomes, own in zip(subjects, futures, kept, strict=True):
            attempts = [(t, outcome.result()) for t, outcome in zip(trials, outcomes, strict=True)]
            attempts += [(self._whole, outcome) for outcome in own if outcome]
            made = []
            for trial, outcome in attempts:
                each = [Attempt(subject, trial, quantity, outcome) for quantity in trial.quantities]
                measure_together(trial, each)
                made += [attempt.or_tamed() for attempt in each]
            forward = [attempt for attempt in made if not attempt.quantity.is_gradient]
            found.append(
                {PASSES[0]: self._worst(forward, reach), PASSES[1]: self._worst(made, reach)}
            )
        return found

    def _worst(self, attempts: Sequence[Attempt], reach: Reach) -> dict[str, Any]:
        """As fields of a `TimingRow`. What is excused is told of, and does not count."""
        counted = [attempt for attempt in attempts if not attempt.is_excused(reach)] or attempts
        worst = max(counted, key=lambda attempt: attempt.judgement.gravity)
        shown = max(attempts, key=lambda a: a.judgement.gravity) if not worst.fails else worst
        return {
            "verdict": shown.judgement.verdict,
            "excused": shown.is_excused(reach),
            "budget_used": worst.judgement.budget_used,
            "cause": f"{shown.trial.case.name}: {shown.judgement.cause}" if shown.fails else "",
            "is_wrong_as_timed": any(a.fails for a in counted if a.trial is self.trial),
        }

    @cached_property
    def _whole(self) -> Trial:
        """The timed input, with the upstream of both of the calls that are kept."""
        call = stopwatch.tiled_call(self.trial.call(), self.shapes)
        tensors, upstreams = dict(call.tensors), call.upstreams * 2
        return Trial(
            self.trial.case, self.dtype, self.trial.seed, tensors=tensors, upstreams=upstreams
        )

    def _hard_trials(self) -> list[Trial]:
        """Each of the op's families once, with the timed call's parameters."""
        case, op = self.case, self.case.op
        params = {name: value for name, value in case.params.items() if name in self._stated}
        soft = bool(op.labels and not is_discrete(self.trial.tensors[op.labels]))
        weights = frozenset(self._stated - set(params))
        rows, columns = _HARD_SHAPE
        others = (2,) * (len(self.shape) - 2)
        # A sequence needs the length, and its batch does not.
        shape = (rows, *others, columns) if op.sequence_axes else (*others, rows, columns)
        options = CheckOptions(
            params, shapes=[shape], layouts=["contiguous"], probability_targets=soft
        )
        shipped = shipped_cases([op.name])
        cases = tailored(shipped, Signature(weights, weights), options) if shipped else []
        return [Trial(hard, self.dtype, self.trial.seed) for hard in cases]

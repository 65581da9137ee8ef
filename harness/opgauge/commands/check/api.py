"""`opgauge.check`: judges one function, with no plugin to write and no tolerance to choose."""

from functools import partial
from typing import Any

from opgauge.adapter import Function
from opgauge.commands.check.plan import Check, OpCheck
from opgauge.commands.check.referenced import ReferenceCheck
from opgauge.commands.judging import judge_all, judge_units
from opgauge.commands.run import PathLike
from opgauge.core.errors import UsageError
from opgauge.engine.session import Progress, Session
from opgauge.results.gate import library
from opgauge.results.results import Results


def check(
    function: Function | str,
    op: Function | str | None = None,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Results:
    """Judges `function` against a plain torch reference, or as the op of that name.

    A function runs in this process, and "MODULE:FUNCTION" in a worker. It gets the tensors by
    position, and by keyword those of a named op's parameters that its signature names.

    The options are `examples`, `framework`, `device`, `dtypes`, `max_size`, `layouts`, `in_place`,
    `gradients`, `cases`, `seed`, `strict`, `reach`, `baseline` and `timeout`. A reference also
    takes `inputs`, `sizes` and `order`; docs/references.md explains them. A named op takes
    `params`, `ranks`, `shapes`, `probability_targets` and `convention`; see docs/check.md.
    """
    plan = planned(function, op, **options)
    shelf = None if options.get("baseline") else library.next_shelf()
    plan.gate = shelf.gate(plan.gate) if shelf else plan.gate
    with (
        Session.open("run", out, resume, None, progress) as session,
        plan.started() as (subject, jobs),
    ):
        work = partial(judge_units, [subject], seed=plan.seed, gradients=subject.takes_gradients)
        results = judge_all([subject], jobs, session, plan.gate, plan.facts(), work)
    return shelf.settled(results, plan.gate, whole=True) if shelf else results


def planned(
    function: Function | str,
    op: Function | str | None = None,
    reference: Function | str | None = None,
    **options: Any,
) -> Check:
    options = {name: value for name, value in options.items() if value is not None}
    if (op is None) == (reference is None):
        raise UsageError("give either the op that the function implements, or its reference")
    if isinstance(op, str) and ":" not in op:
        return OpCheck(function, op, **options)
    return ReferenceCheck(function, reference if op is None else op, **options)

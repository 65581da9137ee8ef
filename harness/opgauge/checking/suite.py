"""`opgauge.suite`: `check`, as one pytest test for each case and dtype."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest

from opgauge.adapter import Function
from opgauge.checking.api import Check
from opgauge.errors import Unavailable, UsageError
from opgauge.results.results import Results
from opgauge.results.tables import FAULTS, table
from opgauge.results.wording import finding_lines
from opgauge.runner.judging import conclude
from opgauge.runner.pipeline import judged
from opgauge.runner.selection import Job
from opgauge.runner.subjects import Subject

Test = Callable[[], None]


def suite(function: Function, op: str, **options: Any) -> Callable[..., None]:
    """A test to assign to a `test_` name. It takes the options of `check` that store nothing."""
    if not callable(function):
        raise UsageError(f"a suite takes the function itself, not {function!r:.60}")

    def tests() -> Iterator[tuple[str, Test]]:
        try:
            check = Check(function, op, **options)
            with check.started() as (subject, jobs):
                for case, dtype in jobs:
                    yield f"{dtype}-{case.name}", _test(check, subject, (case, dtype))
        except Unavailable as missing:
            yield "unavailable", partial(pytest.skip, str(missing))

    def test(*_self: object, opgauge_case: Test) -> None:
        opgauge_case()

    test.opgauge_tests = tests  # type: ignore[attr-defined]
    return test


def _test(check: Check, subject: Subject, job: Job) -> Test:
    def test() -> None:
        (record,) = judged([subject], [job], check.seed, check.options.gradients)
        suspect = [*FAULTS, "loose"] if check.gate.minds_loose else FAULTS
        if not any(row["verdict"] in suspect for row in record["results"]):
            return
        frame = table("results", record["results"])
        conclude(
            frame, check.gate, {"function": check.name, "complete": False, "seed": check.seed}, {}
        )
        failing = [found for found in Results({}, {"results": frame}).findings if found.fails]
        if failing:
            lines = (line for finding in failing for line in finding_lines(finding))
            pytest.fail("\n".join(lines), pytrace=False)

    return test

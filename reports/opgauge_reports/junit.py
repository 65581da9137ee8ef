"""JUnit XML: a test for each op, case, backend and dtype."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from xml.etree import ElementTree

from opgauge import Results
from opgauge.results import views, wording
from opgauge.results.findings import row_text
from opgauge.results.rows import ResultRow, SweepRow
from opgauge.results.tables import rows_of

_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class _Test:
    suite: str
    name: str
    tag: str = ""
    message: str = ""
    details: str = ""


def _tag(row: ResultRow | SweepRow) -> str:
    if row.fails:
        return "error" if row.verdict == "error" else "failure"
    return "skipped" if row.known or row.excused or row.verdict == "unsupported" else ""


def _tests(results: Results) -> Iterator[_Test]:
    in_order = rows_of(results.frame.sort_values("backend", kind="stable"), ResultRow)
    for (backend, op, case, dtype), group in groupby(
        in_order, attrgetter("backend", "op", "case", "dtype")
    ):
        suite, name, rows = f"{backend}.{op}", f"{case} [{dtype}]", list(group)
        ran = [row for row in rows if row.verdict != "unsupported"] or rows
        marked = [row for row in ran if row.fails] or [row for row in ran if _tag(row)]
        if not marked:
            yield _Test(suite, name)
            continue
        row = marked[0]
        message = f"known finding: {row.reason}" if row.known else f"{row.verdict}: {row.cause}"
        yield _Test(suite, name, _tag(row), message, "\n".join(map(row_text, marked)))
    for sweep in rows_of(results.sweeps, SweepRow):
        name = f"sweep {sweep.quantity} [{sweep.dtype}]"
        yield _Test(f"{sweep.backend}.{sweep.op}", name, _tag(sweep), views.sweep_text(sweep))
    for problem in results.problems:
        yield _Test("run", problem.partition(" (")[0], "failure", problem)
    for caveat in wording.caveats(results):
        yield _Test("run", caveat.partition(":")[0].lower(), "skipped", caveat)
    yield _Test("run", "is complete", "" if results.complete else "error", wording.outcome(results))


def render(results: Results) -> str:
    root = ElementTree.Element("testsuites", name="opgauge")
    suites: dict[str, ElementTree.Element] = {}
    for test in _tests(results):
        if test.suite not in suites:
            suites[test.suite] = ElementTree.SubElement(
                root, "testsuite", name=test.suite, time="0"
            )
        case = ElementTree.SubElement(
            suites[test.suite], "testcase", classname=test.suite, name=test.name, time="0"
        )
        if test.tag:
            ElementTree.SubElement(case, test.tag, message=test.message).text = test.details
    for element in (*suites.values(), root):
        element.set("tests", str(sum(1 for _ in element.iter("testcase"))))
        for attribute, tag in _COUNTED.items():
            if element is not root or tag != "skipped":  # the schema allows that on a suite alone
                element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("\ufffd", text) + "\n"

"""The built-in report formats. Each is imported only when a run is stored."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from opgauge import ReportFormat, hookimpl

if TYPE_CHECKING:
    from opgauge import Results


def _format(filename: str, module: str) -> ReportFormat:
    def render(results: "Results") -> str:
        return resolve_name(f"{__name__}.{module}:render")(results)

    return ReportFormat(filename, render)


@hookimpl
def opgauge_report_formats() -> list[ReportFormat]:
    return [
        _format("report.html", "html.page"),
        _format("junit.xml", "junit"),
        _format("summary.md", "markdown"),
    ]

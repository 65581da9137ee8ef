"""A short summary for a pull request."""

import re
from collections.abc import Sequence

from opgauge import Results
from opgauge.results import views, wording
from opgauge.results.findings import Finding

_MOST_ITEMS, _MOST_KNOWN, _MOST_ROWS = 10, 3, 50


def _text(text: str) -> str:
    """Users' text stays text: no markup, no link, and no one is mentioned."""
    text = re.sub(
        r"([\\`*\[\]|~$#!]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.)", r"\\\1", " ".join(text.split())
    )
    return (
        text.replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
        .replace("@", "@&#8203;")
    )


def _items(heading: str, items: Sequence[str], most: int) -> list[str]:
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    lines = [f"- {item}" for item in (*items[:most], *rest)]
    return [f"### {heading}", "", *lines, ""] if items else []


def _table(grid: views.Grid) -> list[str]:
    rows = [grid.headings, ["---"] * len(grid.headings), *grid.rows[:_MOST_ROWS]]
    lines = ["| " + " | ".join(map(_text, row)) + " |" for row in rows]
    return ([*lines, ""] if grid.rows else []) + ([_text(grid.note), ""] if grid.note else [])


def _folded(heading: str, grid: views.Grid) -> list[str]:
    if len(grid.rows) > _MOST_ROWS:
        heading += f" (the first {_MOST_ROWS} of {len(grid.rows)} rows)"
    table = _table(grid)
    return [f"<details><summary>{heading}</summary>", "", *table, "</details>", ""] if table else []


def _finding(finding: Finding, function: str | None) -> str:
    title = f"{function}, {finding.title}" if function else finding.title
    heading = f"**{finding.worst.verdict}, {finding.status}:** {_text(title)}"
    return "<br>".join([heading, *map(_text, wording.finding_lines(finding)[1:])])


def render(results: Results) -> str:
    listed, function = results.findings_with_sweeps, results.meta.get("function")
    failing = [_finding(finding, function) for finding in listed if finding.fails]
    others = [_finding(finding, function) for finding in listed if not finding.fails]
    versions = {
        f"{name} {version}": None
        for meta in results.runs.values()
        for backend in meta["backends"].values()
        for name, version in backend["versions"].items()
    }
    lines = [f"## opgauge: {_text(wording.outcome(results))}", ""]
    lines += [line for caveat in wording.caveats(results) for line in (_text(caveat), "")]
    lines += [f"Findings: {wording.by_reach(listed)}.", ""] if listed else []
    lines += _items("Findings that fail the run", failing, _MOST_ITEMS)
    lines += _items("Problems", [_text(problem) for problem in results.problems], _MOST_ITEMS)
    lines += _items("Fixed", [_text(line) for line in results.meta.get("fixed", ())], _MOST_ITEMS)
    lines += _table(views.ordinary(results))
    lines += _items("Findings that do not fail the run", others, _MOST_KNOWN)
    lines += _folded("Verdicts", views.matrix(results))
    lines += _folded("Speed gate", views.comparisons(results))
    lines += _folded("Timings", views.timings(results)) + _folded("Sweeps", views.sweeps(results))
    return "\n".join([*lines, _text(f"{', '.join(versions)}; seed {results.meta['seed']}"), ""])

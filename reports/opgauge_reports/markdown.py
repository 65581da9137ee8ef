"""A short summary for a pull request."""

import re
from collections.abc import Sequence

from opgauge import Results
from opgauge.results import views, wording
from opgauge.results.rows import SweepRow
from opgauge.results.tables import rows_of

_MOST_ITEMS, _MOST_ROWS = 10, 40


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


def _items(heading: str, items: Sequence[str]) -> list[str]:
    rest = [f"- and {len(items) - _MOST_ITEMS} more"] if len(items) > _MOST_ITEMS else []
    return (
        [f"### {heading}", "", *(f"- {item}" for item in items[:_MOST_ITEMS]), *rest, ""]
        if items
        else []
    )


def _folded(heading: str, grid: views.Grid) -> list[str]:
    if not grid.rows:
        return []
    rows = [grid.headings, ["---"] * len(grid.headings), *grid.rows[:_MOST_ROWS]]
    shown = (
        f" (the first {_MOST_ROWS} of {len(grid.rows)} rows)" if len(grid.rows) > _MOST_ROWS else ""
    )
    table = ["| " + " | ".join(map(_text, row)) + " |" for row in rows]
    return [f"<details><summary>{heading}{shown}</summary>", "", *table, "", "</details>", ""]


def render(results: Results) -> str:
    findings = [
        f"**{f.worst.verdict}, {f.status}:** {_text(f.title)}: {_text(f.cause)}"
        + "".join(f"<br>{_text(line)}" for line in wording.finding_lines(f)[2:])
        for f in results.findings
        if f.fails
    ]
    findings += [
        _text(f"{row.op} on {row.backend}, {row.dtype}, {row.quantity}: " + views.sweep_text(row))
        for row in rows_of(results.sweeps.query("fails"), SweepRow)
    ]
    versions = {
        f"{name} {version}": None
        for meta in results.runs.values()
        for backend in meta["backends"].values()
        for name, version in backend["versions"].items()
    }
    lines = [f"## opgauge: {_text(wording.outcome(results))}", ""]
    lines += [line for caveat in wording.caveats(results) for line in (_text(caveat), "")]
    lines += _items("Findings", findings)
    lines += _items("Problems", [_text(problem) for problem in results.problems])
    lines += _items("Fixed", [_text(fixed) for fixed in results.meta.get("fixed", ())])
    lines += _folded("Verdicts", views.matrix(results)) + _folded(
        "Speed gate", views.comparisons(results)
    )
    lines += _folded("Timings", views.timings(results)) + _folded("Sweeps", views.sweeps(results))
    return "\n".join([*lines, _text(f"{', '.join(versions)}; seed {results.meta['seed']}"), ""])

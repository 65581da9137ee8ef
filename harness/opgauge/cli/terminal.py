"""Progress and results in a terminal. Off one there is no bar and no colour."""

import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from opgauge.engine.session import Progress
from opgauge.results import views, wording
from opgauge.results.gate.compare import Comparison, side_by_side
from opgauge.results.results import Results

_SECONDS_BETWEEN_LINES = 10
_MOST_KNOWN, _MOST_LINES = 3, 20
_STYLES = {"wrong": "bold red", "error": "bold red", "fails": "bold red", "slower": "bold red"}
_STYLES |= {
    "known": "yellow",
    "ordinary": "bold yellow",
    "large": "yellow",
    "unsupported": "dim",
    "accurate": "green",
    "loose": "cyan",
    "faster": "green",
}


def _console() -> Console:
    is_terminal = sys.stdout.isatty()
    width = None if is_terminal else 200
    return Console(
        force_terminal=is_terminal, width=width, markup=False, highlight=False, emoji=False
    )


@contextmanager
def progress() -> Iterator[Progress]:
    if sys.stderr.isatty():
        columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
        with bars.Progress(
            *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
        ) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last = time.monotonic()

    def line(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{done:,} of {total:,} done", file=sys.stderr, flush=True)

    yield line


def _table(console: Console, grid: views.Grid) -> None:
    if grid.rows:
        table = Table(box=None, pad_edge=False, header_style="bold")
        for position, heading in enumerate(grid.headings):
            table.add_column(Text(heading), overflow="fold", no_wrap=position == 0)
        for row in grid.rows:
            table.add_row(
                *(Text(cell, _STYLES.get(cell.partition(" ")[0].lower(), "")) for cell in row)
            )
        console.print(table)
    _lines(console, [grid.note] * bool(grid.note) + [""] * bool(grid.rows or grid.note))


def _say(console: Console, line: str, style: str = "") -> None:
    console.print(Text(line, style), soft_wrap=True)


def _lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    lines = list(lines)
    rest = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    for line in lines[:_MOST_LINES] + rest:
        _say(console, line, style)


def _findings(console: Console, results: Results, most_known: int) -> None:
    listed = results.findings_with_sweeps  # a sweep's own table has told of those
    failing = [finding for finding in results.findings if finding.fails]
    shown = failing[: wording.MOST_FINDINGS] or results.findings[:most_known]
    if shown:
        whose = f" in {function}" if (function := results.meta.get("function")) else ""
        _say(console, f"Findings{whose}: {wording.by_reach(listed)}.", "bold")
    for finding in shown:
        heading, *details = wording.finding_lines(finding)
        _say(console, f"{heading} {finding.id}", "bold red" if finding.fails else "yellow")
        _lines(console, [*details, ""])
    if shown and (rest := len(listed) - len(shown)):
        _say(console, f"The report has {wording.count(rest, 'more finding')}.\n")
    _lines(console, (f"fixed: {line}" for line in results.meta.get("fixed", ())), "green")
    _lines(console, results.problems, "bold red")


def show(results: Results, out: Path) -> None:
    console, meta, folder = _console(), results.meta, shlex.quote(str(out))
    for grid in (views.ordinary, views.matrix, views.timings, views.comparisons, views.sweeps):
        _table(console, grid(results))
    _lines(console, views.notes(results))
    _findings(console, results, _MOST_KNOWN)
    if results.complete and not meta["shard"] and "sweep" not in results.runs:
        for old, new, comparison in side_by_side(results):
            _say(console, f"From {old} to {new}:", "bold")
            show_comparison(comparison)
            console.print()
    _lines(console, (f"Left out {name}: {why}" for name, why in meta.get("left_out", {}).items()))
    if not results.complete:
        _say(
            console, f"Stopped: {meta.get('stopped')}. Add --resume to the same command to finish."
        )
    _lines(console, wording.caveats(results), "yellow")
    _say(console, wording.outcome(results), "bold green" if results.ok else "bold red")
    if failing := [finding for finding in results.findings if finding.fails]:
        _say(console, f"Reproduce: opgauge repro {folder} {failing[0].id}")
    _say(console, f"Report: {(out / 'report.html').resolve()}")


def show_comparison(comparison: Comparison) -> None:
    console = _console()
    _table(console, views.Grid(["", "old", "new"], [list(row) for row in comparison.versions]))
    if (accuracy := comparison.accuracy) is not None:
        _findings(console, accuracy, most_known=0)
        gained = comparison.gained.groupby(["op", "backend"]).size().items()
        gains = [f"more accurate: {op} on {b}, {wording.count(n, 'row')}" for (op, b), n in gained]
        _lines(console, gains, "green")
        _lines(console, wording.caveats(accuracy), "yellow")
        worse = sum(finding.fails for finding in accuracy.findings)
        better, total = len(accuracy.meta["fixed"]) + len(gains), len(accuracy.frame)
        _say(console, f"Accuracy: {worse} worse, {better} better, in {total:,} results.", "bold")
    _lines(console, comparison.problems, "bold red")
    if total := len(comparison.speed):
        changes = views.speed_changes(comparison.speed)
        _table(console, changes)
        advice = "Stored timings only advise; `bench --against` decides."
        _say(console, f"Speed: {len(changes.rows)} of {total:,} timings changed. {advice}", "bold")

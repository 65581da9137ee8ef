"""The commands that read stored runs or list what is installed. None imports a framework."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import opgauge
from opgauge.cli import options as o
from opgauge.core.errors import choose

Folders = Annotated[list[Path], Argument(help="Folders of results.")]


def baseline(
    folder: o.Folder = o.DEFAULT_OUT,
    out: Annotated[Path, Option(help="The file to write.")] = Path("opgauge-baseline.yaml"),
) -> None:
    """Record a run as accepted, in a text file to commit."""
    from opgauge.results.gate.baseline import accept, write
    from opgauge.results.wording import count

    results = opgauge.load(folder)
    write(accept(results), out)
    found, judged = count(len(results.findings), "finding"), count(len(results.frame), "result")
    print(f"Wrote {out}: {found} in {judged}.")


def compare(
    old: Annotated[Path, Argument(help="The folder of the earlier run.")],
    new: Annotated[Path, Argument(help="The folder of the later run.")],
) -> None:
    """Say what changed in accuracy and speed between two runs."""
    from opgauge.cli import terminal
    from opgauge.results.gate import compare as comparing

    comparison = comparing.compare(opgauge.load(old), opgauge.load(new))
    terminal.show_comparison(comparison)
    raise typer.Exit(comparison.exit_status)


def report(
    folders: Folders,
    out: Annotated[
        Path | None, Option(help="A folder or .html file; in place for one run.")
    ] = None,
) -> None:
    """Render stored runs, joined, as one report."""
    from opgauge.results.join import joined
    from opgauge.results.store import render

    stored = {str(folder): opgauge.load(folder) for folder in folders}
    place = out or (folders[0] if len(folders) == 1 else Path("opgauge-report"))
    for folder, results in stored.items():
        for meta in results.runs.values() if Path(folder) != place else ():
            meta["folder"] = folder  # for its commands, as the page does not lie beside the run
    print(f"Report: {render(joined(stored), place).resolve()}")


def merge(folders: Folders, out: o.Out = o.DEFAULT_OUT, baseline: o.Baseline = None) -> None:
    """Join the shards of a run or a sweep. A gap is refused."""
    from opgauge.cli import terminal
    from opgauge.commands import merge as merging

    results = merging.merge(folders, out, baseline)
    terminal.show(results, out)
    raise typer.Exit(results.exit_status)


def export(
    folder: o.Folder = o.DEFAULT_OUT,
    format: Annotated[str, Option(help="csv or json.")] = "csv",
    table: Annotated[str | None, Option(help="results, disagreement, timings, sweeps, ...")] = None,
) -> None:
    """Print a stored table as CSV or JSON."""
    from opgauge.results.export import EXPORTERS

    tables = opgauge.load(folder).tables
    frame = tables[choose("table", table or next(iter(tables)), tables)]
    typer.echo(EXPORTERS[choose("format", format, EXPORTERS)](frame).encode(), nl=False)


def list_(op: Annotated[str | None, Argument(help="Describe this op.")] = None) -> None:
    """List the ops and the backends."""
    from opgauge.cli.listing import everything, one_op

    print(one_op(op) if op else everything())


def schema() -> None:
    """Print the JSON Schema of spec files, for editors."""
    from opgauge.cases.model import json_schema

    print(json.dumps(json_schema(), indent=1))


COMMANDS = (baseline, compare, report, merge, export, list_, schema)

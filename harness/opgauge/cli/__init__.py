"""The `opgauge` command. Each command imports its work when it runs, so that `--help` is quick."""

import signal
import sys

import typer

from opgauge.cli import measuring, reading, settings
from opgauge.core import VERSION
from opgauge.core.errors import OpgaugeError

app = typer.Typer(
    name="opgauge",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 clean, 1 findings, 2 bad usage or spec, "
    "3 a backend is missing or the run is incomplete.",
)
for command in (*measuring.COMMANDS, *reading.COMMANDS):
    app.command(command.__name__.removesuffix("_"))(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"opgauge {VERSION}")
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True),
) -> None:
    """Says whether a loss or activation is right, and how fast it is, in every framework."""
    if context.invoked_subcommand in settings.COMMANDS:
        context.default_map = settings.defaults(context.command.commands)  # type: ignore[attr-defined]


def main() -> None:
    # A CI server cancels with SIGTERM, and that should keep the finished results as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except OpgaugeError as error:
        print(error, file=sys.stderr)
        sys.exit(error.status)

"""The shipped specs, known findings and benchmark suites."""

from pathlib import Path

from opgauge import hookimpl


@hookimpl
def opgauge_spec_folders() -> list[Path]:
    return [Path(__file__).parent]

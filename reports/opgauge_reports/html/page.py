"""Puts the data, the style and the scripts into one file."""

import json
from html import escape
from importlib.util import find_spec
from pathlib import Path
from string import Template

from opgauge import Results, __version__
from opgauge.results import wording
from opgauge_reports.html.data.gather import gathered

_FOLDER = Path(__file__).parent


def render(results: Results) -> str:
    data = json.dumps(gathered(results), separators=(",", ":"), allow_nan=False)
    scripts = sorted((_FOLDER / "scripts").glob("*.js"))
    has_plots = any(map(len, (results.frame, results.timings, results.sweeps)))
    return Template(_read(_FOLDER / "page.html")).substitute(
        version=__version__,
        outcome=escape(wording.outcome(results)),
        summary=escape(wording.summary(results).partition("\n")[2]),
        style=_read(_FOLDER / "page.css"),
        data=data.replace("<", "\\u003c"),  # or a user's text could end the script element
        scripts="\n".join(map(_read, scripts)),
        plotly=_plotly() if has_plots else "",
    )


def _plotly() -> str:
    """Found without importing the package, which takes longer than the rest of a small report."""
    package = find_spec("plotly")
    assert package and package.origin
    return _read(Path(package.origin).parent / "package_data/plotly.min.js")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")

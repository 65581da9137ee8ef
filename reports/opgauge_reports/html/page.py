"""Gathers what the page shows. Every list is capped, so that a large run makes a small file."""

import math
import re
from collections.abc import Iterator
from functools import cache
from statistics import multimode
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from opgauge import Results, __version__
from opgauge.results import views, wording
from opgauge.results.findings import Finding, number, row_text
from opgauge.results.rows import ResultRow, SweepRow
from opgauge.results.tables import KEY, rows_of
from opgauge_reports.html import conventions, figures

_MOST_FINDINGS, _MOST_ROWS_OF_FINDING, _MOST_ROWS_OF_OP = 300, 8, 60
_MOST_EXAMPLES, _MOST_SHARED_FAULTS = 100, 40
_MARKS = dict(zip(views.STATUSES, "!✗✗▲△≈✓?–", strict=True))
Row = dict[str, Any]


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": _number, "duration": views.duration, "issue_url": _issue_url}
    environment.globals |= {
        "count": wording.count,
        "row_text": row_text,
        "sweep_text": views.sweep_text,
        "marks": _MARKS,
    }
    return environment.get_template("report.html")


def render(results: Results) -> str:
    frame = results.frame.assign(status=views.statuses(results.frame))
    plots = figures.Plots(results)
    return _template().render(
        results=results,
        meta=results.meta,
        version=__version__,
        outcome=wording.outcome(results),
        caveats=wording.caveats(results),
        findings=results.findings[:_MOST_FINDINGS],
        causes=_by_cause(results.findings[:_MOST_FINDINGS]),
        winners=_winners,
        most_rows=_MOST_ROWS_OF_FINDING,
        backends=list(frame["backend"].unique()),
        dtypes={d: short for d, short in views.SHORT_DTYPES.items() if (frame["dtype"] == d).any()},
        worst=views.worst_statuses(results.frame),
        ops={op: _worst_rows(rows) for op, rows in frame.groupby("op", sort=False)},
        sizes=frame.groupby("op").size().to_dict(),
        agreement=_agreement(results.disagreement),
        shared_faults=_shared_faults(results.disagreement, frame),
        conventions=conventions.topics(results),
        examples=list(_examples(results, frame)),
        timings=_timings(results.timings),
        comparisons=views.comparisons(results),
        sweeps=rows_of(results.sweeps, SweepRow),
        plots=plots,
        runs=[
            (kind, each)
            for kind, meta in results.runs.items()
            for each in meta.get("joined", [meta])
        ],
        plotly=get_plotlyjs,
    )


def _number(value: float, dtype: str | None = None) -> str:
    return number(value, dtype) if dtype else "" if math.isnan(value) else f"{value:.3g}"


def _issue_url(report: str) -> str:
    found = re.fullmatch(r"([\w.-]+/[\w.-]+)#(\d+)", report)
    return f"https://github.com/{found[1]}/issues/{found[2]}" if found else ""


def _by_cause(findings: list[Finding]) -> list[list[Finding]]:
    """Findings that share a cause, the most harmful first."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.status, finding.cause), []).append(finding)
    return list(groups.values())


def _winners(rows: list[Row]) -> list[str]:
    return multimode(row["backend"] for row in rows if row["rank"] == 1)


def _worst_rows(rows: pd.DataFrame) -> list[Row]:
    """The worst of each backend, dtype and quantity first, so that no one fault fills it."""
    rows = rows.assign(rank=rows["status"].map(views.STATUSES.index))
    order = {"by": ["rank", "budget_used"], "ascending": [True, False], "kind": "stable"}
    rows = rows.sort_values(**order)
    was_judged = rows["rank"] <= views.STATUSES.index("accurate")
    turn = rows.groupby(["backend", "dtype", "quantity"]).cumcount().where(was_judged, len(rows))
    return rows.loc[turn.nsmallest(_MOST_ROWS_OF_OP).index].sort_values(**order).to_dict("records")


def _agreement(pairs: pd.DataFrame) -> dict[tuple[str, str], Row]:
    counted = pairs.assign(differ=~pairs["agree"], alike=pairs["agree"] & pairs["both_wrong"])
    found = {}
    for (a, b), rows in counted.groupby(["backend", "other"], sort=False):
        ops = rows[rows["differ"]]["op"].value_counts().index[:3]
        totals = {"rows": len(rows), "differ": rows["differ"].sum(), "alike": rows["alike"].sum()}
        found[a, b] = found[b, a] = {**totals, "ops": list(ops)}
    return found


def _shared_faults(pairs: pd.DataFrame, frame: pd.DataFrame) -> list[Row]:
    """Where comparing one framework with another passes, and both are wrong."""
    key, found = ["op", "case", "dtype", "quantity"], list[Row]()
    alike = pairs[pairs["agree"] & pairs["both_wrong"]]
    judged = frame[frame["element"] >= 0].merge(alike[key].drop_duplicates())
    sharing = {k: {*rows["backend"], *rows["other"]} for k, rows in alike.groupby(key)}
    for k, rows in judged.groupby(key, sort=False):
        names = [name for name in rows["backend"] if name in sharing[k]]
        (example,) = rows_of(rows[rows["backend"] == names[0]].head(1), ResultRow)
        found.append({"example": example, "backends": names, "all": len(names) == len(rows)})
    found.sort(key=lambda row: (row["all"], len(row["backends"])), reverse=True)
    distinct: dict[tuple[str, ...], Row] = {}
    for row in found:
        distinct.setdefault((row["example"].op, row["example"].quantity, *row["backends"]), row)
    return list(distinct.values())[:_MOST_SHARED_FAULTS]


def _examples(results: Results, frame: pd.DataFrame) -> Iterator[Row]:
    """Each printed figure, beside what the backends gave in float32, or else in another dtype."""
    examples = results.meta.get("examples", [])[:_MOST_EXAMPLES]
    names = [example["case"] for example in examples]
    samples = results.table("samples")
    observed = (
        samples[samples["case"].isin(names)].merge(frame[[*KEY, "status"]]).to_dict("records")
    )
    for example in examples:
        own = [
            row for row in observed if all(row[k] == example[k] for k in ("op", "case", "quantity"))
        ]
        dtype = max((row["dtype"] for row in own), key=lambda d: (d == "float32", d), default="")
        seen: dict[Any, list[str]] = {}
        for row in (row for row in own if row["dtype"] == dtype):
            values = tuple(f"{x:.6g}" for x in np.divide(row["got"], row["upstream"])[:5])
            seen.setdefault((row["status"], values), []).append(row["backend"])
        yield {**example, "dtype": dtype, "observed": seen}


def _timings(timings: pd.DataFrame) -> dict[str, list[Row]]:
    order = timings.groupby(["case", "dtype", "pass"], sort=False).ngroup()
    ranked = timings.assign(order=order, unranked=timings["rank"] == 0)
    ranked = ranked[ranked["status"] != "unsupported"].sort_values(["order", "unranked", "seconds"])
    return {
        op: ranked[ranked["op"] == op].head(200).to_dict("records") for op in timings["op"].unique()
    }

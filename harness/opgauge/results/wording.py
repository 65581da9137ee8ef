"""A run in sentences, as the terminal, an assertion and every report say it."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from opgauge.core.faults import Kind, Reach
from opgauge.core.formats import FORMATS
from opgauge.results.attempts import attempts
from opgauge.results.findings import Finding
from opgauge.results.rows import Change, SweepRow
from opgauge.results.tables import TABLES_OF, rows_of

if TYPE_CHECKING:
    from opgauge.results.results import Results

MOST_FINDINGS = 8
_MOST_REASONS = 4
_LACKING = "the backend lacks the op, the dtype or an argument"
_WIDE, _WIDE_IN_EPS = 0.01, 128
"""A budget is wide past both of these shares of its result."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def outcome(results: "Results") -> str:
    listed = results.findings_with_sweeps
    failing = sum(finding.fails for finding in listed)
    statuses = Counter(finding.status for finding in listed)
    known, excused = statuses["known"], statuses["excused"]
    grown, lost = statuses[Change.GROWN], statuses[Change.ACCURACY_LOST]
    counts = [
        (failing - grown - lost, "new finding"),
        (grown, "grown finding"),
        (lost, "less accurate finding"),
        (len(results.problems), "problem"),
        (known, "known finding"),
        (excused, "excused finding"),
    ]
    found = ", ".join(count(number, noun) for number, noun in counts if number) or "no findings"
    sizes = [(len(results.frame), "result"), (len(results.sweeps), "sweep")]
    sizes += [(len(results.timings), "timing"), (len(results.table("comparisons")), "comparison")]
    scope = ", ".join(count(number, noun) for number, noun in sizes if number) or "no results"
    if function := results.meta.get("function"):
        scope += f" for {function}"
    if shard := results.meta["shard"]:
        scope += f", in shard {shard[0]}/{shard[1]} alone"
    if not results.complete:
        has_rows = any(number for number, _ in sizes)
        return f"Incomplete: {found} in {scope} so far." if has_rows else "Incomplete: no results."
    if not failing and known:
        found = f"nothing new, {found}" if results.ok else found
    return f"{'Passed' if results.ok else 'Failed'}: {found} in {scope}."


def caveats(results: "Results") -> list[str]:
    """What a reader of the outcome must know besides: above all, what was not judged."""
    reasons = _reasons(results)
    shown = [f"{why} ({number:,})" for why, number in reasons.most_common(_MOST_REASONS)]
    if rest := reasons.most_common()[_MOST_REASONS:]:
        shown.append(f"{count(len(rest), 'other reason')} ({sum(n for _, n in rest):,})")
    lines = (
        [f"Not judged: {count(reasons.total(), 'result')}: {'; '.join(shown)}."] if shown else []
    )
    if any(finding.status == "excused" for finding in results.findings):
        lines.append(
            "Excused: NaN, an infinity or an exception past the run's reach fails nothing."
        )
    lines += _wider_dtypes(results.frame)
    lines += _wide_budgets(results.frame)
    return lines + [line for meta in results.runs.values() for line in meta.get("remarks", ())]


def _reasons(results: "Results") -> Counter[str]:
    """Why results were not judged. Past a few reasons, all that backends lack are one."""
    every: Counter[str] = Counter()
    merged: Counter[str] = Counter()
    for kind, meta in results.runs.items():
        table = results.table(next(iter(TABLES_OF[kind])))
        if table.empty:
            continue
        why = attempts(kind, table)["why"]
        every.update(why[why != ""].value_counts(sort=False).to_dict())
        if kind != "bench" and not meta.get("function"):
            why = why.mask(table["kind"] == Kind.UNSUPPORTED, _LACKING)
        merged.update(why[why != ""].value_counts(sort=False).to_dict())
    return every if len(every) <= _MOST_REASONS else merged


def _wider_dtypes(frame: pd.DataFrame) -> list[str]:
    if not (is_wider := frame["returned"] != "").any():
        return []
    said = [
        f"{op} on {b} returns {wide} for {', '.join(rows['dtype'].unique())}"
        for (op, b, wide), rows in frame[is_wider].groupby(["op", "backend", "returned"])
    ]
    more = f"; and {len(said) - _MOST_REASONS} more" if len(said) > _MOST_REASONS else ""
    return [f"Wider dtype: {'; '.join(said[:_MOST_REASONS])}{more}."]


def _wide_budgets(frame: pd.DataFrame) -> list[str]:
    """A reference that loses digits excuses a kernel that loses as many."""
    if not (frame["width"] > _WIDE).any():
        return []
    # A gradient that saturates, such as 1 - tanh², is wide on hard inputs in any reference.
    is_telling = frame["quantity"].str.startswith("value") | (frame["case"] == "inputs/normal")
    simulated = frame[(frame["width"] > _WIDE) & (frame["pattern"] == "") & is_telling]
    limits = simulated["dtype"].map(lambda dtype: _WIDE_IN_EPS * FORMATS[dtype].eps).astype(float)
    wide = simulated[simulated["width"] > limits]
    if wide.empty:
        return []
    row = wide.loc[(wide["width"].clip(upper=1) / limits[wide.index]).idxmax()]
    share = "all" if row["width"] >= 1 else f"{100 * row['width']:.2g}%"
    return [
        f"Wide budget: the reference itself loses digits in {count(len(wide), 'result')}, such as "
        f"{row['case']}, {row['dtype']}, {row['quantity']}, where {share} of a typical element may "
        "be error. A stabler reference would judge those more sharply."
    ]


def by_reach(found: Sequence[Finding]) -> str:
    """Such as "2 at ordinary reach, 1 at extreme reach"."""
    counts = Counter(finding.reach for finding in found)
    said = [f"{counts[reach]:,} at {reach} reach" for reach in Reach if reach and counts[reach]]
    others = [f"{counts[Reach.UNKNOWN]:,} with no reach"] if counts[Reach.UNKNOWN] else []
    return ", ".join(said + others)


def finding_lines(finding: Finding) -> list[str]:
    worst = finding.worst
    status = "" if finding.status == "new" else f" ({finding.status})"
    details = {
        "cause": finding.cause,
        "reach": finding.reach and f"{finding.reach}, as in {finding.mildest_text}",
        "starts": finding.onset,
        "worst": finding.worst_text,
        "beyond what is accepted": worst.excess,
        "remedy": finding.remedy,
    }
    heading = f"{worst.verdict}{status}: {finding.title} [{count(len(finding.rows), 'row')}]"
    return [heading, *(f"  {label}: {text}" for label, text in details.items() if text)]


def summary(results: "Results") -> str:
    failing = [finding for finding in results.findings if finding.fails]
    lines = [outcome(results), *caveats(results), *results.problems]
    lines += [line for finding in failing[:MOST_FINDINGS] for line in finding_lines(finding)]
    for row in rows_of(results.sweeps.query("fails"), SweepRow):
        where = f"{row.op} on {row.backend}, {row.dtype}, {row.quantity}"
        lines.append(f"{row.verdict}: {where}: {row.cause}".removesuffix(": "))
    if len(failing) > MOST_FINDINGS:
        lines.append(f"and {count(len(failing) - MOST_FINDINGS, 'more finding')}")
    return "\n".join(lines)

"""How often two backends agree, and where they agree and are both wrong."""

from collections import Counter

from opgauge import Results
from opgauge.results.findings import row_text
from opgauge.results.rows import ResultRow
from opgauge.results.tables import rows_of
from opgauge_reports.html.data.cells import Json

_MOST_SHARED_FAULTS = 40


def pairs(results: Results) -> list[Json]:
    found = []
    for (backend, other), rows in results.disagreement.groupby(["backend", "other"], sort=False):
        differing = Counter(rows.loc[~rows["agree"], "op"].tolist())
        found.append(
            {
                "backends": [backend, other],
                "compared": len(rows),
                "differ": differing.total(),
                "mostIn": [op for op, _ in differing.most_common(2)],
                "bothWrong": int((rows["agree"] & rows["both_wrong"]).sum()),
            }
        )
    return found


def shared_faults(results: Results) -> list[Json]:
    """Where comparing one framework with another passes. The most widely shared come first."""
    if (compared := results.disagreement).empty:
        return []
    sharing: dict[tuple[str, ...], set[str]] = {}
    for pair in compared[compared["agree"] & compared["both_wrong"]].itertuples():
        key = (pair.op, pair.case, pair.dtype, pair.quantity)
        sharing.setdefault(key, set()).update((pair.backend, pair.other))
    distinct: dict[tuple[str, ...], Json] = {}
    wrong = rows_of(results.frame[results.frame["verdict"] == "wrong"], ResultRow)
    for row in sorted(wrong, key=lambda row: row.reach.rank):
        names = sorted(sharing.get((row.op, row.case, row.dtype, row.quantity), ()))
        if row.backend in names:
            fault = {"op": row.op, "backends": names, "example": row_text(row)}
            distinct.setdefault((row.op, row.quantity, *names), fault)
    return sorted(distinct.values(), key=lambda fault: -len(fault["backends"]))[
        :_MOST_SHARED_FAULTS
    ]

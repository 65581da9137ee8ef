"""Each sweep, and its largest error in each binade."""

from opgauge import Results
from opgauge.results import views
from opgauge.results.findings import number
from opgauge.results.rows import SweepRow
from opgauge.results.tables import rows_of
from opgauge_reports.html.data.cells import CELL, Json, short
from opgauge_reports.html.data.series import by_input

_KEY = [*CELL, "quantity"]
_BINS_IN_A_UNIT = 6


def rows(results: Results) -> list[Json]:
    return [
        {
            **{name: getattr(row, name) for name in (*_KEY, "verdict", "known", "excused")},
            "inputs": f"{row.inputs:,}",
            "ulps": short(row.max_ulps),
            "at": number(row.worst_input, row.dtype) if row.inputs else "",
            "normalUlps": short(row.max_ulps_normal),
            "failed": f"{row.failed:,}",
            "breaks": f"{row.monotonic_breaks:,}",
            "cause": views.sweep_text(row) or views.sweep_remark(row),
        }
        for row in rows_of(results.sweeps, SweepRow)
    ]


def binades(results: Results) -> list[Json]:
    return [
        dict(zip(_KEY, key, strict=True))
        | by_input(own["input"].to_numpy(), own["max_ulps"].to_numpy(), _BINS_IN_A_UNIT)
        for key, own in results.table("binades").groupby(_KEY, sort=False)
    ]

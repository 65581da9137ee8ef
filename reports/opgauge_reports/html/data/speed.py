"""The timings, and the speed gate's comparisons."""

import math

from opgauge import Results
from opgauge.core.arrays import parse_shape
from opgauge.core.faults import Timing
from opgauge.results import views
from opgauge.results.rows import TimingRow
from opgauge.results.tables import rows_of
from opgauge.results.wording import count
from opgauge_reports.html.data.cells import Json, short


def speed(results: Results) -> Json | None:
    if not (meta := results.runs.get("bench")):
        return None
    rates = (
        f" A plain copy moves {rate / 1e9:.1f} GB/s on the {device}."
        for device, rate in meta.get("copy_rates", {}).items()
    )
    return {
        "note": f"Median calls on {count(meta.get('threads', 1), 'CPU thread')}.{''.join(rates)}",
        "timings": list(map(_timing, rows_of(results.timings, TimingRow))),
        "comparisons": vars(views.comparisons(results)),
    }


def _timing(row: TimingRow) -> Json:
    shown = {name: getattr(row, name) for name in ("op", "case", "backend", "dtype", "shape")}
    shown |= {"pass": row.pass_, "elements": math.prod(parse_shape(row.shape)), "rank": row.rank}
    shown |= {"verdict": row.verdict, "excused": row.excused, "isWrong": row.is_at_fault}
    if row.status != Timing.TIMED:
        return shown | {"cause": f"{row.status}: {row.cause}"}
    return shown | {
        "cause": row.cause,
        "seconds": row.seconds,
        "bounds": [row.seconds if math.isnan(end) else end for end in (row.low, row.high)],
        "used": short(row.budget_used),
        "median": views.duration(row.seconds),
        "interval": f"{views.duration(row.low)} to {views.duration(row.high)}",
        "firstCall": views.duration(row.first_call_seconds),
        "rate": short(row.bytes_per_second / 1e9),
        "ofCopy": f"{row.of_copy:.0%}",
        "peak": short(round(row.peak_bytes / 1e6, 1)),
    }

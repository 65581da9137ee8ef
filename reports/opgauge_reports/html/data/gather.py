"""The page's `DATA`. Whatever grows with the number of cases is capped or summed up."""

from opgauge import Results
from opgauge.core.formats import FORMATS
from opgauge.results import views, wording
from opgauge_reports.html.data import agreement, conventions, examples, series, speed, sweeps
from opgauge_reports.html.data.cells import Json, cells
from opgauge_reports.html.data.findings import listed
from opgauge_reports.html.data.runs import described


def gathered(results: Results) -> Json:
    frame, meta = results.frame, results.meta
    tables = (frame, results.timings, results.sweeps)
    backends, ops, dtypes = (
        list(dict.fromkeys(name for table in tables for name in table[column].unique()))
        for column in ("backend", "op", "dtype")
    )
    samples = series.samples_of(results)
    return {
        "ok": results.ok,
        "outcome": wording.outcome(results),
        "caveats": wording.caveats(results),
        "problems": results.problems,
        "fixed": meta.get("fixed", []),
        "baseline": meta.get("baseline"),
        "stopped": meta.get("stopped"),
        "function": meta.get("function"),
        "folder": meta.get("folder"),
        "hasReference": bool(len(frame) and frame["reference"].ne("").all()),
        "backends": backends,
        "ops": ops,
        "formulas": meta.get("ops", {}),
        "dtypes": {dtype: _format(dtype) for dtype in FORMATS if dtype in dtypes},
        "statuses": views.STATUSES,
        "cells": cells(frame),
        "findings": listed(results, samples),
        "findingCount": len(results.findings_with_sweeps),
        "errors": series.errors(samples),
        "speed": speed.speed(results),
        "sweeps": sweeps.rows(results),
        "binades": sweeps.binades(results),
        "pairs": agreement.pairs(results),
        "sharedFaults": agreement.shared_faults(results),
        "conventions": conventions.topics(results),
        "examples": examples.worked(results, samples),
        "curves": examples.curves(samples),
        "surfaces": examples.surfaces(samples),
        "runs": described(results),
    }


def _format(dtype: str) -> Json:
    limits = {"least": FORMATS[dtype].smallest_subnormal, "most": FORMATS[dtype].max}
    return {"short": views.SHORT_DTYPES[dtype], **limits}

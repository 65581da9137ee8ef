"""Joins the parts of each sweep into its row of the sweeps table."""

import itertools
import json
import math
from typing import Any

import pandas as pd

from opgauge.commands.sweep.part import fewest_ranges, from_bits
from opgauge.commands.sweep.plan import CASE
from opgauge.core.faults import Kind
from opgauge.core.formats import FORMATS
from opgauge.results.gate.known import shipped_findings
from opgauge.results.gate.passing import nothing_judged
from opgauge.results.results import Meta
from opgauge.results.tables import FAULTS, VERDICTS, table

_KEY = ["op", "backend", "dtype", "quantity"]


def concluded(tables: dict[str, pd.DataFrame], meta: Meta) -> Meta:
    """Adds the sweeps table to those of the parts, and returns more facts of the run."""
    tables["sweeps"] = sweeps_table(tables["parts"], bool(meta["function"]), meta["strict"])
    return {"problems": nothing_judged("sweep", tables["sweeps"], meta)}


def changed_file(parts: pd.DataFrame) -> str | None:
    """One that the function used, and that was not the same for all of the parts."""
    digests: dict[str, str] = {}
    for text in parts["facts"]:
        for file, digest in json.loads(text).get("files", {}).items():
            if digests.setdefault(file, digest) != digest:
                return file
    return None


def sweeps_table(parts: pd.DataFrame, is_function: bool, strict: bool) -> pd.DataFrame:
    rows = []
    for key, group in parts.groupby(_KEY, sort=False):
        facts = [json.loads(text) for text in group.sort_values("first_bits")["facts"]]
        row = dict(zip(_KEY, key, strict=True))
        row |= {"case": CASE, **_joined(facts, row["dtype"])}
        is_fault = row["verdict"] in FAULTS
        named = shipped_findings(row) if is_fault and not is_function else []
        reasons = [entry.reason for entry, known in named if not known.excess(row | {"faults": ""})]
        fails = not reasons if is_fault else strict and row["verdict"] == "loose"
        rows.append(row | {"known": bool(reasons), "reason": "".join(reasons[:1]), "fails": fails})
    return table("sweeps", rows)


def _joined(facts: list[dict[str, Any]], dtype: str) -> dict[str, Any]:
    swept = [part for part in facts if part["inputs"]]
    row = {"budget_used": math.inf, "failed": 0} | (_of_swept(swept, dtype) if swept else {})
    if refused := [part for part in facts if not part["inputs"]]:
        worst = min(refused, key=_gravity)
        # A part that was not judged hides no fault of another, but leaves the sweep unfinished.
        if worst["verdict"] in FAULTS or row.get("verdict") != "wrong":
            row |= {name: worst.get(name, "") for name in ("verdict", "cause", "kind")}
    return row


def _gravity(part: dict[str, Any]) -> tuple[int, bool]:
    return VERDICTS.index(part["verdict"]), part.get("kind") == Kind.GAVE_UP.value


def _of_swept(parts: list[dict[str, Any]], dtype: str) -> dict[str, Any]:
    def value(bits: int) -> float:
        return float(from_bits([bits], dtype)[0])

    def worst(measure: str) -> dict[str, Any]:
        return max((part["worst"][measure] for part in parts), key=lambda each: each["score"])

    inputs, failed, loose, breaks = (
        sum(part[k] for part in parts) for k in ("inputs", "failed", "loose", "breaks")
    )
    first_breaks = [part["first_break"] for part in parts if part["first_break"] is not None]
    for before, after in itertools.pairwise(parts):
        (last, direction), (first, next_direction) = before["ends"][1], after["ends"][0]
        if direction == next_direction and (first - last) * direction < 0:
            breaks += 1
            first_breaks.append(after["first_bits"])
    # A range stays on one side of zero, so that its ends bound its inputs.
    sign = 2 ** (FORMATS[dtype].bits - 1)
    ranges = [each for part in parts for each in part["ranges"]]
    sides = [
        [[max(a, low), min(b, low + sign - 1)] for a, b in ranges if a < low + sign and b >= low]
        for low in (0, sign)
    ]
    shown = worst("used" if failed else "ulps")
    return {
        "inputs": inputs,
        "max_ulps": worst("ulps")["score"],
        "worst_input": worst("ulps")["input"],
        "verdict": "wrong" if failed else "loose" if loose else "accurate",
        "max_ulps_normal": worst("normal")["score"],
        "budget_used": worst("used")["score"],
        "input": shown["input"],
        "expected": shown["expected"],
        "got": shown["got"],
        "failed": failed,
        "loose": loose,
        "monotonic_breaks": breaks,
        "first_break": value(min(first_breaks)) if first_breaks else math.nan,
        "cause": worst("used")["cause"] if failed else "",
        "kind": worst("used").get("kind", Kind.INEXACT.value) if failed else "",
        "failing_ranges": sorted(
            sorted(map(value, ends)) for side in sides for ends in fewest_ranges(side)
        ),
    }

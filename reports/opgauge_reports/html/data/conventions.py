"""What each backend was seen to do, where the mathematics leaves a choice."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from opgauge import Results

_MOST_CELLS = 1000
_COLUMNS = ["op", "case", "backend", "dtype", "verdict", "cause", "arguments", "convention"]
_COLUMNS += ["kink", "composed"]
_AROUND_BEHAVIOUR = re.compile(r"^.*?: (?=raises|returns|silently|crashes|hangs)|(?<=Error):.*")
Row = dict[str, Any]
Cell = tuple[str, str, str, str]
"""The op, the case if it matters, the backend, and what that did."""


def topics(results: Results) -> list[tuple[str, list[Row]]]:
    if results.frame.empty:
        return []
    frame, meta = results.frame[_COLUMNS], results.meta
    defaults = _rows((d["op"], "", d["backend"], d["behaviour"]) for d in meta.get("defaults", ()))
    differing = [row for row in defaults if len(set(row["cells"].values())) > 1]
    found = [
        ("The usual call, with no parameters", differing),
        ("Judged by a declared convention", _rows(_declared(frame, meta.get("conventions", {})))),
        ("Gradient at the kink", _rows(_kinks(frame))),
        ("Inputs with no answer", _rows(_undefined(frame))),
    ]
    return [(topic, rows) for topic, rows in found if rows]


def _rows(cells: Iterable[Cell]) -> list[Row]:
    """The first cell for each backend wins."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for op, detail, backend, text in cells:
        rows.setdefault((op, detail), {}).setdefault(backend, text)
    return [{"op": op, "detail": detail, "cells": row} for (op, detail), row in rows.items()]


def _declared(frame: pd.DataFrame, descriptions: dict[str, str]) -> Iterator[Cell]:
    followed = frame[frame["convention"] != ""].drop_duplicates(["op", "backend"])
    for row in followed.itertuples():
        yield (
            row.op,
            "",
            row.backend,
            descriptions.get(f"{row.op} {row.convention}", row.convention),
        )


def _kinks(frame: pd.DataFrame) -> Iterator[Cell]:
    """At the default parameters, and if possible in float32, which shows the slope's digits."""
    is_plain = frame["arguments"].isin(["", "reduction=none"]) & (frame["convention"] == "")
    has_random_slopes = frame["op"] == "prelu"
    kinks = frame[frame["kink"].notna() & is_plain & ~has_random_slopes]
    kinks = kinks.sort_values("dtype", key=lambda dtypes: dtypes != "float32", kind="stable")
    for row in kinks.drop_duplicates(["op", "backend"]).itertuples():
        yield row.op, "", row.backend, f"{row.kink:g}{_composed(row)}"


def _undefined(frame: pd.DataFrame) -> Iterator[Cell]:
    undefined = frame[frame["verdict"] == "undefined"].drop_duplicates(["op", "case", "backend"])
    for row in undefined.head(_MOST_CELLS).itertuples():
        yield row.op, row.case, row.backend, _AROUND_BEHAVIOUR.sub("", row.cause) + _composed(row)


def _composed(row: Any) -> str:
    return " (composed)" if row.composed else ""

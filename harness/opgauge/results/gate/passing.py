"""The rule that every command passes by: what was asked for must have been judged."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from opgauge.results.attempts import attempts
from opgauge.results.results import Meta

_FILTERS = {"backends": "backend", "ops": "op", "dtypes": "dtype", "quantities": "quantity"}
_OF_A_FUNCTION: list[list[str]] = [[], ["dtype"], ["quantity"], ["dtype", "quantity"]]


def functions_of(meta: Meta) -> list[str]:
    """The names, in a run's tables, of the subjects that are users' functions."""
    return [name for name, subject in meta["backends"].items() if "source" in subject]


def nothing_judged(kind: str, table: pd.DataFrame, meta: Meta) -> list[str]:
    """A line for each thing that a command was asked for, and of which it judged nothing.

    A function is asked for every quantity in every dtype. A backend may lack ops and dtypes, so
    it is asked only for what a filter names. A shard cannot tell what the others judged.
    """
    if not meta["complete"]:
        return []
    rows = attempts(kind, table)
    rows = rows[rows["asked"]]
    lines: list[str] = []
    for name in functions_of(meta):
        own, who = rows[rows["backend"] == name], meta.get("function") or name
        if not (own.empty and meta["shard"]):
            lines += _idle(own, _OF_A_FUNCTION, {}, f" of {who}")
    if not lines and not meta["shard"]:
        named = {column: meta["settings"].get(key) or () for key, column in _FILTERS.items()}
        lines += _idle(rows, [[], *([column] for column in named)], named, "")
    return lines


def _idle(
    rows: pd.DataFrame,
    groupings: Sequence[list[str]],
    named: Mapping[str, Sequence[str]],
    whose: str,
) -> Iterator[str]:
    """In the widest terms that are true: a whole dtype, rather than each of its quantities."""
    if rows.empty:
        yield f"nothing was judged{whose}: no case has a result that could be"
    for columns in groupings:
        groups: Any = rows.groupby(columns, sort=False) if columns else [((), rows)]
        for names, group in groups:
            is_asked = not (named and columns) or names[0] in named[columns[0]]
            if is_asked and len(group) and not group["done"].any():
                where = f" for {', '.join(names)}" if names else ""
                yield f"nothing was judged{whose}{where}: {group['why'].iloc[0]}"
                rows = rows.drop(group.index)

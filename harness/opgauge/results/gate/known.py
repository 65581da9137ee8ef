"""The frameworks' own faults, as the plugins ship them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import pandas as pd

from opgauge.cases.selection import Selection, matches, without_python
from opgauge.core import plugins
from opgauge.core.errors import UsageError
from opgauge.core.faults import FAULTY, FINITE, OF_ELEMENTS, SOUND, Kind, faults_from_text
from opgauge.results.gate import ledger
from opgauge.results.gate.ledger import Entry, Faulty
from opgauge.results.rows import ResultRow

_Place = tuple[str, str, str, str]
"""op, backend, dtype, quantity"""
_ANY_FINITE = 1e300


@cache
def _of_framework(framework: str) -> dict[_Place, list[tuple[Entry, Faulty]]]:
    """A file that is named after a backend's framework is read only for that one."""
    others = {backend.framework for backend in plugins.backends().values()} - {framework}
    index = defaultdict(list)
    for path in plugins.shipped_files("known"):
        for entry in [] if path.stem in others else ledger.read(path).findings:
            for rows in entry.rows:
                for key in {(op, b, dtype, q) for op, _, b, dtype, q in rows.combinations()}:
                    index[key].append((entry, rows))
    return index


def shipped_findings(row: ResultRow) -> list[tuple[Entry, Faulty]]:
    """Those that name the row, the smallest first, whether or not it has outgrown them."""
    backend = without_python(row.backend)
    found = _naming(row, backend)
    for sibling in [] if found else _siblings(backend):
        found += [
            _borrowed(*each, sibling) for each in _naming(row, sibling) if _is_alike(row, each[1])
        ]
    return found


def _naming(row: ResultRow, backend: str) -> list[tuple[Entry, Faulty]]:
    named = _of_framework(backend.partition(":")[0])
    candidates = named.get((row.op, backend, row.dtype, row.quantity), ())
    found = [(entry, rows) for entry, rows in candidates if matches(row.case, rows.case)]
    return sorted(found, key=lambda each: (each[1].budget_used, each[1].failed))


@cache
def _siblings(name: str) -> list[str]:
    """The same framework on other devices and in other modes.

    Its plain CPU backend has been measured in full, so a finding that it lacks is a new one there.
    """
    with suppress(UsageError):  # a stored run's plugin may be gone
        own = plugins.find_backend(name)
        if own.mode or not own.is_on_cpu:
            return [
                k for k, b in plugins.backends().items() if b.adapter == own.adapter and k != name
            ]
    return []


def _is_alike(row: ResultRow, rows: Faulty) -> bool:
    """In the kind of its fault: an exception, NaN or an infinity, or a wrong number."""
    kinds = {row.kind, *(fault.kind for fault in faults_from_text(row.faults))}
    if rows.faults:
        return any(kinds.intersection(accepted.kind) for accepted in rows.faults)
    if rows.verdict == "error":
        return Kind.RAISES in kinds
    if rows.budget_used == math.inf:
        return row.kind in OF_ELEMENTS and row.budget_used == math.inf
    return row.budget_used < math.inf or not kinds.isdisjoint(FINITE)


def _borrowed(entry: Entry, rows: Faulty, sibling: str) -> tuple[Entry, Faulty]:
    """Its size is that of other hardware, and so sets no limit."""
    reason = f"{entry.reason} It was measured on {sibling}."
    budget_used = max(rows.budget_used, _ANY_FINITE)
    unsized = rows.model_copy(update={"budget_used": budget_used, "failed": 2**62})
    return entry.model_copy(update={"reason": reason}), unsized


def expired(frame: pd.DataFrame, selection: Selection) -> Iterator[str]:
    """The known findings of which the run judged every case for an op, and none fails any more."""
    judged = frame[frame["shipped"] & frame["verdict"].isin([*SOUND, *FAULTY])]
    for backend, own in judged.groupby("backend", sort=False):
        plain, unrun = without_python(backend), set()
        held: dict[tuple[str, str], list[bool]] = defaultdict(list)
        by_place = own.groupby(["op", "dtype", "quantity"]).indices
        cases, is_faulty = own["case"].to_numpy(), own["verdict"].isin(FAULTY).to_numpy()
        for (op, name, dtype, quantity), named in _of_framework(plain.partition(":")[0]).items():
            for entry, rows in named if name == plain else ():
                positions = by_place.get((op, dtype, quantity), ())
                held[op, entry.reason] += [
                    is_faulty[i] for i in positions if matches(cases[i], rows.case)
                ]
                if not all(selection.admits(op, plain, dtype, c) for c in {*rows.case} - {"sweep"}):
                    unrun.add((op, entry.reason))
        for (op, reason), faults in held.items():
            if faults and not any(faults) and (op, reason) not in unrun:
                yield f"{op} on {backend}, a known finding that no longer fails: {reason}"

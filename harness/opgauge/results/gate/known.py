"""The frameworks' own faults, as the plugins ship them."""

from collections import defaultdict
from functools import cache

from opgauge.cases.selection import matches, without_python
from opgauge.core import plugins
from opgauge.results.gate import ledger
from opgauge.results.gate.ledger import Entry, Faulty
from opgauge.results.rows import ResultRow


@cache
def _of_framework(framework: str) -> dict[tuple[str, str, str, str], list[tuple[Entry, Faulty]]]:
    """A file that is named after a backend's framework is read only when that one is at fault."""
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
    named = _of_framework(backend.partition(":")[0])
    candidates = named.get((row.op, backend, row.dtype, row.quantity), ())
    found = [(entry, rows) for entry, rows in candidates if matches(row.case, rows.case)]
    return sorted(found, key=lambda each: (each[1].budget_used, each[1].failed))

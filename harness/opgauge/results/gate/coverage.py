"""Says what a run should have held and did not."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from opgauge.results.gate.ledger import Key
from opgauge.results.tables import KEY
from opgauge.results.wording import count

_WIDEST_FIRST = (
    ["backend"],
    ["op"],
    ["dtype"],
    ["op", "case"],
    ["op", "backend", "dtype", "quantity"],
    KEY,
)


def lost_coverage(due: Iterable[Key], judged: set[Key]) -> list[str]:
    """In the widest terms that are true: a whole backend, rather than each of its cases."""
    lost, lines = [key for key in due if key not in judged], []
    for columns in _WIDEST_FIRST if lost else ():
        present, groups = _grouped(judged, columns), _grouped(lost, columns)
        lost = [key for names, keys in groups.items() if names in present for key in keys]
        for names in sorted(groups.keys() - present):
            what = ", ".join(f"{c} {name}" for c, name in zip(columns, names, strict=True))
            lines.append(f"lost coverage: {what} ({count(len(groups[names]), 'row')})")
    return lines


def _grouped(keys: Iterable[Key], columns: Sequence[str]) -> dict[tuple[str, ...], list[Key]]:
    positions = [KEY.index(column) for column in columns]
    groups = defaultdict(list)
    for key in keys:
        groups[tuple(key[position] for position in positions)].append(key)
    return groups

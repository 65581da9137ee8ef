"""Finds the cause of each fault by probing its plainest row, and gives that to its other rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from opgauge.cases.case import Case, Cases
from opgauge.core.arrays import parse_shape
from opgauge.core.faults import DEATHS, FINITE, SIDE_EFFECTS, Kind, identity
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity
from opgauge.engine.attempt import Attempt
from opgauge.engine.onsets import narrowed
from opgauge.engine.probes import CLEAR, Cause, cause_of, is_sporadic, layouts_of
from opgauge.engine.subjects import Subject
from opgauge.judge import reach
from opgauge.judge.clues import Clue
from opgauge.judge.trial import Trial
from opgauge.results.rows import ResultRow

_MOST_CAUSES = 6
"""For one op on one subject. Further rows keep what their own numbers show."""
_LAYOUT_ORDER = ("offset", "unaligned", "transposed", "permuted", "sliced", "padded")
_WITH_OTHER_NUMBERS = ("expanded", "distant", "long-axis", "loss-scale")
_REMEDIES = {
    Kind.OVERWRITES: "Write to a new tensor, or say that this is meant with in_place.",
    Kind.ALIASES: "Return a new tensor, or say that this is meant with in_place.",
    Kind.STRAY_STORE: "Mask the stores of the last block, and use the tensor's own strides.",
}
Rows = dict[int, ResultRow]
"""By their index in the table."""


def attempt_at(subject: Subject, case: Case, row: ResultRow, seed: int) -> Attempt:
    """Makes a row's call again."""
    trial = Trial(case, row.dtype, seed, gradients=subject.takes_gradients)
    trial = (row.tamed and reach.tamed(trial)) or trial
    return Attempt.make(subject, trial, Quantity.parse(row.quantity))


def explained(
    subject: Subject, rows: Mapping[int, ResultRow], cases: Cases, seed: int
) -> Iterator[tuple[int, ResultRow]]:
    """The faulty rows of one op, each with its `clue`, `symptom`, `onset` and `remedy`."""

    def case(row: ResultRow) -> Case:
        return cases[row.op, row.case]

    plain = {(case(r).drawn_as, r.dtype, r.quantity) for r in rows.values() if not r.pattern}

    def is_of_call(row: ResultRow) -> bool:
        """Whether the very same numbers have passed in a plain call."""
        numbers = (case(row).drawn_as, row.dtype, row.quantity)
        is_same = row.pattern and not row.pattern.startswith(_WITH_OTHER_NUMBERS)
        return bool(row.reference and is_same and numbers not in plain)

    left = {i: row for i, row in rows.items() if row.kind not in (*SIDE_EFFECTS, *DEATHS)}
    effects = {
        i: replace(r, remedy=_REMEDIES[r.kind]) for i, r in rows.items() if r.kind in _REMEDIES
    }
    yield from effects.items()
    for example in [row for row in effects.values() if row.kind == Kind.OVERWRITES][:1]:
        # No framework lets a tensor with a stride of 0 be overwritten.
        for index in [i for i, row in left.items() if row.pattern.startswith("expanded")]:
            yield index, replace(left.pop(index), symptom=example.symptom, remedy=example.remedy)
    numeric: tuple[Cause, ResultRow] | None = None
    for _ in range(_MOST_CAUSES):
        if not (failing := [row for row in left.values() if row.fails]):
            break
        plainest = min(failing, key=lambda row: _plainness(row, case(row)))
        is_faint = plainest.budget_used < CLEAR and plainest.kind in FINITE
        if numeric and is_faint and _may_have(numeric[0], plainest):  # the edge of a known fault
            cause, example = replace(numeric[0], covers=lambda r, _: r.kind in FINITE), numeric[1]
        else:
            cause, example = _probed(subject, plainest, case(plainest), failing, seed), plainest
        if not numeric and plainest.kind in FINITE:
            numeric = cause, plainest
        covered = [
            r for r in left.values() if r is plainest or _is_covered(cause, example, r, case(r))
        ]
        covered = [r for r in covered if is_of_call(plainest) or not is_of_call(r)]
        # A case that fails in two dtypes has one fault, although one of them may overflow.
        twins = {(row.case, row.quantity) for row in covered if row.fails and row.element >= 0}
        chosen = set(map(id, covered))
        for index, row in list(left.items()):
            is_twin = row.fails and row.element >= 0 and (row.case, row.quantity) in twins
            if row is plainest or ((id(row) in chosen or is_twin) and _may_have(cause, row)):
                yield index, _told(left.pop(index), cause, example)


def _may_have(cause: Cause, row: ResultRow) -> bool:
    return cause.clue != Clue.SIXTEEN_BITS or FORMATS[row.dtype].bits <= 16


def _probed(
    subject: Subject, row: ResultRow, case: Case, failing: Sequence[ResultRow], seed: int
) -> Cause:
    if row.kind == Kind.TRUNCATED:
        return Cause(row.clue, lambda other, _: other.budget_used < CLEAR)
    attempt = attempt_at(subject, case, row, seed)
    if not attempt.fails:
        return Cause(Clue.UNSTEADY, lambda *_: True)
    attempt, is_silent = narrowed(attempt), row.kind in FINITE
    alike = [other for other in failing if (other.kind in FINITE) == is_silent]
    smallest = min((other.size for other in alike if other.budget_used >= CLEAR), default=row.size)
    causes = cause_of(attempt, subject.may_resize) if row.kind != Kind.WRONG_SHAPE else iter(())
    found = next((cause for cause in causes if cause.size < 4 * smallest), None)
    if found and found.clue == Clue.SIXTEEN_BITS and any(FORMATS[r.dtype].bits > 16 for r in alike):
        if row.reference:  # whose families differ so much that it is likely another fault
            return found
        found = replace(found, clue=row.clue)  # wider dtypes fail too, at other inputs
    if found and found.clue not in (row.clue, Clue.NOT_ROUNDING):
        return found
    ranks = {len(parse_shape(other.shape)) for other in alike}
    lowest = max(2, subject.lowest_rank, min(case.op.ranks))
    is_high = min(ranks) > lowest and len({r.case for r in alike}) > 2
    if is_high:
        return Cause(Clue.RANK, lambda other, _: other in alike, str(min(ranks)))
    return found or Cause(row.clue, lambda other, _: (other.kind in FINITE) == is_silent)


def _plainness(row: ResultRow, case: Case) -> tuple[object, ...]:
    """A clear failure with the fewest conditions says the most."""
    layouts = layouts_of(case)
    layout = max((_LAYOUT_ORDER.index(x) if x in _LAYOUT_ORDER else 9 for x in layouts), default=-1)
    is_unusual = bool(case.usage.sequence) or case.usage.loss_scale != 1
    arguments = len(set(row.arguments.split()) - {"reduction=none"})
    return (
        row.budget_used < CLEAR,
        row.kind != Kind.TRUNCATED,
        not math.isnan(row.input) and is_sporadic(row.failed, row.size, row.budget_used),
        layout + ("distant" in layouts),
        is_unusual,
        row.reach.rank,
        arguments,
        row.oddity,
        Quantity.parse(row.quantity).is_gradient,
        row.size > 5000,
        not row.family or row.size < 64,
        abs(FORMATS[row.dtype].bits - 32),
        row.shape.count("x") > 1,
        "reduction=none" not in row.arguments,
        row.size,
    )


def _is_covered(cause: Cause, example: ResultRow, row: ResultRow, case: Case) -> bool:
    """A fault without numbers is its own, unless the cause is in how the function was called."""
    is_condition = cause.clue != example.clue
    if row.excused and not (is_condition and cause.clue in _SPANNING_REACH):
        return False
    if row.element < 0 or example.element < 0:
        is_same = _manner(row) == _manner(example)
        return (is_same or (is_condition and row.kind == Kind.RAISES)) and (
            not is_condition or cause.covers(row, case)
        )
    return cause.covers(row, case)


_SPANNING_REACH = (Clue.UNSHIFTED, Clue.EXP_OVERFLOW, Clue.SQUARE_OVERFLOW, Clue.UNSTEADY)


def _manner(row: ResultRow) -> tuple[Kind, str]:
    return row.kind, identity(row.kind, row.symptom) if row.kind == Kind.RAISES else ""


def _told(row: ResultRow, cause: Cause, example: ResultRow) -> ResultRow:
    sentence = cause.clue.sentence.format(cause.detail)
    is_condition = cause.clue in (Clue.ARGUMENT, Clue.SIZE, Clue.RANK)
    if example.element < 0 or (is_condition and example.clue != Clue.UNEXPLAINED):
        sentence = f"{sentence}: {example.symptom}" if sentence else example.symptom
    onset = f"{cause.onset} in {example.dtype}" if cause.onset else ""
    remedy = cause.clue.remedy or (example.clue.remedy if is_condition else "")
    return replace(row, clue=cause.clue, symptom=sentence, onset=onset, remedy=remedy)

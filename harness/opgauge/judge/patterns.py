"""Causes that show only across cases: what the failing rows have in common, and the others lack."""

import math
from collections.abc import Callable

import pandas as pd

from opgauge.core.arrays import parse_shape
from opgauge.core.faults import DEATHS, FAULTY, SOUND, Kind
from opgauge.judge.clues import Clue

_TWIN = ["dtype", "quantity", "family"]
# From the widest claim to the narrowest, as one function may have several faults.
_GROUPINGS = (["op"], ["dtype"], ["cause"], ["dtype", "cause"])
_ONE_ADDEND = ("tail", "last-rows")
_LIKE_ADDENDS = ("constant", "flat", "near-flat", "negative")
_LONG = 4096
_HARD_KINDS = (Kind.RAISES, Kind.WRONG_SHAPE, *DEATHS)

Pattern = Callable[[pd.DataFrame, pd.DataFrame], str | None]
"""Takes the failing rows and the passing ones."""


def explained(frame: pd.DataFrame) -> pd.Series:
    """The `cause` column, with each pattern put before the row's own symptom."""
    causes = frame["cause"].copy()
    for _, rows in frame[frame["verdict"].isin([*SOUND, *FAULTY])].groupby(["op", "backend"]):
        fails = rows["verdict"].isin(FAULTY)
        if not (fails & ~rows["known"]).any():
            continue
        rows = _with_sizes(rows)
        failing, passing = _with_shared_clues(rows[fails & ~rows["known"]]), rows[~fails]
        causes[failing.index] = failing["cause"]
        for grouping in _GROUPINGS:
            for _, group in failing.groupby(grouping):
                for pattern in _PATTERNS:
                    if sentence := pattern(group, passing):
                        causes[group.index] = _joined(pattern, sentence, group)
                        failing = failing.drop(group.index)
                        break
    return causes


def _with_shared_clues(failing: pd.DataFrame) -> pd.DataFrame:
    """A loss of digits that most rows show plainly also accounts for their unexplained siblings."""
    failing = failing.copy()
    for _, siblings in failing.groupby(["dtype", "quantity"])["clue"]:
        plain = siblings[siblings.isin([Clue.CANCELLATION, Clue.FLOAT32_PRECISION])]
        unexplained = siblings.index[siblings == Clue.UNEXPLAINED]
        if plain.nunique() == 1 and len(plain) >= len(unexplained):
            clue = Clue(plain.iloc[0])
            failing.loc[unexplained, ["clue", "cause"]] = clue.value, clue.sentence
    return failing


def _joined(pattern: Pattern, sentence: str, rows: pd.DataFrame) -> pd.Series:
    """The pattern's sentence, and then each row's own where that adds something."""
    adds = rows["clue"] != Clue.UNEXPLAINED
    # Memory read in the wrong order, or a sum that stalls, mimics the softer clues at random.
    if pattern in (_strided, _accumulation):
        adds = rows["kind"].isin(_HARD_KINDS) | (rows["clue"] == Clue.OVERFLOW)
    return (f"{sentence}: " + rows["cause"]).where(adds, sentence)


def _with_sizes(rows: pd.DataFrame) -> pd.DataFrame:
    shapes = [parse_shape(text) for text in rows["shape"]]
    return rows.assign(
        rank=[len(shape) for shape in shapes],
        elements=[math.prod(shape) for shape in shapes],
        axis=[max(shape, default=1) for shape in shapes],
    )


def _has_twins(failing: pd.DataFrame, twins: pd.DataFrame) -> bool:
    """Whether most failing rows have a passing one of the same family, dtype and quantity."""
    passing = set(twins[_TWIN].itertuples(index=False))
    matched = [key in passing for key in failing[_TWIN].itertuples(index=False)]
    return sum(matched) >= 0.75 * len(matched)


def _strided(failing: pd.DataFrame, passing: pd.DataFrame) -> str | None:
    if (failing["layout"] == "contiguous").any():
        return None
    alike = (passing["layout"] == "contiguous") & passing["rank"].isin(failing["rank"])
    return "only when strided" if _has_twins(failing, passing[alike]) else None


def _past_a_size(failing: pd.DataFrame, passing: pd.DataFrame) -> str | None:
    for measure, unit in (("axis", "elements on an axis"), ("elements", "elements")):
        smallest = failing[measure].min()
        smaller = passing[passing[measure] < smallest]
        if smallest > max(128, passing[measure].median()) and _has_twins(failing, smaller):
            right = f"right at {smaller[measure].max():,} {unit}"
            return f"only past a size ({right}, wrong at {smallest:,})"
    return None


def _accumulation(failing: pd.DataFrame, passing: pd.DataFrame) -> str | None:
    if (failing["verdict"] != "wrong").any() or failing["element"].min() < 0:
        return None
    by_dtype = failing.groupby("dtype")
    if all(_sums_stall(pd.concat([rows, passing[passing["dtype"] == d]])) for d, rows in by_dtype):
        return "16-bit accumulation: the error grows with the length of a sum"
    return None


def _sums_stall(rows: pd.DataFrame) -> bool:
    """Sums of like addends get worse as they lengthen, while a sum that has one addend holds."""
    errors = ((rows["got"] - rows["expected"]) / rows["expected"]).abs().fillna(math.inf)
    errors = errors.where(rows["verdict"] == "wrong", 0)
    is_long, is_alike = rows["axis"] >= _LONG, rows["family"].isin(_LIKE_ADDENDS)
    is_single = rows["family"].isin(_ONE_ADDEND) & (rows["quantity"] == "value")
    long, short = errors[is_alike & is_long].max(), errors[is_alike & ~is_long].max()
    return bool(long > 2**-7 and long > 4 * short and errors[is_single & is_long].max() < 2**-7)


def _high_rank(failing: pd.DataFrame, passing: pd.DataFrame) -> str | None:
    lowest = failing["rank"].min()
    if lowest >= 3 and len(failing) > 2 and _has_twins(failing, passing[passing["rank"] < lowest]):
        return f"only at rank {lowest} and above"
    return None


def _argument(failing: pd.DataFrame, passing: pd.DataFrame) -> str | None:
    # Unreduced losses show errors that a mean dilutes, which says nothing of the cause.
    given = [set(text.split()) - {"reduction=none"} for text in failing["arguments"]]
    for naming in (str, lambda argument: argument.partition("=")[0]):
        shared = sorted(set.intersection(*({naming(a) for a in each} for each in given)))
        names = passing["arguments"].map(lambda text: set(map(naming, text.split())))  # noqa: B023
        needed = [
            argument
            for argument in shared
            if _has_twins(failing, passing.loc[[argument not in each for each in names]])
        ]
        if needed and failing["case"].nunique() > 1:
            return f"only with {' and '.join(needed)}"
    return None


_PATTERNS: tuple[Pattern, ...] = (_strided, _accumulation, _past_a_size, _high_rank, _argument)

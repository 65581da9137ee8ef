"""Names the convention that a wrong function follows, where one fits all of its cases."""

from dataclasses import replace

import numpy as np
import pandas as pd

from opgauge.cases.case import Cases
from opgauge.core.faults import SOUND, Kind
from opgauge.core.formats import FORMATS
from opgauge.core.quantities import Quantity
from opgauge.judge.chunks import chunks
from opgauge.judge.clues import Clue
from opgauge.judge.trial import Trial
from opgauge.judge.verdicts import judge
from opgauge.ops.registry import find_op
from opgauge.worker.call import Outcome

ANY = "*"
"""In `fits`: the row shows a fault of its own, such as a NaN, and rules nothing out."""


def explains(convention: str | None, trial: Trial, outcome: Outcome, quantity: Quantity) -> bool:
    if trial.case.spec.via or not trial.forms(convention):
        return False
    if quantity not in trial.forms(convention):  # it says nothing of a target's gradient
        return True
    return judge(trial, outcome, quantity, [convention]).verdict in SOUND


def diagnose(frame: pd.DataFrame, cases: Cases, seed: int) -> None:
    """Rewrites `cause` where a convention explains every wrong row and no right one belies it."""
    wrong = frame[(frame["verdict"] == "wrong") & (frame["fits"] != ANY)]
    wrong = wrong[wrong["kind"] != Kind.TRUNCATED]  # any near convention hides the signature
    for (op, backend), rows in wrong.groupby(["op", "backend"]):
        fitting = {
            dtype: set.intersection(*(set(fits.split()) for fits in group["fits"]))
            for dtype, group in rows.groupby("dtype")
        }
        own = frame[(frame["op"] == op) & (frame["backend"] == backend)]
        passing = own[own["verdict"].isin(SOUND) & (own["clue"] != Clue.FLUSHED_INPUT)]
        conventions = {} if any(rows["reference"]) else find_op(op).conventions
        for dtype, names in fitting.items():
            chosen = rows.index[rows["dtype"] == dtype]
            frame.loc[chosen, "fits"] = " ".join(name for name in conventions if name in names)
            if FORMATS[dtype].bits <= 16:  # 16 bits are too few to tell 0.2 from 0.205
                names = names & fitting.get("float32", names)
            others = passing[passing["dtype"] == dtype]
            for name in (name for name in conventions if name in names):
                if cases and _agrees_with_right_rows(name, others, cases, seed):
                    raised = own[(own["verdict"] == "error") & (own["dtype"] == dtype)]
                    # It rightly refuses an input that makes no sense by the convention.
                    refused = [
                        i
                        for i, case in raised["case"].items()
                        if not Trial(cases[op, case], dtype, seed).forms(name)
                    ]
                    frame.loc[[*chosen, *refused], "cause"] = conventions[name].description
                    break
        # A case that is wrong in two dtypes has one fault, although one of them may overflow.
        own = frame.loc[own.index[(own["verdict"] == "wrong") & own["fails"]]]
        is_named, keys = own["cause"] != own["symptom"], [own["case"], own["quantity"]]
        twins = own["cause"].where(is_named).groupby(keys).transform("first").dropna()
        frame.loc[twins.index, "cause"] = twins


def _agrees_with_right_rows(convention: str, rows: pd.DataFrame, cases: Cases, seed: int) -> bool:
    """A right row is within a budget of the mathematics, so the convention must be near it too."""
    for (op, case, dtype), group in rows.groupby(["op", "case", "dtype"]):
        trial = Trial(cases[op, case], dtype, seed)
        exact, other = trial.forms(), trial.forms(convention)
        if not (exact and other):
            continue
        listed = map(Quantity.parse, group["quantity"][group["convention"] == ""])
        quantities = [quantity for quantity in listed if quantity in other]
        if any(exact[quantity].shape != other[quantity].shape for quantity in quantities):
            return False
        if not _is_near(convention, trial, quantities):
            return False
    return True


def _is_near(convention: str, trial: Trial, quantities: list[Quantity]) -> bool:
    for chunk in chunks(trial, convention, *quantities, also_plain=True):
        exact = replace(chunk, convention=None).truths
        for quantity in chunk.wanted:
            for ours, theirs in zip(exact[quantity], chunk.truths[quantity], strict=False):
                with np.errstate(all="ignore"):
                    rounded = ours.format.round(theirs.value).astype(np.float64)
                    if np.any(ours.errors(rounded) > 2 * (ours.budget + theirs.budget)):
                        return False
    return True

"""Brings the tables of format 1 up to date. It had sentences where there are now kinds."""

import math

import pandas as pd

from opgauge.core.faults import SOUND, Fault, Kind, Verdict

_OPENINGS = {
    "raises": Kind.RAISES,
    "crashes": Kind.CRASHES,
    "hangs": Kind.HANGS,
    "wrong shape": Kind.WRONG_SHAPE,
    "narrower dtype": Kind.NARROWER_DTYPE,
    "overwrites its": Kind.OVERWRITES,
    "no gradients were taken": Kind.NO_GRADIENTS,
}


def fault_in(sentence: str) -> Fault | None:
    """The fault without numbers that a sentence tells of."""
    for opening, kind in _OPENINGS.items():
        if sentence.startswith(opening):
            return Fault(kind, sentence.removeprefix(opening).lstrip(": "))
    return None


def migrated(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """`faults` stays empty, as it is not known which elements were wrong."""
    if name not in ("results", "sweeps"):
        return frame
    sentences = frame["symptom" if name == "results" else "cause"]
    numbers = zip(frame["verdict"], sentences, frame["expected"], frame["got"], strict=True)
    return frame.assign(kind=pd.Series([_kind(*row) for row in numbers], frame.index, "str"))


def _kind(verdict: Verdict, sentence: str, expected: float, got: float) -> Kind:
    if verdict in SOUND:
        return Kind.NONE
    if verdict == Verdict.UNDEFINED:
        return Kind.DECLARED_UNDEFINED
    if fault := fault_in(sentence):
        return fault.kind
    if verdict != Verdict.WRONG:
        return Kind.UNSUPPORTED if verdict == Verdict.UNSUPPORTED else Kind.RAISES
    if not math.isfinite(got):
        return Kind.NAN if math.isnan(got) else Kind.INFINITE
    if not math.isfinite(expected):
        return Kind.HIDDEN
    return Kind.INEXACT if got else Kind.ZERO

"""What each row of a command's main table tried to judge, and why not, if it did not."""

import pandas as pd

from opgauge.core.faults import UNASKED, Kind, Timing


def attempts(kind: str, table: pd.DataFrame) -> pd.DataFrame:
    """With `why`, which is empty for a row that was judged, `asked` and `done`."""
    rows = table[["backend", "op", "dtype"]].assign(asked=True)
    if kind == "bench":
        why = table["cause"].where(~table["status"].isin([Timing.TIMED, Timing.ERROR]), "")
        return rows.assign(quantity=table["pass"], why=why, done=why == "")
    is_abandoned = table["kind"] == Kind.GAVE_UP
    why = table["cause"].where((table["verdict"] == "unsupported") | is_abandoned, "")
    lack = "the mathematics has no answer"
    why = why.mask(table["verdict"] == "undefined", lack)
    if kind == "run":  # a reference says why it has none
        why = why.mask((why == lack) & (table["reference"] != ""), table["cause"])
    rows = rows.assign(quantity=table["quantity"], why=why)
    if kind == "run":  # a sweep takes gradients only if it is told to
        rows["asked"] = ~table["kind"].isin(UNASKED)
    return rows.assign(done=(why == "") | (table["kind"] == Kind.DECLARED_UNDEFINED))

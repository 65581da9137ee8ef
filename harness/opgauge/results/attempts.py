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
    why = why.mask(table["verdict"] == "undefined", "the mathematics has no answer")
    if kind == "run":
        is_refused = (table["verdict"] == "undefined") & (table["reference"] != "")
        why = why.mask(is_refused, table["cause"].str.rpartition(": ", expand=False).str[0])
    rows = rows.assign(quantity=table["quantity"], why=why)
    if kind == "run":  # a sweep takes gradients only if it is told to
        rows["asked"] = ~table["kind"].isin(UNASKED)
    return rows.assign(done=(why == "") | (table["kind"] == Kind.DECLARED_UNDEFINED))

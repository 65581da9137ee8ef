"""A table as CSV or JSON."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become text, as `float()` reads them."""
    if isinstance(value, np.ndarray | list):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def as_json(frame: pd.DataFrame) -> str:
    rows = [
        {name: _plain(value) for name, value in row.items()} for row in frame.to_dict("records")
    ]
    return json.dumps(rows, ensure_ascii=False, indent=1) + "\n"


def as_csv(frame: pd.DataFrame) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str):  # an apostrophe keeps a spreadsheet from running it as a formula
            return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
        return json.dumps(_plain(value)) if isinstance(value, np.ndarray | list) else value

    text = frame.select_dtypes(exclude=["number", "bool"])
    return frame.assign(**{name: text[name].map(cell) for name in text}).to_csv(
        index=False, na_rep="nan"
    )


EXPORTERS = {"csv": as_csv, "json": as_json}

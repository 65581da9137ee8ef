"""Tables as Parquet.

It is not through pyarrow, whose new releases fail beside NumPy 1 and do not tell the installer.
"""

import io
from typing import Any

import numpy as np
import pandas as pd
from arro3.core import Array, DataType, Table, list_array
from arro3.io import read_parquet, write_parquet

_NUMBERS = ((DataType.float64(), float), (DataType.int64(), int), (DataType.bool(), bool))


def encoded(frame: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    table = Table.from_pydict({name: _array(column) for name, column in frame.items()})
    write_parquet(table, file, compression="snappy")
    return file.getvalue()


def decoded(data: bytes) -> pd.DataFrame:
    table = read_parquet(io.BytesIO(data)).read_all()
    return pd.DataFrame({name: _column(table[name]) for name in table.column_names})


def _array(column: pd.Series) -> Array:
    values = column.tolist()
    for arrow, dtype in _NUMBERS:
        if column.dtype == dtype:
            return Array(values, arrow)
    if all(isinstance(value, str) for value in values):
        return Array(values, DataType.large_string())
    return _lists([() if value is None else value for value in values])


def _lists(rows: list[Any]) -> Array:
    """Of floats, or of lists of them."""
    offsets = Array(np.cumsum([0, *map(len, rows)]).tolist(), DataType.int32())
    items = [item for row in rows for item in np.asarray(row).tolist()]
    is_nested = bool(items) and np.ndim(items[0]) > 0
    return list_array(offsets, _lists(items) if is_nested else Array(items, DataType.float64()))


def _column(array: Any) -> pd.Series:
    values = array.to_pylist()
    if DataType.is_list(array.type):
        return pd.Series([np.array(value, float) for value in values], dtype=object)
    dtype = next((dtype for arrow, dtype in _NUMBERS if array.type == arrow), "str")
    return pd.Series(values, dtype=dtype)

"""Reads any eager data frame or series that narwhals knows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .arrays import EXACT_INTEGERS, FLOAT32, FLOAT64, Array, LooseColumns, Table, to_floats

_LONG = 8192  # rows from which a call for each column costs less than its copy; several times more in pandas


def _loose(columns: Iterable[Any], dtype: np.dtype) -> LooseColumns:
    return LooseColumns([np.ascontiguousarray(column.to_numpy(), dtype) for column in columns])


def read_plain_frame(frame: Any, name: str, may_shift: bool, join: bool) -> Table | None:
    """A pandas or polars frame of plain numbers. Each can say so at once; a schema costs more than a small fit."""
    if nw.dependencies.is_polars_dataframe(frame):
        kinds = {kind.__name__ for kind in set(map(type, frame.dtypes))}
        if not join and len(frame) >= _LONG and kinds and kinds <= {"Float64", "Float32", "Int64", "Int32"}:
            return Table(
                _loose(frame.get_columns(), FLOAT32 if kinds == {"Float32"} else FLOAT64), frame.columns
            )
        if kinds in ({"Float64"}, {"Float32"}):
            return Table(to_floats(frame.to_numpy(), name)[0], frame.columns)
    elif nw.dependencies.is_pandas_dataframe(frame) and frame.columns.is_unique:
        dtypes = set(frame.dtypes.tolist())
        if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
            labels = frame.columns.tolist(), frame.index
            # Columns of one type are mostly one block already.
            if not join and len(frame) >= 6 * _LONG and len(dtypes) > 1:
                return Table(_loose((column for _, column in frame.items()), FLOAT64), *labels)
            values = frame.to_numpy(FLOAT32 if dtypes == {FLOAT32} else FLOAT64)
            integers = may_shift and values.size and any(dtype.kind in "iu" for dtype in dtypes)
            # Larger integers may need an origin.
            if not integers or np.abs(values[0]).max() < EXACT_INTEGERS / 2:
                return Table(to_floats(values, name)[0], *labels)
    return None


def read_frame(frame: Any, name: str, may_shift: bool) -> Table:
    labels = nw.maybe_get_index(frame)
    if isinstance(frame, nw.Series):
        return Table(_read_column(frame, name, may_shift=False)[0], labels=labels)
    schema = frame.schema
    columns, kinds = list(schema), {type(dtype) for dtype in schema.values()}
    if kinds in ({nw.Float64}, {nw.Float32}):
        # Often a view of the frame's own memory.
        return Table(to_floats(frame.to_numpy(), name)[0], columns, labels)
    values, origin = np.empty(frame.shape, order="F"), np.zeros(len(columns))
    for position, series in enumerate(frame.iter_columns()):
        values[:, position], shift = _read_column(series, f"Column {series.name!r} of {name}", may_shift)
        origin[position] = 0 if shift is None else shift
    return Table(values, columns, labels, origin if origin.any() else None)


def _read_column(series: Any, name: str, may_shift: bool) -> tuple[Array, Array | None]:
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        raise ValueError(f"{name} holds text or categories ({dtype}); encode it as numbers.")
    if dtype.is_temporal():
        raise TypeError(f"{name} holds dates or durations; convert them to numbers in a unit of your choice.")
    if dtype.is_nested():
        raise TypeError(f"{name} holds nested values ({dtype}); give each number a column of its own.")
    array = series.to_numpy()
    if array.dtype == object:
        array = np.where(series.is_null().to_numpy(), np.nan, array)
    return to_floats(array, name, may_shift)

"""Reads arrays, lists, data frames and sparse matrices as floats, or says why it cannot."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
EXACT_INTEGERS = 2**53


class NotFinite(ValueError):
    """The data holds NaN or infinity."""


class LooseColumns(NamedTuple):
    """The columns of a long frame, left where they are: contiguous, and of one float type."""

    arrays: list[Array]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.arrays[0]), len(self.arrays)

    def joined(self) -> Array:
        return np.array(self.arrays).T


class Table(NamedTuple):
    """Floats, with what the container knew about them."""

    values: Any  # a native, aligned float32 or float64 array, or a sparse matrix
    columns: list[Any] | None = None
    labels: Any = None  # a pandas index
    origin: Array | None = None  # subtracted from integer columns that float64 cannot hold


def is_sparse(data: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(data)


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def is_plain(data: Any) -> bool:
    return type(data) is np.ndarray and data.dtype is FLOAT64 and data.flags.aligned


def read(data: Any, name: str, may_shift: bool = False, tidy: bool = True) -> Table:
    """Missing values become NaN; the first pass over the data then finds them at no cost.

    `tidy` sorts the entries of a sparse matrix, sums duplicates, and joins the columns of a frame, none of
    which a plain product needs.
    """
    if is_plain(data):
        return Table(data)
    if data is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")
    if is_dask(data):
        raise TypeError(
            f"{name} is a Dask collection, which this call does not support and will not load into memory. "
            "LinearRegression, Ridge, Lasso, ElasticNet, their CV classes and ols take a Dask X; "
            "otherwise call compute()."
        )
    if is_sparse(data):
        return Table(_read_sparse(data, name, tidy))
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals.stable.v2 as nw

        from .frames import read_frame, read_plain_frame

        if (table := read_plain_frame(data, name, may_shift, tidy)) is not None:
            return table
        frame = nw.from_native(data, allow_series=True, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(f"{name} is a lazy frame; collect it first.")
        if isinstance(frame, nw.DataFrame | nw.Series):
            return read_frame(frame, name, may_shift)
    values, origin = to_floats(data, name, may_shift)
    return Table(values, origin=origin)


def to_floats(data: Any, name: str, may_shift: bool = False) -> tuple[Array, Array | None]:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    mask = np.ma.getmaskarray(data) if np.ma.is_masked(data) else None
    _refuse_non_numbers(array, name)
    origin = _integer_origin(array) if may_shift and array.dtype.kind in "iu" and array.size else None
    if origin is not None:
        array, origin = (array - origin).astype(np.int64), origin.astype(float)
    single = array.dtype.kind == "f" and array.itemsize == 4
    try:
        array = np.require(array, FLOAT32 if single else FLOAT64, "A")
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} holds a value that is not a number: {error}") from None
    return (array if mask is None else np.where(mask, np.nan, array)), origin


def _refuse_non_numbers(array: Array, name: str) -> None:
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind in "mM":
        raise TypeError(f"{name} holds dates or durations; convert them to numbers in a unit of your choice.")
    if kind == "O":
        for position, value in np.ndenumerate(array):
            if isinstance(value, str | bytes):
                where = f" in column {position[1]}" if array.ndim == 2 else ""
                raise ValueError(f"{name} holds text{where}, such as {value!r}; encode it as numbers.")
    elif kind not in "fiub":
        raise ValueError(f"{name} holds text or records (dtype {array.dtype}); encode it as numbers.")


def _integer_origin(array: Array) -> Array | None:
    """Nanosecond timestamps lose digits in float64, but their differences do not."""
    if array.itemsize < 8 or max(int(array.max()), -int(array.min())) <= EXACT_INTEGERS:
        return None
    low, high = array.min(axis=0), array.max(axis=0)
    far = (low > EXACT_INTEGERS // 2) | (high < -EXACT_INTEGERS // 2)
    return np.where(far, low >> 11 << 11, 0)  # float64 holds a multiple of 2**11 exactly


def _read_sparse(matrix: Any, name: str, tidy: bool) -> Any:
    """CSR or CSC, in an object of our own."""
    from scipy import sparse

    _refuse_non_numbers(np.empty(0, matrix.dtype), name)
    if matrix.ndim != 2:
        raise ValueError(f"Expected a 2D array for {name}, got a {matrix.ndim}D sparse array.")
    if max(matrix.shape) >= 2**31:
        raise ValueError(
            f"A sparse {name} may have at most 2**31 - 1 rows and columns; it has {matrix.shape}."
        )
    # Converting first keeps duplicate entries from being summed in a narrow type.
    dtype = FLOAT32 if matrix.dtype == FLOAT32 else FLOAT64
    if matrix.dtype != dtype:
        matrix = matrix.copy() if matrix.format in ("csr", "csc", "coo") else matrix.tocoo(copy=True)
        matrix.data = matrix.data.astype(dtype)
    matrix = sparse.csr_array(matrix) if matrix.format == "csr" else sparse.csc_array(matrix)
    if tidy and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def refuse_non_finite(values: Any, name: str, columns: list[Any] | None = None) -> None:
    """Raises at the first NaN or infinity. It is slow, so call it once a result shows that there is one."""
    place: tuple[int, ...]
    if is_sparse(values):
        entries = values.tocoo()
        bad = np.flatnonzero(~np.isfinite(entries.data))
        if not bad.size:
            return
        place, value = (entries.row[bad[0]], entries.col[bad[0]]), entries.data[bad[0]]
    else:
        step = max(1, 2**20 * len(values) // max(1, values.size))
        for start in range(0, len(values), step):
            if not (finite := np.isfinite(values[start : start + step])).all():
                row, *rest = np.argwhere(~finite)[0]
                place = (start + row, *rest)
                break
        else:
            return
        value = values[place]
    what = "NaN (a missing or masked value)" if np.isnan(value) else "infinity"
    column = (
        f", {column_label(place[1], columns)}" if len(place) == 2 and (columns or values.shape[1] > 1) else ""
    )
    where = f"row {place[0]}{column}" if len(place) < 3 else f"index {tuple(map(int, place))}"
    raise NotFinite(f"Input {name} contains {what} at {where}.")


def column_label(position: int, columns: list[Any] | None) -> str:
    return f"column {columns[position]!r}" if columns else f"column {position}"

"""A dense matrix as the kernels see it: any strides, shifted and scaled as it is read."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .policy import inlined
from .simd import CACHE_LINE, F64, Code, Value, emitted

ROWS_CONTIGUOUS, COLUMNS_CONTIGUOUS, SCATTERED = range(3)
NO_INDEX = np.empty(0, np.int64)
NO_VALUES = np.empty(0)


class Axis(NamedTuple):
    """Rows or columns. An empty index, shift or scale means none; they follow the indexed order."""

    size: int
    step: int
    picks: NDArray[np.int64]
    shift: NDArray[np.float64]
    scale: NDArray[np.float64]
    squared: float  # if not 0, `scale` holds weights, and the scale is the root of this times the weight


class Operand(NamedTuple):
    """Entry (i, j) is (x - rows.shift[i] - cols.shift[j]) * rows.scale[i] * cols.scale[j].

    A bare address gives every dtype, layout and read-only flag the same numba type, so each kernel
    compiles once. It does not keep the array alive: `View` does.
    """

    address: int
    itemsize: int
    rows: Axis
    cols: Axis


@inlined
def layout_of(x: Operand) -> int:
    if x.cols.step == x.itemsize and x.cols.picks.size == 0 and x.cols.size > 1:
        return ROWS_CONTIGUOUS
    return COLUMNS_CONTIGUOUS if x.rows.step == x.itemsize and x.rows.picks.size == 0 else SCATTERED


@inlined
def offset_of(axis: Axis, position: int) -> int:
    return axis.step * (axis.picks[position] if axis.picks.size else position)


@emitted
def read_number(code: Code, address: Value, itemsize: Value) -> Value:
    number = code.variable(code.constant(0, F64))
    for stored in code.float_types(itemsize):
        number.store(code.at(address, stored).load().to(F64))
    return number.load()


class View:
    """An Operand together with the float32 or float64 array that it points into."""

    __slots__ = ("array", "operand")

    def __init__(self, array: NDArray[Any], operand: Operand | None = None) -> None:
        self.array = array
        if operand is None:
            # numpy leaves the stride of a length-1 axis arbitrary.
            rows, cols = (
                Axis(size, step if size > 1 else array.itemsize, NO_INDEX, NO_VALUES, NO_VALUES, 0.0)
                for size, step in zip(array.shape, array.strides, strict=True)
            )
            operand = Operand(array.ctypes.data, array.itemsize, rows, cols)
        self.operand = operand

    @classmethod
    def of_columns(cls, columns: list[NDArray[Any]]) -> View:
        """Contiguous vectors of one type and length, picked by their addresses. The caller keeps them alive."""
        _, itemsize, rows, _ = cls(columns[0][:, None]).operand
        addresses = np.array([column.ctypes.data for column in columns], np.int64)
        return cls(
            columns[0],
            Operand(0, itemsize, rows, Axis(len(columns), 1, addresses, NO_VALUES, NO_VALUES, 0.0)),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.operand.rows.size, self.operand.cols.size

    @property
    def T(self) -> View:
        address, itemsize, rows, cols = self.operand
        return View(self.array, Operand(address, itemsize, cols, rows))

    def with_columns(self, picks: Any = None, shift: Any = None, scale: Any = None) -> View:
        """Picks columns, then replaces their shift and scale; None leaves each as it is."""
        address, itemsize, rows, cols = self.operand
        return View(self.array, Operand(address, itemsize, rows, _changed(cols, picks, shift, scale)))

    def with_rows(self, picks: Any = None, shift: Any = None, scale: Any = None) -> View:
        address, itemsize, rows, cols = self.operand
        return View(self.array, Operand(address, itemsize, _changed(rows, picks, shift, scale), cols))

    def weighted(self, weights: Any, factor: float) -> View:
        """For products: scales the rows by the roots of factor * weights, which then need no array of their own."""
        if weights is None:
            return self
        x = self.operand
        return View(
            self.array, x._replace(rows=x.rows._replace(scale=canonical(weights), squared=float(factor)))
        )


def _changed(axis: Axis, picks: Any, shift: Any, scale: Any) -> Axis:
    size, step, old_picks, old_shift, old_scale, squared = axis
    if picks is not None:
        size = len(picks)
        old_picks = old_picks[picks] if len(old_picks) else np.array(picks, np.int64)
        old_shift = old_shift[picks] if len(old_shift) else old_shift
        old_scale = old_scale[picks] if len(old_scale) else old_scale
    return Axis(
        size,
        step,
        old_picks,
        old_shift if shift is None else canonical(shift),
        old_scale if scale is None else canonical(scale),
        squared if scale is None else 0.0,
    )


def canonical(values: Any) -> NDArray[np.float64]:
    """The one array type that kernels compile for: float64, C order, writable."""
    array = np.ascontiguousarray(values, np.float64)
    return array if array.flags.writeable and array.flags.aligned else array.copy()


def aligned(shape: tuple[int, ...], dtype: Any = np.float64, allocate: Any = np.zeros) -> NDArray[Any]:
    size, itemsize = math.prod(shape), np.dtype(dtype).itemsize
    raw = allocate(size + CACHE_LINE // itemsize, dtype)
    start = -raw.ctypes.data % CACHE_LINE // itemsize
    return raw[start : start + size].reshape(shape)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple

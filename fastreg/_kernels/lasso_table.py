"""The layout of the arrays that coordinate descent works in, and how it reads each kind of storage.

Every kind keeps a state that is affine in the coefficients, so extrapolating it needs no data.
The slopes, points and states hold float64, or lanes with one alpha each.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .lanes import WIDTH
from .pointers import add_scaled, at, dot
from .policy import by_type
from .simd import CACHE_LINE, F64, VECTOR_BYTES, Code, Pointer, Value, emitted, size_of
from .sparse import Lines, add_line, line_dot

WINDOW = 5  # sweeps between extrapolations
COLUMN_STRIDE = VECTOR_BYTES  # dense columns are padded to a multiple of this

# Rows of the table, with one column per coefficient. L1 and L2 are per unit of alpha; CURVATURE is
# x'x and TARGET is x'y. From COEF on, each row is a point, with its state in a row of the states.
L1, L2, LOW, HIGH, CURVATURE, TARGET, SLOPE, IN_FACTOR, PULL, STEP, COEF, EARLIER, HISTORY = range(13)
TABLE_ROWS = HISTORY + WINDOW + 1

# Entries of the memo, which lasts from call to call. PRIMED says that the state and slopes are current.
TOTAL, FACTOR_SIZE, FACTOR_ALPHA, CREDIT, LAST_ALPHA, EARLIER_ALPHA, WORK, RESUMING, PRIMED = range(9)
SCRATCH = 16
MEMO_SIZE = SCRATCH + WIDTH * WINDOW * (WINDOW + 1)


class Work(NamedTuple):
    """Pointers to those rows."""

    width: int
    length: int  # of a state
    tracked: bool  # whether the history holds states too; else a guess computes its own
    l1: Any
    l2: Any
    low: Any
    high: Any
    curvature: Any
    target: Any
    slope: Any
    in_factor: Any
    coef: Any
    state: Any
    memo: Any
    scratch: Any


class DenseColumns(NamedTuple):
    """Centred, weighted columns, one to a row. The state is the residual, less a part that stays fixed.

    float32 is precise enough if that part is all of it at the coefficients `anchor`, near the solution.
    """

    columns: NDArray[Any]
    y: NDArray[Any]  # the state at the anchor
    anchor: NDArray[np.float64]
    slopes: NDArray[np.float64]  # of the fixed part
    squares: float  # its sum of squares, plus twice anchor'slopes


class SparseColumns(NamedTuple):
    """Weighted columns. The state is the uncentred residual, then its share along the intercept."""

    lines: Lines
    picks: NDArray[np.int64]
    shares: NDArray[np.float64]  # of each column along the intercept
    y: NDArray[np.float64]


# A plain 2-D array is a Gram matrix, and its state is the vector of slopes X'r.
GRAM = np.ndarray


def _vectors(code: Code, state: Pointer, length: Value) -> Iterator[tuple[int, Value, int]]:
    """Loops over a state: which of four vectors this is, its place, and the lanes to load there."""
    lanes = 0 if state.lanes else VECTOR_BYTES // size_of(state.scalar)
    with code.loop(0, length, 4 * (lanes or 1), as_written=True) as i:
        yield from ((k, i + k * (lanes or 1), lanes) for k in range(4))


@emitted
def _add_column(code: Code, state: Pointer, factor: Value, column: Pointer, length: Value) -> None:
    """Also prefetches the next column."""
    for k, i, lanes in _vectors(code, state, length):
        if k == 0 or (k * lanes * size_of(column.scalar) % CACHE_LINE == 0 and lanes):
            (column + length + i).prefetch()
        old = (state + i).load(lanes)
        (state + i).store(old + old.like(factor.to(column.scalar)) * (column + i).load(lanes))


@emitted
def _column_dot(code: Code, column: Pointer, state: Pointer, length: Value) -> Value:
    width = state.lanes or VECTOR_BYTES // size_of(state.scalar)
    sums = [code.variable(code.constant(0, column.scalar, width)) for _ in range(4)]
    for k, i, lanes in _vectors(code, state, length):
        sums[k].increase((state + i).load(lanes) * (column + i).load(lanes))
    a, b, c, d = (total.load(width) for total in sums)
    total = (a + b) + (c + d)
    return total if state.lanes else total.fold(Value.__add__).to(F64)


@by_type
def slope() -> dict:
    """slope(store, w, j): x_j'r."""
    return {
        GRAM: lambda store, w, j: w.state[j],
        DenseColumns: lambda store, w, j: (
            _column_dot(at(store.columns, j * w.length), w.state, w.length) + at(store.slopes, 0)[j]
        ),
        SparseColumns: lambda store, w, j: (
            line_dot(
                store.lines, at(store.picks, 0)[j], w.state, at(store.picks, 0)[j + 2 * (j + 2 < w.width)]
            )
            - at(store.shares, 0)[j] * w.state[w.length - 1]
        ),
    }


@by_type
def move() -> dict:
    """move(store, state, length, j, change): follows a change in coefficient j; returns the multiply-adds."""

    def gram(store: Any, state: Any, length: int, j: int, change: float) -> float:
        add_scaled(state, -change, at(store, j * store.shape[1]), length)
        return 1.0 * length

    def dense(store: Any, state: Any, length: int, j: int, change: float) -> float:
        _add_column(state, -change, at(store.columns, j * length), length)
        return 2.0 * length

    def sparse(store: Any, state: Any, length: int, j: int, change: float) -> float:
        state[length - 1] -= change * at(store.shares, 0)[j]
        line = at(store.picks, 0)[j]
        add_line(store.lines, line, -change, state)
        return 8.0 * (at(store.lines.starts, line)[1] - at(store.lines.starts, line)[0])

    return {GRAM: gram, DenseColumns: dense, SparseColumns: sparse}


@by_type
def anchor() -> dict:
    """anchor(store, j): the coefficient at which the state is known."""
    zeros = dict.fromkeys((GRAM, SparseColumns), lambda store, j: 0.0)
    return zeros | {DenseColumns: lambda store, j: at(store.anchor, 0)[j]}


@by_type
def anchor_state() -> dict:
    """anchor_state(store, w): a pointer to the state at the anchor."""
    columns = dict.fromkeys((DenseColumns, SparseColumns), lambda store, w: at(store.y, 0))
    return columns | {GRAM: lambda store, w: w.target}


@by_type
def residual_squares() -> dict:
    """residual_squares(store, w, coef, state): r'r."""
    return {
        GRAM: lambda store, w, coef, state: (
            w.memo[TOTAL] - dot(coef, w.target, w.width) - dot(coef, state, w.width)
        ),
        DenseColumns: lambda store, w, coef, state: (
            dot(state, state, w.length) - 2 * dot(coef, at(store.slopes, 0), w.width) + store.squares
        ),
        SparseColumns: lambda store, w, coef, state: (
            dot(state, state, w.length) - 2 * state[w.length - 1] * state[w.length - 1]
        ),
    }

"""The layout of the arrays that coordinate descent works in, and how it reads each kind of storage.

Every kind keeps a state that is affine in the coefficients, so extrapolating it needs no data.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .pointers import add_scaled, at, copy, dot
from .policy import by_type
from .sparse import Lines, add_line, line_dot

WINDOW = 5  # sweeps between extrapolations

# Rows of the table, with one column per coefficient. L1 and L2 are per unit of alpha; CURVATURE is
# x'x and TARGET is x'y. From COEF on, each row is a point, with its state in a row of the states.
L1, L2, LOW, HIGH, CURVATURE, TARGET, SLOPE, IN_FACTOR, PULL, STEP, COEF, EARLIER, HISTORY = range(13)
TABLE_ROWS = HISTORY + WINDOW + 1

# Entries of the memo, which lasts from call to call.
TOTAL, FACTOR_SIZE, FACTOR_ALPHA, CREDIT, LAST_ALPHA, EARLIER_ALPHA, WORK, RESUMING, SCRATCH = range(9)
MEMO_SIZE = SCRATCH + WINDOW * (WINDOW + 1)


class Work(NamedTuple):
    """Pointers to those rows."""

    width: int
    length: int  # of a state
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


class DenseColumns(NamedTuple):
    """Centred, weighted columns, one to a row. The state is the residual."""

    columns: NDArray[np.float64]
    y: NDArray[np.float64]


class SparseColumns(NamedTuple):
    """Weighted columns. The state is the uncentred residual, then its share along the intercept."""

    lines: Lines
    shares: NDArray[np.float64]  # of each column along the intercept
    y: NDArray[np.float64]


# A plain 2-D array is a Gram matrix, and its state is the vector of slopes X'r.
GRAM = np.ndarray


@by_type
def slope() -> dict:
    """slope(store, w, j): x_j'r."""
    return {
        GRAM: lambda store, w, j: w.state[j],
        DenseColumns: lambda store, w, j: dot(at(store.columns, j * w.length), w.state, w.length),
        SparseColumns: lambda store, w, j: (
            line_dot(store.lines, j, w.state) - at(store.shares, 0)[j] * w.state[w.length - 1]
        ),
    }


@by_type
def move() -> dict:
    """move(store, state, length, j, change): follows a change in coefficient j; returns the multiply-adds."""

    def gram(store: Any, state: Any, length: int, j: int, change: float) -> float:
        add_scaled(state, -change, at(store, j * store.shape[1]), length)
        return 1.0 * length

    def dense(store: Any, state: Any, length: int, j: int, change: float) -> float:
        add_scaled(state, -change, at(store.columns, j * length), length)
        return 2.0 * length

    def sparse(store: Any, state: Any, length: int, j: int, change: float) -> float:
        state[length - 1] -= change * at(store.shares, 0)[j]
        return 8.0 * add_line(store.lines, j, -change, state)

    return {GRAM: gram, DenseColumns: dense, SparseColumns: sparse}


@by_type
def reset() -> dict:
    """reset(store, w): sets the state to that of all-zero coefficients."""
    columns = dict.fromkeys(
        (DenseColumns, SparseColumns), lambda store, w: copy(w.state, at(store.y, 0), w.length)
    )
    return columns | {GRAM: lambda store, w: copy(w.state, w.target, w.length)}


@by_type
def residual_squares() -> dict:
    """residual_squares(store, w, coef, state): r'r."""
    return {
        GRAM: lambda store, w, coef, state: (
            w.memo[TOTAL] - dot(coef, w.target, w.width) - dot(coef, state, w.width)
        ),
        DenseColumns: lambda store, w, coef, state: dot(state, state, w.length),
        SparseColumns: lambda store, w, coef, state: (
            dot(state, state, w.length) - 2 * state[w.length - 1] ** 2
        ),
    }

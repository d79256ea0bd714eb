"""The layout of the arrays that coordinate descent works in, and how it reads each kind of storage.

Every kind keeps a `state` that is affine in the coefficients, so extrapolating it needs no data.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from .policy import by_type, helper
from .sparse import Lines, add_line, line_dot

WINDOW = 5  # sweeps between extrapolations

# Rows of `table`, with one column per coefficient. L1 and L2 are per unit of alpha; CURVATURE is x'x
# and TARGET is x'y. From COEF on, each row has its state in the matching row of `states`.
L1, L2, LOW, HIGH, CURVATURE, TARGET, SLOPE, IN_FACTOR, PULL, STEP, COEF, EARLIER, HISTORY = range(13)
TABLE_ROWS = HISTORY + WINDOW + 1

# Entries of `memo`, which lasts from call to call.
TOTAL, FACTOR_SIZE, FACTOR_ALPHA, CREDIT, LAST_ALPHA, EARLIER_ALPHA, WORK, RESUMING = range(8)
MEMO_SIZE = 8 + WINDOW * (WINDOW + 1)  # the rest is scratch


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


@helper
def dot(a: Any, b: Any, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@helper
def add_scaled(target: Any, factor: float, source: Any, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@helper
def copy(target: Any, source: Any, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


def _pick(store: Any, gram: Any, dense: Any, sparse: Any) -> Any:
    return (
        gram if isinstance(store, types.Array) else dense if store.instance_class is DenseColumns else sparse
    )


def slope(store: Any, state: Any, j: int) -> float:
    """x_j'r."""
    raise NotImplementedError("for kernels only")


@by_type(slope)
def _slope(store: Any, state: Any, j: Any) -> Any:
    return _pick(
        store,
        lambda store, state, j: state[j],
        lambda store, state, j: dot(store.columns[j], state, state.size),
        lambda store, state, j: line_dot(store.lines, j, state) - store.shares[j] * state[-1],
    )


def move(store: Any, state: Any, j: int, change: float) -> float:
    """Updates the state for a change in coefficient j. Returns the work done, in multiply-adds."""
    raise NotImplementedError("for kernels only")


@by_type(move)
def _move(store: Any, state: Any, j: Any, change: Any) -> Any:
    def gram(store: Any, state: Any, j: Any, change: Any) -> Any:
        add_scaled(state, -change, store[j], state.size)
        return 1.0 * state.size

    def dense(store: Any, state: Any, j: Any, change: Any) -> Any:
        add_scaled(state, -change, store.columns[j], state.size)
        return 2.0 * state.size

    def sparse(store: Any, state: Any, j: Any, change: Any) -> Any:
        add_line(store.lines, j, -change, state)
        state[-1] -= change * store.shares[j]
        return 8.0 * (store.lines.starts[j + 1] - store.lines.starts[j])

    return _pick(store, gram, dense, sparse)


def reset(store: Any, state: Any, table: Any) -> None:
    """Sets the state to that of all-zero coefficients."""
    raise NotImplementedError("for kernels only")


@by_type(reset)
def _reset(store: Any, state: Any, table: Any) -> Any:
    on_columns = lambda store, state, table: copy(state, store.y, state.size)  # noqa: E731
    return _pick(
        store, lambda store, state, table: copy(state, table[TARGET], state.size), on_columns, on_columns
    )


def residual_squares(store: Any, state: Any, coef: Any, table: Any, total: float) -> float:
    raise NotImplementedError("for kernels only")


@by_type(residual_squares)
def _residual_squares(store: Any, state: Any, coef: Any, table: Any, total: Any) -> Any:
    return _pick(
        store,
        lambda store, state, coef, table, total: (
            total - dot(coef, table[TARGET], coef.size) - dot(coef, state, coef.size)
        ),
        lambda store, state, coef, table, total: dot(state, state, state.size),
        lambda store, state, coef, table, total: dot(state, state, state.size) - 2 * state[-1] ** 2,
    )

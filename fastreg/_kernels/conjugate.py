"""The iterations of conjugate gradients. They pause for each product that needs threads."""

from __future__ import annotations

from typing import Any

import numpy as np

from .pointers import at, dot
from .policy import by_type, helper, kernel
from .sparse_square import SparseSquare, multiply_alone

# Rows of the table. CHANGE is the matrix times DIRECTION; UNITS is 1 / DIAGONAL; ADDED joins the matrix's diagonal.
COEF, GRADIENT, DIRECTION, CHANGE, RATES, UNITS, DIAGONAL, ADDED = range(8)
# Entries of the memo. SIZE, the squared gradient times the rates, is 0 before the first direction.
LOSS, SIZE, ENOUGH = range(3)

_EPS = float(np.finfo(float).eps)


@helper
def _weighted_squares(table: Any, row: int, weights: int) -> float:
    p, total = table.shape[1], 0.0
    values, factors = at(table, row * p), at(table, weights * p)
    for j in range(p):
        total += values[j] * factors[j] * values[j]
    return total


@helper
def _aim(table: Any, memo: Any, plain: bool) -> bool:
    """Sets the next direction, unless the gradient is small enough."""
    if not _weighted_squares(table, GRADIENT, UNITS) > memo[ENOUGH]:
        return False
    p, size = table.shape[1], _weighted_squares(table, GRADIENT, RATES)
    direction, gradient, rates = at(table, DIRECTION * p), at(table, GRADIENT * p), at(table, RATES * p)
    momentum, memo[SIZE] = 0.0 if plain or memo[SIZE] == 0 else size / memo[SIZE], size
    for j in range(p):
        direction[j] = momentum * direction[j] + rates[j] * gradient[j]
    return True


@helper
def _step(table: Any, memo: Any, plain: bool) -> bool:
    """Moves along the direction, unless it leaves the fit unchanged."""
    p = table.shape[1]
    coef, gradient = at(table, COEF * p), at(table, GRADIENT * p)
    direction, change = at(table, DIRECTION * p), at(table, CHANGE * p)
    curvature = dot(direction, change, p)
    if curvature <= _EPS * _weighted_squares(table, DIRECTION, DIAGONAL):
        return False
    step = 1.0 if plain else memo[SIZE] / curvature
    for j in range(p):
        coef[j] += step * direction[j]
        gradient[j] -= step * change[j]
    memo[LOSS] = max(0.0, memo[LOSS] - step * (memo[SIZE] - step * curvature / 2))
    return True


@by_type
def _multiply() -> dict:
    """_multiply(matrix, vector, out): whether it could."""

    def dense(matrix: Any, vector: Any, out: Any) -> bool:
        given, result = at(vector, 0), at(out, 0)
        for j in range(len(matrix)):  # it is symmetric, so half of it need never leave memory
            row, factor, total = at(matrix, j * vector.size), given[j], 0.0
            for k in range(j):
                total += row[k] * given[k]
                result[k] += row[k] * factor
            result[j] = total + row[j] * factor
        return len(matrix) > 0

    def sparse(matrix: Any, vector: Any, out: Any) -> bool:
        if matrix.small:
            multiply_alone(matrix, vector, out)
        return matrix.small

    return {np.ndarray: dense, SparseSquare: sparse}


@kernel
def iterate(matrix: Any, table: Any, memo: Any, plain: bool, losses: Any) -> tuple[int, bool]:
    """Takes a step for each entry of `losses`; one at most if `matrix` is empty, or large and sparse.

    Returns how many it took, and whether descent has ended. If not, the caller fills in CHANGE and calls again.
    """
    p, taken = table.shape[1], 0
    direction, change, added = at(table, DIRECTION * p), at(table, CHANGE * p), at(table, ADDED * p)
    while True:
        if memo[SIZE] != 0:
            for j in range(p):
                change[j] += added[j] * direction[j]
            if not _step(table, memo, plain):
                return taken, True
            losses[taken] = memo[LOSS]
            taken += 1
        if not _aim(table, memo, plain) or memo[SIZE] == 0:
            return taken, True
        if taken == losses.size or not _multiply(matrix, table[DIRECTION], table[CHANGE]):
            return taken, False

"""More active columns than rows: Newton's method on the dual problem, with one unknown per row.

Sweeps crawl on such columns when they are correlated, and their Gram matrix is too large for exact solves.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg

from .._data.arrays import Array
from .._kernels.lasso_table import CURVATURE, HIGH, L1, L2, LOW
from .subproblem import feasible

_MOST_STEPS = 100
# Shares of the curvature. The smallest travel far along a dependency, and the last mend their rounding.
_HOLDS = 10.0 ** -np.array([2, 3, 4, 5, 6, 8, 10, 10, 9, 9, 9, 11, 12, 12, 11, 10, 9, 9])


def newton_on_rows(columns: Array, y: Array, table: Array, alpha: float, start: Array) -> Array:
    """`columns` has a row for each column of `table`. Sweeps from the result must confirm it.

    Where the ridge term is faint or missing, a pull toward the last point stands in for it, and fades.
    """
    ridge, residual = alpha * table[L2], y - start @ columns
    faint = ridge <= 1e-4 * table[CURVATURE]
    for share in _HOLDS:
        hold = faint * np.maximum(share * table[CURVATURE] - ridge, 0) + 1e-300
        coef, residual = _held_solution(columns, y, table, alpha, hold, start, residual)
        # The pull is all that the optimality conditions are off by.
        if (hold * np.abs(coef - start) <= 1e-8 * (alpha * table[L1] + ridge * np.abs(coef)) + 1e-290).all():
            break
        start = coef
    return coef


def _held_solution(
    columns: Array, y: Array, table: Array, alpha: float, hold: Array, start: Array, residual: Array
) -> tuple[Array, Array]:
    ridge, threshold = alpha * table[L2] + hold, alpha * table[L1]

    def coefficients(pulls: Array) -> Array:
        return feasible((pulls - np.clip(pulls, -threshold, threshold)) / ridge, table)

    previous, reach = None, 0.0
    for _ in range(_MOST_STEPS):
        pulls = columns @ residual + hold * start
        coef = coefficients(pulls)
        free = (np.abs(pulls) >= threshold) & (table[LOW] < coef) & (coef < table[HIGH])
        pattern = np.sign(coef) * (1 + free)
        if reach == 1 and np.array_equal(pattern, previous):  # type: ignore[arg-type]
            break
        scaled = columns[free] / np.sqrt(ridge[free, None])
        factor = linalg.cho_factor(scaled.T @ scaled + np.eye(len(y)), check_finite=False)
        step = linalg.cho_solve(factor, y - residual - coef @ columns, check_finite=False)
        change, rise, bend = columns @ step, step @ (y - residual), step @ step
        # The dual is concave, so its slope along the step changes sign once.
        low, reach = 0.0, 1.0
        if rise - bend - change @ coefficients(pulls + change) < -1e-6 * abs(rise - change @ coef):
            for _ in range(30):
                middle = (low + reach) / 2
                rises = rise - middle * bend - change @ coefficients(pulls + middle * change) > 0
                low, reach = (middle, reach) if rises else (low, middle)
        residual, previous = residual + reach * step, pattern
    return coef, residual

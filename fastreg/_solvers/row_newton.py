"""The elastic net with more active columns than rows: Newton's method on the dual, with one unknown per row.

Sweeps crawl on such columns when they are correlated, and their Gram matrix is too large for exact solves.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg

from .._data.arrays import Array
from .._kernels.lasso_table import CURVATURE, HIGH, L1, L2, LOW
from .subproblem import feasible

_MOST_STEPS = 100


def newton_on_rows(columns: Array, y: Array, table: Array, alpha: float, start: Array) -> Array:
    """`columns` has a row for each column of `table`. Sweeps from the result must confirm it."""
    # A faint pull toward the start stands in for a missing ridge term.
    hold = np.where(alpha * table[L2] > 1e-9 * table[CURVATURE], 0, 1e-9 * table[CURVATURE] + 1e-300)
    ridge, threshold = alpha * table[L2] + hold, alpha * table[L1]

    def coefficients(pulls: Array) -> Array:
        return feasible((pulls - np.clip(pulls, -threshold, threshold)) / ridge, table)

    residual, previous, reach = y - start @ columns, None, 0.0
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
    return coef

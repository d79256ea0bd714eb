"""One alpha on an X that fits the cache: sweeps over all columns cost less than choosing among them."""

from __future__ import annotations

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import SWEEPS
from .._kernels.lasso_table import COEF, L1, TABLE_ROWS, TARGET
from .columns import DenseCopies
from .design import Design
from .moments import Moments
from .subproblem import Constraints, Path, Stopping, Subproblem, column_facts, feasible

_JUMP, _SWEEPS_PER_STOP = 0.4, 2


def sweep_all_columns(
    design: Design, Y: Array, moments: Moments, scale: Array | None, alpha: float, constraints: Constraints,
    stopping: Stopping, start: Array | None,
) -> Path | None:  # fmt: skip
    """Ends unconverged once the sweeps have cost about as much as another route; None if they surely would."""
    table, alpha = column_facts(moments, constraints, scale, 0, TABLE_ROWS), alpha * moments.weight
    if not (alpha * table[L1]).all():
        return None
    depth = alpha / max(alpha, (np.abs(table[TARGET]) / table[L1]).max())
    far_from_square = design.p > 5 * design.n or design.n > 1.5 * design.p
    if (far_from_square and depth < 0.02) or (design.p > 10 * design.n and depth < 0.15):
        return None
    held = DenseCopies(design, Y[:, 0] - moments.y_mean[0], np.float64)
    held.change(held.picks, np.arange(design.p))
    table[COEF] = feasible(0.0 if start is None else start * (moments.x_squares > 0), table)
    inner, spent = Subproblem(held.store(), table, moments.y_squares[0]), 0
    patience = min(stopping.max_sweeps, 40 + min(design.p, 2 * design.n) // 5)
    # From afar, a sweep would wake many columns that must go back to 0.
    stops = int(np.log(depth) / np.log(_JUMP)) if start is None and depth > 1e-4 and patience > 20 else 0
    for stop in range(stops, 0, -1):
        path = inner.solve(
            np.array([alpha / depth ** (stop / (stops + 1))]), Stopping(1e-3, _SWEEPS_PER_STOP)
        )
        spent += int(path.report[0, SWEEPS])
    path = inner.solve(np.array([alpha]), stopping._replace(max_sweeps=patience - spent))
    path.report[0, SWEEPS] += spent
    return path

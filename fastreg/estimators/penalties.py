"""The arguments that the Lasso estimators and paths share."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from .._data import parameters
from .._data.arrays import Array
from .._solvers.choose import LASSO_SOLVERS
from .._solvers.lasso import alpha_grid
from .._solvers.subproblem import Constraints, Stopping
from .base import optional_tolerance, warn_unconverged


def read_constraints(p: int, l1_ratio: Any, penalty_factor: Any, bounds: Any, positive: Any) -> Constraints:
    factors = None if penalty_factor is None else parameters.numbers("penalty_factor", penalty_factor, p)
    lower = upper = None
    if bounds is not None:
        if isinstance(bounds, str) or not hasattr(bounds, "__len__") or len(bounds) != 2:
            raise parameters.refuse("bounds", "a pair (lower, upper) of numbers, arrays or None", bounds)
        lower, upper = (
            None if side is None else parameters.numbers("bounds", side, p, signed=True) for side in bounds
        )
    if parameters.flag("positive", positive):
        lower = np.zeros(p) if lower is None else np.maximum(lower, 0)
    if bounds is not None:
        low, high = (
            np.full(p, -np.inf) if lower is None else lower,
            np.full(p, np.inf) if upper is None else upper,
        )
        if (empty := (low > high) | (low == np.inf) | (high == -np.inf)).any():
            j = empty.argmax()
            cause = " (positive=True raises lower bounds to 0)" if positive else ""
            raise parameters.ParameterError(
                f"'bounds' leave coefficient {j} no value: {low[j]} to {high[j]}{cause}."
            )
    return Constraints(parameters.number("l1_ratio", l1_ratio, 0, 1), factors, lower, upper)


def read_stopping(tol: Any, max_iter: Any, selection: Any) -> Stopping:
    parameters.choice("selection", selection, ("cyclic", "random"))
    return Stopping(optional_tolerance(tol), parameters.count("max_iter", max_iter))


def read_solver(solver: Any) -> str:
    return parameters.choice("solver", solver, LASSO_SOLVERS)


def read_alphas(alphas: Any, eps: Any, l1_ratio: float, largest: Callable[[], float]) -> Array:
    """The given alphas in decreasing order or, for a count, a geometric grid down from `largest()`."""
    if not isinstance(alphas, Integral):
        return np.sort(parameters.numbers("alphas", alphas))[::-1].copy()
    count, ratio = parameters.count("alphas", alphas), parameters.number("eps", eps, above=True)
    if l1_ratio == 0:
        raise ValueError(
            "Automatic alpha grid generation is not supported for l1_ratio=0. Pass a list of alphas."
        )
    return np.sort(alpha_grid(largest(), ratio, count))[::-1].copy()


def warn_out_of_sweeps(gap: float | None, stopping: Stopping) -> None:
    reached = "in a fold" if gap is None else f"at a duality gap of {gap:.3g}"
    warn_unconverged(
        f"Objective did not converge: coordinate descent stopped after {stopping.max_sweeps} sweeps, {reached}. "
        "Raise max_iter, or pass a tol that this gap meets, or use a larger alpha."
    )

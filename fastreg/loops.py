"""Drop-in replacements for the regression loops that people write by hand.

None adds an intercept: put a column of ones in X for one. Y may have shape (m,) or (m, 1), and the
result follows it.
"""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np

from ._data import parameters
from ._data.arrays import Array
from ._data.problem import Problem, read_problem
from ._solvers.choose import DESCENT_SOLVERS
from ._solvers.least_squares import Options, least_squares


class History(NamedTuple):
    """Every iterate, from the start to the result, and the loss at each."""

    thetas: Array  # (steps + 1, n_features)
    losses: Array  # (steps + 1,)


def _read(X: Any, Y: Any, name: str) -> Problem:
    problem = read_problem(X, Y, y_name=name)
    if problem.Y.shape[1] != 1:
        raise ValueError(f"{name} must have shape (m,) or (m, 1), not {problem.Y.shape}.")
    return problem


def _descend(problem: Problem, theta: Array, form: str, record: Any, loss_scale: float, *plan: Any) -> Any:
    from ._solvers.fixed_step import Schedule, run_descent

    schedule, form = Schedule(*plan), parameters.choice("form", form, DESCENT_SOLVERS)
    theta, stopped, history = run_descent(
        problem, theta, schedule, form, parameters.flag("return_history", record)
    )
    if schedule.tol is not None and not stopped:
        message = f"Descent had not met tol after max_iter={schedule.steps}. Raise it, or scale the columns."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    result = theta if problem.flat else theta[:, None]
    return (
        result
        if history is None
        else (result, History(history[:, :-1], np.maximum(history[:, -1], 0) * loss_scale))
    )


def lms_regression(
    X: Any,
    Y: Any,
    theta: Any,
    tol: float = 1e-6,
    *,
    form: str = "auto",
    step: float | None = None,
    max_iter: int = 10_000_000,
    return_history: bool = False,
) -> Any:
    """Batch gradient descent on half the sum of squares, from `theta`, which is not changed.

    It stops at the first update whose norm is below `tol` times the norm of theta before that
    update, and returns the updated theta; with `return_history`, also a `History`.

    `step` is 0.01 / m by default; one that would diverge is a ValueError. `form` is "samples" (sum
    the gradient sample by sample), "gram" (iterate on X'X and X'Y) or "auto" (the cheaper).
    """
    problem = _read(X, Y, "Y")
    start = parameters.starting_point("theta", theta, problem.X.shape[1])
    rate = 0.01 / len(problem.Y) if step is None else parameters.number("step", step, above=True)
    plan = rate, parameters.count("max_iter", max_iter), parameters.number("tol", tol), "step", rate
    return _descend(problem, start, form, return_history, 0.5, *plan)


def lms_regression_slow(X: Any, Y: Any, theta: Any, tol: float = 1e-6, **options: Any) -> Any:
    """`lms_regression` in its per-sample form. Only the name is slow."""
    return lms_regression(X, Y, theta, tol, form="samples", **options)


def lms_regression_fast(X: Any, Y: Any, theta: Any, tol: float = 1e-6, **options: Any) -> Any:
    """`lms_regression` in its Gram form."""
    return lms_regression(X, Y, theta, tol, form="gram", **options)


def gradient_descent(
    X: Any,
    y: Any,
    iters: int,
    alpha: float,
    *,
    start: Any = None,
    form: str = "auto",
    return_history: bool = False,
) -> Any:
    """Takes `iters` simultaneous steps of size `alpha` on RSS / (2 n), from `start` or from zero.

    Returns the coefficients; with `return_history`, also a `History`. A step that would diverge is
    a ValueError. `form` is as in `lms_regression`.
    """
    problem = _read(X, y, "y")
    (n, p), size = problem.X.shape, parameters.number("alpha", alpha)
    theta = np.zeros(p) if start is None else parameters.starting_point("start", start, p)
    plan = size / n, parameters.count("iters", iters, low=0), None, "alpha", size
    return _descend(problem, theta, form, return_history, 0.5 / n, *plan)


def matrix_regression(X: Any, Y: Any, theta: Any = None, tol: float | None = None) -> Array:
    """The least-squares solution in closed form; the one of least norm where X'X is singular.

    `theta` and `tol` are unused: they let it stand in for `lms_regression`.
    """
    problem = read_problem(X, Y, y_name="Y")
    fit = least_squares(problem, 0.0, Options(intercept=False))
    if not fit.converged:
        warnings.warn("The iterative solver did not converge on this sparse X.", RuntimeWarning, stacklevel=2)
    return fit.coef[:, 0] if problem.flat else fit.coef

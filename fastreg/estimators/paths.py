"""lasso_path and enet_path."""

from __future__ import annotations

import inspect
from typing import Any

from .._data import parameters
from .._data.problem import read_problem
from .._solvers import choose
from .._solvers.design import STANDARDIZE
from .._solvers.lasso import as_fit, largest_alpha, trace_path
from .penalties import (
    read_alphas,
    read_constraints,
    read_solver,
    read_stopping,
    warn_out_of_sweeps,
)


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    tol: float | None = None,
    max_iter: int = 10_000,
    random_state: Any = None,
    selection: str = "cyclic",
    fit_intercept: bool = False,
    sample_weight: Any = None,
    standardize: str | None = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    solver: str = "auto",
    progress: bool = False,
    return_intercept: bool = False,
) -> tuple[Any, ...]:
    """The coefficients of `ElasticNet` over a range of alphas; its docstring explains most arguments.

    Parameters
    ----------
    alphas : int or array, default=100
        The alphas, or how many to space geometrically from the smallest that zeroes every
        coefficient down to `eps` times that. `n_alphas` is another name for the count.
    coef_init : (n_features,), optional
        Where the first solve starts.
    progress : bool, default=False
        Show a progress bar.
    precompute, Xy, copy_X, verbose, check_input, random_state, selection
        Accepted for scikit-learn's sake; the answer depends on X and y alone.

    Returns
    -------
    alphas : (n_alphas,), decreasing
    coefs : (n_features, n_alphas)
    dual_gaps : (n_alphas,)
    n_iters : list of int, if `return_n_iter`
    intercepts : (n_alphas,), if `return_intercept`
    """
    parameters.choice("standardize", standardize, STANDARDIZE)
    stopping, route = read_stopping(tol, max_iter, selection), read_solver(solver)
    problem = read_problem(X, y, sample_weight, parameters.flag("fit_intercept", fit_intercept))
    if problem.Y.shape[1] > 1:
        raise ValueError(
            f"A path takes one target, but y has shape {problem.Y.shape}. Call it for each column; "
            "scikit-learn's path solves a different, multi-task problem here."
        )
    p = problem.X.shape[1]
    constraints = read_constraints(p, l1_ratio, penalty_factor, bounds, positive)
    start = None if coef_init is None else parameters.starting_point("coef_init", coef_init, p)
    if alphas is None:
        alphas = 100 if n_alphas is None else parameters.count("n_alphas", n_alphas)
    design = choose.kernel_design_for(problem, fit_intercept)
    if route == "auto":
        steps = read_alphas(alphas, eps, l1_ratio, lambda: 1.0)
        route = choose.lasso_route(
            design, len(steps), shallow=len(steps) >= 10 and steps[-1] > 0.03 * steps[0]
        )
    moments, scale = design.summarise(problem.Y, standardize, route == "gram", penalised=True)
    data = design, problem.Y, moments, scale
    grid = read_alphas(alphas, eps, l1_ratio, lambda: largest_alpha(*data, constraints))
    with parameters.progress_bar(progress, len(grid)) as advance:
        fit = as_fit(trace_path(*data, grid, constraints, stopping, start, advance=advance), moments, route)
    assert fit.gaps is not None and fit.iterations is not None
    if not fit.converged:
        warn_out_of_sweeps(fit.gaps.max(), stopping)
    coefs = fit.coef.astype(problem.X.dtype, copy=False)
    result: list[Any] = [grid, coefs if problem.flat else coefs[None], fit.gaps]
    if return_n_iter:
        result.append(fit.iterations.astype(int).tolist())
    if return_intercept:
        result.append(fit.intercept - (0 if problem.origin is None else problem.origin @ fit.coef))
    return tuple(result)


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """The coefficients of `Lasso` over a range of alphas: `enet_path` with ``l1_ratio=1``."""
    return enet_path(X, y, l1_ratio=1.0, **options)


_shared = [p for name, p in inspect.signature(enet_path).parameters.items() if name != "l1_ratio"]
lasso_path.__signature__ = inspect.signature(enet_path).replace(parameters=_shared)  # type: ignore[attr-defined]

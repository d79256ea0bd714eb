"""Least squares and Ridge, from a checked problem to a fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._data.arrays import Array
from .._data.problem import Problem
from . import choose
from .design import Design, OutOfRange
from .direct import solve_direct, solve_non_negative, truncated
from .dual import solve_dual
from .factor import centred_root
from .linear_fit import LinearFit


class Options(NamedTuple):
    intercept: bool = True
    standardize: str | None = None
    solver: str = "auto"
    positive: bool = False
    tol: float | None = None  # of the iterative route
    max_iter: int | None = None
    cutoff: float | None = None  # for singular values, relative to the largest


def least_squares(problem: Problem, alpha: float | Array, options: Options) -> LinearFit:
    """Minimises the weighted RSS + alpha |coef|^2; `alpha` may hold one value per target."""
    compiled = None if options.solver in ("auto", "qr") else options.solver != "numpy"
    design = choose.design_for(problem, options.intercept, compiled)
    if isinstance(alpha, np.ndarray):
        return solve_each(design, problem.Y, alpha, options)
    try:
        return solve(design, problem.Y, alpha, options)
    except OutOfRange:
        if alpha or design.sparse or options.cutoff:
            raise
    # With no penalty, the answer does not depend on the units.
    x_unit, y_unit = (np.ldexp(1.0, np.frexp(np.abs(a).max(axis=0))[1] - 1) for a in (problem.X, problem.Y))
    x_unit = np.where((x_unit > 1e100) | (x_unit < 1e-100), x_unit, 1.0)
    design = type(design)(problem.X / x_unit, design.weights, design.intercept, design.columns)
    fit = solve(design, problem.Y / y_unit, 0.0, options)
    return LinearFit(fit.coef * (y_unit / x_unit[:, None]), fit.intercept * y_unit, fit.solver, fit.rank)


def solve(design: Design, Y: Array, alpha: float, options: Options) -> LinearFit:
    standardize, route = options.standardize, options.solver
    if route == "auto" or route == "numpy" or (route == "cholesky" and design.p > max(1000, design.n)):
        route = choose.least_squares_route(design, alpha)
    if options.positive:
        return _solve_positive(design, Y, alpha, options, route)._replace(seen=design.seen)
    fit = None
    if (
        options.solver == "auto"
        and options.tol is None
        and (patience := choose.descent_patience(design, Y, alpha))
    ):
        from .iterative import solve_iterative, solve_on_rows

        if design.p >= 2 * design.n:
            fit = solve_on_rows(design, Y, alpha, standardize, patience)
        elif route != "cg":
            fit = solve_iterative(design, Y, alpha, standardize, None, patience)
        if fit is not None and fit.converged:
            return fit
        fit = None
    if route == "dual":
        fit = solve_dual(
            design, Y, alpha, standardize, choose.single_precision_pays(design, design.n, Y, alpha)
        )
        if fit is None:
            route = "cg" if design.sparse and design.n * design.p > 2**22 else "qr"
    if route == "cg":
        from .iterative import solve_iterative

        fit = solve_iterative(design, Y, alpha, standardize, options.tol, options.max_iter)
        if not fit.converged and options.solver == "auto" and not options.max_iter and design.p <= 5000:
            fit, route = None, "cholesky"
    if fit is None:
        single = route == "cholesky" and choose.single_precision_pays(design, design.p, Y, alpha)
        fit = solve_direct(design, Y, alpha, standardize, single, by_qr=route == "qr")
    if options.cutoff and not design.sparse and drops_more(fit, options.cutoff):
        moments, _ = design.summarise(Y, full=False)
        return truncated(*centred_root(design, Y, moments), options.cutoff, moments)
    return fit


def _solve_positive(design: Design, Y: Array, alpha: float, options: Options, route: str) -> LinearFit:
    if route in ("cholesky", "qr") or not (design.sparse or (alpha and design.p > 300)):
        with design.quiet_blas(design.p**3 / 3):
            return solve_non_negative(design, Y, alpha, options.standardize)
    from .lasso import Constraints, Stopping, fit_elastic_net

    constraints = Constraints(0.0, None, np.zeros(design.p), None)
    stopping = Stopping(None, options.max_iter or 100_000)
    return fit_elastic_net(design, Y, alpha / design.weight, constraints, options.standardize, stopping)


def singular_values(gram: Array, rank: int, count: int) -> Array:
    values = np.zeros(count)
    values[:rank] = np.sqrt(np.maximum(np.linalg.eigvalsh(gram)[::-1][:rank], 0))
    return values


def drops_more(fit: LinearFit, cutoff: float) -> bool:
    """Whether the cutoff may remove a singular value that the fit kept."""
    if fit.singular is not None and fit.rank:
        return bool(fit.singular[fit.rank - 1] <= cutoff * fit.singular[0])
    if fit.gram is None or not fit.rank:
        return True
    values = singular_values(fit.gram, fit.rank, fit.rank)
    return bool(values[-1] <= max(2 * cutoff, 1e-3) * values[0])


def solve_each(design: Design, Y: Array, alphas: Array, options: Options) -> LinearFit:
    """One solve per distinct alpha."""
    coef, intercept, iterations = (
        np.empty((design.p, len(alphas))),
        np.empty(len(alphas)),
        np.zeros(len(alphas), int),
    )
    converged = True
    for alpha in np.unique(alphas):
        targets = np.flatnonzero(alphas == alpha)
        fit = solve(design, Y[:, targets], float(alpha), options)
        coef[:, targets], intercept[targets], converged = fit.coef, fit.intercept, converged and fit.converged
        iterations[targets] = 0 if fit.iterations is None else fit.iterations
    return LinearFit(
        coef, intercept, fit.solver, iterations=iterations if iterations.any() else None, converged=converged
    )

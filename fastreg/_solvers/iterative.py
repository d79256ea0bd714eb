"""Least squares and Ridge by descent: on the Gram matrix, or on the samples with no square matrix."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels.operand import canonical
from . import choose
from .conjugate import Descent, Quadratic, column_rates, descend, refuse_unstable_step, shared_rates
from .design import Design
from .direct import PLAIN_LIMIT, relative_size, solve_from_moments
from .factor import Penalty, cholesky
from .linear_fit import LinearFit
from .moments import Moments


class _Passes(NamedTuple):
    """The Gram matrix of a dense X, as a pass over it."""

    design: Design
    live: Array

    def dot(self, coef: Array) -> Array:
        zeros = np.zeros((self.design.n, 1))
        return self.design.gradient(zeros, -coef[:, None], zeros[0])[0][:, 0] * self.live


def quadratics(design: Any, moments: Moments, penalty: Penalty) -> list[Quadratic]:
    """One loss per target."""
    live, added = moments.x_squares > 0, penalty.diagonal
    if moments.xx is not None:
        matrix: Any = canonical(moments.xx)
    else:
        matrix = design.gram_operator(live) if design.sparse else _Passes(design, live)
    diagonal, targets = live * (moments.x_squares + added), zip(moments.xy.T, moments.y_squares, strict=True)
    return [Quadratic(matrix, added, diagonal, *target) for target in targets]


def descend_all(
    design: Design, moments: Moments, penalty: Penalty, tol: float, max_iter: int, independent: bool = False
) -> list[Descent]:
    """`independent` says that the columns are known to be so."""
    problems = quadratics(design, moments, penalty)
    rates = column_rates(problems[0])
    if independent or not (penalty.diagonal < 1e-6 * moments.x_squares).any():
        return [descend(problem, rates, tol, max_iter) for problem in problems]
    # The penalty is too weak to settle a dependency.
    unpenalised = problems[0]._replace(added=0.0, diagonal=moments.x_squares)
    shared = shared_rates(rates, unpenalised, penalty.scale, max_iter)
    descents = [descend(problem, shared, tol, max_iter) for problem in problems]
    for k, (problem, (coef, losses, converged)) in enumerate(zip(problems, descents, strict=True)):
        if not converged and shared is not rates:
            # Shared rates crawl on mixed units. Give up the least norm, not the fit.
            rest = problem._replace(moment=problem.moment - problem.apply(coef), total=2 * losses[-1])
            descents[k] = Descent(coef + descend(rest, rates, tol, max_iter).coef, losses, False)
    return descents


def collect(descents: list[Descent], moments: Moments, solver: str) -> LinearFit:
    coef = np.array([descent.coef for descent in descents]).T
    return LinearFit(
        coef,
        moments.intercepts(coef),
        solver,
        iterations=np.array([len(descent.losses) for descent in descents]),
        converged=all(descent.converged for descent in descents),
    )


def solve_iterative(
    design: Design, Y: Array, alpha: float, standardize: str | None, tol: float | None, max_iter: int | None
) -> LinearFit:
    moments, scale = design.summarise(Y, standardize, full=False, penalised=alpha > 0)
    limit = max_iter or max(1000, min(10 * min(design.n, design.p), 50_000))
    with design.quiet_blas():
        descents = descend_all(design, moments, Penalty(alpha, scale), 1e-12 if tol is None else tol, limit)
    return collect(descents, moments, "cg")


def solve_on_rows(
    design: Any, Y: Array, alpha: float, standardize: str | None, max_iter: int
) -> LinearFit | None:
    """For a wide sparse X: descent on one number per row, which ends at the least norm. None if it is slow."""
    moments, scale = design.summarise(Y, standardize, full=False, penalised=alpha > 0)
    metric = (moments.x_squares > 0) / (1.0 if scale is None else scale**2)
    roots = design.weight_roots()
    ones = roots * (design.intercept / np.sqrt(design.weight))

    outer = design.outer_operator(metric, roots, ones)

    def centred(vector: Array) -> Array:
        return vector - ones * np.einsum("i,i", ones, vector)

    diagonal, descents = np.full(design.n, (moments.x_squares * metric).sum() / design.n + alpha), []
    for target in (Y - moments.y_mean).T:
        problem = Quadratic(outer, alpha, diagonal, centred(roots * target), 0.0)
        descent = descend(problem, column_rates(problem), 1e-13, max_iter)
        # Rows that depend on each other can stop the descent short of a solution.
        if (
            not np.abs(problem.apply(descent.coef) - problem.moment).max()
            <= 1e-11 * np.abs(problem.moment).max()
        ):
            return None
        coef = design.transposed_times((roots * centred(descent.coef))[:, None])[:, 0] * metric
        descents.append(descent._replace(coef=coef, converged=True))
    return collect(descents, moments, "cg")


def solve_by_descent(
    design: Design, Y: Array, alpha: float, standardize: str | None, step: float | None, tol: float, max_iter: int,
    route: str,
) -> tuple[LinearFit, Array]:  # fmt: skip
    """Also returns the loss, per unit of weight, after each iteration. `step` None finds its own."""
    may_hand_over = route == "auto" and step is None
    if route == "auto":
        route = choose.descent_route(
            design, max_iter if step is not None else 60 if design.n > 2 * design.p else 200
        )
    moments, scale = design.summarise(Y, standardize, route == "gram", penalised=alpha > 0)
    penalty = Penalty(alpha, scale)
    with design.quiet_blas():
        factor = cholesky(moments.xx, penalty.diagonal) if may_hand_over and moments.xx is not None else None
        conditioned = factor is not None and factor.condition <= PLAIN_LIMIT
        if step is None:
            descents = descend_all(design, moments, penalty, tol, max_iter, conditioned and not alpha)
        else:
            problems = quadratics(design, moments, penalty)
            rates = np.full(design.p, step / moments.weight) / (1 if scale is None else scale**2)
            refuse_unstable_step(problems[0], rates, step, "learning_rate")
            descents = [descend(problem, rates, tol, max_iter, plain=True) for problem in problems]
    curve = np.zeros(max(1, *(len(descent.losses) for descent in descents)))
    for descent, total in zip(descents, moments.y_squares, strict=True):
        curve[: len(descent.losses)] += descent.losses
        curve[len(descent.losses) :] += descent.losses[-1] if descent.losses else total / 2
    fit = collect(descents, moments, route)
    if may_hand_over and moments.xx is not None and not conditioned and (fit.converged or max_iter >= 1000):
        # Here a gradient at the level of rounding does not pin the coefficients down.
        with design.quiet_blas():
            direct = solve_from_moments(design, Y, moments, penalty, factor)
        if relative_size(fit.coef - direct.coef, direct.coef, np.sqrt(moments.x_squares)[:, None]) > 1e-9:
            fit = direct
    return fit, curve / moments.weight

"""Least squares and Ridge from a p x p factor, refined against X as far as its condition demands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import linalg

from .._data.arrays import Array, refuse_non_finite
from .design import Design
from .doubled import doubled_gradient
from .factor import (
    Factor,
    Penalty,
    centred_root,
    cholesky,
    minimum_norm_factor,
    pivoted_cholesky,
    reveal_rank,
)
from .linear_fit import LinearFit
from .moments import EPS, Moments

# Condition numbers of the equilibrated Gram matrix, up to which...
UNREFINED_LIMIT = 2e3  # its solution has 12 digits as it is
SINGLE_LIMIT = 1e4  # float32 products make a good enough preconditioner
PLAIN_LIMIT = 1e6  # float64 residuals are enough
_CHEAP_ENTRIES = 2**19  # up to here, doubled precision costs too little to do without


def iterate_to_accuracy(correct: Callable[[], float], contraction: float, goal: float = EPS) -> bool:
    """Calls `correct`, which returns the relative size of its correction, until the next would be
    below `goal` or they stop shrinking. `contraction` is the expected ratio between two of them.
    """
    previous = 1.0
    for step in range(30):
        size = correct()
        if size * min(1.0, max(contraction, 10 * size / previous)) <= goal:
            return True
        if step > 1 and not size < previous / 2:
            return size < 1e-9
        previous = size
    return False


def relative_size(step: Array, coef: Array, norms: Array) -> float:
    """The largest change to any target's fit, column by column, over the size of that fit."""
    size = np.abs(coef * norms).max(axis=0, initial=0)
    return float((np.abs(step * norms).max(axis=0, initial=0) / np.where(size > 0, size, 1)).max())


def refine(
    design: Design, Y: Array, moments: Moments, factor: Factor, penalty: Penalty, fit: LinearFit, single: bool
) -> None:
    """Newton steps on the true gradient, in place."""
    coef, intercept, mean = fit.coef, fit.intercept, moments.x_mean
    doubled = design.X.size * Y.shape[1] <= _CHEAP_ENTRIES or factor.condition > PLAIN_LIMIT
    if design.n >= 2000 and factor.condition <= UNREFINED_LIMIT and factor.spread is None:
        # The rounding of so many residuals averages out; that of a column far from 0 does not.
        doubled &= bool((mean * mean * moments.weight > 100 * moments.x_squares).any())
    norms, mean_error = np.sqrt(moments.x_squares)[:, None], moments.mean_error[: design.p, None]
    anchor: list[Array] = []  # a point with its doubled gradient

    def correct() -> float:
        moved = coef - anchor[0] if anchor else coef
        if anchor and relative_size(moved, coef, norms) * factor.condition < 100:
            # So short a move changes the gradient by an amount that float64 gets right.
            gradient, total = design.gradient(np.zeros_like(Y), moved, intercept - anchor[1] + mean @ moved)
            gradient, total = gradient + anchor[2], total + anchor[3]
        elif doubled:
            gradient, total = doubled_gradient(design, Y, coef, intercept)
            anchor[:] = coef.copy(), intercept.copy(), gradient, total
        else:
            gradient, total = design.gradient(Y, coef, intercept + mean @ coef)
        step = factor.solve(gradient - mean_error * total, penalty.gradient(coef) if penalty.alpha else None)
        coef[:] += step
        if design.intercept:
            intercept[:] += total / moments.weight - mean @ step
        return relative_size(step, coef, norms)

    contraction = factor.condition * (1e-8 if single else 10 * EPS)
    iterate_to_accuracy(correct, contraction, EPS / 100 if doubled else 1e-12)


def _rounding_shows(design: Design, moments: Moments, factor: Factor, fit: LinearFit) -> bool:
    """Whether a fit is so nearly exact that its smallest terms are known better than they were solved."""
    if len(fit.intercept) != 1 or not fit.coef[:, 0].dot(moments.xy[:, 0]) > (1 - 1e-5) * moments.squares[-1]:
        return False
    level = abs(fit.intercept[0])
    return (
        design.X.size <= _CHEAP_ENTRIES and factor.condition * max(level, abs(moments.mean[-1])) >= 30 * level
    )


def _many_targets(design: Design, Y: Array, moments: Moments, factor: Factor) -> tuple[Array, Array]:
    """Coefficients and intercepts as one product of Y with the pseudo-inverse of X."""
    from .dense import DenseDesign

    centred = design.dense_rows(slice(None)) - moments.x_mean - moments.mean_error
    inverse = np.zeros((design.n, design.p + 1))
    inverse[:, :-1] = factor.solve(design.weigh(centred).T).T
    targets = DenseDesign(Y, None, False)
    targets.centre = np.zeros(Y.shape[1])
    if design.intercept:
        inverse[:, -1] = (
            design.weigh(np.ones((design.n, 1)))[:, 0] / design.weight - inverse[:, :-1] @ moments.x_mean
        )
        targets.centre = Y[0 if design.weights is None else design.weights.argmax()]
    solved = targets.transposed_times(inverse).T
    if not np.isfinite(solved[-1].sum()):
        refuse_non_finite(Y, "y")
    return solved[:-1], solved[-1] + targets.centre


def solve_direct(
    design: Design, Y: Array, alpha: float, standardize: str | None, single: bool, by_qr: bool = False
) -> LinearFit:
    """`single` tries float32 products first; `by_qr` never trusts the Gram matrix."""
    many = design.compiled and Y.shape[1] > max(32, design.p)
    seen = Y[:, :0] if many else Y
    moments, scale = design.summarise(seen, standardize, not by_qr, single, alpha > 0)
    with design.quiet_blas(design.p**3 / 3):
        penalty = Penalty(alpha, scale)
        factor = None if by_qr else cholesky(moments.gram, penalty.diagonal)
        if single and (factor is None or factor.condition > SINGLE_LIMIT):
            return solve_direct(design, Y, alpha, standardize, single=False)
        return solve_from_moments(design, Y, moments, penalty, factor, single)


def solve_from_moments(
    design: Design, Y: Array, moments: Moments, penalty: Penalty, factor: Factor | None, single: bool = False
) -> LinearFit:
    """Solves with a Cholesky factor or, where there is none, with one that reveals the rank."""
    solver, singular = "cholesky" if design.compiled else "numpy", None
    many = moments.xy.shape[1] < Y.shape[1]
    if factor is None and design.compiled and moments.xx is not None:
        triangle = pivoted_cholesky(design, moments)
        factor = triangle and minimum_norm_factor(*triangle, moments, penalty)
    if factor is None:
        with design.quiet_blas(0 if design.n > design.p else design.n**2 * design.p):
            root = centred_root(design, Y[:, : moments.xy.shape[1]], moments)[0]
        factor, solver = (
            minimum_norm_factor(*reveal_rank(root, moments, design.largest_rank), moments, penalty),
            "qr",
        )
        singular = None if penalty.alpha else linalg.svdvals(root, check_finite=False)
    if many:
        coef, intercept = _many_targets(design, Y, moments, factor)
    else:
        coef = factor.solve(moments.xy)
        intercept = moments.intercepts(coef)
    gram = moments.xx if singular is None else None
    fit = LinearFit(
        coef, intercept, solver, len(factor.root), gram, singular, None, None, True, design.seen, factor
    )
    rough = single or factor.condition > UNREFINED_LIMIT or factor.spread is not None
    if rough or _rounding_shows(design, moments, factor, fit):
        refine(design, Y, moments, factor, penalty, fit, single)
    return fit


def truncated(root: Array, rotated: Array, cutoff: float, moments: Moments) -> LinearFit:
    """Least squares without the singular values below `cutoff` times the largest."""
    coef, _, rank, singular = linalg.lstsq(root, rotated, cond=cutoff, check_finite=False)
    return LinearFit(coef, moments.intercepts(coef), "svd", rank, singular=singular)


def solve_non_negative(design: Design, Y: Array, alpha: float, standardize: str | None) -> LinearFit:
    moments, scale = design.summarise(Y, standardize, design.n > design.p, penalised=alpha > 0)
    added = Penalty(alpha, scale).diagonal
    factor = None if moments.xx is None else cholesky(moments.xx, added)
    if factor is not None and factor.basic is None and factor.condition <= PLAIN_LIMIT:
        root = factor.root / factor.scale.T
        rotated = linalg.solve_triangular(root, moments.xy, trans="T")
        return non_negative(root, rotated, 0.0, moments)
    return non_negative(*centred_root(design, Y, moments), added, moments)


def non_negative(root: Array, rotated: Array, added: Array | float, moments: Moments) -> LinearFit:
    """Lawson and Hanson's method, on a triangle that stands for all the rows."""
    from scipy.optimize import nnls

    if np.any(added):
        root = np.vstack([root, np.eye(root.shape[1]) * np.sqrt(added)])
        rotated = np.vstack([rotated, np.zeros_like(moments.xy)])
    norms = np.linalg.norm(root, axis=0)
    norms[norms == 0] = 1
    coef = np.array(
        [nnls(root / norms, target, maxiter=30 * len(norms))[0] / norms for target in rotated.T]
    ).T
    return LinearFit(coef, moments.intercepts(coef), "nnls")

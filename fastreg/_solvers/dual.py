"""Least squares and Ridge on wide data, through the n x n matrix of products between rows."""

from __future__ import annotations

import numpy as np

from .._data.arrays import Array, refuse_non_finite
from .design import Design
from .direct import SINGLE_LIMIT, UNREFINED_LIMIT, iterate_to_accuracy, relative_size
from .factor import cholesky
from .linear_fit import LinearFit
from .moments import EPS, Moments
from .resources import require_memory


class RowSpace:
    """The weighted rows of X, in the units that the penalty sees. Rows of weight 0 are left out."""

    def __init__(self, design: Design, moments: Moments, scale: Array | None, single: bool = False) -> None:
        require_memory(4 * design.n**2, f"The {design.n} x {design.n} matrix of row products")
        self.design, self.moments = design, moments
        self.rows = slice(None) if design.weights is None else np.flatnonzero(design.weights)
        self.roots = design.weight_roots()[self.rows, None]
        inverse = (moments.x_squares > 0) / (1.0 if scale is None else scale)
        self.metric = (inverse * inverse)[:, None]
        unit = float(np.sqrt((moments.x_squares * self.metric[:, 0]).max() / moments.weight)) or 1.0
        unit = 1.0 if 1e-6 < unit < 1e6 else unit
        self.kernel = design.outer(inverse / unit, single)[self.rows][:, self.rows]
        if unit != 1 or design.weights is not None:
            self.kernel *= unit * self.roots
            self.kernel *= unit * self.roots.T
        self.ones = self.roots * (design.intercept / np.sqrt(moments.weight))
        if design.weights is not None:  # a heavy row lies so near the mean that the mean's rounding counts
            pull = np.einsum("ij,j->i", self.kernel, self.ones[:, 0])[:, None]
            pull -= (pull * self.ones).sum() / 2 * self.ones
            self.kernel -= pull * self.ones.T
            self.kernel -= self.ones * pull.T
        # Centring leaves one null direction, which no target has a share in. Adding lift lift' puts it out of the way.
        self.lift = self.ones[:, 0] * np.sqrt(max(0.0, np.trace(self.kernel)) / len(self.kernel))

    def centred(self, Y: Array) -> Array:
        """Weighted values of the kept rows, less their weighted mean if there is an intercept."""
        weighted = Y[self.rows] * self.roots
        return weighted - self.ones * (self.ones * weighted).sum(axis=0)

    def coefficients(self, dual: Array) -> Array:
        spread = np.zeros((self.design.n, dual.shape[1]))
        spread[self.rows] = dual * self.roots
        return self.design.transposed_times(spread) * self.metric


def _levels(design: Design, Y: Array) -> Array:
    """The model's means of the targets, without their products with X, which would cost a pass."""
    refuse_non_finite(Y, "y")
    first = Y[design.all_weights.argmax()]
    return (first + design.weigh(Y - first).sum(axis=0) / design.weight) * design.intercept


def solve_dual(
    design: Design, Y: Array, alpha: float, standardize: str | None, single: bool
) -> LinearFit | None:
    """None if the rows are too close to dependent for this route."""
    moments, scale = design.summarise(Y[:, :1], standardize, full=False, penalised=alpha > 0)
    level = moments.y_mean if Y.shape[1] == 1 else _levels(design, Y)
    space = RowSpace(design, moments, scale, single)
    kernel = space.kernel
    with design.quiet_blas(len(kernel) ** 3 / 3):
        factor = cholesky(kernel, alpha, space.lift)
        if single and (factor is None or factor.condition > SINGLE_LIMIT):
            return solve_dual(design, Y, alpha, standardize, single=False)
        if factor is None:
            return None
        targets = Y - level
        dual = factor.solve(space.centred(targets))
        coef, norms = space.coefficients(dual), np.sqrt(moments.x_squares)[:, None]

        def correct() -> float:
            change = factor.solve(space.centred(targets - design.times(coef)) - alpha * dual)
            step = space.coefficients(change)
            dual[:] += change
            coef[:] += step
            return relative_size(step, coef, norms)

        contraction = factor.condition * (1e-8 if single else 10 * EPS)
        if (single or factor.condition > UNREFINED_LIMIT) and not iterate_to_accuracy(
            correct, contraction, 1e-12
        ):
            return None
        intercept = level - np.einsum("j,jk->k", moments.x_mean, coef)
    gram = kernel if scale is None else None
    return LinearFit(coef, intercept, "dual" if design.compiled else "numpy", design.largest_rank, gram)

"""Any number of rows in O(p²) numbers that merge exactly, and the fits that follow from them.

A Gram matrix would square the condition number, and there is no second look at the rows to mend
that. So a summary holds a triangular factor.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from .._data.arrays import Array
from .._data.problem import Problem
from .choose import design_for
from .design import NumpyDesign, column_scale
from .direct import UNREFINED_LIMIT, non_negative, refine, truncated
from .factor import (
    Penalty,
    add_rows,
    centred_root,
    cholesky,
    minimum_norm_factor,
    pivoted_cholesky,
    reveal_rank,
)
from .least_squares import Options, drops_more
from .linear_fit import LinearFit
from .moments import Moments, exact_sum, no_rows
from .resources import blas_threads_for, require_memory

MOST_COLUMNS = 10_000
_GRAM_LIMIT = 1e5  # the condition number up to which a chunk's Gram matrix may give its factor


class Summary(NamedTuple):
    moments: Moments  # centred, without X'X
    root: Array  # R and Q'Y of the weighted, centred rows
    rotated: Array
    rows: int  # of positive weight
    extremes: Array | None

    def merge(self, other: Summary) -> Summary:
        if not self.rows or not other.rows:
            return self if self.rows else other
        a, b, p = self.moments, other.moments, len(self.moments.xy)
        gap = a.distance_to(b) * np.sqrt(a.weight * (b.weight / (a.weight + b.weight)))
        rows = np.concatenate([other.root, gap[None, :p]]), np.concatenate([other.rotated, gap[None, p:]])
        extremes = None
        if self.extremes is not None and other.extremes is not None:
            extremes = np.sort(np.concatenate([self.extremes, other.extremes]), axis=0)[[0, -1]]
        return Summary(a.merge(b), *self._with_rows(*rows), self.rows + other.rows, extremes)

    def _with_rows(self, rows: Array, targets: Array) -> tuple[Array, Array]:
        root, rotated, p = self.root, self.rotated, rows.shape[1]
        if len(root) != p or not root.flags.f_contiguous:  # only a square in LAPACK's order is a triangle
            rows, targets = np.concatenate([root, rows]), np.concatenate([rotated, targets])
            root, rotated = np.zeros((p, p), order="F"), np.zeros((p, targets.shape[1]))
        with blas_threads_for(2 * len(rows) * p * p, p > 32):
            return add_rows(root, rotated, rows, targets)

    def with_gram(self) -> Moments:
        return self.moments._replace(xx=self.root.T @ self.root).without_rounding()

    def scale(self, standardize: str | None) -> Array | None:
        if standardize == "minmax" and self.extremes is None:
            raise ValueError("standardize='minmax' must be set from the first call to partial_fit on.")
        ranges = (
            np.ptp(self.extremes, axis=0) if self.extremes is not None and standardize == "minmax" else None
        )
        return None if standardize is None else column_scale(self.moments.without_rounding(), ranges)

    def for_model(
        self, intercept: bool, standardize: str | None
    ) -> tuple[Array, Array, Moments, Array | None]:
        """R, Q'Y, the model's moments, and the column scale."""
        moments, root, rotated = self.with_gram(), self.root, self.rotated
        root, rotated = root * (moments.x_squares > 0), rotated * (moments.y_squares > 0)
        if not intercept:
            level = np.sqrt(moments.weight) * moments.mean[None]
            root, rotated = (
                np.vstack([root, level[:, : root.shape[1]]]),
                np.vstack([rotated, level[:, root.shape[1] :]]),
            )
            moments = moments.about_origin()
        return root, rotated, moments, self.scale(standardize)

    def as_plain(self) -> tuple[Any, ...]:
        return tuple(self.moments), *self[1:]

    @staticmethod
    def from_plain(plain: tuple[Any, ...]) -> Summary:
        return Summary(Moments(*plain[0]), *plain[1:])


def check_width(p: int) -> None:
    if p > MOST_COLUMNS:
        raise ValueError(
            f"A streaming fit keeps a p x p matrix, and takes at most {MOST_COLUMNS} columns; X has {p}."
        )
    require_memory(8 * p * p, f"A streaming fit on {p} columns")


def empty_summary(p: int, targets: int) -> Summary:
    return Summary(no_rows(p, targets), np.empty((0, p)), np.empty((0, targets)), 0, None)


def _from_triangle(triangle: Array, columns: Array, moments: Moments) -> tuple[Array, Array]:
    rank = len(triangle)
    root = np.zeros((rank, len(moments.xy)))
    root[:, columns] = triangle
    if not rank:
        return root, moments.xy[:0]
    return root, linalg.solve_triangular(
        triangle[:, :rank], moments.xy[columns[:rank]], trans="T", check_finite=False
    )


def from_gram(moments: Moments, rows: int, limit: float = _GRAM_LIMIT) -> Summary | None:
    """None if the Gram matrix is too ill-conditioned to stand for the rows."""
    factor = cholesky(moments.gram)
    if factor is None or factor.condition > limit:
        return None
    columns = np.arange(len(moments.xy)) if factor.basic is None else factor.basic
    return Summary(
        moments._replace(xx=None), *_from_triangle(factor.root / factor.scale.T, columns, moments), rows, None
    )


def with_origin(moments: Moments, origin: Array | None) -> Moments:
    if origin is None:
        return moments
    mean, error = exact_sum(moments.mean, np.append(origin, np.zeros(moments.xy.shape[1])))
    return moments._replace(mean=mean, mean_error=moments.mean_error + error)


def summarise_rows(problem: Problem, extremes: bool) -> Summary:
    design, Y = design_for(problem, intercept=True), problem.Y
    check_width(design.p)
    rows = design.largest_rank + 1
    if not rows:
        return empty_summary(design.p, Y.shape[1])
    moments, _ = design.summarise(Y, full=rows > 2 * design.p)
    with design.quiet_blas(design.p**3):
        summary = None if moments.xx is None else from_gram(moments, rows)
        if summary is None:
            triangle = (
                None if moments.xx is None or not design.compiled else pivoted_cholesky(design, moments)
            )
            root, rotated = (
                centred_root(design, Y, moments) if triangle is None else _from_triangle(*triangle, moments)
            )
            summary = Summary(moments._replace(xx=None), np.ascontiguousarray(root), rotated, rows, None)
    ends = design.extremes() + (0 if problem.origin is None else problem.origin) if extremes else None
    return summary._replace(moments=with_origin(summary.moments, problem.origin), extremes=ends)


def solve_summary(summary: Summary, alpha: float | Array, options: Options) -> LinearFit:
    """Least squares or Ridge; `alpha` may hold one value per target."""
    if isinstance(alpha, np.ndarray):
        fits = {value: solve_summary(summary, value, options) for value in set(alpha.tolist())}
        coef = np.array([fits[value].coef[:, k] for k, value in enumerate(alpha)]).T
        return LinearFit(
            coef, np.array([fits[value].intercept[k] for k, value in enumerate(alpha)]), "streamed"
        )
    root, rotated, moments, scale = summary.for_model(options.intercept, options.standardize)
    if not len(root):
        root, rotated = np.zeros((1, root.shape[1])), np.zeros((1, rotated.shape[1]))
    penalty = Penalty(alpha, scale)
    if options.positive:
        return non_negative(root, rotated, penalty.diagonal, moments)
    factor, singular = cholesky(moments.gram, penalty.diagonal), None
    if factor is None or factor.condition > UNREFINED_LIMIT:
        factor = minimum_norm_factor(
            *reveal_rank(root, moments, summary.rows - options.intercept), moments, penalty
        )
        singular = None if alpha else linalg.svdvals(root)
    fit = LinearFit(
        factor.solve(root.T @ rotated),
        np.zeros(rotated.shape[1]),
        "streamed",
        len(factor.root),
        moments.xx,
        singular,
    )
    if factor.basic is not None:
        triangle, zeros = NumpyDesign(root, None, intercept=False), np.zeros_like(moments.mean)
        triangle.centre = zeros[: triangle.p]
        refine(
            triangle,
            rotated,
            moments._replace(mean=zeros, mean_error=zeros),
            factor,
            penalty,
            fit,
            single=False,
        )
    if options.cutoff and drops_more(fit, options.cutoff):
        return truncated(root, rotated, options.cutoff, moments)
    return fit._replace(intercept=moments.intercepts(fit.coef), factor=factor)

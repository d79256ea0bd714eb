"""The numbers behind a least-squares result: the fit, and the map from whitened scores to parameters."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._data.arrays import Array
from .._data.chunks import Chunks
from .._data.problem import Problem, complete_rows, take_rows
from .._solvers.choose import design_for
from .._solvers.chunked import refuse_empty
from .._solvers.design import Design
from .._solvers.direct import PLAIN_LIMIT, UNREFINED_LIMIT, solve_from_moments
from .._solvers.doubled import doubled_residuals
from .._solvers.factor import Factor, Penalty, cholesky, inverse_root
from .._solvers.least_squares import Options
from .._solvers.linear_fit import LinearFit
from .._solvers.moments import Moments
from .._solvers.summary import Summary, check_width, empty_summary, solve_summary, summarise_rows

_EXACT_FIT = 1e-6  # below this share of y, the moments give too few digits of the residual


class Estimate:
    """With u = `whiten(x)`, the weighted sum of u u' over the rows is the identity."""

    design: Design | None = None
    y: Array
    rss: float

    def __init__(
        self, centred: Moments, fit: LinearFit, intercept: bool, nobs: int, origin: Array | None
    ) -> None:
        assert fit.factor is not None
        self.factor: Factor = fit.factor
        self.centred, self.moments = centred, centred if intercept else centred.about_origin()
        self.intercept, self.nobs, self.origin = intercept, nobs, origin
        self.coef, self.level = fit.coef[:, 0], fit.intercept[0]
        self.root = inverse_root(fit.factor, len(self.coef))
        self.rank = self.root.shape[1] + intercept
        self.rss = float(self.moments.squares[-1] - self.coef.dot(self.moments.xy[:, 0]))
        self.delicate = (
            fit.factor.condition > UNREFINED_LIMIT or self.rss < _EXACT_FIT * self.moments.squares[-1]
        )

    @cached_property
    def params(self) -> Array:
        if not self.intercept:
            return self.coef
        return np.concatenate(
            [[self.level - (0 if self.origin is None else self.origin @ self.coef)], self.coef]
        )

    @cached_property
    def to_params(self) -> Array:
        """A with A A' the inverse of the weighted Gram matrix of [1 X]."""
        if not self.intercept:
            return self.root
        mean = self.moments.x_mean if self.origin is None else self.moments.x_mean + self.origin
        matrix = np.zeros((len(mean) + 1, self.rank))
        matrix[0, 0], matrix[0, 1:], matrix[1:, 1:] = (
            self.moments.weight**-0.5,
            -mean.dot(self.root),
            self.root,
        )
        return matrix

    def whiten(self, block: Array) -> Array:
        whitened = np.empty((len(block), self.rank), order="F")
        whitened[:, : self.intercept] = self.moments.weight**-0.5
        np.matmul(block - self.moments.x_mean, self.root, out=whitened[:, int(self.intercept) :])
        return whitened

    @property
    def rows(self) -> Design:
        if self.design is None:
            raise ValueError(
                "This needs the rows, which a fit on chunked data does not keep. Use predict on the chunks."
            )
        return self.design

    @cached_property
    def resid(self) -> Array:
        fitted = self.rows.times(self.coef[:, None])[:, 0]
        return self.y - self.moments.mean[-1] - fitted

    @cached_property
    def log_weights(self) -> float:
        with np.errstate(divide="ignore"):
            return 0.0 if self.rows.weights is None else float(np.log(self.rows.weights).sum())

    @cached_property
    def has_constant(self) -> bool:
        """Whether the columns span a constant, as a full set of dummies does."""
        if self.intercept:
            return True
        along = self.root.T @ self.centred.x_mean
        if self.centred.weight * (along @ along) < 1 - 1e-9:
            return False
        ones = self.root @ along[:, None] * self.centred.weight
        return self.design is None or bool(
            np.abs(self.design.weigh(self.design.times(ones) - 1)).max()
            < 1e-9 * self.design.weight / self.nobs
        )

    def __getstate__(self) -> dict[str, Any]:
        """A stored result keeps its rows as they were given, not the kernels' views of them."""
        design = self.design
        return self.__dict__ | {"design": design and Problem(design.X, self.y[:, None], design.weights)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if state["design"] is not None:
            self.design = design_for(state["design"], self.intercept)
            self.design.centre = self.moments.x_mean


def estimate_rows(problem: Problem, intercept: bool) -> Estimate:
    design, Y = design_for(problem, intercept), problem.Y
    moments, _ = design.summarise(Y)
    with design.quiet_blas(design.p**3):
        factor = cholesky(moments.gram)
        trusted = factor if factor is not None and factor.condition <= PLAIN_LIMIT else None
        fit = solve_from_moments(design, Y, moments, Penalty(0.0, None), trusted)
        estimate = Estimate(design.seen, fit, intercept, design.n, problem.origin)
        estimate.design, estimate.y = design, Y[:, 0]
        if estimate.delicate:
            exact = estimate.factor.condition > PLAIN_LIMIT or not design.compiled
            resid = (
                doubled_residuals(design, Y, fit.coef, fit.intercept) if exact else estimate.resid[:, None]
            )
            estimate.rss = float(np.einsum("ij,ij", design.weigh(resid), resid))
    return estimate


def _complete(problem: Problem | None, drop: bool) -> Problem | None:
    if problem is None or not drop or (kept := complete_rows(problem)).all():
        return problem
    return take_rows(problem, kept) if kept.any() else None


def estimate_chunks(chunks: Chunks, intercept: bool, drop: bool) -> tuple[Estimate, int]:
    """Also returns the number of rows dropped."""
    check_width(p := chunks.p)

    def summarise(problem: Problem | None, _: None) -> tuple[Summary, Array]:
        rows, problem = 0 if problem is None else len(problem.Y), _complete(problem, drop)
        if problem is None:
            return empty_summary(p, 1), np.array([rows, 0, 0.0])
        with np.errstate(divide="ignore"):
            logs = 0 if problem.weights is None else np.log(problem.weights).sum()
        return summarise_rows(problem, False), np.array([rows, len(problem.Y), logs])

    summary, (rows, nobs, logs) = chunks.reduce(
        summarise, lambda a, b: (a[0].merge(b[0]), a[1] + b[1]), missing=drop
    )
    fit = solve_summary(refuse_empty(summary), 0.0, Options(intercept))
    estimate = Estimate(summary.with_gram(), fit, intercept, int(nobs), None)
    estimate.log_weights = logs
    coef, level = fit.coef, fit.intercept

    def squares(problem: Problem | None, _: None) -> float:
        if (problem := _complete(problem, drop)) is None:
            return 0.0
        design = design_for(problem, intercept)
        resid = doubled_residuals(
            design, problem.Y, coef, level + (0 if problem.origin is None else problem.origin @ coef)
        )
        return float((design.weigh(resid) * resid).sum())

    if estimate.rss < _EXACT_FIT * estimate.moments.squares[-1] or estimate.factor.condition > PLAIN_LIMIT:
        estimate.rss = chunks.reduce(squares, float.__add__, missing=drop)
    return estimate, int(rows - nobs)

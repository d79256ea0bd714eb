"""The numbers behind a least-squares result: the fit, and the map from whitened scores to parameters."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._data.arrays import Array
from .._data.chunks import Chunks
from .._data.problem import Problem, complete_rows, take_rows
from .._solvers.choose import design_for, kernel_design_for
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
    sandwich: Callable[[int, float], Array] | None = None  # a faster way to the robust covariance

    def __init__(
        self, centred: Moments, factor: Factor, coef: Array, level: float, intercept: bool, nobs: int,
        origin: Array | None,
    ) -> None:  # fmt: skip
        self.centred, self.moments = centred, centred if intercept else centred.about_origin()
        self.factor, self.coef, self.level = factor, coef, level
        self.intercept, self.nobs, self.origin, self.rank = (
            intercept,
            nobs,
            origin,
            len(factor.root) + intercept,
        )

    @classmethod
    def of_fit(
        cls, centred: Moments, fit: LinearFit, intercept: bool, nobs: int, origin: Array | None
    ) -> Estimate:
        assert fit.factor is not None
        estimate = cls(centred, fit.factor, fit.coef[:, 0], fit.intercept[0], intercept, nobs, origin)
        estimate.rss = float(estimate.moments.squares[-1] - estimate.coef.dot(estimate.moments.xy[:, 0]))
        return estimate

    @classmethod
    def of_tiny(cls, design: Any, moments: Moments, y: Array) -> Estimate | None:
        """From one kernel call, which also gives what is otherwise computed on use. None unless all is plain."""
        solved = design.least_squares() if design.tiny else None
        if solved is None or _needs_care(solved[0], solved[1], moments):
            return None
        (factor, rss, inverse, params, variances), intercept = solved, design.intercept
        self = cls(
            design.seen, factor, params[1:], params[0] if intercept else 0.0, intercept, design.n, None
        )
        self.design, self.y, self.rss, self.root = design, y, rss, inverse[1:, 1:]
        if intercept:
            self.to_params, self.params, self.unit_variances = inverse, params, variances
            self.sandwich = design.sandwich
        return self

    @cached_property
    def root(self) -> Array:
        return inverse_root(self.factor, len(self.coef))

    @cached_property
    def unit_variances(self) -> Array:
        """Of the parameters, for errors of variance 1."""
        return np.add.reduce(self.to_params * self.to_params, 1)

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

    def whiten(self, centred: Array) -> Array:
        """Takes rows less their mean, and returns a column for each."""
        whitened, start = np.empty((self.rank, len(centred))), int(self.intercept)
        whitened[:start] = self.moments.weight**-0.5
        self.root.T.dot(centred.T, whitened[start:])
        whitened[start:] -= self.moments.mean_error[:-1].dot(self.root)[:, None]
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
        error = self.moments.mean_error
        return self.y - self.moments.mean[-1] - (fitted + (error[-1] - error[:-1].dot(self.coef)))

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
        return self.__dict__ | {
            "sandwich": None,
            "design": design and Problem(design.X, self.y[:, None], design.weights),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if state["design"] is not None:
            self.design = design_for(state["design"], self.intercept)
            self.design.centre = self.moments.x_mean


def _needs_care(factor: Factor, rss: float, moments: Moments, limit: float = UNREFINED_LIMIT) -> bool:
    return not (factor.condition <= limit and rss >= _EXACT_FIT * moments.squares[-1])


def estimate_rows(problem: Problem, intercept: bool) -> Estimate:
    design, Y = kernel_design_for(problem, intercept), problem.Y
    moments, _ = design.summarise(Y)
    if problem.origin is None and (quick := Estimate.of_tiny(design, moments, Y[:, 0])) is not None:
        return quick
    with design.quiet_blas(design.p**3):
        factor = cholesky(moments.gram)
        trusted = factor if factor is not None and factor.condition <= PLAIN_LIMIT else None
        fit = solve_from_moments(design, Y, moments, Penalty(0.0, None), trusted)
        estimate = Estimate.of_fit(design.seen, fit, intercept, design.n, problem.origin)
        estimate.design, estimate.y = design, Y[:, 0]
        if _needs_care(estimate.factor, estimate.rss, moments):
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
    estimate = Estimate.of_fit(summary.with_gram(), fit, intercept, int(nobs), None)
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

    if _needs_care(estimate.factor, estimate.rss, estimate.moments, PLAIN_LIMIT):
        estimate.rss = chunks.reduce(squares, float.__add__, missing=drop)
    return estimate, int(rows - nobs)

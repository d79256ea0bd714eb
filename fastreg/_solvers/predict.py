"""Fitted values and R²."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.arrays import Array, LooseColumns, Table, is_sparse, refuse_non_finite
from .._data.chunks import Chunks
from .._data.problem import Problem
from .choose import is_small
from .design import NumpyDesign
from .moments import Moments
from .resources import blas_threads_for


def predict(table: Table, coef: Any, intercept: Any) -> Array:
    """X @ coef.T + intercept. A NaN or infinity in X is an error."""
    X = table.values
    if type(coef) is not np.ndarray:
        coef = coef.toarray().ravel() if is_sparse(coef) else np.asarray(coef)
    large_pass = coef.ndim == 1 and not is_small(X.shape[0], X.shape[1] // 8)
    if type(X) is LooseColumns and not large_pass:
        X = X.joined()
    if type(X) is np.ndarray or type(X) is LooseColumns:
        many = coef.ndim == 2 and X.shape[1] <= 200 and X.shape[0] * len(coef) > 2**17
        product = _dense_pass if large_pass else _many_targets if many else _plain_product
    else:
        product = _sparse_pass if coef.ndim == 1 and X.dtype == float and X.nnz > 2**17 else _plain_product
    with np.errstate(invalid="ignore", over="ignore"):
        fitted, witness = product(X, coef, intercept)
        if not math.isfinite(np.add.reduce(witness, None)):
            refuse_non_finite(X.joined() if type(X) is LooseColumns else X, "X", table.columns)
    return fitted


def _shows_nan(coef: Array) -> bool:
    """Whether the first target's fitted values would. A BLAS may skip a column whose coefficient is 0."""
    return np.count_nonzero(coef if coef.ndim == 1 else coef[0]) == coef.shape[-1]


def _plain_product(X: Any, coef: Array, intercept: Any) -> tuple[Array, Any]:
    """The fitted values, and numbers whose sum is finite if X is."""
    fitted = X @ coef.T
    fitted += intercept
    if type(X) is np.ndarray and not _shows_nan(coef):
        return fitted, X
    return fitted, fitted if coef.ndim == 1 else fitted[:, 0]


def _dense_pass(X: Any, coef: Array, intercept: Any) -> tuple[Array, Any]:
    from .._kernels.operand import View
    from .._kernels.predict import fitted_values

    view = View.of_columns(X.arrays) if type(X) is LooseColumns else View(X)
    fitted, total = fitted_values(view, coef, float(np.ravel(intercept)[0]))
    return fitted.astype(np.result_type(view.array, coef), copy=False), total


def _sparse_pass(X: Any, coef: Array, intercept: Any) -> tuple[Array, Any]:
    from .._kernels.sparse import combine_all, line_dots, lines_of

    lines = lines_of(X)
    fitted = line_dots(lines, coef[:, None])[0] if X.format == "csr" else combine_all(lines, coef, X.shape[0])
    fitted += intercept
    return fitted, fitted


def _many_targets(X: Any, coef: Array, intercept: Any) -> tuple[Array, Any]:
    """A block at a time, while it is in the cache."""
    from .._kernels.launch import map_on_threads

    fitted = np.empty((len(X), len(coef)), np.result_type(X, coef))
    height, witnessed = max(32, 2**16 // (X.shape[1] + len(coef))), _shows_nan(coef)
    levels = np.broadcast_to(intercept, (height, len(coef))).astype(fitted.dtype, order="C")
    right, share = coef.T.astype(fitted.dtype, order="C"), -(-len(X) // (8 * height)) * height

    @np.errstate(invalid="ignore", over="ignore")
    def run(first: int) -> float:
        total = 0.0
        for start in range(first, min(len(X), first + share), height):
            rows = X[start : start + height]
            block = np.matmul(rows, right, out=fitted[start : start + height])
            block += levels[: len(block)]
            total += np.add.reduce(block[:, 0] if witnessed else rows, None)
        return total

    with blas_threads_for(0):
        return fitted, map_on_threads(run, range(0, len(X), share), fitted.size * (X.shape[1] + 10.0) / 8)


def sums_of_squares(Y: Array, fitted: Array, weights: Array | None) -> tuple[Array, Array]:
    """The residual and the total sum of squares of each target."""

    first = Y[0 if weights is None else weights.argmax()]
    if Y.size > 2**17:
        from .._kernels.predict import error_sums

        weight = len(Y) if weights is None else weights.sum()
        residual, total, spread = error_sums(Y, fitted, weights, first)
        if (total * total > 0.999 * weight * spread).any():  # that row is far from the mean
            residual, total, spread = error_sums(Y, fitted, weights, first + total / weight)
        return residual, spread - total * (total / weight)

    def squares(values: Array) -> Array:
        return np.einsum("ij,ij->j", values, values if weights is None else values * weights[:, None])

    work = Y - fitted
    residual = squares(work)
    np.subtract(Y, first, out=work)
    work -= (
        np.add.reduce(work) / len(Y)
        if weights is None
        else np.einsum("i,ij->j", weights, work) / weights.sum()
    )
    return residual, squares(work)


def r_squared(Y: Array, fitted: Array, weights: Array | None) -> float:
    """The mean over targets. A constant target scores 1 if it is matched exactly, else 0."""
    with np.errstate(all="ignore"):
        return mean_score(*sums_of_squares(Y, fitted, weights))


@np.errstate(all="ignore")
def mean_score(residual: Array, total: Array) -> float:
    return float(np.where(total == 0, residual == 0, 1 - residual / total).mean())


def chunked_r_squared(chunks: Chunks, fitted: Callable[[Any], Array]) -> float:
    def moments(problem: Problem | None, _: None) -> Moments | None:
        if problem is None or (problem.weights is not None and not problem.weights.any()):
            return None
        X = problem.X if problem.origin is None else problem.X + problem.origin
        refuse_non_finite(problem.Y, "y")
        residuals = problem.Y - fitted(X).reshape(problem.Y.shape)
        return NumpyDesign(residuals, problem.weights, True).raw_moments(problem.Y, False, False)

    total = chunks.reduce(moments, lambda a, b: a.merge(b) if a and b else a or b)
    if total is None:
        raise ValueError("X has 0 samples, or every weight in sample_weight is zero.")
    return mean_score(total.about_origin().x_squares, total.without_rounding().y_squares)

"""The plain Python loops that fastreg replaces: oracles for its tests, and the baseline for its benchmarks.

They check nothing and are slow on purpose, so each takes a cap on its iterations.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ._data.arrays import Array


def _descend(gradient: Callable[[Array], Array], Y: Any, theta: Any, tol: float, max_iter: int) -> Array:
    theta, rate = np.array(theta, float).ravel(), 0.01 / len(Y)
    for _ in range(max_iter):
        update = rate * gradient(theta)
        small = np.linalg.norm(update) < tol * np.linalg.norm(theta)
        theta = theta - update
        if small:
            break
    return theta if np.ndim(Y) == 1 else theta[:, None]


def lms_regression_slow(X: Any, Y: Any, theta: Any, tol: float = 1e-6, max_iter: int = 10_000_000) -> Array:
    """Batch gradient descent, with the gradient summed one sample at a time."""
    rows, targets = np.asarray(X, float), np.ravel(Y)

    def gradient(theta: Array) -> Array:
        total = np.zeros_like(theta)
        for row, target in zip(rows, targets, strict=True):
            total += (np.dot(row, theta) - target) * row
        return total

    return _descend(gradient, Y, theta, tol, max_iter)


def lms_regression_fast(X: Any, Y: Any, theta: Any, tol: float = 1e-6, max_iter: int = 10_000_000) -> Array:
    """The same descent, on X'X and X'Y."""
    rows = np.asarray(X, float)
    gram, moment = rows.T @ rows, rows.T @ np.ravel(Y)
    return _descend(lambda theta: gram @ theta - moment, Y, theta, tol, max_iter)


def sgd(X: Any, y: Any, step: float = 0.01, alpha: float = 0.0, max_iter: int = 5) -> tuple[Array, float]:
    """`max_iter` epochs of per-sample updates, in order, with a constant step and an L2 penalty.

    Returns the coefficients and the intercept.
    """
    rows = np.asarray(X, float)
    coef, intercept = np.zeros(rows.shape[1]), 0.0
    for _ in range(max_iter):
        for row, target in zip(rows, y, strict=True):
            error = target - np.dot(row, coef) - intercept
            coef = coef * (1 - step * alpha) + step * error * row
            intercept += step * error
    return coef, intercept


def lasso(
    X: Any, y: Any, alpha: float = 1.0, tol: float = 1e-12, max_iter: int = 1000
) -> tuple[Array, float]:
    """Cyclic coordinate descent on RSS / (2 n) + alpha * sum(|coef|), until no coefficient moves by `tol`.

    Returns the coefficients and the intercept.
    """
    means = np.mean(X, axis=0)
    columns, residual = (np.asarray(X, float) - means).T.copy(), np.asarray(y, float) - np.mean(y)
    coef, squares = np.zeros(len(columns)), (columns**2).sum(axis=1)
    for _ in range(max_iter):
        before = coef.copy()
        for j in np.flatnonzero(squares):
            pull = np.dot(columns[j], residual) + squares[j] * coef[j]
            coef[j] = np.sign(pull) * max(abs(pull) - alpha * len(residual), 0) / squares[j]
            residual -= (coef[j] - before[j]) * columns[j]
        if np.abs(coef - before).max() <= tol * np.abs(coef).max():
            break
    return coef, float(np.mean(y) - means @ coef)

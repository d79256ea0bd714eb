"""Gradient descent with the best step and momentum at every iteration: conjugate gradients."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels import conjugate as kernel
from .._kernels.conjugate import ADDED, CHANGE, COEF, DIAGONAL, DIRECTION, GRADIENT, RATES, UNITS
from .._kernels.sparse_square import SparseSquare
from .moments import EPS

_NO_MATRIX = np.empty((0, 0))
_WORK_PER_CALL = 1e8


class Quadratic(NamedTuple):
    """The loss (total - 2 moment'b + b'Ab) / 2, for A = matrix + diag(added)."""

    matrix: Any  # an array, a SparseSquare, or anything else with a `dot`
    added: Array | float
    diagonal: Array
    moment: Array
    total: float

    def apply(self, coef: Array) -> Array:
        return self.matrix.dot(coef) + self.added * coef


class Descent(NamedTuple):
    coef: Array
    losses: list[float]
    converged: bool


def _dot(a: Array, b: Array) -> float:
    return float(np.einsum("i,i", a, b))  # BLAS would wake its threads


def column_rates(problem: Quadratic) -> Array:
    """A step size for each column that suits its units."""
    return np.divide(1, problem.diagonal, out=np.zeros(len(problem.diagonal)), where=problem.diagonal > 0)


def descend(problem: Quadratic, rates: Array, tol: float, max_iter: int, plain: bool = False) -> Descent:
    """Stops when the gradient, in units of each column's norm, has shrunk by `tol` or is rounding.

    `plain` takes steps of exactly `rates` times the gradient, with no momentum.
    """
    matrix = problem.matrix if isinstance(problem.matrix, np.ndarray | SparseSquare) else _NO_MATRIX
    table = np.zeros((ADDED + 1, len(rates)))
    table[GRADIENT], table[RATES], table[UNITS] = problem.moment, rates, column_rates(problem)
    table[DIAGONAL], table[ADDED] = problem.diagonal, problem.added
    start = _dot(problem.moment * table[UNITS], problem.moment)
    memo = np.array([problem.total / 2, 0, max(tol**2 * start, (2 * EPS) ** 2 * len(rates) * problem.total)])
    recent = np.empty(1 + int(_WORK_PER_CALL / (min(len(rates) ** 2, 1e8) + 1e5)))
    losses: list[float] = []
    while True:
        taken, ended = kernel.iterate(matrix, table, memo, plain, recent[: max_iter - len(losses)])
        losses += recent[:taken].tolist()
        if ended or len(losses) == max_iter:
            return Descent(table[COEF].copy(), losses, ended)
        table[CHANGE] = problem.matrix.dot(table[DIRECTION])


def shared_rates(rates: Array, problem: Quadratic, scale: Array | None, max_iter: int) -> Array:
    """Rates with which descent leads to the least |scale * coef| among equally good answers.

    Descent ends at the smallest answer in the norm that the rates define. So columns that take part
    in a dependency share one rate; they are those where descent fails to recover a random answer.
    """
    own, metric = column_rates(problem), np.ones_like(rates) if scale is None else scale**2
    planted = np.random.default_rng(0).standard_normal(len(own)) * np.sqrt(own)
    moment = problem.apply(planted)
    found = descend(problem._replace(moment=moment, total=_dot(planted, moment)), own, 1e-12, max_iter)
    tied = np.abs(found.coef - planted) > 1e-6 * np.sqrt(own)
    return (
        np.where(tied, np.exp(np.log(rates[tied] * metric[tied]).mean()) / metric, rates)
        if tied.any()
        else rates
    )


def refuse_unstable_step(problem: Quadratic, rates: Array, step: float, name: str) -> None:
    """Plain descent, with `rates` in proportion to `step`, diverges once rates * curvature reaches 2."""
    if _dot(rates, problem.diagonal) < 2:
        return  # the trace bounds the largest eigenvalue
    roots, size = np.sqrt(rates / step), len(rates)

    def apply(vector: Array) -> Array:
        return roots * problem.apply(roots * vector)

    if size <= 20:
        largest = np.linalg.eigvalsh([apply(unit) for unit in np.eye(size)])[-1]
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        operator, start = (
            LinearOperator((size, size), apply, dtype=float),
            np.random.default_rng(0).random(size),
        )
        largest = eigsh(operator, 1, v0=start, tol=1e-7, return_eigenvectors=False)[0]
    if step * largest >= 2:
        raise ValueError(
            f"Gradient descent diverges with {name}={step:.6g}: on this data the largest stable step is "
            f"{2 / largest:.6g}. Use a smaller step, or scale the columns."
        )

"""Gradient descent with the best step and momentum at every iteration: conjugate gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.arrays import Array
from .moments import EPS


class Quadratic(NamedTuple):
    """The loss (total - 2 moment'b + b'Ab) / 2."""

    apply: Callable[[Array], Array]  # b -> Ab
    diagonal: Array
    moment: Array
    total: float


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
    coef, gradient, loss = np.zeros_like(problem.moment), problem.moment.copy(), problem.total / 2
    units = column_rates(problem)
    own_rates = np.array_equal(rates, units)
    enough = max(tol**2 * _dot(gradient * units, gradient), (2 * EPS) ** 2 * len(coef) * problem.total)
    direction, previous = np.zeros_like(coef), 1.0
    losses: list[float] = []
    while True:
        scaled = rates * gradient
        size = _dot(scaled, gradient)
        if not (size if own_rates else _dot(gradient * units, gradient)) > enough:
            break
        if len(losses) == max_iter:
            return Descent(coef, losses, False)
        direction *= 0.0 if plain else size / previous
        direction += scaled
        change, previous = problem.apply(direction), size
        curvature = _dot(direction, change)
        if curvature <= EPS * _dot(np.multiply(direction, problem.diagonal, out=scaled), direction):
            break  # only directions that leave the fit unchanged remain
        step = 1.0 if plain else size / curvature
        coef += np.multiply(direction, step, out=scaled)
        gradient -= np.multiply(change, step, out=scaled)
        loss = max(0.0, loss - step * (size - step * curvature / 2))
        losses.append(loss)
    return Descent(coef, losses, True)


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

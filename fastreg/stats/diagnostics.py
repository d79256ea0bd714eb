"""Checks of a least-squares fit: collinearity, influence, and the distribution of the residuals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from .._data.arrays import Array
from .._data.problem import Problem
from .estimate import Estimate, estimate_rows
from .inference import quietly, r_squared


class Test(NamedTuple):
    statistic: float
    pvalue: float


def dependent_columns(estimate: Estimate) -> Array:
    """Whether each column is constant beside an intercept, or takes part in an exact dependency."""
    basic, spread = estimate.factor.basic, estimate.factor.spread
    flags = np.full(len(estimate.coef), basic is not None)
    if basic is not None:
        flags[basic] = False
        flags[basic] = False if spread is None else spread[flags].any(axis=0)
    return flags


def variance_inflation(estimate: Estimate) -> Array:
    inflation = (estimate.root**2).sum(axis=1) * estimate.moments.x_squares
    if estimate.has_constant:  # a constant among the columns centres the others
        inflation = np.where(
            estimate.centred.x_squares > 0,
            (estimate.root**2).sum(axis=1) * estimate.centred.x_squares,
            inflation,
        )
    return np.where(dependent_columns(estimate), np.inf, inflation)


def condition_number(to_params: Array) -> float:
    """Of the weighted [1 X], in the user's units."""
    return float(np.linalg.cond(to_params)) if to_params.shape[0] == to_params.shape[1] else np.inf


def weighted_residuals(estimate: Estimate) -> Array:
    weights = estimate.rows.weights
    return estimate.resid if weights is None else estimate.resid * np.sqrt(weights)


@quietly
def cooks_distance(estimate: Estimate, leverage: Array, scale: float) -> Array:
    return weighted_residuals(estimate) ** 2 * leverage / (estimate.rank * scale * (1 - leverage) ** 2)


@quietly
def jarque_bera(estimate: Estimate) -> Test:
    errors = weighted_residuals(estimate)
    errors = (errors - errors.mean()) / errors.std()
    squares = errors * errors
    statistic = len(errors) * (np.mean(squares * errors) ** 2 + (np.mean(squares * squares) - 3) ** 2 / 4) / 6
    return Test(float(statistic), float(special.chdtrc(2, statistic)))


def breusch_pagan(estimate: Estimate) -> Test:
    squares = weighted_residuals(estimate) ** 2
    helper = estimate_rows(Problem(estimate.rows.X, squares[:, None] / (squares.max() or 1)), intercept=True)
    statistic = estimate.nobs * r_squared(helper.rss, helper.moments.squares[-1])
    return Test(float(statistic), float(special.chdtrc(helper.rank - 1 or np.nan, statistic)))

"""The covariance of the whitened scores, which is all that differs between covariance types."""

from __future__ import annotations

import numpy as np

from .._data.arrays import Array
from .estimate import Estimate

COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")
_LEVERAGE_HALVES = {"HC2": 1, "HC3": 2}
# A row that is fitted exactly, such as the only one of its category, has no residual to scale up.
_EXACT_ROW = 1e-12


def _leverage(whitened: Array, weights: Array | None, rows: slice) -> Array:
    squares = np.einsum("ij,ij->j", whitened, whitened)
    return squares if weights is None else squares * weights[rows]


def leverages(estimate: Estimate) -> Array:
    design = estimate.rows
    blocks = design.map_rows(
        lambda rows: _leverage(estimate.whiten(design.centred_rows(rows)), design.weights, rows), design.p
    )
    return np.concatenate(blocks)


def robust_middle(estimate: Estimate, cov_type: str, clusters: Array | None) -> Array:
    design, n = estimate.rows, estimate.nobs
    df_resid, halves = n - estimate.rank or np.nan, _LEVERAGE_HALVES.get(cov_type, 0)
    inflation = n / df_resid if cov_type == "HC1" else 1.0
    if clusters is None and estimate.sandwich is not None:
        return estimate.sandwich(halves, _EXACT_ROW) * inflation
    weighted = estimate.resid if design.weights is None else estimate.resid * design.weights

    def block(rows: slice) -> Array:
        scores, factor = estimate.whiten(design.centred_rows(rows)), weighted[rows]
        if halves:
            free = 1.0 - _leverage(scores, design.weights, rows)
            free[free <= _EXACT_ROW] = np.inf
            factor = factor / (free if halves == 2 else np.sqrt(free))
        scores *= factor
        return scores.dot(scores.T) if clusters is None else scores

    blocks = design.map_rows(block, 2 * design.p)
    if clusters is None:
        return np.sum(blocks, axis=0) * inflation
    sums = np.array([np.bincount(clusters, np.concatenate(parts)) for parts in zip(*blocks, strict=True)])
    count = sums.shape[1]
    return sums @ sums.T * (count / (count - 1) * (n - 1) / df_resid)

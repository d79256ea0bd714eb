"""The covariance of the whitened scores, which is all that differs between covariance types."""

from __future__ import annotations

import numpy as np

from .._data.arrays import Array
from .estimate import Estimate

COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")


def _leverage(whitened: Array, weights: Array | None, rows: slice) -> Array:
    return np.einsum("ij,ij->i", whitened, whitened) * (1 if weights is None else weights[rows])


def leverages(estimate: Estimate) -> Array:
    design = estimate.rows
    blocks = design.map_rows(
        lambda rows: _leverage(estimate.whiten(design.dense_rows(rows)), design.weights, rows), design.p
    )
    return np.concatenate(blocks)


def robust_middle(estimate: Estimate, cov_type: str, clusters: Array | None) -> Array:
    design, n = estimate.rows, estimate.nobs
    weighted, df_resid = design.weigh(estimate.resid[:, None])[:, 0], n - estimate.rank or np.nan

    @np.errstate(divide="ignore", invalid="ignore")
    def block(rows: slice) -> Array:
        scores, factor = estimate.whiten(design.dense_rows(rows)), weighted[rows]
        if cov_type in ("HC2", "HC3"):
            free = 1 - _leverage(scores, design.weights, rows)
            # A row that is fitted exactly, such as the only one of its category, has no residual to scale up.
            factor = np.where(free > 1e-12, factor / (free if cov_type == "HC3" else np.sqrt(free)), 0)
        scores *= factor[:, None]
        return scores.T @ scores if clusters is None else scores

    blocks = design.map_rows(block, 2 * design.p)
    if clusters is None:
        return np.sum(blocks, axis=0) * (n / df_resid if cov_type == "HC1" else 1)
    sums = np.array(
        [np.bincount(clusters, np.concatenate([part[:, j] for part in blocks])) for j in range(estimate.rank)]
    )
    count = sums.shape[1]
    return sums @ sums.T * (count / (count - 1) * (n - 1) / df_resid)

"""Tells from the slopes which columns would leave 0."""

from __future__ import annotations

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso_table import CURVATURE, HIGH, L1, LOW
from .._kernels.launch import thread_count
from .._kernels.operand import canonical
from .._kernels.screening import SCAN_BLOCK, scan
from .moments import Moments
from .subproblem import COLUMN_FACTS, Constraints, column_facts


class Screen:
    def __init__(
        self, moments: Moments, constraints: Constraints, scale: Array | None, target: int = 0
    ) -> None:
        self.squares, self.total = moments.x_squares, moments.y_squares[target]
        self._problem = moments, constraints, scale, target, COLUMN_FACTS
        self.at_zero = moments.xy[None, :, target]  # the slopes
        # With millions of columns that are all penalised alike, a table of them would outweigh a sparse X.
        alike = constraints.l1_ratio > 0 and all(part is None for part in (scale, *constraints[1:]))
        facts = self.facts(slice(SCAN_BLOCK if alike else None))
        self.forced = np.flatnonzero(
            ((facts[CURVATURE] > 0) & (facts[L1] == 0)) | (facts[LOW] > 0) | (facts[HIGH] < 0)
        )
        per_slope = np.divide(1, facts[L1], out=np.zeros(facts.shape[1]), where=facts[L1] > 0)
        self.per_slope = np.array([per_slope * (facts[HIGH] > 0), per_slope * (facts[LOW] < 0)])

    def facts(self, columns: Array | slice) -> Array:
        return column_facts(*self._problem, columns)

    def largest_alpha(self, slopes: Array) -> float:
        """The least at which no column leaves 0."""
        slopes = np.where(self.squares > 0, slopes, 0) if len(self.forced) else slopes
        if self.per_slope.shape[1] < len(slopes):
            return float(max(slopes.max(), -slopes.min()) * self.per_slope[0, 0])
        return float(np.maximum(slopes * self.per_slope[0], -slopes * self.per_slope[1]).max())

    def scan(self, slopes: Array, alphas: Array, ahead: float, chosen: Array) -> tuple[Array, Array]:
        """A score per column, above 1 if it may move by alpha `ahead`; and the worst outsider's at each alpha."""
        p, work = slopes.shape[1], 10.0 * slopes.size
        outside, scores, threads = np.ones(p, bool), np.empty(p, np.float32), thread_count(work)
        outside[chosen], worst = False, np.zeros((-(-p // SCAN_BLOCK), len(alphas)))
        scan(
            len(worst), threads, work, canonical(slopes), self.per_slope, canonical(self.squares),
            1e-13 * self.total**0.5, outside, np.maximum(alphas, 1e-150), max(float(ahead), 1e-150),
            np.empty((threads, SCAN_BLOCK)), scores, worst,
        )  # fmt: skip
        return scores, worst.max(axis=0)

"""Small dense data in a call that needs kernels anyway: its moments, and a plain least-squares fit, in one each."""

from __future__ import annotations

import numpy as np

from .._data.arrays import Array
from .._kernels import tiny as kernels
from .._kernels.operand import NO_VALUES
from .._kernels.tiny import CROSS, MEAN, MEAN_ERROR
from .design import NumpyDesign
from .factor import Factor
from .moments import Moments


class TinyDesign(NumpyDesign):
    tiny = True
    _sums: Array | None = None  # stays None for data that needs the general checks

    def summarise(
        self,
        Y: Array,
        standardize: str | None = None,
        full: bool = True,
        single: bool = False,
        penalised: bool = False,
    ) -> tuple[Moments, Array | None]:
        p, size = self.p, self.p + Y.shape[1]
        table, sums = np.empty((size, self.n)), np.empty((CROSS + size, size))
        table[:p], table[p:], self._sums = self.X.T, Y.T, None
        self._roots = NO_VALUES if self.weights is None else np.sqrt(self.weights)
        if not kernels.moments(table, self._roots, self.weight, sums):
            return super().summarise(Y, standardize, full, single, penalised)
        self._table, self._sums, cross = table, sums, sums[CROSS : CROSS + p]
        vectors = sums[MEAN], sums[MEAN_ERROR], sums.diagonal(-CROSS)
        return self.adopt(
            Moments(self.weight, *vectors, cross[:, p:], cross[:, :p] if full else None), standardize
        )

    def least_squares(self) -> tuple[Factor, float, Array, Array, Array] | None:
        """After `summarise`, for one target: the factor and the RSS; then, with the intercept first, A with
        A A' the inverse Gram matrix, the parameters, and the diagonal of A A'.
        """
        if self._sums is None:
            return None
        p = self.p
        out = self._solved = np.zeros((2 * p + 5, p + 1))
        rss, condition = kernels.least_squares(self._sums, self.weight, bool(self.intercept), out)
        factor = Factor(out[p + 4 : -1, :p].T, out[p + 3, :p, None], condition)
        return factor, rss, out[: p + 1], out[p + 1], out[p + 2]

    def sandwich(self, halves: int, exact: float) -> Array:
        """After `least_squares` with an intercept; see the kernel."""
        size = self.p + 1
        middle = np.empty((size, size))
        kernels.sandwich(
            self._table, self._roots, self._solved, halves, exact, np.empty((size + 2, self.n)), middle
        )
        return middle

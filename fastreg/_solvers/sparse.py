"""The primitives of a sparse X. Centring is a rank-one correction, so memory follows the non-zeros."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._data.arrays import Array
from .._kernels import sparse as kernels
from .._kernels.operand import NO_VALUES
from .._kernels.sparse import Lines, lines_of
from .design import Design, NumpyDesign
from .moments import Moments, exact_sum
from .resources import require_memory


class SparseDesign(Design):
    """Holds X - base. The base is 0 but in nearly full columns whose mean would swamp their spread."""

    sparse = True

    def __init__(
        self, X: Any, weights: Array | None, intercept: bool, columns: list[Any] | None = None
    ) -> None:
        super().__init__(X, weights, intercept, columns)
        self.stored, self.base = X.tocsc().astype(float, copy=False), np.broadcast_to(0.0, self.p)
        self.by_column, self.shifted = lines_of(self.stored), False
        if weights is not None or 2 * np.diff(self.stored.indptr).max() > self.n:
            self._shift_offset_columns()

    def _shift_offset_columns(self) -> None:
        with np.errstate(all="ignore"):
            mean, squares, _ = self._sums(np.zeros(self.n))
            offset = np.flatnonzero(mean * mean * self.weight > 99 * squares)
        if offset.size:
            self.base, self.shifted = np.bincount(offset, mean[offset], self.p), True
            self.stored = self.stored - sparse.csc_array(np.ones((self.n, 1))) @ sparse.csc_array(
                self.base[None]
            )
            self.stored.sum_duplicates()  # or scipy would sort it later, under the kernels' view
            self.by_column = lines_of(self.stored)

    @cached_property
    def stored_rows(self) -> Any:
        return (self.X if self.X.format == "csr" and not self.shifted else self.stored).tocsr()

    @cached_property
    def by_row(self) -> Lines:
        return lines_of(self.stored_rows)

    @cached_property
    def original_columns(self) -> Lines:
        return lines_of(self.X.tocsc()) if self.shifted else self.by_column

    @property
    def stored_centre(self) -> Array:
        return self.centre - self.base if self.shifted else self.centre

    def _sums(self, weighted_y: Array, spare: int = 0) -> Array:
        weights = NO_VALUES if self.weights is None else self.weights
        return kernels.line_moments(self.by_column, weights, self.weight, weighted_y, spare)

    def reweighted(self, weights: Array | None) -> Self:
        other = copy(self)
        vars(other).pop("_all_weights", None)
        Design.__init__(other, self.X, weights, self.intercept, self.columns)
        return other

    def dense_rows(self, rows: slice) -> Array:
        return self.original_rows[rows].astype(float).toarray()

    @cached_property
    def original_rows(self) -> Any:
        return self.X.tocsr()

    def raw_moments(self, Y: Array, full: bool, single: bool) -> Moments:
        with self.quiet_blas():
            y = NumpyDesign(Y, self.weights, True).raw_moments(Y[:, :0], False, False)
        weighted = self.weigh(Y - y.mean - y.mean_error)
        p, targets = self.p, Y.shape[1]
        # Millions of columns are common, so these three vectors are all that is made.
        mean, squares, first = self._sums(weighted[:, 0] if targets else np.zeros(self.n), targets)
        mean[p:], squares[p:], offset, xx = y.mean, y.squares, mean[:p], None
        xy = first[:p, None] if targets == 1 else kernels.line_dots(self.by_column, weighted, offset).T
        if full:
            require_memory(4 * p**2, f"The {p} x {p} Gram matrix")
            xx = kernels.cross(self.by_column, self.by_row, self._all_weights, p)
            xx -= np.outer(offset * self.weight, offset)
        error = np.broadcast_to(0.0, len(mean))
        if self.shifted or p <= 2**16:  # only those, and moments narrow enough to merge, need the errors
            mean[:p], error = exact_sum(self.base, offset)
            error = np.append(error, y.mean_error)
        return Moments(self.weight, mean, error, squares, xy, xx)

    def extremes(self) -> Array:
        rows = self.stored if self.weights is None else self.stored[self.weights > 0]
        return np.array([side.toarray().ravel() for side in (rows.min(axis=0), rows.max(axis=0))]) + self.base

    def times(self, B: Array, columns: Array | None = None) -> Array:
        if columns is None:
            return kernels.line_dots(self.by_row, B).T - np.einsum("j,jk->k", self.stored_centre, B)
        fitted = kernels.combine_lines(self.by_column, columns, B, self.n)
        fitted -= np.einsum("j,jk->k", self.centre[columns] - self.base[columns], B)
        return fitted

    def transposed_times(self, R: Array) -> Array:
        return kernels.line_dots(self.by_column, R, self.stored_centre).T

    def block(self, left: Array, right: Array) -> Array:
        a, b, weights = self.stored[:, left], self.stored[:, right], self._all_weights
        cross = kernels.cross(lines_of(a), lines_of(b.tocsr()), weights, len(right))
        a_centre, b_centre = self.stored_centre[left], self.stored_centre[right]
        cross -= np.outer(weights @ a - self.weight * a_centre, b_centre) + np.outer(a_centre, weights @ b)
        return cross

    def outer(self, scale: Array, single: bool) -> Array:
        centre, metric = self.stored_centre, scale * scale
        outer = kernels.cross(self.by_row, self.by_column, metric, self.n)
        overlap = self.stored @ (metric * centre) - (metric * centre * centre).sum() / 2
        outer -= overlap
        outer -= overlap[:, None]
        return outer

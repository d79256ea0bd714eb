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
from .._kernels.sparse_square import SparseSquare, by_length
from .design import Design, NumpyDesign
from .moments import Moments, exact_sum
from .resources import require_memory

_SCATTERED = np.arange(64) ** 2 * 0.6180339887 % 1


class SparseDesign(Design):
    """Holds X - base. The base is 0 but in nearly full columns whose mean would swamp their spread."""

    sparse = True

    def __init__(
        self, X: Any, weights: Array | None, intercept: bool, columns: list[Any] | None = None
    ) -> None:
        super().__init__(X, weights, intercept, columns)
        self.base, self.shifted, self._source = np.broadcast_to(0.0, self.p), False, X
        self._held: dict[str, Any] = {}  # shared with the folds
        if weights is not None or self._has_full_columns():
            self._shift_offset_columns()

    def _has_full_columns(self) -> bool:
        X = self.X
        if X.format == "csc":
            return bool((X.indptr[1:] - X.indptr[:-1]).max() > 0.98 * self.n)
        # A column that needs a shift is in 99 of 100 rows, so surely in most of 64 scattered ones.
        rows = (_SCATTERED * self.n).astype(int)
        starts, lengths = X.indptr[rows], X.indptr[rows + 1] - X.indptr[rows]
        sample = np.sort(
            X.indices[np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())]
        )
        return bool((sample[48:] == sample[:-48]).any())

    def _shift_offset_columns(self) -> None:
        with np.errstate(all="ignore"):
            mean, squares, _ = self._sums(np.zeros(self.n))
            offset = np.flatnonzero(mean * mean * self.weight > 99 * squares)
        if offset.size:
            self.base, self.shifted = np.bincount(offset, mean[offset], self.p), True
            stored = self.stored - sparse.csc_array(np.ones((self.n, 1))) @ sparse.csc_array(self.base[None])
            stored.sum_duplicates()  # or scipy would sort it later, under the kernels' view
            self._source, self._held = stored, {}
            for name in ("by_row", "by_column"):
                vars(self).pop(name, None)

    def _in_format(self, name: str) -> Any:
        """Transposing costs ten passes, so each format is made when it is first needed."""
        if name not in self._held:
            self._held[name] = self._source.asformat(name).astype(float, copy=False)
        return self._held[name]

    @property
    def stored(self) -> Any:
        return self._in_format("csc")

    @cached_property
    def by_column(self) -> Lines:
        return lines_of(self.stored)

    @cached_property
    def by_row(self) -> Lines:
        return lines_of(self._in_format("csr"))

    @cached_property
    def original_columns(self) -> Lines:
        return lines_of(self.X.tocsc()) if self.shifted else self.by_column

    @property
    def stored_centre(self) -> Array:
        return self.centre - self.base if self.shifted else self.centre

    def _sums(self, weighted_y: Array, spare: int = 0) -> Array:
        weights = NO_VALUES if self.weights is None else self.weights
        by_row = self._source.format == "csr"
        lines = self.by_row if by_row else self.by_column
        return kernels.column_moments(lines, by_row, weights, self.weight, weighted_y, self.p + spare)

    def reweighted(self, weights: Array | None) -> Self:
        other = copy(self)
        vars(other).pop("all_weights", None)
        Design.__init__(other, self.X, weights, self.intercept, self.columns)
        return other

    def dense_rows(self, rows: slice) -> Array:
        return self.original_rows[rows].astype(float).toarray()

    def centred_rows_times(self, rows: slice, B: Array, error: Array) -> Array:
        product = self._in_format("csr")[rows] @ B
        return np.subtract(product.T, ((self.stored_centre + error) @ B)[:, None], order="C")

    @cached_property
    def original_rows(self) -> Any:
        return self.X.tocsr()

    def raw_moments(self, Y: Array, full: bool, single: bool) -> Moments:
        y = NumpyDesign(Y, self.weights, True).raw_moments(Y[:, :0], False, False)
        weighted = self.weigh(Y - y.mean - y.mean_error)
        p, targets = self.p, Y.shape[1]
        # Millions of columns are common, so these three vectors are all that is made.
        mean, squares, first = self._sums(weighted[:, 0] if targets else np.zeros(self.n), targets)
        mean[p:], squares[p:], offset, xx = y.mean, y.squares, mean[:p], None
        xy = (
            first[:p, None][:, :targets]
            if targets <= 1
            else kernels.line_dots(self.by_column, weighted, offset).T
        )
        if full:
            require_memory(4 * p**2, f"The {p} x {p} Gram matrix")
            if p <= 256:
                xx = kernels.gram_of_lines(self.by_row, self.all_weights, p)
            else:
                xx = kernels.cross(self.by_column, self.by_row, self.all_weights, p)
            xx -= np.einsum("i,j->ij", offset * self.weight, offset)
        error = np.broadcast_to(0.0, len(mean))
        if self.shifted or p <= 2**16:  # only those, and moments narrow enough to merge, need the errors
            error = np.append(error[:p], y.mean_error)
        if self.shifted:
            mean[:p], error[:p] = exact_sum(self.base, offset)
        return Moments(self.weight, mean, error, squares, xy, xx)

    def checked(self, moments: Moments, Y: Array, ignore_tiny: bool) -> Moments:
        """Empty columns look tiny, and the entries tell the two apart sooner than the ranges."""
        if not ignore_tiny and self.weights is None:
            ignore_tiny = bool(np.abs(self.X.data).min(initial=1) > np.float64(1e-100))
        return super().checked(moments, Y, ignore_tiny)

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

    def gradient(self, Y: Array, coef: Array, level: Array) -> tuple[Array, Array]:
        if Y.shape[1] > 1:
            return super().gradient(Y, coef, level)
        centre, weights = self.stored_centre, NO_VALUES if self.weights is None else self.weights
        level = level[0] - np.einsum("j,j", centre, coef[:, 0])
        slopes, total, _ = kernels.residual_sums(self.by_row, Y[:, 0], float(level), weights, coef[:, 0])
        slopes -= total * centre
        return slopes[:, None], np.array([total])

    def block(self, left: Array, right: Array) -> Array:
        a, b, weights = self.stored[:, left], self.stored[:, right], self.all_weights
        cross = kernels.cross(lines_of(a), lines_of(b.tocsr()), weights, len(right))
        a_centre, b_centre = self.stored_centre[left], self.stored_centre[right]
        cross -= np.outer(weights @ a - self.weight * a_centre, b_centre) + np.outer(a_centre, weights @ b)
        return cross

    def gram_operator(self, live: Array) -> SparseSquare:
        return SparseSquare.of(self.by_row, self.weights, live, self.stored_centre)

    def outer_operator(self, metric: Array, roots: Array, ones: Array) -> SparseSquare:
        """Z diag(metric) Z' for the rows Z of X times `roots`, centred by removing the unit vector `ones`."""
        lines, filled = by_length(self.by_column if self.intercept else self.original_columns)
        return SparseSquare.of(lines, metric[filled], roots, null=ones)

    def outer(self, scale: Array, single: bool) -> Array:
        centre, metric = self.stored_centre, scale * scale
        outer = kernels.cross(self.by_row, self.by_column, metric, self.n)
        overlap = self.stored @ (metric * centre) - (metric * centre * centre).sum() / 2
        outer -= overlap
        outer -= overlap[:, None]
        return outer

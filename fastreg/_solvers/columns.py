"""The columns of a working set, centred and weighted, for sweeps on residuals and for blocks of their Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.arrays import Array
from .._kernels import passes, products
from .._kernels.lasso_table import COLUMN_STRIDE, DenseColumns, SparseColumns
from .._kernels.operand import View, aligned, canonical, round_up
from .design import Design

_ALWAYS_HELD = 2**26  # bytes
_SMALL_PRODUCT = 2e6  # multiply-adds, below which numpy is done before a kernel has started


class Columns:
    """Reads the design in place."""

    sweepable = False

    def __init__(self, design: Design, y: Array) -> None:
        """`y` is centred."""
        self.design, self.y = design, y
        self.roots = design.weight_roots()
        self.picks = np.empty(0, np.int64)

    def change(self, kept: Array, added: Array) -> None:
        """Keeps the columns at positions `kept` and appends the design's columns `added`."""
        self.picks = np.concatenate([self.picks[kept], added])

    def block(self, left: Array, right: Array) -> Array:
        """The Gram matrix between two sets of positions."""
        picked = self.picks[left]
        return self.design.block(picked, picked if left is right else self.picks[right])

    def residuals(self, coefs: Array) -> Array:
        return self.exact_residuals(coefs)

    def exact_residuals(self, coefs: Array) -> Array:
        """From X itself, times the roots of the weights, with a column for each row of `coefs`."""
        used = np.flatnonzero(coefs.any(axis=0))
        return (self.y[:, None] - self.design.times(coefs[:, used].T, self.picks[used])) * self.roots[:, None]

    def store(self) -> Any:
        """What the kernel sweeps over, if `sweepable`."""
        raise NotImplementedError


class SparsePicks(Columns):
    sweepable = True

    def __init__(self, design: Any, y: Array) -> None:
        super().__init__(design, y)
        # The kernel centres by projection, which a model with no intercept must not do.
        lines = design.by_column if design.intercept else design.original_columns
        if design.weights is not None:
            values = self.roots[lines.indices]
            lines = lines._replace(values=np.multiply(values, lines.values, out=values))
        self.lines, self.padded_y = lines, np.append(y * self.roots, 0.0)

    def lengths(self, columns: Array) -> Array:
        return self.lines.starts[columns + 1] - self.lines.starts[columns]

    def sort(self) -> Array:
        """Loops of like length in a row are easier to predict. Returns the old position of each column."""
        order = np.argsort(self.lengths(self.picks), kind="stable")
        self.picks = self.picks[order]
        return order

    def store(self) -> SparseColumns:
        design: Any = self.design
        centre = design.centre[self.picks] - design.base[self.picks]
        shares = centre * (np.sqrt(design.weight) * design.intercept)
        return SparseColumns(self.lines, self.picks, shares, self.padded_y)


class DenseCopies(Columns):
    """Copies the columns, since each entry of one is a cache miss in a row-major X; up to half of X's size."""

    sweepable = True

    def __init__(self, design: Design, y: Array, dtype: Any) -> None:
        super().__init__(design, y)
        # The last point whose residuals are known; float32 sweeps work on the distance from it.
        self.anchor, self.anchor_residuals = np.zeros(design.p), (y * self.roots)[:, None]
        self.padded_y = np.zeros(round_up(design.n, COLUMN_STRIDE))
        self.padded_y[: design.n] = self.anchor_residuals[:, 0]
        self.copies = np.empty((0, len(self.padded_y)), dtype)
        self.room = min(
            design.p, max(_ALWAYS_HELD, design.X.nbytes // 2) // (design.n * self.copies.itemsize)
        )
        self.source = View(design.X).with_columns(shift=design.centre).with_rows(scale=self.roots)

    def change(self, kept: Array, added: Array) -> None:
        start, size, old = len(kept), len(kept) + len(added), self.copies
        dropped = start < len(self.picks)
        super().change(kept, added)
        self.sweepable &= size <= self.room
        if not self.sweepable:
            self.copies = old[:0].copy()
            return
        if size > len(old):
            # Pages cost nothing until they are written.
            rows = min(self.room, max(4 * size, min(self.design.p // 3, 2 * self.design.n)))
            shape = max(rows, min(self.room, 2**20 // old.shape[1])), old.shape[1]
            self.copies = aligned(shape, old.dtype, np.empty)
        if dropped or self.copies is not old:
            self.copies[:start] = old[kept if dropped else slice(start)]
        if len(added):
            self.copies[start:size, self.design.n :] = 0
            passes.copy_columns(self.source.with_columns(added), self.copies[start:size])

    def _view(self) -> View:
        size = len(self.picks)
        return View(self.copies[:size, : self.design.n].T).with_columns(shift=np.zeros(size))

    def block(self, left: Array, right: Array) -> Array:
        if not self.sweepable:
            return super().block(left, right)
        if len(left) * len(right) * self.design.n < _SMALL_PRODUCT:
            rows = self.copies[left].astype(float, copy=False)
            return rows @ (rows if left is right else self.copies[right]).T
        # Nearly as many columns as rows are too close to dependent for float32 products.
        dtype = self.copies.dtype if len(self.picks) < self.design.n / 2 else np.float64
        return products.block(self._view(), left, right, dtype)

    def residuals(self, coefs: Array) -> Array:
        if not self.sweepable:
            return super().residuals(coefs)
        used = np.flatnonzero(coefs.any(axis=0))
        if len(used) * (len(coefs) + 8) * self.design.n < _SMALL_PRODUCT:
            fitted = (coefs[:, used] @ self.copies[used, : self.design.n]).T
        else:
            fitted = passes.combinations(self._view().with_columns(used), coefs[:, used].T)
        return self.padded_y[: self.design.n, None] - fitted

    def store(self, slopes: Array | None = None) -> DenseColumns:
        """`slopes` are the exact ones at the anchor, if those are known."""
        if self.copies.dtype == float:
            zeros = np.zeros(len(self.picks))
            return DenseColumns(self.copies, self.padded_y, zeros, zeros, 0.0)
        coef, residuals = self.anchor[self.picks], self.anchor_residuals[:, 0]
        slopes = canonical(passes.transposed_times(self._view(), residuals)) if slopes is None else slopes
        squares = float((residuals * residuals).sum() + 2 * (coef * slopes).sum())
        return DenseColumns(self.copies, np.zeros(self.copies.shape[1], np.float32), coef, slopes, squares)

"""The few columns that coordinate descent works on, out of the many of a design."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import CONVERGED, GAP
from .._kernels.lasso_table import (
    COEF,
    CURVATURE,
    TABLE_ROWS,
    TARGET,
    DenseColumns,
    SparseColumns,
)  # fmt: skip
from .._kernels.sparse import append_lines
from .design import Design
from .direct import relative_size
from .resources import require_memory
from .subproblem import Path, Stopping, Subproblem

_LARGEST_SPARSE_GRAM = 3000
_CHEAP_SPARSE_GRAM = 5000  # entries, up to which exact solves come almost free


class WorkingSet:
    """The chosen columns of a design, held in the form that makes a sweep cheapest."""

    def __init__(self, design: Design, y: Array, facts: Array, total: float, single: bool) -> None:
        """`y` is centred, and `facts` describes every column."""
        self.design, self.y, self.facts = design, y, facts
        self.columns = np.empty(0, np.int64)
        self.inner = Subproblem(np.empty((0, 0)), np.zeros((TABLE_ROWS, 0)), total)
        self.roots = np.ones(design.n) if design.weights is None else np.sqrt(design.weights)
        self.prefer_gram, self.single = False, single

    @property
    def support(self) -> int:
        return int(np.count_nonzero(self.inner.table[COEF]))

    def update(self, kept: Array, added: Array) -> None:
        """Keeps the columns at positions `kept` and appends the columns `added`."""
        design = self.design
        store: Any
        if design.sparse:  # loops of like length in a row are easier to predict
            added = added[np.argsort(self._lengths(added), kind="stable")]
        columns = np.concatenate([self.columns[kept], added])
        if design.sparse:
            store = self._gram(kept, added) if self._sparse_gram_pays(columns) else self._sparse(kept, added)
        elif not self.single and len(columns) > max(1000, 4 * design.n) and self.support > design.n:
            store = self._dense(kept, added)
        else:
            store = self._gram(kept, added)
        self.inner.change_columns(store, kept, self.facts[:, added])
        self.columns = columns

    def _lengths(self, columns: Array) -> Array:
        starts = self.design.stored.indptr  # type: ignore[attr-defined]
        return starts[columns + 1] - starts[columns]

    def _sparse_gram_pays(self, columns: Array) -> bool:
        entries = int(self._lengths(columns).sum())
        return len(columns) <= _LARGEST_SPARSE_GRAM and (
            self.prefer_gram or len(columns) ** 2 <= 16 * entries <= 16 * _CHEAP_SPARSE_GRAM
        )

    def _gram(self, kept: Array, added: Array) -> Array:
        old, columns = self.inner.store, np.concatenate([self.columns[kept], added])
        size, start = len(columns), len(kept)
        require_memory(3 * size**2, f"The Gram matrix of {size} active columns")
        if type(old) is not np.ndarray or not start:
            return np.ascontiguousarray(self._block(columns, columns))
        gram = old
        if size > len(old):
            gram = np.empty((min(size * 3 // 2, self.design.p),) * 2)
        if start < len(self.columns):
            gram[:start, :start] = old[kept].take(kept, axis=1)
        elif gram is not old:
            gram[:start, :start] = old[:start, :start]
        if len(added):
            gram[start:size, :start] = rows = self._block(added, self.columns[kept])
            gram[:start, start:size], gram[start:size, start:size] = rows.T, self._block(added, added)
        return gram

    def _block(self, left: Array, right: Array) -> Array:
        if not self.single:
            return self.design.block(left, right)
        spread = np.sqrt(
            self.facts[CURVATURE, np.concatenate([left, right])].max(initial=0) / self.design.weight
        )
        return self.design.block(left, right, float(spread) or 1.0)

    def correct(self, slopes: Array, path: Path, goal: tuple[Array, Stopping] | None) -> bool:
        """Moves X'y so that the float32 Gram matrix gives the true slopes, and mends a final solution.

        False if that matrix is too coarse for these columns.
        """
        self.inner.table[TARGET] += slopes[self.columns] - self.inner.states[0]
        if goal is not None:
            mended, norms = self.solve(*goal), np.sqrt(self.inner.table[CURVATURE])[:, None]
            if (
                not mended.report[0, CONVERGED]
                or relative_size((mended.coefs - path.coefs).T, path.coefs.T, norms) > 1e-5
            ):
                return False
            path.coefs[:] = mended.coefs
            path.report[0, GAP], path.report[0, CONVERGED] = mended.report[0, GAP], 1
        return self.support < self.design.n / 2

    def _dense(self, kept: Array, added: Array) -> DenseColumns:
        old, design = self.inner.store, self.design
        fresh = added if type(old) is DenseColumns else np.concatenate([self.columns[kept], added])
        rows = np.multiply(design.X.T[fresh] - design.centre[fresh, None], self.roots, order="C")
        return DenseColumns(
            np.concatenate([old.columns[kept], rows]) if fresh is added else rows, self.y * self.roots
        )

    def _sparse(self, kept: Array, added: Array) -> SparseColumns:
        old, columns = self.inner.store, np.concatenate([self.columns[kept], added])
        design: Any = self.design
        grows = type(old) is SparseColumns and len(kept) == len(self.columns)
        # The store centres by projection, which a model with no intercept must not do.
        source = design.by_column if design.intercept else design.original_columns
        lines = append_lines(old.lines if grows else None, source, added if grows else columns, self.roots)
        shares = design.stored_centre[columns] * (np.sqrt(design.weight) * design.intercept)
        return SparseColumns(lines, shares, np.append(self.y * self.roots, 0.0))

    def solve(self, alphas: Array, stopping: Stopping) -> Path:
        if self.single:
            return self.inner.solve(alphas, stopping._replace(max_sweeps=min(200, stopping.max_sweeps)))
        if type(self.inner.store) is not SparseColumns or len(self.columns) > _LARGEST_SPARSE_GRAM:
            return self.inner.solve(alphas, stopping)
        # Sweeps on correlated columns crawl. Exact solves do not, but they need the Gram matrix.
        patience = 50 + int(
            len(self.columns) ** 3 / 100 / len(alphas) / (1 + int(self.inner.store.lines.starts[-1]))
        )
        path = self.inner.solve(alphas, stopping._replace(max_sweeps=min(patience, stopping.max_sweeps)))
        if path.report[:, CONVERGED].all() or patience >= stopping.max_sweeps:
            return path
        self.prefer_gram = True
        self.update(np.arange(len(self.columns)), self.columns[:0])
        self.inner.start_from(path.coefs[0])
        return self.inner.solve(alphas, stopping)

    def slopes(self, coefs: Array) -> Array:
        """X'Wr for every column, with one row per row of `coefs`."""
        used = np.flatnonzero(coefs.any(axis=0))
        residuals = self.y[:, None] - self.design.times(coefs[:, used].T, self.columns[used])
        return np.ascontiguousarray(self.design.transposed_times(self.design.weigh(residuals)).T)

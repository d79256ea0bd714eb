"""The few columns that coordinate descent works on, out of the many of a design."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import CONVERGED, GAP, SWEEPS
from .._kernels.lasso_table import COEF, CURVATURE, L1, L2, TABLE_ROWS, TARGET
from .._kernels.sketch import Sketch
from .columns import DenseCopies, SparsePicks
from .design import Design
from .direct import relative_size
from .resources import require_memory
from .row_newton import newton_on_rows
from .screen import Screen
from .subproblem import LARGEST_FACTOR, Path, Stopping, Subproblem

_ALWAYS_GRAM = 1500  # dense columns whose Gram matrix is never too large
_LARGEST_SPARSE_GRAM = 3000
_CHEAP_SPARSE_GRAM = 5000  # entries, up to which exact solves come almost free
_USUAL_SWEEPS = 16  # that a precise solve takes on columns that are far from dependent


class WorkingSet:
    """Sweeps on residuals for as long as that is cheaper than building the Gram matrix of the columns."""

    dtype: Any = np.float64
    gram_patience = np.inf  # sweeps

    def __init__(self, design: Design, y: Array, screen: Screen, path: bool) -> None:
        """`y` is centred."""
        self.design, self.facts, self.path = design, screen.facts, path
        self.held: Any = SparsePicks(design, y) if design.sparse else DenseCopies(design, y, self.dtype)
        self.inner = Subproblem(np.empty((0, 0)), np.zeros((TABLE_ROWS, 0)), screen.total)
        self.sweeps_crawl = False
        self.sketch: Design | Sketch = design  # or a rough copy of it, for the slopes at rough stops

    @property
    def columns(self) -> Array:
        return self.held.picks

    @property
    def support(self) -> int:
        return int(np.count_nonzero(self.inner.table[COEF]))

    @property
    def on_gram(self) -> bool:
        return type(self.inner.store) is np.ndarray

    def update(self, kept: Array, added: Array, stopping: Stopping) -> None:
        """Keeps the columns at positions `kept` and appends the columns `added`, for a solve that ends so."""
        if len(kept) == len(self.columns) and not len(added) and not self._needs_new_store():
            return
        self.held.change(kept, added)
        known = len(kept) * self.on_gram
        store = self._gram(kept[:known]) if self._gram_pays(known, stopping.max_sweeps) else self.held.store()
        self.inner.change_columns(store, kept, self.facts(added))
        if isinstance(self.held, SparsePicks) and not self.on_gram:
            order = self.held.sort()
            self.inner.reorder(self.held.store(), order)

    def _needs_new_store(self) -> bool:
        return self.sweeps_crawl and not self.on_gram

    def _gram_cost(self, known: int = 0, alphas: int = 1) -> float:
        """In sweeps on residuals, with `known` columns done; infinite for a matrix that is too large to pay."""
        size, n = len(self.columns), self.design.n
        if isinstance(self.held, SparsePicks):
            entries = 1 + int(self.held.lengths(self.columns).sum())
            if not self.path and size**2 <= 16 * entries <= 16 * _CHEAP_SPARSE_GRAM:
                return _USUAL_SWEEPS - 1
            return 50 + size**3 / 100 / alphas / entries if size <= _LARGEST_SPARSE_GRAM else np.inf
        if (size > max(_ALWAYS_GRAM, 4 * n) or self.support > 0.9 * LARGEST_FACTOR) and self.support > n:
            return np.inf
        per_sweep = 11 * min(5, 1 + n / 5000)  # rows of the matrix; more where the sweeps leave the caches
        return 0 if self.path else (size - known**2 / max(size, 1)) / per_sweep

    def _gram_pays(self, known: int, max_sweeps: int) -> bool:
        # Columns are close to dependent once they are nearly as many as the rows.
        precise, sweeps = max_sweeps >= _USUAL_SWEEPS, min(max_sweeps, _USUAL_SWEEPS)
        crowded = precise and self.support > 0.7 * self.design.n and not self.design.sparse
        crawls = self.sweeps_crawl or (crowded and not self.inner.table[L2].any())
        return not self.held.sweepable or self._gram_cost(known) < (np.inf if crawls else sweeps)

    def _gram(self, kept: Array) -> Array:
        """The rows `kept` of the present Gram matrix, and new ones for the columns after them."""
        old, size, start = self.inner.store, len(self.columns), len(kept)
        require_memory(3 * size**2, f"The Gram matrix of {size} active columns")
        fresh = np.arange(start, size)
        if not start:
            return np.ascontiguousarray(self.held.block(fresh, fresh))
        gram = old if size <= len(old) else np.empty((min(size * 3 // 2, self.design.p),) * 2)
        if start < self.inner.table.shape[1]:
            gram[:start, :start] = old[kept].take(kept, axis=1)
        elif gram is not old:
            gram[:start, :start] = old[:start, :start]
        if len(fresh):
            gram[start:size, :start] = rows = self.held.block(fresh, np.arange(start))
            gram[:start, start:size], gram[start:size, start:size] = rows.T, self.held.block(fresh, fresh)
        return gram

    def solve(self, alphas: Array, stopping: Stopping) -> Path:
        cost = 0 if self.on_gram else self._gram_cost(alphas=len(alphas))
        if by_rows := cost == np.inf and not self.design.sparse:
            cost = 0 if self.sweeps_crawl else 50 + self.design.n * bool(self.inner.table[L2].any())
        patience = self.gram_patience if self.on_gram else max(_USUAL_SWEEPS, cost) + _USUAL_SWEEPS
        path = self.inner.solve(alphas, stopping._replace(max_sweeps=int(min(patience, stopping.max_sweeps))))
        if self.on_gram or patience >= stopping.max_sweeps or path.report[:, CONVERGED].all():
            return path
        # Sweeps on correlated columns crawl. Exact solves do not, but they need a square matrix.
        self.sweeps_crawl, rest = True, stopping._replace(max_sweeps=stopping.max_sweeps - int(patience))
        kept, table = np.arange(len(self.columns)), self.inner.table
        if (
            by_rows and not table[L2].any()
        ):  # a Lasso will shed columns, and any dropped too soon are called back
            kept = np.flatnonzero(path.coefs.any(axis=0) | (table[L1] == 0))
            by_rows = len(kept) > _ALWAYS_GRAM
        if by_rows:
            exact = self._solve_on_rows(alphas, rest, path.coefs)
        else:
            self.update(kept, self.columns[:0], stopping)
            self.inner.start_from(path.coefs[0, kept])
            exact = self.solve(alphas, rest)
        exact.report[:, SWEEPS] += path.report[:, SWEEPS]
        return exact

    def _solve_on_rows(self, alphas: Array, stopping: Stopping, starts: Array) -> Path:
        inner, n, parts, residuals = self.inner, self.design.n, [], []
        columns, y = (
            self.held.copies[: len(self.columns), :n].astype(float, copy=False),
            self.held.padded_y[:n],
        )
        for alpha, start in zip(alphas, starts, strict=True):
            inner.start_from(newton_on_rows(columns, y, inner.table, alpha, start))
            parts.append(inner.solve(np.array([alpha]), stopping))
            residuals.append(np.array(inner.residuals))
        inner.residuals = np.hstack(residuals)
        return Path(*map(np.concatenate, zip(*parts, strict=True)))

    def _residuals(self, coefs: Array) -> Array:
        known = self.inner.residuals
        return self.held.residuals(coefs) if known is None else known[: self.design.n]

    def _slopes_of(self, residuals: Array, exact: bool) -> Array:
        weighted = residuals if self.design.weights is None else residuals * self.held.roots[:, None]
        return np.ascontiguousarray((self.design if exact else self.sketch).transposed_times(weighted).T)

    def slopes(self, coefs: Array, exact: bool = True) -> Array:
        """X'Wr for every column, with a row for each solution of the last solve."""
        return self._slopes_of(self._residuals(coefs), exact)


class SingleWorkingSet(WorkingSet):
    """Dense columns in float32, for one alpha. Each update anchors them at the last solution."""

    dtype = np.float32
    gram_patience = 200

    def _needs_new_store(self) -> bool:
        return not self.on_gram

    def slopes(self, coefs: Array, exact: bool = True) -> Array:
        """Also makes this solution the next anchor."""
        design, held = self.design, self.held
        in_one_pass = exact and design.n >= design.p
        if exact and not in_one_pass:
            residuals = held.exact_residuals(coefs)
        else:
            residuals = self._residuals(coefs) + (0 if self.on_gram else held.anchor_residuals)
        held.anchor, held.anchor_residuals = np.bincount(self.columns, coefs[0], design.p), residuals
        if in_one_pass:
            return design.gradient(held.y[:, None], held.anchor[:, None], np.zeros(1))[0].T
        return self._slopes_of(residuals, exact)

    def correct(self, slopes: Array, path: Path, alphas: Array, stopping: Stopping) -> float:
        """Mends the last solution from its exact slopes. Returns the relative change; infinite if it failed."""
        inner = self.inner
        if self.on_gram:
            inner.table[TARGET] += slopes[self.columns] - inner.states[0]
        else:
            inner.store = self.held.store(slopes[self.columns])
            inner.start_from(path.coefs[0])
        store = inner.store
        mended, norms = self.solve(alphas, stopping), np.sqrt(inner.table[CURVATURE])[:, None]
        change = relative_size((mended.coefs - path.coefs).T, path.coefs.T, norms)
        path.coefs[:] = mended.coefs
        path.report[0, GAP], path.report[0, CONVERGED] = mended.report[0, GAP], 1
        return change if inner.store is store and mended.report[0, CONVERGED] else np.inf

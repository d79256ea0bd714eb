"""The elastic net on many columns: solve on the likely few, then check the rest in one pass over X."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import CONVERGED, SWEEPS
from .._kernels.lasso_table import (
    COEF, CURVATURE, EARLIER, HIGH, IN_FACTOR, L1, LOW, TABLE_ROWS, TARGET, DenseColumns, SparseColumns,
)  # fmt: skip
from .._kernels.sparse import append_lines
from .design import Design
from .resources import require_memory
from .subproblem import Path, Stopping, Subproblem, feasible

T = dict(batch=8, fewest=64, grow=1.0, near=0.7, prune=1.0, step=0.5, pgrow=0.5, smax=3000, sw=1.0)
_LARGEST_SPARSE_GRAM = 3000
LOG = []


class WorkingSet:
    """The chosen columns of a design, held in the form that makes a sweep cheapest."""

    def __init__(self, design: Design, y: Array, facts: Array, total: float) -> None:
        """`y` is centred, and `facts` describes every column."""
        self.design, self.y, self.facts = design, y, facts
        self.columns = np.empty(0, np.int64)
        self.inner = Subproblem(np.empty((0, 0)), np.zeros((TABLE_ROWS, 0)), total)
        self.roots = np.ones(design.n) if design.weights is None else np.sqrt(design.weights)
        self.prefer_gram = False

    @property
    def support(self) -> int:
        return int(np.count_nonzero(self.inner.table[COEF]))

    def update(self, kept: Array, added: Array) -> None:
        """Keeps the columns at positions `kept` and appends the columns `added`."""
        columns, design = np.concatenate([self.columns[kept], added]), self.design
        if design.sparse:
            store = self._gram(kept, added) if self._sparse_gram_pays(columns) else self._sparse(kept, added)
        elif len(columns) > max(1000, 4 * design.n) and self.support > design.n:
            store = self._dense(kept, added)
        else:
            store = self._gram(kept, added)
        self.inner.change_columns(store, kept, self.facts[:, added])
        self.columns = columns

    def _sparse_gram_pays(self, columns: Array) -> bool:
        starts = self.design.stored.indptr  # type: ignore[attr-defined]
        entries = int((starts[columns + 1] - starts[columns]).sum())
        return len(columns) <= _LARGEST_SPARSE_GRAM and (
            self.prefer_gram or len(columns) ** 2 * T["sw"] <= entries
        )

    def _gram(self, kept: Array, added: Array) -> Array:
        old, columns = self.inner.store, np.concatenate([self.columns[kept], added])
        size, start = len(columns), len(kept)
        require_memory(3 * size**2, f"The Gram matrix of {size} active columns")
        if type(old) is not np.ndarray or not start:
            return np.ascontiguousarray(self.design.block(columns, columns))
        gram = old
        if size > len(old):
            gram = np.empty((min(2 * size, self.design.p),) * 2)
        if start < len(self.columns):
            gram[:start, :start] = old[kept].take(kept, axis=1)
        elif gram is not old:
            gram[:start, :start] = old[:start, :start]
        if len(added):
            gram[start:size, :size] = rows = self.design.block(added, columns)
            gram[:start, start:size] = rows[:, :start].T
        return gram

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
        lines = append_lines(
            old.lines if grows else None, design.by_column, added if grows else columns, self.roots
        )
        shares = design.stored_centre[columns] * np.sqrt(design.weight)
        return SparseColumns(lines, shares, np.append(self.y * self.roots, 0.0))

    def solve(self, alphas: Array, stopping: Stopping) -> Path:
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
        used = used[np.argsort(self.columns[used])]
        residuals = self.y[:, None] - self.design.times(coefs[:, used].T, self.columns[used])
        return self.design.transposed_times(self.design.weigh(residuals)).T


class Screen:
    """Turns slopes into the alpha at which each column would leave 0."""

    def __init__(self, facts: Array, total: float) -> None:
        live = facts[CURVATURE] > 0
        self.forced = (live & (facts[L1] == 0)) | (feasible(0.0, facts) != 0)
        self.per_slope = np.divide(1, facts[L1], out=np.zeros(len(live)), where=live & (facts[L1] > 0))
        self.noise = 1e-13 * np.sqrt(facts[CURVATURE] * total) * self.per_slope
        signs = facts[HIGH] > 0, facts[LOW] < 0
        self.signs = None if signs[0].all() and signs[1].all() else signs

    def entry_alphas(self, slopes: Array) -> Array:
        size = (
            np.abs(slopes)
            if self.signs is None
            else np.maximum(slopes * self.signs[0], -slopes * self.signs[1])
        )
        size *= self.per_slope
        size -= self.noise
        return size


def _strongest(scores: Array, floor: float, count: int) -> Array:
    above = np.flatnonzero(scores > floor)
    return above if len(above) <= count else np.sort(above[np.argpartition(scores[above], -count)[-count:]])


def solve_path(
    design: Design, y: Array, facts: Array, total: float, alphas: Array, stopping: Stopping,
    start: Array | None = None, advance: Callable[[int], Any] | None = None,
) -> Path:  # fmt: skip
    """`alphas` decrease, and are per unit of RSS / 2."""
    chosen, screen = WorkingSet(design, y, facts, total), Screen(facts, total)
    coefs, report = np.zeros((len(alphas), design.p)), np.zeros((len(alphas), 3))
    slopes, initial = facts[TARGET], screen.forced if start is None else screen.forced | (start != 0)
    if initial.any():
        chosen.update(chosen.columns, np.flatnonzero(initial))
        if start is not None:
            chosen.inner.start_from(start[chosen.columns] * (facts[CURVATURE, chosen.columns] > 0))
        slopes = chosen.slopes(chosen.solve(alphas[:1], stopping).coefs)[0]
    scores = screen.entry_alphas(slopes)
    level = (
        alphas[0] if start is not None else max(alphas[0], scores.max())
    )  # the alpha of the current coefficients
    done, required = 0, chosen.columns[:0]
    while done < len(alphas):
        # A far jump goes by way of rough solutions, which keep the working set small.
        rough = alphas[done] < T["step"] * level * 0.8 and alphas[done] > 0
        batch = np.array([T["step"] * level]) if rough else alphas[done : done + T["batch"]]
        batch = batch[batch >= 0.4 * batch[0]]
        _renew(chosen, screen, scores, required, batch[-1], level)
        path = chosen.solve(batch, stopping._replace(tol=max(1e-4, stopping.tol or 0)) if rough else stopping)
        all_slopes = chosen.slopes(path.coefs)
        entry = screen.entry_alphas(all_slopes)
        scores = entry[-1].copy()
        entry[:, chosen.columns] = 0
        failed = np.flatnonzero(entry.max(axis=1) > batch)
        level, good = batch[-1], failed[0] if failed.size else len(batch)
        LOG.append(
            (
                done,
                len(batch),
                int(good),
                len(chosen.columns),
                chosen.support,
                int(path.report[:, SWEEPS].sum()),
                type(chosen.inner.store).__name__[0],
            )
        )
        if rough:
            required = required[:0]
            continue
        report[done : done + len(batch), SWEEPS] += path.report[:, SWEEPS]
        path.report[:, SWEEPS] = report[done : done + len(batch), SWEEPS]
        if failed.size and path.report[good, SWEEPS] >= stopping.max_sweeps:
            good = _give_up(path, good, entry[good].max() / batch[good], total)
        coefs[done : done + good, chosen.columns], report[done : done + good] = (
            path.coefs[:good],
            path.report[:good],
        )
        done += good
        required = required[:0]
        if good < len(batch):
            required = np.flatnonzero((entry[good:] > batch[good:, None]).any(axis=0))
            if good < len(batch) - 1:
                chosen.inner.start_from(path.coefs[good])
        elif len(batch) > 1 and done < len(alphas) and batch[-1] < batch[-2]:
            ahead = alphas[min(len(alphas), done + T["batch"]) - 1]
            trend = (all_slopes[-1] - all_slopes[-2]) * ((ahead - batch[-1]) / (batch[-1] - batch[-2]))
            scores = np.maximum(screen.entry_alphas(all_slopes[-1] + trend), scores * (ahead / batch[-1]))
        if advance is not None:
            advance(good)
    return Path(coefs, report)


def _give_up(path: Path, position: int, excess: float, total: float) -> int:
    """Accepts a solution that is out of sweeps, with a gap that covers the columns left out."""
    path.report[position, CONVERGED] = 0
    path.report[position, 0] += (1 - 1 / excess) * total / 2
    return position + 1


def _renew(
    chosen: WorkingSet, screen: Screen, scores: Array, required: Array, alpha: float, level: float
) -> None:
    """Adds the columns most likely to move by `alpha`, and drops idle ones once they are many."""
    table, support = chosen.inner.table, chosen.support
    kept = np.arange(len(chosen.columns))
    needed = (table[COEF] != 0) | (table[IN_FACTOR] != 0) | screen.forced[chosen.columns]
    idle = ~needed & (scores[chosen.columns] < T["near"] * alpha)
    if alpha < level and np.count_nonzero(idle) > T["prune"] * support / 2 + 100:
        kept = np.flatnonzero(~idle)
    scores = scores.copy()
    scores[required] = np.maximum(scores[required], alpha) + alpha
    scores[chosen.columns] = -1
    added = _strongest(scores, T["near"] * alpha, T["fewest"] + int(T["grow"] * support))
    if len(added) or len(kept) < len(chosen.columns):
        chosen.update(kept, added)

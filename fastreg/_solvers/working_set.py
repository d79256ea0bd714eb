"""The elastic net on many columns: solve on the likely few, then check the rest in one pass over X."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import CONVERGED, GAP, SWEEPS
from .._kernels.lasso_table import (
    COEF,
    CURVATURE,
    HIGH,
    IN_FACTOR,
    L1,
    LOW,
    TABLE_ROWS,
    TARGET,
    DenseColumns,
    SparseColumns,
)  # fmt: skip
from .._kernels.launch import thread_count
from .._kernels.screening import DOWNWARD, SCAN_BLOCK, UPWARD, scan
from .._kernels.sparse import append_lines
from .design import Design
from .direct import relative_size
from .resources import require_memory
from .subproblem import Path, Stopping, Subproblem

_LARGEST_SPARSE_GRAM = 3000
_CHEAP_SPARSE_GRAM = 5000  # entries, up to which exact solves come almost free
_ROUGH = Stopping(tol=1e-3, max_sweeps=6)
_IDLE_SCORE = 0.7
_FEWEST_ADDED = 64


class Pace(NamedTuple):
    """How boldly the set grows. A spare column costs a row of the Gram matrix, or just a sparse dot."""

    jump: float  # the ratio between rough stops
    admit: float  # the score at which a column joins
    growth: float  # the most that join at once, as a share of the support
    spare: float  # idle columns tolerated, likewise
    batch: int  # alphas per pass over X
    fewest: int = _FEWEST_ADDED  # that may join at once; more where passes are dear


def _pace(design: Design, path: bool) -> Pace:
    if design.sparse:
        return Pace(0.25, 0.75, 5, 2, 8)
    if path:
        return Pace(0.5, 0.93, 1, 0.5, 16 if design.X.size < 2**21 else 8)
    return Pace(0.6, 0.9, 0.7, 0.25, 1, int(np.clip(np.sqrt(2 * design.p), _FEWEST_ADDED, 200)))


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
            path.coefs[:], path.report[0, GAP], path.report[0, CONVERGED] = (
                mended.coefs,
                mended.report[0, GAP],
                1,
            )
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


class Screen:
    """Tells from the slopes which columns would leave 0."""

    def __init__(self, facts: Array, total: float) -> None:
        live = facts[CURVATURE] > 0
        self.forced = (live & (facts[L1] == 0)) | (facts[LOW] > 0) | (facts[HIGH] < 0)
        per_slope = np.divide(1, facts[L1], out=np.zeros(len(live)), where=live & (facts[L1] > 0))
        noise = 1e-13 * np.sqrt(facts[CURVATURE] * total) * per_slope
        self.table = np.array([per_slope * (facts[HIGH] > 0), per_slope * (facts[LOW] < 0), noise])

    def largest_alpha(self, slopes: Array) -> float:
        """The least at which no column leaves 0."""
        return float(np.maximum(slopes * self.table[UPWARD], -slopes * self.table[DOWNWARD]).max())

    def scan(self, slopes: Array, alphas: Array, ahead: float, chosen: Array) -> tuple[Array, Array]:
        """A score per column, above 1 if it may move by alpha `ahead`; and the worst outsider's at each alpha."""
        p = slopes.shape[1]
        outside, scores, worst = np.ones(p), np.empty(p), np.zeros((-(-p // SCAN_BLOCK), len(alphas)))
        outside[chosen], work = 0, 10.0 * slopes.size
        positive = np.maximum(alphas, 1e-150), max(float(ahead), 1e-150)
        scan(len(worst), thread_count(work), work, slopes, self.table, outside, *positive, scores, worst)
        return scores, worst.max(axis=0)


def _next_batch(alphas: Array, level: float, floor: float, pace: Pace, support: int) -> tuple[Array, bool]:
    """The alphas to solve next, and whether they are only a rough stop on a far jump from `level`.

    Such stops keep the working set close to the support.
    """
    jump = min(pace.jump, 0.35) if support < _FEWEST_ADDED // 2 else pace.jump
    if alphas[0] < 0.8 * jump * level and level > floor:
        ratio = max(alphas[0], floor / 2) / level
        return np.array([level * ratio ** (1 / max(2, np.ceil(np.log(ratio) / np.log(jump) - 0.3)))]), True
    if (
        alphas[0] < 0.7 * level
        and support >= _FEWEST_ADDED
        and (len(alphas) == 1 or alphas[1] < 0.7 * alphas[0])
    ):
        return alphas[:1], True  # the first try would only find columns missing
    batch = alphas[: pace.batch]
    batch = batch[batch >= 0.4 * batch[0]]
    return batch[: max(1, len(batch) & -2)], False


def solve_path(
    design: Design, y: Array, facts: Array, total: float, alphas: Array, stopping: Stopping,
    start: Array | None = None, advance: Callable[[int], Any] | None = None, single: bool = False,
) -> Path:  # fmt: skip
    """`alphas` decrease, and are per unit of RSS / 2. `single` tries float32 products, for one alpha."""
    chosen, screen = WorkingSet(design, y, facts, total, single), Screen(facts, total)
    coefs, report = np.zeros((len(alphas), design.p)), np.zeros((len(alphas), 3))
    slopes, initial = (
        facts[TARGET : TARGET + 1],
        screen.forced if start is None else screen.forced | (start != 0),
    )
    if initial.any():
        chosen.update(chosen.columns, np.flatnonzero(initial))
        if start is not None:
            chosen.inner.start_from(start[chosen.columns] * (facts[CURVATURE, chosen.columns] > 0))
        slopes = chosen.slopes(chosen.solve(alphas[:1], stopping).coefs)
    level = max(
        alphas[0], screen.largest_alpha(slopes[0]) if start is None else 0
    )  # where the coefficients are
    floor, done, pace = 1e-5 * level, 0, _pace(design, len(alphas) > 1)
    batch, rough = _next_batch(alphas, level, floor, pace, 0)
    scores = screen.scan(slopes, np.array([level]), batch[-1], chosen.columns)[0]
    while True:
        _renew(
            chosen,
            screen,
            scores,
            batch[-1] < level,
            pace if batch[-1] < level else pace._replace(admit=max(pace.admit, 0.97)),
        )
        path = chosen.inner.solve(batch, _ROUGH) if rough else chosen.solve(batch, stopping)
        slopes, level = chosen.slopes(path.coefs), batch[-1]
        if chosen.single and not chosen.correct(slopes[0], path, None if rough else (batch, stopping)):
            return solve_path(design, y, facts, total, alphas, stopping, start, advance)
        rest = alphas[done if rough else done + len(batch) :]
        following = _next_batch(rest, level, floor, pace, chosen.support) if len(rest) else (batch, False)
        scores, worst = screen.scan(
            slopes, batch, following[0][-1] if len(batch) > 1 else level, chosen.columns
        )
        if rough:
            batch, rough = following
            continue
        here = slice(done, done + len(batch))
        path.report[:, SWEEPS] += report[here, SWEEPS]
        good = _accept(path, worst, stopping, total)
        coefs[done : done + good, chosen.columns], report[here] = path.coefs[:good], path.report
        done += good
        if advance is not None:
            advance(good)
        if done == len(alphas):
            return Path(coefs, report)
        if good < len(batch) - 1:
            chosen.inner.start_from(path.coefs[good])
        batch, rough = (
            following if good == len(batch) else _next_batch(alphas[done:], alphas[done], floor, pace, 0)
        )


def _accept(path: Path, worst: Array, stopping: Stopping, total: float) -> int:
    """How many leading solutions stand. One out of sweeps does, with a gap that covers the columns left out."""
    for k, (excess, report) in enumerate(zip(worst, path.report, strict=True)):
        if excess > 1 and report[SWEEPS] < stopping.max_sweeps:
            return k
        if excess > 1:
            report[CONVERGED] = 0
            report[GAP] += (1 - 1 / excess) * total
    return len(worst)


def _renew(chosen: WorkingSet, screen: Screen, scores: Array, may_drop: bool, pace: Pace) -> None:
    """Adds the columns most likely to move, and drops idle ones once they are many.

    Nothing is dropped while the same alpha is tried again, so the retries end.
    """
    table, support, columns = chosen.inner.table, chosen.support, chosen.columns
    kept = np.arange(len(columns))
    idle = (
        (table[COEF] == 0)
        & (table[IN_FACTOR] == 0)
        & ~screen.forced[columns]
        & (scores[columns] < _IDLE_SCORE)
    )
    if may_drop and np.count_nonzero(idle) > pace.spare * support + 32:
        kept = np.flatnonzero(~idle)
    scores[columns] = 0
    added, most = np.flatnonzero(scores > pace.admit), pace.fewest + int(pace.growth * support)
    if len(added) > most:
        added = np.sort(added[np.argpartition(scores[added], -most)[-most:]])
    if len(added) or len(kept) < len(columns):
        chosen.update(kept, added)

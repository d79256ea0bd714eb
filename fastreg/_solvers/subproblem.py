"""The elastic net on a fixed set of columns: the buffers of the coordinate-descent kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels import lasso as kernel
from .._kernels.lanes import WIDTH
from .._kernels.lasso_newton import FACTOR_MARGIN
from .._kernels.lasso_points import GUESS
from .._kernels.lasso_table import (
    COEF,
    CURVATURE,
    EARLIER,
    EARLIER_ALPHA,
    FACTOR_SIZE,
    HIGH,
    IN_FACTOR,
    L1,
    L2,
    LAST_ALPHA,
    LOW,
    MEMO_SIZE,
    PRIMED,
    SLOPE,
    TABLE_ROWS,
    TARGET,
    TOTAL,
    WINDOW,
)  # fmt: skip
from .._kernels.launch import PARALLEL_WORK, thread_count
from .._kernels.operand import aligned, canonical
from .moments import Moments

LARGEST_FACTOR = 2048  # one exact solve must stay short enough for Ctrl-C
_FEW_COLUMNS = 64  # exact solves alone handle these
_LONGEST_TRACKED = 2**13
COLUMN_FACTS = TARGET + 1


class Constraints(NamedTuple):
    """The penalty is alpha * sum(factors * (l1_ratio |b| + (1 - l1_ratio) b^2 / 2))."""

    l1_ratio: float = 1.0
    factors: Array | None = None
    lower: Array | None = None
    upper: Array | None = None


class Stopping(NamedTuple):
    tol: float | None = None  # scikit-learn's: the gap over the sum of squares of y
    max_sweeps: int = 10_000


class Path(NamedTuple):
    coefs: Array  # (alphas, p)
    report: Array  # (alphas, 3): gap in sums of squares, sweeps, converged


def column_facts(
    moments: Moments, constraints: Constraints, scale: Array | None, target: int = 0, rows: int = COLUMN_FACTS,
    columns: Any = slice(None),
) -> Array:  # fmt: skip
    """The leading rows of the kernel's table. Standardising only changes the penalty on each column."""
    l1: Any = constraints.l1_ratio
    l2: Any = 1 - l1
    if constraints.factors is not None:
        l1, l2 = l1 * constraints.factors[columns], l2 * constraints.factors[columns]
    if scale is not None:
        l1, l2 = l1 * scale[columns], l2 * scale[columns] ** 2
    squares = moments.x_squares[columns]
    table = np.zeros((rows, len(squares)))
    table[L1], table[L2], table[CURVATURE], table[TARGET] = l1, l2, squares, moments.xy[columns, target]
    table[LOW] = -np.inf if constraints.lower is None else constraints.lower[columns]
    table[HIGH] = np.inf if constraints.upper is None else constraints.upper[columns]
    return table


def feasible(coef: Any, table: Array) -> Array:
    return np.minimum(np.maximum(coef, table[LOW]), table[HIGH])


class Subproblem:
    """`store` is a Gram matrix, DenseColumns or SparseColumns. Solves go on from the last one."""

    def __init__(self, store: Any, table: Array, total: float) -> None:
        self.memo = np.zeros(MEMO_SIZE)
        self.memo[TOTAL] = total
        self.residuals: Array | None = None  # of the last solve on columns: weighted, with a column per alpha
        self._attach(store, table)

    def _attach(self, store: Any, table: Array) -> None:
        self.store, self.table = store, table
        width = table.shape[1]
        on_gram = type(store) is np.ndarray
        self.states = np.empty((TABLE_ROWS - COEF, width)) if on_gram else self._residuals()[0, :, :, 0]
        room = min(width, LARGEST_FACTOR) if on_gram else 0
        side = room + FACTOR_MARGIN
        self.factor, self.members = np.empty((side, side | 1)), np.empty(room, np.int64)

    def _residuals(self, tasks: int = 1, lanes: int = 1) -> Array:
        """The states of column storage. A history of them pays only if they are short beside the columns."""
        length = len(self.store.y)
        rows = TABLE_ROWS - COEF if length * lanes <= _LONGEST_TRACKED else GUESS + 1
        return aligned((tasks, rows, length, lanes), self.store.y.dtype, np.empty)

    def change_columns(self, store: Any, kept: Array, facts: Array) -> None:
        """Keeps the columns at positions `kept`, with the factor where possible, and appends others."""
        old_table, old_factor, old_states = self.table, self.factor, self.states
        old_y = getattr(self.store, "y", None)
        size, same_kind = int(self.memo[FACTOR_SIZE]), type(store) is type(self.store)
        members = np.searchsorted(kept, self.members[:size])
        table = np.zeros((TABLE_ROWS, len(kept) + facts.shape[1]))
        table[: EARLIER + 1, : len(kept)] = old_table[: EARLIER + 1, kept]
        table[:COLUMN_FACTS, len(kept) :] = facts
        table[COEF, len(kept) :] = table[EARLIER, len(kept) :] = feasible(0.0, facts)
        table[SLOPE, len(kept) :] = np.inf  # the first sweep must not skip them
        self._attach(store, table)
        if same_kind and table[IN_FACTOR].sum() == size:
            self.members[:size] = members
            if len(old_factor) >= len(self.factor):
                self.factor = old_factor
            else:
                self.factor[:size, :size] = old_factor[:size, :size]
        else:
            self.memo[FACTOR_SIZE] = table[IN_FACTOR] = 0
        if (
            same_kind
            and self.residuals is not None
            and store.y is old_y
            and not table[COEF, len(kept) :].any()
        ):
            self.states = old_states
        else:
            self.memo[PRIMED] = 0

    def reorder(self, store: Any, order: Array) -> None:
        """For storage that has no factor."""
        self.store, self.table = store, self.table.take(order, axis=1)

    def start_from(self, coef: Array) -> None:
        self.table[COEF] = feasible(coef, self.table)
        self.memo[EARLIER_ALPHA] = self.memo[LAST_ALPHA] = self.memo[PRIMED] = 0

    def solve(self, alphas: Array, stopping: Stopping) -> Path:
        """`alphas` are per unit of RSS / 2: the user's, times the total weight."""
        tolerance = -1.0 if stopping.tol is None else stopping.tol * self.memo[TOTAL]
        on_columns = type(self.store) is not np.ndarray
        if on_columns and len(alphas) > 1:
            return self._solve_in_lanes(alphas, tolerance, stopping.max_sweeps)
        coefs, report = np.empty((len(alphas), self.table.shape[1])), np.zeros((len(alphas), 3))
        window = WINDOW if on_columns or coefs.shape[1] > _FEW_COLUMNS else None
        solved = 0
        while solved < len(alphas):
            solved = kernel.descend(
                self.store, self.table, self.table, self.states, self.factor, self.members, self.memo, alphas, solved,
                tolerance, stopping.max_sweeps, coefs, report, window,
            )  # fmt: skip
        self.residuals, self.memo[PRIMED] = self.states[:1].T if on_columns else None, on_columns
        return Path(coefs, report)

    def _solve_in_lanes(self, alphas: Array, tolerance: float, max_sweeps: int) -> Path:
        """A sweep is sequential, but alphas can go side by side, each from the last two solutions."""
        table, count, tasks = self.table, len(alphas), -(-len(alphas) // WIDTH)
        width, states, solved = table.shape[1], self._residuals(tasks, WIDTH), np.zeros(tasks, np.int64)
        shapes = (TABLE_ROWS, width, WIDTH), (MEMO_SIZE,), (WIDTH,), (width, WIDTH), (3, WIDTH)
        points, memos, goals, coefs, reports = (
            aligned((tasks, *shape), allocate=np.empty) for shape in shapes
        )
        self.memo[PRIMED] = reports[:] = 0
        points[:, COEF : EARLIER + 1], memos[:] = table[COEF : EARLIER + 1, :, None], self.memo
        goals.flat[:] = alphas.take(np.arange(goals.size), mode="clip")
        while not solved.all():
            kernel.descend_lanes(
                tasks, thread_count(PARALLEL_WORK), PARALLEL_WORK, self.store, table, points, states, self.factor,
                self.members, memos, goals, solved, tolerance, max_sweeps, coefs, reports,
            )  # fmt: skip
        coefs, reports = (part.swapaxes(1, 2).reshape(goals.size, -1)[:count] for part in (coefs, reports))
        residuals = states[:, 0].view((np.void, 8 * WIDTH))[:, :, 0].T.copy().view(float)  # moves whole lanes
        table[EARLIER], table[COEF] = coefs[-2:]
        self.memo[EARLIER_ALPHA], self.memo[LAST_ALPHA], self.residuals = *alphas[-2:], residuals[:, :count]
        return Path(coefs, reports)


def on_gram(
    moments: Moments, constraints: Constraints, scale: Array | None, start: Array | None, target: int = 0
) -> Subproblem:
    table = column_facts(moments, constraints, scale, target, TABLE_ROWS)
    if start is not None or constraints.lower is not None or constraints.upper is not None:
        table[COEF] = feasible(0.0 if start is None else start * (moments.x_squares > 0), table)
    return Subproblem(canonical(moments.gram), table, moments.y_squares[target])


def solve_targets(
    grams: Array,
    xy: Array,
    totals: Array,
    facts: Array,
    alphas: Array,
    stopping: Stopping,
    start: Array | None = None,
) -> Path:
    """Many problems on all cores, with a row of the result each. They share one Gram matrix or have one each."""
    p, targets = xy.shape
    one, work = Subproblem(grams[0], np.zeros((TABLE_ROWS, p)), 0.0), 200.0 * p * (p + 50) * targets
    one.table[:COLUMN_FACTS], threads = facts, thread_count(work)
    buffers = (
        np.repeat(a[None], threads, 0) for a in (one.table, one.states, one.factor, one.members, one.memo)
    )
    coefs = canonical(
        feasible(np.zeros((targets, p)) if start is None else start * (facts[CURVATURE] > 0), facts)
    )
    report, tol = np.zeros((targets, 3)), -1.0 if stopping.tol is None else stopping.tol
    kernel.descend_targets(
        targets, threads, work, canonical(grams), *buffers, canonical(alphas), canonical(xy), canonical(totals), tol,
        stopping.max_sweeps, coefs, report,
    )  # fmt: skip
    return Path(coefs, report)

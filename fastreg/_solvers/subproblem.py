"""The elastic net on a fixed set of columns: the buffers of the coordinate-descent kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels import lasso as kernel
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
    TABLE_ROWS,
    TARGET,
    TOTAL,
    WINDOW,
)  # fmt: skip
from .._kernels.launch import PARALLEL_WORK, thread_count
from .._kernels.operand import canonical
from .moments import Moments

_LARGEST_FACTOR = 2048  # one exact solve must stay short enough for Ctrl-C
_FEW_COLUMNS = 64  # exact solves alone handle these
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
    moments: Moments, constraints: Constraints, scale: Array | None, target: int = 0, rows: int = COLUMN_FACTS
) -> Array:
    """The leading rows of the kernel's table. Standardising only changes the penalty on each column."""
    l1: Any = constraints.l1_ratio
    l2: Any = 1 - l1
    if constraints.factors is not None:
        l1, l2 = l1 * constraints.factors, l2 * constraints.factors
    if scale is not None:
        l1, l2 = l1 * scale, l2 * scale**2
    table = np.zeros((rows, len(moments.xy)))
    table[L1], table[L2], table[CURVATURE], table[TARGET] = l1, l2, moments.x_squares, moments.xy[:, target]
    table[LOW] = -np.inf if constraints.lower is None else constraints.lower
    table[HIGH] = np.inf if constraints.upper is None else constraints.upper
    return table


def feasible(coef: Any, table: Array) -> Array:
    return np.minimum(np.maximum(coef, table[LOW]), table[HIGH])


class Subproblem:
    """`store` is a Gram matrix, DenseColumns or SparseColumns. Solves go on from the last one."""

    def __init__(self, store: Any, table: Array, total: float) -> None:
        self.memo = np.zeros(MEMO_SIZE)
        self.memo[TOTAL] = total
        self._attach(store, table)

    def _attach(self, store: Any, table: Array) -> None:
        self.store, self.table = store, table
        width = table.shape[1]
        on_gram = type(store) is np.ndarray
        self.states = np.zeros((TABLE_ROWS - COEF, width if on_gram else len(store.y)))
        room = min(width, _LARGEST_FACTOR) if on_gram else 0
        self.factor, self.members = np.empty((room, room + 1)), np.empty(room, np.int64)

    def change_columns(self, store: Any, kept: Array, facts: Array) -> None:
        """Keeps the columns at positions `kept`, with the factor where possible, and appends others."""
        old_table, old_factor, old_states = self.table, self.factor, self.states
        size, same_kind = int(self.memo[FACTOR_SIZE]), type(store) is type(self.store)
        members = np.searchsorted(kept, self.members[:size])
        table = np.zeros((TABLE_ROWS, len(kept) + facts.shape[1]))
        table[: EARLIER + 1, : len(kept)] = old_table[: EARLIER + 1, kept]
        table[:COLUMN_FACTS, len(kept) :] = facts
        table[COEF, len(kept) :] = table[EARLIER, len(kept) :] = feasible(0.0, facts)
        self._attach(store, table)
        if same_kind and table[IN_FACTOR].sum() == size:
            self.members[:size] = members
            if len(old_factor) >= len(self.factor):
                self.factor = old_factor
            else:
                self.factor[:size, :size] = old_factor[:size, :size]
        else:
            self.memo[FACTOR_SIZE] = table[IN_FACTOR] = 0
        if same_kind and type(store) is not np.ndarray and len(kept) == old_table.shape[1]:
            self.states = old_states
        else:
            self.forget_path()

    def forget_path(self) -> None:
        self.memo[EARLIER_ALPHA] = self.memo[LAST_ALPHA] = 0

    def start_from(self, coef: Array) -> None:
        self.table[COEF] = feasible(coef, self.table)
        self.forget_path()

    def solve(self, alphas: Array, stopping: Stopping) -> Path:
        """`alphas` are per unit of RSS / 2: the user's, times the total weight."""
        coefs, report = np.empty((len(alphas), self.table.shape[1])), np.zeros((len(alphas), 3))
        tolerance = -1.0 if stopping.tol is None else stopping.tol * self.memo[TOTAL]
        if type(self.store) is not np.ndarray and len(alphas) % 2 == 0 and coefs.shape[1] >= 200:
            return self._solve_in_two_lanes(alphas, tolerance, stopping.max_sweeps)
        solved = 0
        while solved < len(alphas):
            solved = kernel.descend(
                self.store, self.table, self.states, self.factor, self.members, self.memo, alphas, solved,
                tolerance, stopping.max_sweeps, coefs, report, WINDOW if coefs.shape[1] > _FEW_COLUMNS else None,
            )  # fmt: skip
        return Path(coefs, report)

    def _solve_in_two_lanes(self, alphas: Array, tolerance: float, max_sweeps: int) -> Path:
        """A sweep is sequential, but the odd and the even alphas can go side by side."""
        tables, states, memos = (
            np.array([buffer, buffer]) for buffer in (self.table, self.states, self.memo)
        )
        turns, solved = alphas.reshape(-1, 2).T.copy(), np.zeros(2, np.int64)
        coefs, reports = np.empty((*turns.shape, self.table.shape[1])), np.zeros((*turns.shape, 3))
        while solved.min() < turns.shape[1]:
            kernel.descend_lanes(
                2, thread_count(PARALLEL_WORK), PARALLEL_WORK, self.store, tables, states, self.factor, self.members,
                memos, turns, solved, tolerance, max_sweeps, coefs, reports,
            )  # fmt: skip
        self.table, self.states, self.memo = tables[1], states[1], memos[1]
        return Path(*(part.swapaxes(0, 1).reshape(len(alphas), -1) for part in (coefs, reports)))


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

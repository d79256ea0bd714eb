"""Coordinate descent for RSS / 2 + alpha * sum(L1 |b| + L2 b^2 / 2) within bounds.

Sweeps find the signs. Extrapolation, or an exact solve once it costs no more than the sweeps so
far, does the rest.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .lanes import anywhere, choose, clip, highest, larger, numbers_at
from .lasso_newton import Factor, solve_exactly
from .lasso_points import CURRENT, GUESS, copy_point, extrapolate, predict, refresh
from .lasso_table import (
    COEF,
    CREDIT,
    CURVATURE,
    FACTOR_SIZE,
    HIGH,
    IN_FACTOR,
    L1,
    L2,
    LOW,
    PRIMED,
    RESUMING,
    SCRATCH,
    SLOPE,
    TARGET,
    TOTAL,
    WINDOW,
    WORK,
    Work,
    move,
    residual_squares,
    slope,
)  # fmt: skip
from .launch import Threaded
from .pointers import at, copy
from .policy import helper, kernel

RELATIVE_GAP = 9e-7
_RELATIVE_VIOLATION = 5e-4
_UNPENALISED_VIOLATION = 1e-10
ROUNDING = 2e-15
_WORK_PER_CALL = 1e9

# Columns of `report`, with one row per alpha.
GAP, SWEEPS, CONVERGED = range(3)


@helper
def _sweep(store: Any, w: Work, alpha: float, skip_factor: bool) -> tuple[float, float]:
    """Minimises over each coefficient in turn, but for zeros that were far from moving.

    Returns the largest change of slope, relative to the L1 penalty, and how many signs changed.
    """
    largest, flips, work = 0.0, 0.0, 4.0 * w.width
    for j in range(w.width):
        old, threshold = w.coef[j], alpha * w.l1[j]
        may_move = anywhere((old != 0) | (abs(w.slope[j]) >= 0.9 * threshold))
        if ~may_move | (skip_factor & (w.in_factor[j] != 0)):
            continue
        pull, curvature = slope(store, w, j) + w.curvature[j] * old, w.curvature[j] + alpha * w.l2[j]
        shrunk = pull - clip(pull, -threshold, threshold)
        new = clip(shrunk * (1 / larger(curvature, 1e-300)), w.low[j], w.high[j])
        if anywhere(new != old):
            w.coef[j] = new
            work += move(store, w.state, w.length, j, new - old)
            largest = larger(largest, choose(threshold > 0, abs(new - old) * curvature / threshold, 0.0))
            flips += anywhere(new * old <= 0)
    w.memo[WORK] += work
    w.memo[CREDIT] += work
    return highest(largest), flips


@helper
def _assess(store: Any, w: Work, alpha: float, tolerance: float) -> tuple[float, bool, float]:
    """The duality gap; whether to stop; and the relative change of slope at which to ask again.

    With a `tolerance`, stop when the gap is below it. With a negative one, stop when the gap is under
    1e-6 of the objective and every optimality condition holds to 0.05% of its penalty. Either way,
    stop when all that is violated is rounding.
    """
    size, lasso, ridge = math.sqrt(w.memo[TOTAL]), 0.0, 0.0
    for j in range(w.width):
        coef = abs(w.coef[j])
        size += math.sqrt(w.curvature[j]) * coef
        lasso += alpha * w.l1[j] * coef
        ridge += alpha * w.l2[j] * coef * coef
    shrink, stationary, exact, gap = 1.0, True, True, 0.0
    for j in range(w.width):
        coef, threshold, unit = w.coef[j], alpha * w.l1[j], math.sqrt(w.curvature[j]) * size
        w.slope[j] = pull = slope(store, w, j) - alpha * w.l2[j] * coef
        up = choose(coef < w.high[j], pull - choose(coef >= 0, threshold, -threshold), 0.0)
        down = choose(coef > w.low[j], -pull - choose(coef <= 0, threshold, -threshold), 0.0)
        violation, held = larger(up, down), threshold > 0
        violated = violation > ROUNDING * (unit + abs(pull))
        if anywhere(violated):
            allowed = choose(held, _RELATIVE_VIOLATION * threshold, _UNPENALISED_VIOLATION * unit)
            exact, stationary = exact & ~violated, stationary & (~violated | (violation <= allowed))
            gap += choose(violated & ~held, violation * violation / (w.curvature[j] + alpha * w.l2[j]), 0.0)
            outside = violated & held & (abs(pull) * shrink > threshold) & (choose(pull > 0, up, down) > 0)
            if anywhere(outside):
                shrink = choose(outside, threshold / abs(pull), shrink)
    # The dual point is the residual times `shrink`, with the ridge term as further rows of X.
    squares = larger(0.0, residual_squares(store, w, w.coef, w.state)) + ridge
    gap += 0.5 * (1 - shrink) * (1 - shrink) * squares
    for j in range(w.width):
        coef, rest = w.coef[j], clip(0.0, w.low[j], w.high[j])
        gap += larger(0.0, shrink * w.slope[j] * (rest - coef) + alpha * w.l1[j] * (abs(coef) - abs(rest)))
    goal = choose(tolerance >= 0, tolerance, RELATIVE_GAP * (0.5 * squares + lasso - gap))
    done = exact | ((gap <= goal) & (stationary | (tolerance >= 0)))
    return gap, done, -highest(-larger(goal / lasso, RELATIVE_GAP))


@kernel
def descend(
    store: Any, table: Any, points: Any, states: Any, factor: Any, members: Any, memo: Any, alphas: Any,
    first: int, tolerance: float, max_sweeps: int, coefs: Any, reports: Any, window: int | None,
) -> int:  # fmt: skip
    """Solves for alphas[first:], each from the last, and returns how far it got in bounded work.

    `window` is WINDOW, or None to leave extrapolation out: a few columns never need it, and a first
    fit then compiles sooner. `points` is the table itself, or one with a last axis of lanes; then
    `states`, `alphas`, `coefs` and `reports` have that axis too.
    """
    width, count = table.shape[1], len(alphas)
    w = Work(
        width, states.shape[1], len(states) > GUESS + 1, at(table, L1 * width), at(table, L2 * width),
        at(table, LOW * width), at(table, HIGH * width), at(table, CURVATURE * width), at(table, TARGET * width),
        numbers_at(points, points, SLOPE * width), at(table, IN_FACTOR * width),
        numbers_at(points, points, COEF * width), numbers_at(points, states, 0), at(memo, 0),
        numbers_at(points, memo[SCRATCH:], 0),
    )  # fmt: skip
    f = Factor(at(factor, 0), factor.shape[1], at(members, 0), members.size)
    primed, w.memo[WORK], w.memo[PRIMED] = w.memo[PRIMED] != 0, 0.0, 0.0
    if not primed:
        refresh(store, w, CURRENT)
    for k in range(first, count):
        alpha, report = numbers_at(points, alphas, k)[0], numbers_at(points, reports, 3 * k)
        if window is not None and w.memo[RESUMING] == 0:
            predict(store, w, alpha)
        held, flips, settled, last, worth = 0, 0.0, not primed, 0.0, 1.0 * (k < count - 1)
        again = larger(10 * tolerance / w.memo[TOTAL], RELATIVE_GAP)
        # An exact solve comes first where a factor is at hand, and after every sweep that pays for it.
        attempt = w.memo[FACTOR_SIZE] > 0
        while True:
            exact = attempt and solve_exactly(store, w, f, alpha, flips, worth)
            if exact:
                held = 0
            elif window is not None and held == window:
                extrapolate(store, w, alpha)
                held = 0
            sweeps = np.int64(highest(report[SWEEPS]))
            if settled | exact | (sweeps >= max_sweeps) | ((sweeps & 7 == 0) & (sweeps > 0)):
                report[GAP], done, again = _assess(store, w, alpha, tolerance)
                if ~anywhere(~done) | (sweeps >= max_sweeps):
                    report[CONVERGED] = choose(done, 1.0, 0.0)
                    break
            if w.memo[WORK] > _WORK_PER_CALL:
                w.memo[RESUMING] = 1.0
                return k
            if window is not None and held == 0:
                copy_point(w, GUESS, CURRENT)
            largest, flips = _sweep(store, w, alpha, exact & (sweeps & 7 != 7))
            report[SWEEPS], held = sweeps + 1, held + 1
            if window is not None:
                copy_point(w, GUESS + held, CURRENT)
            settled = largest * clip(largest / last if last > 0 else 1.0, 0.0, 1.0) <= again
            # Near the end of the last alpha, a new factor would come too late to repay its cost.
            worth = 0.25 if (k == count - 1) & (largest < 1e3 * again) else 1.0
            last, attempt = largest, True
        w.memo[RESUMING] = 0.0
        copy(numbers_at(points, coefs, k * width), w.coef, width)
    return count


@Threaded
def descend_targets(
    first: int, stop: int, slot: int, grams: Any, tables: Any, states: Any, factors: Any, members: Any, memos: Any,
    alphas: Any, xy: Any, totals: Any, tol: float, max_sweeps: int, coefs: Any, reports: Any,
) -> None:  # fmt: skip
    """One problem per target, with one Gram matrix for all or one each. `coefs` holds the starting points."""
    table, memo = tables[slot], memos[slot]
    for target in range(first, stop):
        gram = grams[target % len(grams)]
        for j in range(table.shape[1]):
            table[TARGET, j], table[COEF, j], table[IN_FACTOR, j] = xy[j, target], coefs[target, j], 0
            table[CURVATURE, j] = gram[j, j]
        for entry in range(memo.size):
            memo[entry] = 0
        memo[TOTAL], solved = totals[target], 0
        while not solved:
            solved = descend(
                gram, table, table, states[slot], factors[slot], members[slot], memo, alphas[target : target + 1],
                solved, tol * totals[target] if tol >= 0 else -1.0, max_sweeps, coefs[target:], reports[target:],
                WINDOW,
            )  # fmt: skip


@Threaded
def descend_lanes(
    first: int, stop: int, slot: int, store: Any, table: Any, points: Any, states: Any, factor: Any, members: Any,
    memos: Any, alphas: Any, solved: Any, tolerance: float, max_sweeps: int, coefs: Any, reports: Any,
) -> None:  # fmt: skip
    """A task solves for one alpha in each lane, on storage that needs no factor."""
    for task in range(first, stop):
        if not solved[task]:
            solved[task] = descend(
                store, table, points[task], states[task], factor, members, memos[task], alphas[task : task + 1], 0,
                tolerance, max_sweeps, coefs[task], reports[task], WINDOW,
            )  # fmt: skip

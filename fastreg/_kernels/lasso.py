"""Coordinate descent for RSS / 2 + alpha * sum(L1 |b| + L2 b^2 / 2) within bounds.

Sweeps find the signs. Extrapolation, or an exact solve once it costs no more than the sweeps so
far, does the rest.
"""

from __future__ import annotations

import math
from typing import Any

from numba import types

from .lasso_newton import newton_step
from .lasso_table import (
    COEF, CREDIT, CURVATURE, EARLIER, EARLIER_ALPHA, FACTOR_ALPHA, FACTOR_SIZE, HIGH, HISTORY, IN_FACTOR, L1, L2,
    LAST_ALPHA, LOW, RESUMING, SLOPE, TARGET, TOTAL, WINDOW, WORK, add_scaled, copy, move, residual_squares, slope,
    reset,
)  # fmt: skip
from .launch import Threaded
from .policy import by_type, helper, kernel

RELATIVE_GAP = 9e-7
_RELATIVE_VIOLATION = 5e-4
_UNPENALISED_VIOLATION = 1e-10
ROUNDING = 2e-15
_WORK_PER_CALL = 1e9

# Columns of `report`, with one row per alpha.
GAP, SWEEPS, CONVERGED = range(3)


@helper
def _refresh(store: Any, table: Any, state: Any) -> None:
    reset(store, state, table)
    for j in range(table.shape[1]):
        if table[COEF, j] != 0:
            move(store, state, j, table[COEF, j])


@helper
def _objective(store: Any, table: Any, state: Any, coef: Any, alpha: float, total: float) -> float:
    penalty = 0.0
    for j in range(coef.size):
        penalty += table[L1, j] * abs(coef[j]) + table[L2, j] * coef[j] * coef[j] / 2
    return residual_squares(store, state, coef, table, total) / 2 + alpha * penalty


@helper
def _sweep(
    store: Any, table: Any, state: Any, alpha: float, memo: Any, skip_factor: bool
) -> tuple[float, int]:
    """Minimises over each coefficient in turn, but for zeros that were far from moving.

    Returns the largest change of slope, relative to the L1 penalty, and how many signs changed.
    """
    largest, flips, work = 0.0, 0, 0.0
    for j in range(table.shape[1]):
        old, threshold = table[COEF, j], alpha * table[L1, j]
        if (old == 0 and abs(table[SLOPE, j]) < 0.9 * threshold) or (skip_factor and table[IN_FACTOR, j]):
            continue
        pull = slope(store, state, j) + table[CURVATURE, j] * old
        curvature = table[CURVATURE, j] + alpha * table[L2, j]
        new = math.copysign(abs(pull) - threshold, pull) / curvature if abs(pull) > threshold else 0.0
        new = min(max(new, table[LOW, j]), table[HIGH, j])
        if new != old:
            table[COEF, j] = new
            work += move(store, state, j, new - old)
            largest = max(largest, abs(new - old) * curvature / threshold if threshold > 0 else 0.0)
            flips += 0 if new * old > 0 else 1
    memo[WORK] += work + 4 * table.shape[1]
    return largest, flips


@helper
def _assess(
    store: Any, table: Any, state: Any, alpha: float, total: float, tolerance: float
) -> tuple[float, bool, float]:
    """The duality gap; whether to stop; and the relative change of slope at which to ask again.

    With a `tolerance`, stop when the gap is below it. With a negative one, stop when the gap is under
    1e-6 of the objective and every optimality condition holds to 0.05% of its penalty. Either way,
    stop when all that is violated is rounding.
    """
    coef, size, lasso, ridge = table[COEF], math.sqrt(total), 0.0, 0.0
    for j in range(coef.size):
        size += math.sqrt(table[CURVATURE, j]) * abs(coef[j])
        lasso += alpha * table[L1, j] * abs(coef[j])
        ridge += alpha * table[L2, j] * coef[j] * coef[j]
    shrink, stationary, exact, gap = 1.0, True, True, 0.0
    for j in range(coef.size):
        threshold, unit = alpha * table[L1, j], math.sqrt(table[CURVATURE, j]) * size
        table[SLOPE, j] = pull = slope(store, state, j) - alpha * table[L2, j] * coef[j]
        up = pull - (threshold if coef[j] >= 0 else -threshold) if coef[j] < table[HIGH, j] else 0.0
        down = -pull - (threshold if coef[j] <= 0 else -threshold) if coef[j] > table[LOW, j] else 0.0
        violation = max(up, down)
        if violation > ROUNDING * (unit + abs(pull)):
            exact = False
            if violation > (
                _RELATIVE_VIOLATION * threshold if threshold > 0 else _UNPENALISED_VIOLATION * unit
            ):
                stationary = False
            if threshold == 0:
                gap += violation * violation / (table[CURVATURE, j] + alpha * table[L2, j])
            elif abs(pull) > threshold and (up if pull > 0 else down) > 0:
                shrink = min(shrink, threshold / abs(pull))
    # The dual point is the residual times `shrink`, with the ridge term as further rows of X.
    squares = max(0.0, residual_squares(store, state, coef, table, total)) + ridge
    gap += (1 - shrink) * (1 - shrink) * squares / 2
    for j in range(coef.size):
        rest = min(max(0.0, table[LOW, j]), table[HIGH, j])
        gap += max(
            0.0,
            shrink * table[SLOPE, j] * (rest - coef[j]) + alpha * table[L1, j] * (abs(coef[j]) - abs(rest)),
        )
    goal = tolerance if tolerance >= 0 else RELATIVE_GAP * (squares / 2 + lasso - gap)
    done = exact or (gap <= goal and (stationary or tolerance >= 0))
    return gap, done, max(goal / lasso if lasso > 0 else 1.0, RELATIVE_GAP)


@helper
def _remember(table: Any, states: Any, target: int, source: int) -> None:
    copy(table[target], table[source], table.shape[1])
    copy(states[target - COEF], states[source - COEF], states.shape[1])


@helper
def _try_candidate(store: Any, table: Any, states: Any, alpha: float, total: float) -> None:
    """Takes row HISTORY, held to the current signs and the bounds, if it lowers the objective."""
    candidate, state = table[HISTORY], states[HISTORY - COEF]
    for j in range(candidate.size):
        allowed = candidate[j] if candidate[j] * table[COEF, j] > 0 or table[L1, j] == 0 else 0.0
        allowed = min(max(allowed, table[LOW, j]), table[HIGH, j])
        if allowed != candidate[j]:
            move(store, state, j, allowed - candidate[j])
            candidate[j] = allowed
    current = _objective(store, table, states[0], table[COEF], alpha, total)
    if _objective(store, table, state, candidate, alpha, total) < current:
        _remember(table, states, COEF, HISTORY)


@helper
def _mix(rows: Any, first: int, weights: Any) -> None:
    """Sets rows[first] to a weighted sum of the WINDOW rows after it."""
    for i in range(rows.shape[1]):
        total = 0.0
        for k in range(WINDOW):
            total += weights[k] * rows[first + 1 + k][i]
        rows[first][i] = total


@helper
def _extrapolate(table: Any, states: Any, memo: Any) -> None:
    """Anderson's method: puts in row HISTORY the mix of recent iterates whose steps best cancel."""
    system, weights = memo[RESUMING + 1 :], memo[RESUMING + 1 + WINDOW * WINDOW :]
    for a in range(WINDOW):
        weights[a] = 1.0
        for b in range(a, WINDOW):
            total = 0.0
            for j in range(table.shape[1]):
                steps = (table[HISTORY + a + 1, j] - table[HISTORY + a, j]) * (
                    table[HISTORY + b + 1, j] - table[HISTORY + b, j]
                )
                total += steps * table[CURVATURE, j]
            system[a * WINDOW + b] = system[b * WINDOW + a] = total * (1 + 1e-9 if a == b else 1.0)
    for a in range(WINDOW):
        for b in range(WINDOW):
            if b != a:
                ratio = system[b * WINDOW + a] / system[a * WINDOW + a]
                add_scaled(system[b * WINDOW :], -ratio, system[a * WINDOW :], WINDOW)
                weights[b] -= ratio * weights[a]
    total = 0.0
    for a in range(WINDOW):
        weights[a] /= system[a * WINDOW + a]
        total += weights[a]
    for a in range(WINDOW):
        weights[a] /= total
    _mix(table, HISTORY, weights)
    _mix(states, HISTORY - COEF, weights)


def _solve_exactly(
    store: Any, table: Any, states: Any, alpha: float, factor: Any, members: Any, memo: Any, flips: int
) -> bool:
    """Takes a Newton step if the storage allows one and it is worth its cost."""
    raise NotImplementedError("for kernels only")


@by_type(_solve_exactly)
def _solve_exactly_by_type(
    store: Any, table: Any, states: Any, alpha: Any, factor: Any, members: Any, memo: Any, flips: Any
) -> Any:
    def on_gram(
        store: Any, table: Any, states: Any, alpha: Any, factor: Any, members: Any, memo: Any, flips: Any
    ) -> Any:
        coef, width = table[COEF], table.shape[1]
        free, kept, ridge = 0.0, 0.0, 0.0
        for j in range(width):
            if coef[j] != 0 and table[LOW, j] < coef[j] < table[HIGH, j]:
                free += 1
                kept += table[IN_FACTOR, j]
                ridge += table[L2, j]
        stale = memo[FACTOR_SIZE] - kept
        restart = stale > free / 8 + 4 or (ridge > 0 and memo[FACTOR_ALPHA] != alpha)
        if restart:
            kept = stale = 0.0
        cost = (free * free * free - kept * kept * kept) / 6 + (stale + flips / 2) * free * free
        if free > len(members) or cost > memo[CREDIT] + 16 * free * width + 5e4:
            return False
        if restart:
            memo[FACTOR_SIZE] = 0
            for j in range(width):
                table[IN_FACTOR, j] = 0
        before = _objective(store, table, states[0], coef, alpha, memo[TOTAL])
        _remember(table, states, HISTORY, COEF)
        newton_step(store, table, states[0], alpha, factor, members, memo)
        _refresh(store, table, states[0])
        memo[CREDIT] = 0
        memo[WORK] += free * width
        if _objective(store, table, states[0], coef, alpha, memo[TOTAL]) <= before + 1e-10 * (
            before + memo[TOTAL]
        ):
            return True
        # The factor has lost too much to rounding; sweeps must earn the next attempt.
        _remember(table, states, COEF, HISTORY)
        memo[CREDIT] = -(cost + 64 * free * width + 1e5)
        return False

    if isinstance(store, types.Array):
        return on_gram
    return lambda store, table, states, alpha, factor, members, memo, flips: False


@helper
def _predict(store: Any, table: Any, states: Any, alpha: float, memo: Any) -> None:
    """The path is piecewise linear, so the last two solutions point to the next."""
    reach = (alpha - memo[LAST_ALPHA]) / (memo[LAST_ALPHA] - memo[EARLIER_ALPHA])
    for rows, now in ((table, COEF), (states, 0)):
        current, earlier, guess = rows[now], rows[now + EARLIER - COEF], rows[now + HISTORY - COEF]
        for i in range(current.size):
            guess[i] = current[i] + reach * (current[i] - earlier[i])
            earlier[i] = current[i]
    if memo[EARLIER_ALPHA] > memo[LAST_ALPHA] > alpha and not memo[FACTOR_SIZE]:
        _try_candidate(store, table, states, alpha, memo[TOTAL])
    memo[EARLIER_ALPHA], memo[LAST_ALPHA] = memo[LAST_ALPHA], alpha


@kernel
def descend(
    store: Any, table: Any, states: Any, factor: Any, members: Any, memo: Any, alphas: Any, first: int,
    tolerance: float, max_sweeps: int, coefs: Any, report: Any,
) -> int:  # fmt: skip
    """Solves for alphas[first:], each from the last, and returns how far it got in bounded work."""
    state = states[0]
    memo[WORK] = 0
    _refresh(store, table, state)
    for k in range(first, alphas.size):
        alpha = alphas[k]
        if not memo[RESUMING]:
            _predict(store, table, states, alpha, memo)
        flips, held, settled, last, again = 0, 0, True, 0.0, 0.0
        # An exact solve comes first where a factor is at hand, and after every sweep that pays for it.
        attempt = memo[FACTOR_SIZE] > 0
        while True:
            exact = attempt and _solve_exactly(store, table, states, alpha, factor, members, memo, flips)
            if exact or held == 0:
                held = 0
            elif held > WINDOW:
                _extrapolate(table, states, memo)
                _try_candidate(store, table, states, alpha, memo[TOTAL])
                held = 0
            out_of_sweeps = report[k, SWEEPS] >= max_sweeps
            if settled or exact or out_of_sweeps or report[k, SWEEPS] % (2 * WINDOW) == 0:
                report[k, GAP], done, again = _assess(store, table, state, alpha, memo[TOTAL], tolerance)
                if done or out_of_sweeps:
                    report[k, CONVERGED] = done
                    break
            if memo[WORK] > _WORK_PER_CALL:
                memo[RESUMING] = 1
                return k
            if held == 0:
                _remember(table, states, HISTORY, COEF)
                held = 1
            work = memo[WORK]
            largest, flips = _sweep(store, table, state, alpha, memo, exact and report[k, SWEEPS] % 8 != 7)
            memo[CREDIT] += memo[WORK] - work
            report[k, SWEEPS] += 1
            _remember(table, states, HISTORY + held, COEF)
            settled = largest * min(1.0, largest / last if last > 0 else 1.0) <= again
            held, last, attempt = held + 1, largest, True
        memo[RESUMING] = 0
        copy(coefs[k], table[COEF], table.shape[1])
    return alphas.size


@Threaded
def descend_targets(
    first: int, stop: int, slot: int, gram: Any, tables: Any, states: Any, factors: Any, members: Any, memos: Any,
    alphas: Any, xy: Any, totals: Any, tol: float, max_sweeps: int, coefs: Any, reports: Any,
) -> None:  # fmt: skip
    """One alpha for many targets that share a Gram matrix. `coefs` holds the starting points."""
    table, memo = tables[slot], memos[slot]
    for target in range(first, stop):
        for j in range(table.shape[1]):
            table[TARGET, j], table[COEF, j], table[IN_FACTOR, j] = xy[j, target], coefs[target, j], 0
        for entry in range(memo.size):
            memo[entry] = 0
        memo[TOTAL], solved = totals[target], 0
        while not solved:
            solved = descend(
                gram, table, states[slot], factors[slot], members[slot], memo, alphas, solved,
                tol * totals[target] if tol >= 0 else -1.0, max_sweeps, coefs[target:], reports[target:],
            )  # fmt: skip

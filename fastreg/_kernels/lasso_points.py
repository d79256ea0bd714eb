"""Whole points of coordinate descent: their objective, and guesses at a better one."""

from __future__ import annotations

from typing import Any

from .lanes import anywhere, choose, clip, highest
from .lasso_table import (
    COEF,
    EARLIER,
    EARLIER_ALPHA,
    FACTOR_SIZE,
    HISTORY,
    LAST_ALPHA,
    WINDOW,
    Work,
    anchor,
    anchor_state,
    move,
    residual_squares,
)  # fmt: skip
from .pointers import add_scaled, at, copy
from .policy import helper

# Points, counted from the current one. GUESS also starts the history of recent sweeps.
CURRENT, BEFORE, GUESS = 0, EARLIER - COEF, HISTORY - COEF


@helper
def refresh(store: Any, w: Work, point: int) -> None:
    """Computes the state of a point anew from its coefficients."""
    coef, state, origin = at(w.coef, point * w.width), at(w.state, point * w.length), anchor_state(store, w)
    for i in range(w.length):
        state[i] = origin[i]
    for j in range(w.width):
        if anywhere(coef[j] != anchor(store, j)):
            move(store, state, w.length, j, coef[j] - anchor(store, j))


@helper
def objective(store: Any, w: Work, point: int, alpha: float) -> float:
    coef, penalty = at(w.coef, point * w.width), 0.0
    for j in range(w.width):
        penalty += w.l1[j] * abs(coef[j]) + 0.5 * w.l2[j] * coef[j] * coef[j]
    return 0.5 * residual_squares(store, w, coef, at(w.state, point * w.length)) + alpha * penalty


@helper
def copy_point(w: Work, target: int, source: int) -> None:
    copy(at(w.coef, target * w.width), at(w.coef, source * w.width), w.width)
    copy(at(w.state, target * w.length), at(w.state, source * w.length), w.length * w.tracked)


@helper
def _take_guess(rows: Any, length: int, better: Any) -> None:
    for i in range(length if anywhere(better) and anywhere(~better) else 0):
        rows[i] = choose(better, rows[GUESS * length + i], rows[i])
    copy(rows, at(rows, GUESS * length), 0 if anywhere(~better) else length)


@helper
def _try_guess(store: Any, w: Work, alpha: float, has_state: bool) -> None:
    """Takes the guess, held to the current signs and the bounds, if it lowers the objective."""
    guess = at(w.coef, GUESS * w.width)
    for j in range(w.width):
        allowed = clip(
            choose((guess[j] * w.coef[j] > 0) | (w.l1[j] == 0), guess[j], 0.0), w.low[j], w.high[j]
        )
        if has_state & anywhere(allowed != guess[j]):
            move(store, at(w.state, GUESS * w.length), w.length, j, allowed - guess[j])
        guess[j] = allowed
    if not has_state:
        refresh(store, w, GUESS)
    better = objective(store, w, GUESS, alpha) < objective(store, w, CURRENT, alpha)
    _take_guess(w.coef, w.width, better)
    _take_guess(w.state, w.length, better)


@helper
def _mix(rows: Any, length: int, weights: Any, total: float) -> None:
    for i in range(length):
        mixed = 0.0
        for k in range(WINDOW):
            mixed += weights[k] * rows[(k + 1) * length + i]
        rows[i] = mixed / total


@helper
def extrapolate(store: Any, w: Work, alpha: float) -> None:
    """Anderson's method: tries the mix of the recent iterates whose steps best cancel."""
    system, weights, width = w.scratch, at(w.scratch, WINDOW * WINDOW), w.width
    for a in range(WINDOW):
        weights[a], first = 1.0, at(w.coef, (GUESS + a) * width)
        for b in range(a, WINDOW):
            total, second = 0.0, at(w.coef, (GUESS + b) * width)
            for j in range(width):
                total += (first[width + j] - first[j]) * (second[width + j] - second[j]) * w.curvature[j]
            system[a * WINDOW + b] = system[b * WINDOW + a] = total
        system[a * WINDOW + a] *= 1 + 1e-9
    for a in range(WINDOW):
        for b in range(WINDOW):
            ratio = 0.0 if b == a else system[b * WINDOW + a] / system[a * WINDOW + a]
            add_scaled(at(system, b * WINDOW), -ratio, at(system, a * WINDOW), WINDOW)
            weights[b] -= ratio * weights[a]
    total = 0.0
    for a in range(WINDOW):
        weights[a] /= system[a * WINDOW + a]
        total += weights[a]
    _mix(at(w.coef, GUESS * width), width, weights, total)
    _mix(at(w.state, GUESS * w.length), w.length * w.tracked, weights, total)
    _try_guess(store, w, alpha, w.tracked)


@helper
def predict(store: Any, w: Work, alpha: float) -> None:
    """The path is piecewise linear, so the last two solutions point to the next."""
    last, earlier, coef = w.memo[LAST_ALPHA], w.memo[EARLIER_ALPHA], w.coef
    reach = (alpha - last) / (last - earlier)
    for j in range(w.width):
        coef[GUESS * w.width + j] = coef[j] + reach * (coef[j] - coef[BEFORE * w.width + j])
        coef[BEFORE * w.width + j] = coef[j]
    if (earlier > last) & (last > highest(alpha)) & (w.memo[FACTOR_SIZE] == 0):
        _try_guess(store, w, alpha, False)
    w.memo[EARLIER_ALPHA], w.memo[LAST_ALPHA] = last, highest(alpha)

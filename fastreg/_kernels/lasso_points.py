"""Whole points of coordinate descent: their objective, and guesses at a better one."""

from __future__ import annotations

from typing import Any

from .lasso_table import (
    COEF,
    EARLIER,
    EARLIER_ALPHA,
    FACTOR_SIZE,
    HISTORY,
    LAST_ALPHA,
    SCRATCH,
    WINDOW,
    Work,
    move,
    reset,
    residual_squares,
)  # fmt: skip
from .pointers import add_scaled, at, clip, copy
from .policy import helper

# Points, counted from the current one. GUESS also starts the history of recent sweeps.
CURRENT, BEFORE, GUESS = 0, EARLIER - COEF, HISTORY - COEF


@helper
def refresh(store: Any, w: Work) -> None:
    """Computes the state anew from the coefficients."""
    reset(store, w)
    for j in range(w.width):
        if w.coef[j] != 0:
            move(store, w.state, w.length, j, w.coef[j])


@helper
def objective(store: Any, w: Work, point: int, alpha: float) -> float:
    coef, penalty = at(w.coef, point * w.width), 0.0
    for j in range(w.width):
        penalty += w.l1[j] * abs(coef[j]) + 0.5 * w.l2[j] * coef[j] * coef[j]
    return 0.5 * residual_squares(store, w, coef, at(w.state, point * w.length)) + alpha * penalty


@helper
def copy_point(w: Work, target: int, source: int) -> None:
    copy(at(w.coef, target * w.width), at(w.coef, source * w.width), w.width)
    copy(at(w.state, target * w.length), at(w.state, source * w.length), w.length)


@helper
def _try_guess(store: Any, w: Work, alpha: float) -> None:
    """Takes the guess, held to the current signs and the bounds, if it lowers the objective."""
    guess = at(w.coef, GUESS * w.width)
    for j in range(w.width):
        allowed = clip(guess[j] if guess[j] * w.coef[j] > 0 or w.l1[j] == 0 else 0.0, w.low[j], w.high[j])
        if allowed != guess[j]:
            move(store, at(w.state, GUESS * w.length), w.length, j, allowed - guess[j])
            guess[j] = allowed
    if objective(store, w, GUESS, alpha) < objective(store, w, CURRENT, alpha):
        copy_point(w, CURRENT, GUESS)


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
    system, weights, width = at(w.memo, SCRATCH), at(w.memo, SCRATCH + WINDOW * WINDOW), w.width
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
    _mix(at(w.state, GUESS * w.length), w.length, weights, total)
    _try_guess(store, w, alpha)


@helper
def _extend_line(rows: Any, length: int, reach: float) -> None:
    for i in range(length):
        rows[GUESS * length + i] = rows[i] + reach * (rows[i] - rows[BEFORE * length + i])
        rows[BEFORE * length + i] = rows[i]


@helper
def predict(store: Any, w: Work, alpha: float) -> None:
    """The path is piecewise linear, so the last two solutions point to the next."""
    last, earlier = w.memo[LAST_ALPHA], w.memo[EARLIER_ALPHA]
    _extend_line(w.coef, w.width, (alpha - last) / (last - earlier))
    _extend_line(w.state, w.length, (alpha - last) / (last - earlier))
    if earlier > last > alpha and w.memo[FACTOR_SIZE] == 0:
        _try_guess(store, w, alpha)
    w.memo[EARLIER_ALPHA], w.memo[LAST_ALPHA] = last, alpha

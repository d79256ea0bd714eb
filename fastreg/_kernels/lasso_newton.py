"""Exact solves on the support, through a Cholesky factor that follows columns in and out.

The factor is upper triangular, over the columns in `members`. A trace of ridge keeps it definite:
along a dependency the step is then huge, and stops where the first coefficient reaches 0.
"""

from __future__ import annotations

import math
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .lanes import clip, larger
from .lasso_points import CURRENT, GUESS, copy_point, objective, refresh
from .lasso_table import (
    COEF,
    CREDIT,
    FACTOR_ALPHA,
    FACTOR_SIZE,
    GRAM,
    PULL,
    STEP,
    TOTAL,
    WORK,
    DenseColumns,
    SparseColumns,
    Work,
)  # fmt: skip
from .pointers import add_scaled, at, copy, dot
from .policy import by_type, helper
from .simd import LANES, Code, Pointer, Value, emitted

_RIDGE = 1e-13
_MOST_WORK = 2e9
_BATCH = 3 * LANES  # new columns that share one read of the factor
FACTOR_MARGIN = _BATCH + 4  # spare rows and columns


class Factor(NamedTuple):
    rows: Any
    pitch: int
    members: Any
    room: int


@helper
def _is_free(w: Work, j: int) -> bool:
    return (w.coef[j] != 0) & (w.low[j] < w.coef[j]) & (w.coef[j] < w.high[j])


@helper
def _remove(w: Work, f: Factor, size: int, position: int) -> None:
    """Deletes a column, and rotates the rows below it back into a triangle."""
    pull, after = at(w.coef, (PULL - COEF) * w.width + position), size - 1 - position
    w.in_factor[f.members[position]] = 0.0
    copy(at(f.members, position), at(f.members, position + 1), after)
    copy(pull, at(pull, 1), after)
    for i in range(size):
        start = position if i <= position else i - 1
        copy(at(f.rows, i * f.pitch + start), at(f.rows, i * f.pitch + start + 1), size - 1 - start)
    for i in range(position, size - 1):
        upper, lower = at(f.rows, i * f.pitch + i), at(f.rows, (i + 1) * f.pitch + i)
        length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cosine, sine = upper[0] / length, lower[0] / length
        for k in range(size - 1 - i):
            upper[k], lower[k] = cosine * upper[k] + sine * lower[k], cosine * lower[k] - sine * upper[k]


@emitted
def _copy_columns(
    code: Code,
    rows: Pointer,
    pitch: Value,
    gram: Pointer,
    length: Value,
    members: Pointer,
    start: Value,
    stop: Value,
) -> None:
    """Copies columns start..stop of the members' Gram matrix. Repeats of the first fill up the last vector."""
    with code.loop(start, stop, LANES) as j:
        sources = [gram + members[((j + k) < stop).choose(j + k, start)] * length for k in range(LANES)]
        with code.loop(0, stop, as_written=True) as i:
            (rows + i * pitch + j).store(code.vector([source[members[i]] for source in sources]))


@emitted
def _subtract_above(code: Code, rows: Pointer, pitch: Value, top: Value, start: Value, width: Value) -> None:
    """Takes from `width` columns of the four rows from `top` on what the rows above them explain."""
    for vectors in code.cases(width, range(LANES, _BATCH + 1, LANES)):
        places = [[rows + (top + i) * pitch + start + j for j in range(0, vectors, LANES)] for i in range(4)]
        sums = [[code.variable(place.load(LANES)) for place in row] for row in places]
        with code.loop(0, top, as_written=True) as k:
            above = rows + k * pitch
            right = [(above + start + j).load(LANES) for j in range(0, vectors, LANES)]
            for i, row in enumerate(sums):
                for total, values in zip(row, right, strict=True):
                    total.store(total.load(LANES) - values * above[top + i])
        for place, total in zip(chain(*places), chain(*sums), strict=True):
            place.store(total.load(LANES))


@emitted
def _finish_row(
    code: Code, rows: Pointer, pitch: Value, top: Value, i: Value, start: Value, width: Value
) -> None:
    """The same for row i and the rows from `top` to it."""
    with (
        code.loop(start, start + width, LANES, as_written=True) as j,
        code.loop(top, i, as_written=True) as k,
    ):
        place, above = rows + i * pitch + j, rows + k * pitch
        place.store(place.load(LANES) - (above + j).load(LANES) * above[i])


@emitted
def _scale(code: Code, values: Pointer, width: Value, factor: Value) -> None:
    with code.loop(0, width, LANES, as_written=True) as j:
        (values + j).store((values + j).load(LANES) * factor)


@helper
def _append(gram: Any, w: Work, f: Factor, start: int, stop: int) -> None:
    """Completes the columns of the factor for members start..stop."""
    width = (stop - start + LANES - 1) & -LANES
    _copy_columns(f.rows, f.pitch, gram, gram.shape[1], f.members, start, stop)
    for i in range(stop):
        row, j = at(f.rows, i * f.pitch), f.members[i]
        if i & 3 == 0:
            _subtract_above(f.rows, f.pitch, i, start, width)
        _finish_row(f.rows, f.pitch, i & -4, i, start, width)
        pivot = row[i]
        if i >= start:
            pivot = math.sqrt(larger(pivot, 0.0) + w.memo[FACTOR_ALPHA] * w.l2[j] + _RIDGE * w.curvature[j])
        _scale(at(row, start), width, 1 / pivot)
        row[i] = pivot


@helper
def _step(w: Work, f: Factor, size: int) -> int:
    """Moves toward the optimum for these signs. Returns the member that hit 0 or a bound first, or -1."""
    pull, step = at(w.coef, (PULL - COEF) * w.width), at(w.coef, (STEP - COEF) * w.width)
    copy(step, pull, size)
    for i in range(size):
        step[i] /= f.rows[i * f.pitch + i]
        add_scaled(at(step, i + 1), -step[i], at(f.rows, i * f.pitch + i + 1), size - 1 - i)
    reach, blocker, wall = 1.0, -1, 0.0
    for back in range(size):
        i = size - 1 - back
        row, j = at(f.rows, i * f.pitch + i), f.members[i]
        step[i] = change = (step[i] - dot(at(row, 1), at(step, i + 1), back)) / row[0]
        limit = w.high[j] if change > 0 else w.low[j]
        if (w.l1[j] > 0) & (limit * w.coef[j] < 0):
            limit = 0.0
        if abs(limit - w.coef[j]) < reach * abs(change):
            reach, blocker, wall = abs((limit - w.coef[j]) / change), i, limit
    for i in range(size):
        j = f.members[i]
        w.coef[j] = wall if i == blocker else clip(w.coef[j] + reach * step[i], w.low[j], w.high[j])
        pull[i] *= 1 - reach
    return blocker


@helper
def _newton(gram: Any, w: Work, f: Factor, alpha: float, stretch: float) -> None:
    """Brings the factor up to date, and steps until no coefficient blocks the way."""
    size = old = np.int64(w.memo[FACTOR_SIZE])
    for back in range(old):
        if not _is_free(w, f.members[old - 1 - back]):
            _remove(w, f, size, old - 1 - back)
            size -= 1
    old = start = size
    for j in range(w.width):
        if _is_free(w, j) & (w.in_factor[j] == 0):
            f.members[size], w.in_factor[j], size = j, 1.0, size + 1
        if (size - start == _BATCH) | ((j == w.width - 1) & (size > start)):
            _append(gram, w, f, start, size)
            start = size
    pull, work = at(w.coef, (PULL - COEF) * w.width), 0.1 * (size - old) * size * size
    for i in range(size):
        j = f.members[i]
        pull[i] = stretch * (w.state[j] - alpha * (w.l2[j] * w.coef[j] + math.copysign(w.l1[j], w.coef[j])))
    while True:
        blocker, work = _step(w, f, size), work + 2.0 * size * size
        if (blocker < 0) | (work > _MOST_WORK):
            break
        _remove(w, f, size, blocker)
        size -= 1
    w.memo[FACTOR_SIZE] = size
    w.memo[WORK] += work + size * w.width


def _solve_on_gram(store: Any, w: Work, f: Factor, alpha: float, flips: float, worth: float) -> bool:
    free = kept = ridge = 0.0
    for j in range(w.width):
        if _is_free(w, j):
            free, kept, ridge = free + 1, kept + w.in_factor[j], ridge + w.l2[j]
    stale = w.memo[FACTOR_SIZE] - kept
    # A large factor made at a somewhat larger alpha is kept: its steps fall short by less than `ratio`.
    ratio = alpha / w.memo[FACTOR_ALPHA] if (ridge > 0) & (w.memo[FACTOR_ALPHA] != alpha) else 1.0
    restart = (stale > 0.125 * free + 4) | (kept == 0) | (not 1 - min(0.35, free / 2000) <= ratio <= 1)
    if restart:
        kept, stale, ratio = 0.0, 0.0, 1.0
    cost = (free * free * free - kept * kept * kept) / 12 + (stale + 2 * flips) * free * free
    if (free > f.room) | (
        cost > w.memo[CREDIT] * (worth if w.memo[CREDIT] > 0 else 1.0) + 16 * free * w.width + 5e4
    ):
        return False
    if restart:
        w.memo[FACTOR_SIZE], w.memo[FACTOR_ALPHA] = 0.0, alpha
        for j in range(w.width):
            w.in_factor[j] = 0.0
    before = objective(store, w, CURRENT, alpha)
    copy_point(w, GUESS, CURRENT)
    _newton(store, w, f, alpha, 2 / (1 + ratio))
    refresh(store, w, CURRENT)
    w.memo[CREDIT] = 0.0
    if objective(store, w, CURRENT, alpha) <= before + 1e-10 * (before + w.memo[TOTAL]):
        return True
    # The factor has lost too much to rounding; sweeps must earn the next attempt.
    copy_point(w, CURRENT, GUESS)
    w.memo[CREDIT] = -(cost + 64 * free * w.width + 1e5)
    return False


@by_type
def solve_exactly() -> dict:
    """solve_exactly(store, w, factor, alpha, flips, worth): takes a Newton step, on a Gram matrix only,
    if it costs less than the work of the sweeps since the last, times `worth`.
    """
    never = dict.fromkeys((DenseColumns, SparseColumns), lambda store, w, f, alpha, flips, worth: False)
    return never | {GRAM: _solve_on_gram}

"""Exact solves on the support, through a Cholesky factor that follows columns in and out.

The factor is upper triangular, over the columns in `members`. A trace of ridge keeps it definite:
along a dependency the step is then huge, and stops where the first coefficient reaches 0.
"""

from __future__ import annotations

import math
from typing import Any

from .lasso_table import (
    COEF, CURVATURE, FACTOR_ALPHA, FACTOR_SIZE, HIGH, IN_FACTOR, L1, L2, LOW, PULL, STEP, WORK, add_scaled, dot,
)  # fmt: skip
from .policy import helper

_RIDGE = 1e-13
_MOST_WORK = 2e9


@helper
def _remove(factor: Any, members: Any, pull: Any, size: int, position: int) -> None:
    """Deletes a column, and rotates the rows below it back into a triangle."""
    for i in range(size):
        start = max(position, i - 1)
        target, source = factor[i, start:], factor[i, start + 1 :]
        for k in range(size - 1 - start):
            target[k] = source[k]
    for i in range(position, size - 1):
        members[i], pull[i] = members[i + 1], pull[i + 1]
        upper, lower = factor[i, i:], factor[i + 1, i:]
        length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cosine, sine = upper[0] / length, lower[0] / length
        for k in range(size - 1 - i):
            upper[k], lower[k] = cosine * upper[k] + sine * lower[k], cosine * lower[k] - sine * upper[k]


@helper
def _append(gram: Any, table: Any, alpha: float, factor: Any, members: Any, old: int, size: int) -> None:
    """Completes the factor for members[old:size], whose rows serve as scratch until their turn."""
    for start in range(old, size, 16):
        stop = min(size, start + 16)
        for new in range(start, stop):
            for i in range(stop):
                factor[new, i] = gram[members[new], members[i]]
        for i in range(stop):
            if i >= start:
                curvature = table[CURVATURE, members[i]]
                rest = max(factor[i, i], 0.0) + alpha * table[L2, members[i]] + _RIDGE * curvature
                factor[i, i] = math.sqrt(rest)
            for new in range(max(start, i + 1), stop):
                factor[i, new] = factor[new, i] / factor[i, i]
            for new in range(max(start, i + 1), stop):
                add_scaled(factor[new, i + 1 :], -factor[i, new], factor[i, i + 1 :], new - i)


@helper
def newton_step(
    gram: Any, table: Any, state: Any, alpha: float, factor: Any, members: Any, memo: Any
) -> None:
    """Moves the coefficients to the optimum for their signs, dropping those that reach 0 or a bound.

    It leaves the state stale.
    """
    coef, pull, step, size = table[COEF], table[PULL], table[STEP], int(memo[FACTOR_SIZE])
    for position in range(size - 1, -1, -1):
        j = members[position]
        if not (coef[j] != 0 and table[LOW, j] < coef[j] < table[HIGH, j]):
            _remove(factor, members, pull, size, position)
            table[IN_FACTOR, j], size = 0, size - 1
    old = size
    for j in range(coef.size):
        if coef[j] != 0 and table[LOW, j] < coef[j] < table[HIGH, j] and not table[IN_FACTOR, j]:
            members[size], table[IN_FACTOR, j], size = j, 1, size + 1
    _append(gram, table, alpha, factor, members, old, size)
    for i in range(size):
        j = members[i]
        pull[i] = state[j] - alpha * (table[L2, j] * coef[j] + math.copysign(table[L1, j], coef[j]))
    work, blocker = 0.0, 0
    while blocker >= 0 and work < _MOST_WORK:
        for i in range(size):
            step[i] = pull[i]
        for i in range(size):
            step[i] /= factor[i, i]
            add_scaled(step[i + 1 :], -step[i], factor[i, i + 1 :], size - 1 - i)
        reach, blocker, wall = 1.0, -1, 0.0
        for i in range(size - 1, -1, -1):
            step[i] = (step[i] - dot(factor[i, i + 1 :], step[i + 1 :], size - 1 - i)) / factor[i, i]
            j = members[i]
            limit = table[HIGH, j] if step[i] > 0 else table[LOW, j]
            if table[L1, j] > 0 and (step[i] > 0) != (coef[j] > 0) and (limit > 0) == (step[i] > 0):
                limit = 0.0
            if abs(limit - coef[j]) < reach * abs(step[i]):
                reach, blocker, wall = abs((limit - coef[j]) / step[i]), i, limit
        for i in range(size):
            j = members[i]
            coef[j] = min(max(coef[j] + reach * step[i], table[LOW, j]), table[HIGH, j])
            pull[i] *= 1 - reach
        if blocker >= 0:
            coef[members[blocker]], table[IN_FACTOR, members[blocker]] = wall, 0
            _remove(factor, members, pull, size, blocker)
            size -= 1
        work += 2.0 * size * size
    memo[FACTOR_SIZE], memo[FACTOR_ALPHA] = size, alpha
    memo[WORK] += work + (size - old) * size * size / 4

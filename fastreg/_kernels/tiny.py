"""Whole steps of a fit on a few columns, where each call to numpy would cost more than its arithmetic.

`table` has a row for each column of [X Y]. `sums` has the rows MEAN and MEAN_ERROR, then the cross-products.
"""

from __future__ import annotations

import math
from typing import Any

from .pointers import add_scaled, at, dot
from .policy import kernel
from .simd import Code, Value, emitted

MEAN, MEAN_ERROR, CROSS = range(3)


@emitted
def _left_over(code: Code, large: Value, small: Value) -> Value:
    """The rounding error of their sum, which a kernel's own arithmetic would simplify to 0."""
    return small - ((large + small) - large)


@kernel
def moments(table: Any, roots: Any, weight: float, sums: Any) -> bool:
    """Centres and weighs the table in place. Returns whether every column is finite, varies and is in range."""
    (size, n), out, root, usual = table.shape, at(sums, 0), at(roots, 0), True
    weighted = roots.size > 0
    for j in range(size):
        row, mean, error = at(table, j * n), 0.0, 0.0
        for _ in range(2):  # the second turn finds what the first mean lost to rounding
            mean, error = error, 0.0
            for i in range(n):
                error += row[i] * root[i] * root[i] if weighted else row[i]
            error /= weight
            for i in range(n):
                row[i] -= error
        for i in range(roots.size):
            row[i] *= root[i]
        out[MEAN * size + j] = mean + error
        out[MEAN_ERROR * size + j] = _left_over(mean, error)
        for k in range(j + 1):
            out[(CROSS + j) * size + k] = out[(CROSS + k) * size + j] = cross = dot(row, at(table, k * n), n)
        usual &= (cross > 1e-200 + 1e-24 * weight * mean * mean) & (cross < 1e200)
    return usual


@kernel
def least_squares(sums: Any, weight: float, intercept: bool, out: Any) -> tuple[float, float]:
    """For one target. Returns the residual sum of squares, and a bound on the condition number.

    With s = p + 1, out[:s] gets A with A A' the inverse Gram matrix of [1 X], out[s] the parameters, and
    out[s + 1] the diagonal of A A'. Then come the scale that equilibrates the centred Gram matrix, and its
    lower Cholesky factor. The intercept is first throughout, and is left out by ignoring its row and column.
    """
    size = sums.shape[1]
    p, mean, cross = size - 1, at(sums, MEAN * size), at(sums, CROSS * size)
    inverse, params, variances = at(out, size + 1), at(out, size * size), at(out, (size + 1) * size)
    scale, lower = at(out, (size + 2) * size), at(out, (size + 3) * size)
    rss, condition, lift = cross[p * size + p], 0.0, 0.0 if intercept else weight
    for j in range(p):
        scale[j] = 1 / math.sqrt(cross[j * size + j] + lift * mean[j] * mean[j])
        row = at(lower, j * size)
        for k in range(j + 1):
            rest = (cross[j * size + k] + lift * mean[j] * mean[k]) * scale[j] * scale[k]
            rest -= dot(row, at(lower, k * size), k)
            row[k] = rest / lower[k * size + k] if k < j else math.sqrt(rest)
    rss += lift * mean[p] * mean[p]
    for j in range(p):
        row = at(inverse, j * size)
        row[j] = scale[j] / lower[j * size + j]
        for k in range(j + 1, p):
            row[k] = -dot(at(row, j), at(lower, k * size + j), k - j) / lower[k * size + k]
        variances[1 + j] = dot(row, row, p)
        condition += variances[1 + j] / (scale[j] * scale[j])
        add_scaled(at(out, 1), -mean[j], row, p)
        add_scaled(at(lower, p * size), cross[p * size + j] + lift * mean[p] * mean[j], row, p)
    effects, first = at(lower, p * size), at(out, 0)
    for j in range(p):
        params[1 + j] = dot(at(inverse, j * size), effects, p)
    first[0], params[0] = 1 / math.sqrt(weight), mean[p] - dot(mean, at(params, 1), p)
    variances[0] = dot(first, first, size)
    return rss - dot(effects, effects, p), condition


@kernel
def sandwich(table: Any, roots: Any, solved: Any, halves: int, exact: float, scores: Any, out: Any) -> None:
    """The cross-products of the whitened scores, from `solved`, the `out` of a fit with an intercept.

    Each residual is divided `halves` times by the root of 1 - leverage; it is 0 where that is below `exact`.
    """
    size, n = table.shape
    residual, free = at(scores, size * n), at(scores, (size + 1) * n)
    for i in range(n):
        first = solved[0, 0] * at(roots, 0)[i] if roots.size else solved[0, 0]
        at(scores, 0)[i], residual[i], free[i] = first, at(table, (size - 1) * n)[i], 1 - first * first
    for j in range(1, size):
        row = at(scores, j * n)
        add_scaled(residual, -solved[size, j], at(table, (j - 1) * n), n)
        for i in range(n):
            row[i] = 0.0
        for k in range(j):
            add_scaled(row, solved[k + 1, j], at(table, k * n), n)
        for i in range(n):
            free[i] -= row[i] * row[i]
    for i in range(n if halves else 0):
        residual[i] = (
            residual[i] / (free[i] if halves == 2 else math.sqrt(free[i])) if free[i] > exact else 0.0
        )
    for j in range(size):
        row = at(scores, j * n)
        for i in range(n):
            row[i] *= residual[i]
        for k in range(j + 1):
            out[j, k] = out[k, j] = dot(row, at(scores, k * n), n)

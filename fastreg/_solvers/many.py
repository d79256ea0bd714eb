"""Drives the kernels that fit many small regressions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._data.problem import Problem
from .._kernels import rolling, small_fits
from .._kernels.grouping import place_rows
from .._kernels.lasso import CONVERGED
from .._kernels.lasso_table import HIGH, L1, LOW
from .._kernels.launch import PARALLEL_WORK, thread_count
from .._kernels.operand import NO_INDEX, NO_VALUES, Operand, View, round_up
from .._kernels.sheets import WIDTH
from .._kernels.small_fits import (
    NOBS,
    NOT_CONVERGED,
    NOT_FINITE,
    OK,
    RETRY,
    RSS,
    TOO_FEW_ROWS,
    TSS,
    Model,
    Source,
)
from .choose import design_for
from .factor import cholesky, inverse_root
from .moments import EPS
from .resources import require_memory
from .subproblem import COLUMN_FACTS, Stopping, solve_targets

_CHUNK = 2**14


def _layers(array: Array) -> tuple[Operand, int]:
    return View(array[0]).operand, array.strides[0] if len(array) > 1 else 0


_NO_WEIGHTS = _layers(np.empty((1, 0, 1)))


class Stack(NamedTuple):
    """Arrays with a leading axis of problems; it has length 1 where they share."""

    X: Array  # (problems, n, p)
    y: Array  # (problems, n)
    weights: Array | None
    order: Array = NO_INDEX

    def source(self) -> Source:
        (x, x_skip), (y, y_skip) = _layers(self.X), _layers(self.y[..., None])
        weights, weights_skip = _NO_WEIGHTS if self.weights is None else _layers(self.weights[..., None])
        return Source(x, y, weights, x_skip, y_skip, weights_skip, self.order)


class Results(NamedTuple):
    table: (
        Array  # per fit: the intercept and the slopes, their diagonal of the inverse of X'WX, RSS, TSS, NOBS
    )
    status: Array


def _blank(count: int, p: int) -> Results:
    require_memory(count * (2 * p + 5) + 2 * WIDTH * 4 * p * p, f"Fitting {count} regressions on {p} columns")
    return Results(np.empty((count, 2 * p + 5)), np.full(count, RETRY, np.int8))


def model_for(X: Array, intercept: bool, ridge: float, min_rows: int, origin: Array | None) -> Model:
    """As in statsmodels, a constant column makes R² centred even with no intercept."""
    first = X[0, : min(X.shape[1], 8)]
    suspects = () if intercept else np.flatnonzero(~(np.fmin.reduce(first) < np.fmax.reduce(first)))
    ends = ((np.fmin.reduce(X[..., j], None), np.fmax.reduce(X[..., j], None)) for j in suspects)
    origins = np.zeros(X.shape[2] + 2)
    origins[1:-1] = 0 if origin is None else origin
    return Model(
        intercept, intercept or any(low == high != 0 for low, high in ends), ridge, min_rows, origins, False
    )


def sort_rows(codes: Array, sizes: Array) -> tuple[Array, Array]:
    """The rows in order of group, and where each group starts."""
    starts = np.concatenate([[0], np.cumsum(sizes)])
    if (codes[:-1] <= codes[1:]).all():
        return NO_INDEX, starts
    order = np.empty(len(codes), np.int64)
    place_rows(codes, starts.copy(), order)
    return order, starts


def _run(stack: Stack, problems: Array, starts: Array, model: Model, doubled: bool, results: Results) -> None:
    _, n, p = stack.X.shape
    costs = np.cumsum(starts[problems + 1] - starts[problems] + (p + WIDTH)) if len(starts) else None
    rows = len(problems) * (n + p + WIDTH) if costs is None else costs[-1]
    work = float(rows) * (p + 2) * (p + 12) * (8 if doubled else 1)
    pieces, threads = 1 if work < PARALLEL_WORK else max(16, int(work / 1e9)), thread_count(work)
    cuts = np.arange(pieces + 1) * len(problems) // pieces
    if costs is not None:
        cuts[1:-1] = np.searchsorted(costs, (np.arange(1, pieces) * rows) // pieces + costs[0] // 2)
    scratch = small_fits.allocate_scratch(p, threads, doubled)
    small_fits.fit_problems(
        pieces, threads, work, cuts, problems, starts, stack.source(), model, scratch, *results
    )


def fit_problems(stack: Stack, count: int, starts: Array, model: Model, lasso: float) -> Results:
    """Problem i has the positions starts[i] to starts[i + 1] or, with no `starts`, its own layer of the stack."""
    results = _blank(count, stack.X.shape[2])
    if lasso:
        step = max(WIDTH, 2**20 // (stack.X.shape[2] + 2) ** 2)
        for first in range(0, count, step):
            _fit_lassos(stack, np.arange(first, min(count, first + step)), starts, model, lasso, results)
        return results
    if (
        count > 1
        and not len(starts)
        and len(stack.X) == 1
        and (stack.weights is None or len(stack.weights) == 1)
    ):
        _fit_on_shared_factor(stack, model, results)
    for doubled in (False, True):
        if len(pending := (results.status == RETRY).nonzero()[0]):
            _run(stack, pending, starts, model, doubled, results)
    return results


def _fit_on_shared_factor(stack: Stack, model: Model, results: Results) -> None:
    """Settles the targets that have no gaps and no need of doubled precision, with X factored once."""
    X, y, (table, status) = stack.X[0], stack.y, results
    weights, p = None if stack.weights is None else stack.weights[0], X.shape[1]
    with np.errstate(all="ignore"):
        valid = ~np.isnan(X).any(axis=1) & (True if weights is None else ~np.isnan(weights))
        if not valid.all():
            X, y, weights = X[valid], y[:, valid], None if weights is None else weights[valid]
        clean = np.flatnonzero(np.isfinite(np.einsum("kn->k", y)))
        if len(clean) < 2 or len(X) <= p + 1 or (weights is not None and np.count_nonzero(weights) <= p + 1):
            return
        Y = (y if len(clean) == len(y) else y[clean]).T
        design = design_for(Problem(X, Y, weights), model.intercept)
        centred = design.raw_moments(Y, True, False).without_rounding()
        moments = design.adopt(centred, None)[0]
        with design.quiet_blas():
            factor = cholesky(moments.gram, model.ridge) if np.isfinite(moments.gram).all() else None
            if factor is None or factor.basic is not None or factor.condition > 1e5:
                return
            root, mean = inverse_root(factor, p), moments.x_mean + model.origin[1:-1]
            coef = root @ (root.T @ moments.xy)
            rss = moments.y_squares - np.einsum("jk,jk->k", coef, moments.xy + model.ridge * coef)
            rows = slice(None) if len(clean) == len(y) else clean
            table[rows, 0], table[rows, 1 : p + 1] = moments.y_mean - mean @ coef, coef.T
        table[rows, p + 1 : -3] = np.append(
            1 / moments.weight + ((mean @ root) ** 2).sum(), (root * root).sum(axis=1)
        )
        tss = (centred if model.centred else moments).y_squares
        table[rows, RSS - 3], table[rows, TSS - 3], table[rows, NOBS - 3] = rss, tss, len(X)
        status[clean[rss > 1e-7 * moments.y_squares]] = OK


def _fit_lassos(
    stack: Stack, problems: Array, starts: Array, model: Model, alpha: float, results: Results
) -> None:
    p, (table, status) = stack.X.shape[2], results
    rows, columns = np.tril_indices(p + 2)
    sums, places = np.empty((len(problems), len(rows) + 3)), np.empty((p + 2, p + 2), int)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    _run(stack, problems, starts, model._replace(export=True), False, Results(sums, status))
    weight, nobs = sums[:, 0].copy(), sums[:, NOBS - 3].copy()
    verdict = np.where(
        weight > 0, np.where(np.isfinite(sums[:, : len(rows)]).all(axis=1), OK, NOT_FINITE), TOO_FEW_ROWS
    )
    sums[verdict != OK] = 0
    gram, xy, total = (
        sums[:, places[1:-1, 1:-1]],
        sums[:, places[-1, 1:-1]],
        np.maximum(sums[:, places[-1, -1]], 0),
    )
    means = sums[:, places[1:, 0]] * model.intercept
    varies = gram.diagonal(0, 1, 2) > weight[:, None] * (EPS * means[:, :-1]) ** 2
    gram *= varies[:, None] & varies[:, :, None]
    facts = np.zeros((COLUMN_FACTS, p))
    facts[L1], facts[LOW], facts[HIGH] = 1, -np.inf, np.inf
    coefs, report = solve_targets(gram, (xy * varies).T, total, facts, alpha * weight, Stopping())
    verdict[(verdict == OK) & (report[:, CONVERGED] == 0)] = NOT_CONVERGED
    block = np.full((len(problems), table.shape[1]), np.nan)
    block[:, 0], block[:, 1 : p + 1] = means[:, -1] - np.einsum("kj,kj->k", means[:, :-1], coefs), coefs
    block[:, RSS - 3] = total - np.einsum("kj,kj->k", coefs, 2 * xy - np.einsum("kij,kj->ki", gram, coefs))
    about_mean = model.centred and not model.intercept
    block[:, TSS - 3] = total - about_mean * sums[:, places[-1, 0]] ** 2 / np.where(weight > 0, weight, 1)
    block[verdict != OK] = np.nan
    block[:, NOBS - 3] = nobs
    table[problems], status[problems] = block, verdict


def row_kinds(stack: Stack) -> Array:
    """MISSING, WEIGHTLESS or USABLE, by position."""
    _, n, p = stack.X.shape
    kinds, work = np.empty(n, np.int8), 20.0 * n * (p + 2)
    scratch = small_fits.allocate_scratch(p, threads := thread_count(work), False)
    rolling.classify_rows(-(-n // _CHUNK), threads, work, stack.source(), scratch, _CHUNK, kinds)
    return kinds


def fit_windows(
    stack: Stack, firsts: Array, longest: int, kinds: Array, clock: Array | None, model: Model
) -> Results:
    """The window that ends at position t starts at firsts[t]. `clock` counts half-lives."""
    _, n, p = stack.X.shape
    results = _blank(n, p)
    # Each chunk sums one window twice. Its length does not depend on n, so later rows change no bit.
    chunk = 1 << max(1023, 4 * longest, min(32 * longest, _CHUNK // (1 if p < 8 else 4) - 1)).bit_length()
    windows = rolling.Windows(firsts, kinds, NO_VALUES if clock is None else clock, chunk)
    span, carry = min(n, chunk + longest) + 2 * WIDTH, 2 * round_up((p + 2) * (p + 3) // 2, 4)
    chunks: Any = np.arange(-(-n // chunk))
    for doubled in (False, True):
        work = min(n, len(chunks) * chunk) * (p + 2.0) ** 2 * (p + 30) * (8 if doubled else 1)
        threads = min(len(chunks), thread_count(work))
        plans, carries = (
            np.empty((threads, 5, span), np.int64),
            np.zeros((threads, WIDTH + (3 + span // WIDTH) * carry)),
        )
        scratch = small_fits.allocate_scratch(p, threads, doubled)
        rolling.fit_windows(
            len(chunks),
            threads,
            work,
            chunks,
            stack.source(),
            windows,
            model,
            scratch,
            plans,
            carries,
            *results,
        )
        pending = np.flatnonzero(
            (results.status[stack.order] if len(stack.order) else results.status) == RETRY
        )
        if not len(chunks := np.flatnonzero(np.bincount(pending // chunk))):
            break
    return results

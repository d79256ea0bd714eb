"""The Lasso and the elastic net: one alpha, many targets, or a path."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import CONVERGED, GAP, SWEEPS
from .._kernels.lasso_table import HIGH, L1, LOW, TARGET
from .._kernels.launch import map_on_threads
from . import choose
from .design import Design
from .direct import SINGLE_LIMIT, iterate_to_accuracy, relative_size
from .factor import cholesky
from .linear_fit import LinearFit
from .moments import Moments
from .plain_sweeps import sweep_all_columns
from .resources import require_memory
from .screen import Screen
from .screened_path import solve_path
from .subproblem import Constraints, Path, Stopping, column_facts, on_gram, solve_targets

_KERNEL_TARGETS = 8  # fewer do not pay for a parallel kernel


def trace_path(
    design: Design | None, Y: Array, moments: Moments, scale: Array | None, alphas: Array, constraints: Constraints,
    stopping: Stopping, start: Array | None = None, target: int = 0, advance: Callable[[int], Any] | None = None,
) -> Path:  # fmt: skip
    """Solutions at decreasing `alphas`. With a Gram matrix in `moments`, the data is not needed."""
    alphas = alphas * moments.weight
    if moments.xx is None:
        assert design is not None
        require_memory(len(alphas) * design.p, f"A path of {len(alphas)} alphas on {design.p} columns")
        y, screen = Y[:, target] - moments.y_mean[target], Screen(moments, constraints, scale, target)
        with design.quiet_blas():
            single = (
                len(alphas) == 1
                and stopping.tol is None
                and choose.single_columns_pay(design, screen.squares, screen.total)
            )
            return solve_path(design, y, screen, alphas, stopping, start, advance, single)
    inner = on_gram(moments, constraints, scale, start, target)
    if advance is None:
        return inner.solve(alphas, stopping)
    parts = []
    for first in range(0, len(alphas), 4):
        parts.append(inner.solve(alphas[first : first + 4], stopping))
        advance(len(parts[-1].coefs))
    return Path(*map(np.concatenate, zip(*parts, strict=True)))


def _refined_solution(
    design: Design, Y: Array, moments: Moments, scale: Array | None, alpha: float, constraints: Constraints,
    stopping: Stopping, start: Array | None,
) -> Path | None:  # fmt: skip
    """Solves on a float32 Gram matrix, with X'y corrected until the slopes are those of the real X."""
    with design.quiet_blas(design.p**3 / 3):
        factor = cholesky(moments.gram)
    if factor is None or factor.condition > SINGLE_LIMIT:
        return None
    inner, alphas = on_gram(moments, constraints, scale, start), np.array([alpha * moments.weight])
    paths, norms = [inner.solve(alphas, stopping)], np.sqrt(moments.x_squares)[:, None]

    def correct() -> float:
        before = paths[-1].coefs.T
        slopes, total = design.gradient(Y, before, moments.y_mean)
        if design.intercept:
            moments.y_mean[:] += total / moments.weight  # the means are float32 sums too
        inner.table[TARGET] += slopes[:, 0] * (moments.x_squares > 0) - inner.states[0]
        paths.append(inner.solve(alphas, stopping))
        return relative_size(paths[-1].coefs.T - before, before, norms)

    if not iterate_to_accuracy(correct, factor.condition * 1e-8, 1e-10):
        return None
    paths[-1].report[:, SWEEPS] = sum(path.report[:, SWEEPS] for path in paths)
    return paths[-1]


def fit_elastic_net(
    design: Design, Y: Array, alpha: float, constraints: Constraints, standardize: str | None, stopping: Stopping,
    start: Array | None = None, route: str = "auto",
) -> LinearFit:  # fmt: skip
    """Minimises RSS / (2 * total weight) plus the penalty. `start` has one row per target."""
    targets, path, spent = Y.shape[1], None, 0
    if route == "auto" and targets == 1 and choose.plain_sweeps_pay(design):
        moments, scale = design.summarise(Y, standardize, full=False, penalised=True)
        first = None if start is None else start[0]
        if swept := sweep_all_columns(design, Y, moments, scale, alpha, constraints, stopping, first):
            start, spent = swept.coefs, int(swept.report[0, SWEEPS])
            if swept.report[0, CONVERGED] or spent >= stopping.max_sweeps:
                return as_fit(swept, moments, "working_set", design.seen)
            stopping = stopping._replace(max_sweeps=stopping.max_sweeps - spent)
    if route == "auto":
        threshold = None if standardize else alpha * constraints.l1_ratio
        route = (
            "working_set"
            if choose.few_columns_move(design, Y, threshold)
            else choose.lasso_route(design, 1, targets)
        )
    if route == "gram" and stopping.tol is None and choose.single_precision_pays(design, design.p, Y, 0.0):
        moments, scale = design.summarise(Y, standardize, single=True, penalised=True)
        first = None if start is None else start[0]
        path = _refined_solution(design, Y, moments, scale, alpha, constraints, stopping, first)
    if path is None:
        moments, scale = design.summarise(Y, standardize, route == "gram", penalised=True)
        path = fit_moments(design, Y, moments, scale, alpha, constraints, stopping, start)
    if spent:
        path.report[0, SWEEPS] += spent
    return as_fit(path, moments, route, design.seen)


def fit_moments(
    design: Design | None, Y: Array, moments: Moments, scale: Array | None, alpha: float, constraints: Constraints,
    stopping: Stopping, start: Array | None,
) -> Path:  # fmt: skip
    """One row per target."""
    p, targets = moments.xy.shape
    if targets >= _KERNEL_TARGETS and moments.xx is not None:
        facts, alphas = column_facts(moments, constraints, scale), np.full(targets, alpha * moments.weight)
        return solve_targets(moments.xx[None], moments.xy, moments.y_squares, facts, alphas, stopping, start)

    def solve(target: int) -> Path:
        first = None if start is None else start[target]
        return trace_path(design, Y, moments, scale, np.array([alpha]), constraints, stopping, first, target)

    if targets == 1:
        return solve(0)
    return Path(*map(np.concatenate, zip(*map_on_threads(solve, range(targets), 100 * p * p), strict=True)))


def as_fit(path: Path, moments: Moments, route: str, seen: Moments | None = None) -> LinearFit:
    coefs, report = path.coefs.T, path.report.T
    converged, gaps = np.count_nonzero(report[CONVERGED]) == len(path.report), report[GAP] / moments.weight
    return LinearFit(
        coefs, moments.intercepts(coefs), route, None, None, None, report[SWEEPS], gaps, converged, seen
    )


def largest_alpha(
    design: Design | None, Y: Array, moments: Moments, scale: Array | None, constraints: Constraints
) -> float:
    """The alpha at and above which every penalised coefficient rests at 0, or at the bound nearest to it."""
    screen, slopes = Screen(moments, constraints, scale), moments.xy[:, 0]
    if len(screen.forced):
        facts = column_facts(moments, constraints, scale)
        # Only the unpenalised columns may move.
        rest = np.clip(0.0, facts[LOW], facts[HIGH])
        held = facts[L1] > 0
        bounds = np.where(held, rest, facts[LOW]), np.where(held, rest, facts[HIGH])
        pinned = constraints._replace(lower=bounds[0], upper=bounds[1])
        coef = trace_path(design, Y, moments, scale, np.ones(1), pinned, Stopping()).coefs.T
        if moments.xx is not None:
            slopes = slopes - moments.xx @ coef[:, 0]
        elif design is not None:
            slopes = design.gradient(Y, coef, moments.y_mean)[0][:, 0]
    return screen.largest_alpha(slopes) / moments.weight


def alpha_grid(largest: float, ratio: float, count: int) -> Array:
    floor = float(np.finfo(float).resolution)
    return np.geomspace(largest, largest * ratio, count) if largest > 0 else np.full(count, floor)

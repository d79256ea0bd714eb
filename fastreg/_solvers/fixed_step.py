"""Drives the textbook loop: batch gradient descent with a fixed step and no intercept."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._data.problem import Problem
from .._kernels.batch_descent import Given, OnGram, OnSamples, take_steps
from .._kernels.operand import NO_VALUES, View, canonical
from .._kernels.passes import gradient_buffers, sample_gradient
from .._kernels.sparse import lines_of, residual_sums
from . import choose
from .conjugate import refuse_unstable_step
from .factor import Penalty
from .iterative import quadratics
from .moments import EPS
from .resources import require_memory

_SERIAL_ENTRIES = 2**17  # more than this is worth a parallel pass for each step
_ENTRIES_PER_CALL = 2**28


class Schedule(NamedTuple):
    rate: float  # on half the sum of squares
    steps: int
    tol: float | None  # None takes every step
    name: str  # of the user's step size...
    size: float  # ...and its value


class Trajectory(NamedTuple):
    theta: Array
    stopped: bool
    history: Array | None  # each iterate, from the start on, followed by its sum of squared residuals


def run_descent(problem: Problem, theta: Array, schedule: Schedule, form: str, record: bool) -> Trajectory:
    """Updates `theta` in place."""
    design, y = choose.design_for(problem, intercept=False), problem.Y[:, 0]
    n, p = design.n, design.p
    if form == "auto":
        form = choose.descent_route(design, min(schedule.steps, 10_000))
    moments, _ = design.summarise(problem.Y, full=form == "gram", penalised=True)
    trace, total = float(moments.x_squares.sum()), float(moments.y_squares[0])
    if schedule.rate * trace >= 2 and schedule.steps:
        quadratic = quadratics(design, moments, Penalty(0.0, None))[0]
        refuse_unstable_step(quadratic, np.full(p, schedule.rate), schedule.size, schedule.name)

    buffers, slopes = gradient_buffers(p, 1, 1)
    slopes, cost = slopes[0], n * p
    source: Any
    if form == "gram":
        source, cost = OnGram(canonical(moments.gram), canonical(moments.xy[:, 0]), total), p * p
    elif design.sparse or cost > _SERIAL_ENTRIES:
        source, cost = Given(), _ENTRIES_PER_CALL
        x = None if design.sparse else View(design.X).with_columns(shift=design.centre)
        rows_of_x: Any = lines_of(design.X.tocsr()) if design.sparse else None
    else:
        x = View(np.asfortranarray(design.X)).with_columns(shift=design.centre)
        source = OnSamples(x.operand, canonical(y), buffers[0])

    def advance(point: Array, steps: int, tol: float, floor: float) -> int:
        if isinstance(source, Given) and x is not None:
            slopes[:p], _, slopes[-1] = sample_gradient(x, y, None, point, 0.0)
        elif isinstance(source, Given):
            slopes[:p], _, slopes[-1] = residual_sums(rows_of_x, y, 0.0, NO_VALUES, point)
        require_memory(2 * (taken + steps) * (p + 1) * record, "The history of this descent")
        rows = np.empty((steps if record else 0, p + 1))
        done = take_steps(source, point, slopes, schedule.rate, tol, floor, steps, rows)
        history.append(rows[: abs(done)])
        return done

    # An update that is all rounding ends the loop, also where theta itself is 0.
    reach = math.sqrt(trace) * (math.sqrt(total) + math.sqrt(trace) * math.hypot(*theta))
    tol, floor = (
        (0.0, -1.0) if schedule.tol is None else (max(schedule.tol, EPS / 2), EPS * schedule.rate * reach / 2)
    )
    history: list[Array] = []
    taken = done = 0
    per_call = max(1, min(_ENTRIES_PER_CALL // (cost + 50), 2**20 // (p + 1) if record else schedule.steps))
    while taken < schedule.steps and done >= 0:
        done = advance(theta, min(per_call, schedule.steps - taken), tol, floor)
        taken += abs(done)
    if record:
        advance(theta.copy(), 1, tol, floor)
    return Trajectory(theta, done < 0, np.concatenate(history) if record else None)

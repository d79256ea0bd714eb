"""Gradient descent with a fixed step on half the sum of squares."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .operand import Operand
from .passes import add_sample_gradients
from .policy import by_type, kernel
from .simd import F64, Code, Pointer, Value, emitted

_BURST = 128


class OnGram(NamedTuple):
    gram: NDArray[np.float64]
    moment: NDArray[np.float64]
    total: float


class OnSamples(NamedTuple):
    x: Operand
    y: NDArray[np.float64]
    buffer: NDArray[np.float64]


class Given(NamedTuple):
    """The caller has filled in the slopes, on all cores, and takes one step at a time."""

    unused: int = 0


@by_type
def _fill_slopes() -> dict:
    """_fill_slopes(source, theta, slopes): puts X'r at the start of `slopes` and r'r at its end."""

    def on_gram(source: Any, theta: Any, slopes: Any) -> Any:
        squares = source.total
        for i in range(theta.size):
            slope = source.moment[i]
            for j in range(theta.size):
                slope -= source.gram[i, j] * theta[j]
            slopes[i] = slope
            squares -= theta[i] * (source.moment[i] + slope)
        slopes[-1] = squares

    def on_samples(source: Any, theta: Any, slopes: Any) -> Any:
        for i in range(slopes.size):
            slopes[i] = 0
        add_sample_gradients(
            source.x, source.y, source.y[:0], theta, 0.0, 0, source.y.size, source.buffer, slopes
        )

    return {OnGram: on_gram, OnSamples: on_samples, Given: lambda source, theta, slopes: None}


@emitted
def _burst(
    code: Code, source: Any, theta: Pointer, rate: Value, tol_squared: Value, floor_squared: Value
) -> Value:
    """Takes _BURST steps on up to 4 columns, held in registers, unless one of them would stop the loop.

    Returns 1 if it took them.
    """
    taken = code.variable(code.constant(0, F64))
    for p in code.cases(theta.size, range(1, 5)):
        matrix = [[source.gram[i * p + j] * rate for j in range(p)] for i in range(p)]
        pulls, point = (
            [source.moment[i] * rate for i in range(p)],
            [code.variable(theta[i]) for i in range(p)],
        )
        going = code.variable(code.constant(1, F64))
        with code.loop(0, theta.size.like(_BURST), as_written=True):
            now = [value.load() for value in point]
            changes = [pull - _dot(row, now) for pull, row in zip(pulls, matrix, strict=True)]
            update = _dot(changes, changes)
            clear = (update > _dot(now, now) * tol_squared) & (update > floor_squared)
            going.store(clear.choose(going.load(), 0))
            for value, change in zip(point, changes, strict=True):
                value.increase(change)
        with code.when(going.load() > 0):
            for i, value in enumerate(point):
                (theta + i).store(value.load())
            taken.store(going.load())
    return taken.load()


def _dot(a: list[Value], b: list[Value]) -> Value:
    return reduce(Value.__add__, map(Value.__mul__, a, b))


@by_type
def _skip_ahead() -> dict:
    """_skip_ahead(source, theta, rate, tol_squared, floor_squared): whether it took a burst of steps."""
    never = dict.fromkeys((OnSamples, Given), lambda source, theta, rate, tol, floor: False)
    return never | {
        OnGram: lambda source, theta, rate, tol, floor: _burst(source, theta, rate, tol, floor) > 0
    }


@kernel
def take_steps(
    source: Any, theta: Any, slopes: Any, rate: float, tol: float, floor: float, steps: int, history: Any
) -> int:
    """Updates theta until an update's norm is below tol * |theta before it|, or at most `floor`.

    Returns the number of steps, negated if that rule stopped it. Row k of `history`, if it has
    rows, gets the iterate that step k started from, and its sum of squared residuals.
    """
    first = 0
    while (
        not len(history)
        and first + _BURST <= steps
        and _skip_ahead(source, theta, rate, tol * tol, floor * abs(floor))
    ):
        first += _BURST
    for step in range(first, steps):
        _fill_slopes(source, theta, slopes)
        if len(history):
            for j in range(theta.size):
                history[step, j] = theta[j]
            history[step, -1] = slopes[-1]
        before = update = 0.0
        for j in range(theta.size):
            change = rate * slopes[j]
            before += theta[j] * theta[j]
            update += change * change
            theta[j] += change
        if update < tol * tol * before or update <= floor * abs(floor):
            return -(step + 1)
    return steps

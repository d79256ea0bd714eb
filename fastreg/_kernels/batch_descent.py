"""Gradient descent with a fixed step on half the sum of squares."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .operand import Operand
from .passes import add_sample_gradients
from .policy import by_type, kernel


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
            if theta.size == 2:  # a line, the usual case, is all loop overhead
                slope -= source.gram[i, 0] * theta[0] + source.gram[i, 1] * theta[1]
            else:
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


@kernel
def take_steps(
    source: Any, theta: Any, slopes: Any, rate: float, tol: float, floor: float, steps: int, history: Any
) -> int:
    """Updates theta until an update's norm is below tol * |theta before it|, or at most `floor`.

    Returns the number of steps, negated if that rule stopped it. Row k of `history`, if it has
    rows, gets the iterate that step k started from, and its sum of squared residuals.
    """
    for step in range(steps):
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

"""Residuals and their products with X in doubled precision."""

from __future__ import annotations

from typing import Any

from .policy import kernel
from .sheets import Pair
from .simd import LANES, Code, Pointer, Value, emitted


def _single(value: Value) -> Pair:
    return Pair(value, value.like(0.0))


def _load(place: Pointer, gap: Any) -> Pair:
    return Pair(place.load(LANES), (place + gap).load(LANES))


def _store(place: Pointer, gap: Any, number: Pair) -> None:
    place.store(number.high)
    (place + gap).store(number.low)


@emitted
def _subtract_column(code: Code, residuals: Pointer, column: Pointer, coef: Value) -> None:
    with code.loop(0, column.size, LANES) as i:
        term = _single((column + i).load(LANES)) * _single(coef.splat(LANES) * -1)
        _store(residuals + i, column.size, _load(residuals + i, column.size) + term)


@emitted
def _weigh(code: Code, residuals: Pointer, weights: Pointer) -> None:
    with code.loop(0, weights.size, LANES) as i:
        _store(
            residuals + i,
            weights.size,
            _load(residuals + i, weights.size) * _single((weights + i).load(LANES)),
        )


@emitted
def _add_products(code: Code, sums: Pointer, column: Pointer, residuals: Pointer) -> None:
    with code.loop(0, column.size, 4 * LANES) as i:
        for k in range(0, 4 * LANES, LANES):
            term = _single((column + i + k).load(LANES)) * _load(residuals + i + k, column.size)
            _store(sums + k, 4 * LANES, _load(sums + k, 4 * LANES) + term)


@kernel
def add_gradient(columns: Any, theta: Any, weights: Any, residuals: Any, rounded: Any, sums: Any) -> None:
    """Adds X'W(y - X theta) to sums[j, high or low], spread over 4 * LANES parts; rows come in multiples of that.

    `residuals` holds y and zeros, and is spoilt. `rounded` gets the residuals.
    """
    for j in range(theta.size):
        _subtract_column(residuals, columns[j], theta[j])
    for i in range(rounded.size):
        rounded[i] = residuals[0, i]
    _weigh(residuals, weights)
    for j in range(len(sums)):
        _add_products(sums[j], columns[j], residuals)

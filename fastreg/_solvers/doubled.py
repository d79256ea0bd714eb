"""The least-squares gradient in doubled precision, for refinement on ill-conditioned data.

Small data must not wait for the compiler, so its matrices are cut into slices of 21 bits, whose
products BLAS computes without rounding (Ozaki's scheme).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._data.arrays import Array
from .design import Design
from .moments import exact_sum

_BLOCK_ENTRIES = 2**14
_MOST_ROWS = 1024

Pair = tuple[Array, Array]


def _exact_product(a: Array, b: Array) -> Pair:
    """a * b rounded, and the rounding error (Dekker's product)."""

    def halves(value: Array) -> Pair:
        spread = value * 134217729.0
        high = spread - (spread - value)
        return high, value - high

    (a_high, a_low), (b_high, b_low), product = halves(a), halves(b), a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _column_units(matrix: Array) -> Array:
    """A power of two above every entry of each column."""
    return np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=0))[1])


def _slices(matrix: Array, bits: int) -> list[Array]:
    """Two leading slices and the rest, of a matrix with entries below 1."""
    parts = []
    for level in (1, 2):
        rounder = 1.5 * 2.0 ** (52 - level * bits)
        parts.append((matrix + rounder) - rounder)
        matrix = matrix - parts[-1]
    return [*parts, matrix]


def _product(left: list[Array], right: Array, bits: int) -> Pair:
    units = _column_units(right)
    whole = right / units
    first, second, rest = _slices(whole, bits)
    high, low = exact_sum(left[0] @ first, left[0] @ second + left[1] @ first)
    low += left[0] @ rest + left[1] @ (second + rest) + left[2] @ whole
    return high * units, low * units


def _residual_blocks(design: Design, Y: Array, theta: Array, bits: int) -> Iterator[tuple[Any, ...]]:
    """Per block of rows: the rows, [X 1], its units and slices, and the residual as two floats."""
    for rows, block in design.row_blocks(min(_BLOCK_ENTRIES, _MOST_ROWS * design.p), at_least=64):
        augmented = np.ones((len(block), design.p + 1), order="F")
        augmented[:, :-1] = block
        if design.weights is not None:
            augmented[design.weights[rows] == 0] = 0  # a dropped outlier must not set the units
        units = _column_units(augmented)
        parts = _slices(augmented / units, bits)
        fit, fit_low = _product(parts, theta * units[:, None], bits)
        residual, low = exact_sum(Y[rows], -fit)
        yield rows, augmented, units, parts, *exact_sum(residual, low - fit_low)


def _slice_bits(terms: int) -> int:
    return (53 - (2 * max(_MOST_ROWS, terms) - 1).bit_length()) // 2


def _by_slices(design: Design, Y: Array, theta: Array) -> tuple[Array, Array, Array]:
    """The residuals, and [X 1]' W times them as two floats."""
    total, total_low, bits = np.zeros_like(theta), np.zeros_like(theta), _slice_bits(len(theta))
    residuals = np.empty(Y.shape)
    for rows, augmented, units, parts, residual, low in _residual_blocks(design, Y, theta, bits):
        residuals[rows] = residual
        if design.weights is not None:
            weights = design.weights[rows, None]
            residual, rounding = _exact_product(residual, weights)
            low = rounding + low * weights
        gradient, gradient_low = _product([part.T for part in parts], residual, bits)
        total, rounding = exact_sum(total, gradient * units[:, None])
        total_low += rounding + gradient_low * units[:, None] + augmented.T @ low
    return residuals, total, total_low


def _by_kernel(design: Design, Y: Array, theta: Array) -> tuple[Array, Array, Array]:
    """The same, ten times faster."""
    from .._kernels.doubled import LANES, add_gradient
    from .._kernels.operand import round_up

    parts, thetas, residuals = 4 * LANES, theta.T.copy(), np.empty(Y.shape[::-1])
    sums = np.zeros((*thetas.shape, 2, parts))
    for rows, block in design.row_blocks(2**15, at_least=256):
        table = np.zeros((design.p + 2, round_up(len(block), parts)))
        columns, weights, filled = table[:-1], table[-1], table[:, : len(block)]
        filled[:-2], filled[-2], filled[-1] = (
            block.T,
            1.0,
            1.0 if design.weights is None else design.weights[rows],
        )
        for k, coef in enumerate(thetas):
            pair = np.zeros((2, len(weights)))
            pair[0, : len(block)] = Y[rows, k]
            add_gradient(columns, coef, weights, pair, residuals[k, rows], sums[k])
    high, low = sums[:, :, 0].T, sums[:, :, 1].sum(axis=2).T
    while len(high) > 1:
        high, rounding = exact_sum(high[::2], high[1::2])
        low += rounding.sum(axis=0)
    return residuals.T, high[0], low


def _products(design: Design, Y: Array, coef: Array, intercept: Array) -> tuple[Array, Array, Array]:
    many = Y.shape[1] > 32 and Y.shape[1] > design.n / 4
    return (_by_kernel if design.compiled and not many else _by_slices)(
        design, Y, np.vstack([coef, intercept])
    )


def doubled_residuals(design: Design, Y: Array, coef: Array, intercept: Array) -> Array:
    """Y - intercept - X coef, rounded once. Rows of weight 0 get no meaningful value."""
    return _products(design, Y, coef, intercept)[0]


def doubled_gradient(design: Design, Y: Array, coef: Array, intercept: Array) -> Pair:
    """(X - centre)' W R and the weighted sums of R, for R = Y - intercept - X coef."""
    _, total, total_low = _products(design, Y, coef, intercept)
    centre = design.centre[:, None]
    removed, removed_low = _exact_product(centre, total[-1])
    centred = (total[:-1] - removed) + (total_low[:-1] - removed_low - centre * total_low[-1])
    return centred, total[-1] + total_low[-1]

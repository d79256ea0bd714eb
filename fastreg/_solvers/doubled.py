"""The least-squares gradient in doubled precision, for refinement on ill-conditioned data.

Small data must not wait for the compiler, so its matrices are cut into slices of 20 bits, whose
products BLAS computes without rounding (Ozaki's scheme).
"""

from __future__ import annotations

import numpy as np

from .._data.arrays import Array
from .design import Design
from .moments import exact_sum

_BLOCK_ENTRIES = 2**15
_MOST_ROWS = 4096
_CHUNKS = 8

Pair = tuple[Array, Array]


def _exact_product(a: Array, b: Array) -> Pair:
    """a * b rounded, and the rounding error (Dekker's product)."""

    def halves(value: Array) -> Pair:
        spread = value * 134217729.0
        high = spread - (spread - value)
        return high, value - high

    (a_high, a_low), (b_high, b_low), product = halves(a), halves(b), a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _slice(parts: Array, bits: int) -> Array:
    """Cuts parts[2] into two leading slices and the rest. Returns each row's unit, a power of two above its entries."""
    units = np.ldexp(1.0, np.frexp(np.abs(parts[2], out=parts[0]).max(axis=1, keepdims=True))[1])
    for level in (0, 1):
        rounder = units * (1.5 * 2.0 ** (52 - (level + 1) * bits))
        np.add(parts[2], rounder, out=parts[level])
        parts[level] -= rounder
        parts[2] -= parts[level]
    return units


def _sliced(matrix: Array, bits: int) -> Array:
    parts = np.empty((3, *matrix.shape))
    parts[2] = matrix
    _slice(parts, bits)
    return parts


def _block_residuals(columns: Array, units: Array, theta: Array, Y: Array, bits: int) -> Pair:
    """With a row for each target."""
    first, second, rest = _sliced(theta.T * units.T, bits) / units.T
    # Three levels of the fit, of which the first two are exact.
    levels = np.zeros((3, len(first), 3, len(units)))
    levels[0, :, 0] = levels[1, :, 1] = first
    levels[1, :, 0], levels[2, :, 0], levels[2, :, 1], levels[2, :, 2] = second, rest, second + rest, theta.T
    fit = (levels.reshape(3 * len(first), -1) @ columns).reshape(3, len(first), -1)
    residual, low = exact_sum(Y.T, -fit[0])
    residual, lower = exact_sum(residual, -fit[1])
    return exact_sum(residual, (low + lower) - fit[2])


def _by_slices(design: Design, Y: Array, theta: Array, residuals: Array, gradient: bool) -> Pair:
    """Fills in the residuals, a row for each target. If asked, returns [X 1]' W times them, as two floats."""
    total, total_low, size = np.zeros_like(theta), np.zeros_like(theta), len(theta)
    bits = (53 - (2 * max(min(design.n, _MOST_ROWS), size) - 1).bit_length()) // 2
    for rows, block in design.row_blocks(min(_BLOCK_ENTRIES, _MOST_ROWS * design.p), at_least=64):
        parts, weights = (
            np.empty((3, size, len(block))),
            None if design.weights is None else design.weights[rows],
        )
        parts[2, :-1], parts[2, -1] = block.T, 1.0
        if weights is not None:
            parts[2][:, weights == 0] = 0  # a dropped outlier must not set the units
        units, columns = _slice(parts, bits), parts.reshape(3 * size, -1)
        residual, low = _block_residuals(columns, units, theta, Y[rows], bits)
        residuals[:, rows] = residual
        if not gradient:
            continue
        if weights is not None:
            residual, rounding = _exact_product(residual, weights)
            low = rounding + low * weights
        right = _sliced(residual, bits)
        right[2] += low
        nine = (columns @ right.reshape(-1, len(block)).T).reshape(3, size, 3, -1).swapaxes(1, 2)
        for exact in nine[0, 0], nine[0, 1] + nine[1, 0]:
            total, rounding = exact_sum(total, exact)
            total_low += rounding
        total_low += nine[0, 2] + nine[1, 1] + nine[1, 2] + nine[2].sum(axis=0)
    return exact_sum(total, total_low)


def _by_kernel(design: Design, Y: Array, theta: Array, residuals: Array, gradient: bool) -> Pair:
    """The same, faster and on all cores."""
    from .._kernels.doubled import LANES, add_gradient
    from .._kernels.launch import map_on_threads
    from .._kernels.operand import round_up

    parts, thetas = 4 * LANES, theta.T.copy()
    height = round_up(max(256, _BLOCK_ENTRIES // len(theta)), parts)
    chunks = _CHUNKS if design.n > 16 * height else 1

    def run(chunk: int) -> Array:
        sums = np.zeros((len(thetas), len(theta) * gradient, 2, parts))
        for start in range(chunk * height, design.n, chunks * height):
            rows, count = slice(start, start + height), min(height, design.n - start)
            table = np.empty((design.p + 4, round_up(count, parts)))
            table[: design.p, :count], table[design.p], table[:, count:] = design.dense_rows(rows).T, 1.0, 0.0
            table[-3, :count] = 1.0 if design.weights is None else design.weights[rows]
            for k, coef in enumerate(thetas):
                table[-2, :count], table[-2, count:], table[-1] = Y[rows, k], 0.0, 0.0
                add_gradient(table[:-3], coef, table[-3], table[-2:], residuals[k, rows], sums[k])
        return sums

    sums = np.concatenate(map_on_threads(run, range(chunks), 50.0 * design.X.size), axis=3)
    high, low = sums[:, :, 0].T, sums[:, :, 1].sum(axis=2).T
    while len(high) > 1:
        high, rounding = exact_sum(high[::2], high[1::2])
        low += rounding.sum(axis=0)
    return high[0], low


def _products(
    design: Design, Y: Array, coef: Array, intercept: Array, gradient: bool
) -> tuple[Array, Array, Array]:
    many, residuals = Y.shape[1] > 32 and Y.shape[1] > design.n / 4, np.empty(Y.shape[::-1])
    compute = _by_kernel if design.compiled and not many else _by_slices
    return residuals.T, *compute(design, Y, np.vstack([coef, intercept]), residuals, gradient)


def doubled_residuals(design: Design, Y: Array, coef: Array, intercept: Array) -> Array:
    """Y - intercept - X coef, rounded once. Rows of weight 0 get no meaningful value."""
    return _products(design, Y, coef, intercept, False)[0]


def doubled_gradient(design: Design, Y: Array, coef: Array, intercept: Array) -> Pair:
    """(X - centre)' W R and the weighted sums of R, for R = Y - intercept - X coef."""
    _, total, total_low = _products(design, Y, coef, intercept, True)
    centre = design.centre[:, None]
    removed, removed_low = _exact_product(centre, total[-1])
    centred = (total[:-1] - removed) + (total_low[:-1] - removed_low - centre * total_low[-1])
    return centred, total[-1] + total_low[-1]

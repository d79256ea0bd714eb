"""Fitted values of a tall dense X, and their errors, with no further pass over the result."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .launch import Threaded, thread_count
from .operand import NO_VALUES, ROWS_CONTIGUOUS, Operand, View, canonical, layout_of, read_number
from .passes import PASS_WORK, add_times, times
from .pointers import at
from .simd import LANES

_BLOCK = 1024  # rows


@Threaded
def _fitted_tasks(
    first: int,
    stop: int,
    slot: int,
    x: Operand,
    coef: Any,
    intercept: float,
    height: int,
    out: Any,
    sums: Any,
) -> None:
    layout, p = layout_of(x), x.cols.size
    ahead = max(2048, 4 * (x.rows.step if layout == ROWS_CONTIGUOUS else x.cols.step))
    for task in range(first, stop):
        row, rows = task * height, min(height, x.rows.size - task * height)
        fitted, total = at(out, row), 0.0
        for i in range(rows):
            fitted[i] = intercept
        if p < 4 and layout == ROWS_CONTIGUOUS:  # a vector would be mostly padding
            for j in range(p):
                start, factor = x.address + row * x.rows.step + j * x.itemsize, coef[j]
                for i in range(rows):
                    fitted[i] += factor * read_number(start + i * x.rows.step, x.itemsize)
        else:
            add_times(x, layout, row, rows, 0, p, coef, 0, fitted, 0, ahead)
        for i in range(rows):
            total += fitted[i]
        sums[task] = total


def fitted_values(x: View, coef: NDArray[Any], intercept: float) -> tuple[NDArray[np.float64], float]:
    """Also returns their sum, which is finite if they all are."""
    (n, p), by_column = x.shape, x.operand.rows.step == x.operand.itemsize
    x, work = x.with_columns(shift=np.zeros(p)), PASS_WORK * n * (p + 1.0)
    if p > n > 1 and by_column:  # blocks of rows would cut every column short
        fitted = times(x, coef) + intercept
        return fitted, fitted.sum()
    height = LANES * max(1, min(_BLOCK, n // (2 if by_column and n < 8 * _BLOCK else 8)) // LANES)
    out, sums = np.empty(n + LANES), np.empty(-(-n // height))
    _fitted_tasks(
        len(sums), thread_count(work), work, x.operand, canonical(coef), intercept, height, out, sums
    )
    return out[:n], sums.sum()


@Threaded
def _error_tasks(
    first: int, stop: int, slot: int, y: Any, fitted: Any, weights: Any, shift: Any, out: Any
) -> None:
    n, targets = y.shape
    for task in range(first, stop):
        row, rows = task * _BLOCK, min(_BLOCK, n - task * _BLOCK)
        for k in range(targets):
            truth, fit = at(y, row * targets + k), at(fitted, row * targets + k)
            residual = total = squares = 0.0
            for i in range(rows):
                place, weight = (
                    i if targets == 1 else i * targets,
                    at(weights, row)[i] if weights.size else 1.0,
                )
                error, spread = truth[place] - fit[place], truth[place] - shift[k]
                if weight == 0:  # the row may hold values whose squares overflow
                    error = spread = 0.0
                residual += weight * error * error
                total += weight * spread
                squares += weight * spread * spread
            out[task, 0, k], out[task, 1, k], out[task, 2, k] = residual, total, squares


def error_sums(Y: Any, fitted: Any, weights: NDArray[Any] | None, shift: NDArray[Any]) -> NDArray[np.float64]:
    """Rows of weighted sums for each target: of squared errors, of Y - shift, and of its square."""
    out, work = np.empty((-(-len(Y) // _BLOCK), 3, Y.shape[1])), 2.0 * PASS_WORK * Y.size
    arrays = map(canonical, (Y, fitted, NO_VALUES if weights is None else weights, shift))
    _error_tasks(len(out), thread_count(work), work, *arrays, out)
    return out.sum(axis=0)

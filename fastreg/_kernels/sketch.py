"""A centred copy of a dense matrix in 16 bits an entry. It gives X'r to three digits, several times faster."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .launch import Threaded, thread_count
from .operand import canonical, read_number
from .pointers import at
from .policy import inlined

_TASKS = 8


@inlined
def _widen(bits: int) -> float:
    """The entries are the upper halves of float32 numbers."""
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)  # type: ignore[return-value]


@Threaded
def _round_tasks(
    first: int, stop: int, slot: int, address: int, itemsize: int, line_shift: Any, shift: Any, out: Any
) -> None:
    lines, length = out.shape
    for line in range(first * lines // _TASKS, stop * lines // _TASKS):
        start, target, centre = address + line * length * itemsize, at(out, line * length), line_shift[line]
        for i in range(length):
            value = read_number(start + 4 * i, 4) if itemsize == 4 else read_number(start + 8 * i, 8)
            target[i] = (
                np.float32(value - centre - at(shift, 0)[i]).view(np.uint32) + np.uint32(2**15)
            ) >> 16


@Threaded
def _product_tasks(
    first: int, stop: int, slot: int, bits: Any, by_row: bool, residual: Any, out: Any
) -> None:
    lines, length = bits.shape
    for task in range(first, stop):
        sums = at(out, task * out.shape[1] * by_row)
        for line in range(task * lines // _TASKS, (task + 1) * lines // _TASKS):
            source, total = at(bits, line * length), np.float32(0)
            if by_row:
                factor = residual[line]
                for i in range(length):
                    sums[i] += factor * _widen(source[i])
            else:
                for i in range(length):
                    total += at(residual, 0)[i] * _widen(source[i])
                sums[line] = total


class Sketch:
    def __init__(self, X: NDArray[Any], centre: NDArray[np.float64]) -> None:
        """X is in C or F order."""
        self.by_row, self.width, self.work = X.flags.c_contiguous, X.shape[1], 3.0 * X.size
        self.bits = np.empty(X.shape if self.by_row else X.shape[::-1], np.uint16)
        shifts = (np.zeros(len(X)), canonical(centre))[:: 1 if self.by_row else -1]
        _round_tasks(
            _TASKS, thread_count(self.work), self.work, X.ctypes.data, X.itemsize, *shifts, self.bits
        )

    def transposed_times(self, R: NDArray[np.float64]) -> NDArray[np.float64]:
        """For one column R."""
        out = np.zeros((_TASKS if self.by_row else 1, self.width), np.float32)
        residual = R[:, 0].astype(np.float32)
        _product_tasks(_TASKS, thread_count(self.work), self.work, self.bits, self.by_row, residual, out)
        return out.sum(axis=0, dtype=float)[:, None]

"""Fetches the next block of an operand at an even pace while the current one is packed and multiplied.

Memory and arithmetic then overlap. A queue is an int64 array: a header, then addresses.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .operand import ROWS_CONTIGUOUS, SCATTERED, Operand, layout_of, offset_of
from .policy import helper, inlined
from .simd import CACHE_LINE, F64, Code, Pointer, Value

_COUNT, _PROGRESS, _PACE, _FIRST = range(4)
_FRACTION_BITS = 12


@inlined
def clear(queue: Any) -> None:
    queue[_COUNT], queue[_PROGRESS], queue[_FIRST] = 0, 0, queue.ctypes.data


@helper
def enqueue(queue: Any, x: Operand, row: int, rows: int, col: int, cols: int) -> None:
    """Adds the cache lines of x[row : row + rows, col : col + cols]."""
    layout, cols = layout_of(x), min(cols, x.cols.size - col)
    if layout == SCATTERED or rows <= 0 or cols <= 0:
        return
    major, first, size, skip, length = x.cols, col, cols, row * x.itemsize, rows * x.itemsize
    if layout == ROWS_CONTIGUOUS:
        major, first, size, skip, length = x.rows, row, rows, col * x.itemsize, cols * x.itemsize
    if major.step == length and major.picks.size == 0:
        size, length = 1, size * length
    for position in range(first, first + size):
        start, free = x.address + offset_of(major, position) + skip, queue[_FIRST + queue[_COUNT] : -1]
        lines = min(free.size, ((start & CACHE_LINE - 1) + length + CACHE_LINE - 1) // CACHE_LINE)
        for line in range(lines):
            free[np.uint64(line)] = start + line * CACHE_LINE
        queue[_COUNT] += lines


@inlined
def spread_over(queue: Any, ticks: int) -> None:
    queue[_PACE] = (queue[_COUNT] << _FRACTION_BITS) // ticks


def paced(code: Code, queue: Pointer, turns: Value, ticks_per_turn: int) -> Callable[[Value], None]:
    """Claims a stretch of the queue for a loop, and returns what to emit in each turn."""
    progress, pace = queue[_PROGRESS], queue[_PACE] * ticks_per_turn
    pace = (progress + pace * turns < queue[_COUNT] * (1 << _FRACTION_BITS)).choose(pace, 0)
    (queue + _PROGRESS).store(progress + pace * turns)
    return lambda turn: code.at((queue + _FIRST)[(progress + pace * turn) >> _FRACTION_BITS], F64).prefetch()

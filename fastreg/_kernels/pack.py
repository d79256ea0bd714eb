"""Copies a block of an operand into panels: [panel, row, lane], one vector of columns wide."""

from __future__ import annotations

import math
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .operand import (
    COLUMNS_CONTIGUOUS,
    ROWS_CONTIGUOUS,
    SCATTERED,
    Axis,
    Operand,
    aligned,
    layout_of,
    offset_of,
    read_number,
)
from .policy import helper
from .prefetch import paced
from .simd import F32, F64, VECTOR_BYTES, Code, Pointer, Value, emitted, size_of

_PLAIN = 3  # added to a layout when the rows have no picks, shift or scale
_SPARE_ROWS = 2  # keeps the panels out of each other's cache sets
_STRIP = 32  # rows copied at a time, so that a C-order source is read almost in sequence


class Scratch(NamedTuple):
    """Per-thread buffers; the first index of each is the thread's slot."""

    panels: NDArray[Any]
    offsets: NDArray[np.int64]  # byte offsets of the block's rows, then of its columns
    affine: NDArray[np.float64]  # their shifts and scales
    queues: NDArray[np.int64]  # for prefetching


_kept = threading.local()


def _reused(shape: tuple[int, ...], dtype: np.dtype) -> NDArray[Any]:
    """The calling thread's own buffer, of about a megabyte per core: fresh pages cost more than a small product."""
    size, buffer = math.prod(shape), getattr(_kept, dtype.name, ())
    if len(buffer) < size:
        setattr(_kept, dtype.name, buffer := aligned((size,), dtype))
    return np.reshape(buffer[:size], shape)


def allocate_scratch(threads: int, rows: int, panels: int, dtype: Any) -> Scratch:
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    longest = max(rows, panels * lanes) + 16
    return Scratch(
        _reused((threads, panels, rows + _SPARE_ROWS, lanes), np.dtype(dtype)),
        np.empty((threads, 2, longest), np.int64),
        np.empty((threads, 4, longest)),
        np.empty((threads, rows * panels * lanes // 8 + 2 * longest), np.int64),
    )


def _transposed(code: Code, columns: list[Pointer], depth: int) -> list[Value]:
    """Reads `depth` rows (128 bits) from each column and returns one vector per row."""
    lanes = len(columns)
    vectors = []
    for first in range(depth):
        parts = [column.load(depth) for column in columns[first::depth]]
        while len(parts) > 1:
            parts = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        vectors.append(parts[0])
    half = depth // 2
    weave = [group + i + side for group in range(0, lanes, depth) for i in range(half) for side in (0, lanes)]
    for _ in range(half):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [a.shuffle([i + upper for i in weave], b) for a, b in pairs for upper in (0, half)]
    return vectors


@emitted
def _pack_panel(
    code: Code, panel: Pointer, x: Any, mode: Value, start: Value, stop: Value, row: Value, column: Value,
    width: Value, offsets: Pointer, affine: Pointer, pitch: Value, queue: Pointer,
) -> None:  # fmt: skip
    """Packs rows start..stop of one panel: a multiple of 4, unless the mode is SCATTERED."""
    lanes, prefetch = VECTOR_BYTES // size_of(panel.scalar), paced(code, queue, stop - start, 1)
    for stored in code.float_types(x.itemsize):
        work = F32 if stored == F32 == panel.scalar else F64
        shift, scale = ((affine + pitch * part + column).load(lanes).to(work) for part in (2, 3))
        modes = (
            ROWS_CONTIGUOUS,
            COLUMNS_CONTIGUOUS,
            SCATTERED,
            _PLAIN + ROWS_CONTIGUOUS,
            _PLAIN + COLUMNS_CONTIGUOUS,
        )
        for case in code.cases(mode, modes):
            plain, layout = divmod(case, _PLAIN)
            columns = [
                code.at(x.address, stored).moved(offsets[pitch + column + lane]) for lane in range(lanes)
            ]
            present = code.first_lanes(width, lanes)
            group = {ROWS_CONTIGUOUS: 2, COLUMNS_CONTIGUOUS: 16 // size_of(stored), SCATTERED: 1}[layout]
            with code.loop(start, stop, group) as k:
                prefetch(k - start)
                places = [(row + k + i) * x.rows.step if plain else offsets[k + i] for i in range(group)]
                if layout == ROWS_CONTIGUOUS:
                    vectors = [columns[0].moved(place).load(lanes, present) for place in places]
                elif layout == COLUMNS_CONTIGUOUS:
                    vectors = _transposed(code, [source.moved(places[0]) for source in columns], group)
                else:
                    vectors = [code.vector([source.moved(places[0]).load() for source in columns])]
                for i, vector in enumerate(vectors):
                    values = vector.to(work) - shift
                    if not plain:
                        values = (values - affine[k + i].to(work)) * affine[pitch + k + i].to(work)
                    (panel + (k + i) * lanes).store((values * scale).to(panel.scalar))


@helper
def _read_axis(axis: Axis, first: int, count: int, offsets: Any, shift: Any, scale: Any) -> None:
    """Spells out a stretch of an axis."""
    for i in range(count):
        offsets[i], shift[i], scale[i] = axis.step * (first + i), 0.0, 1.0
    for i in range(count if axis.picks.size else 0):
        offsets[i] = axis.step * axis.picks[first:][i]
    for i in range(count if axis.shift.size else 0):
        shift[i] = axis.shift[first:][i]
    for i in range(count if axis.scale.size else 0):
        scale[i] = axis.scale[first:][i]
    for i in range(count if axis.squared else 0):
        scale[i] = math.sqrt(scale[i] * axis.squared)


@helper
def pack(
    x: Operand, tail: Operand, row: int, rows: int, col: int, cols: int, panels: Any, offsets: Any, affine: Any,
    queue: Any,
) -> None:  # fmt: skip
    """Packs a block of [x, tail, ones]; the last two take the row scale of x.

    Lanes past the last column hold no meaning. An odd number of rows gets a row of zeros after it.
    """
    own, lanes, pitch = max(0, min(cols, x.cols.size - col)), panels.shape[2], offsets.shape[1]
    layout = layout_of(x)
    whole = 0 if layout == SCATTERED else rows & -4
    plain = whole == rows and x.rows.picks.size + x.rows.shift.size + x.rows.scale.size == 0
    _read_axis(x.rows, row, 0 if plain else rows, offsets[0], affine[0], affine[1])
    _read_axis(x.cols, col, own, offsets[1], affine[2], affine[3])
    for spare in range(own, own + lanes):
        offsets[1, spare], affine[2, spare], affine[3, spare] = offsets[1, 0], 0.0, 0.0
    start, strip = 0, rows if layout == COLUMNS_CONTIGUOUS or own <= 32 else _STRIP
    while start < rows:
        mode = layout + _PLAIN * plain if start < whole else SCATTERED
        stop = min(whole if start < whole else rows, start + strip)
        for panel in range((own + lanes - 1) // lanes):
            left = panel * lanes
            _pack_panel(
                panels[panel], x, mode, start, stop, row, left, own - left, offsets, affine, pitch, queue
            )
        start = stop
    for j in range(own, cols):
        target, lane, extra = panels[j // lanes], np.uint64(j % lanes), col + j - x.cols.size
        if extra == tail.cols.size:
            for k in range(rows):
                target[k, lane] = 1.0 if plain else affine[1, k]
            continue
        address = tail.address + offset_of(tail.cols, extra) + row * tail.rows.step
        shift, scale = tail.cols.shift[extra], tail.cols.scale[extra]
        for k in range(rows):
            value = (read_number(address + k * tail.rows.step, tail.itemsize) - shift) * scale
            target[k, lane] = value if plain else value * affine[1, k]
    for panel in range((cols + lanes - 1) // lanes if rows % 2 else 0):
        for spare in range(lanes):
            panels[panel, rows, spare] = 0

"""Copies a block of an operand into panels: [panel, row, lane], one vector of columns wide."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .operand import Axis, Operand, aligned_zeros
from .policy import helper, inlined
from .simd import CACHE_LINE, F32, F64, VECTOR_BYTES, Code, Pointer, Value, emitted, size_of

ROWS_CONTIGUOUS, COLUMNS_CONTIGUOUS, SCATTERED = range(3)
_SPARE_ROWS = 2  # keeps the panels out of each other's cache sets
_STRIP = 16  # rows copied at a time, so that a C-order source is read almost in sequence


class Scratch(NamedTuple):
    """Per-thread buffers; the first index of each is the thread's slot."""

    panels: NDArray[Any]
    offsets: NDArray[np.int64]  # byte offsets of the block's rows, then of its columns
    affine: NDArray[np.float64]  # their shifts and scales
    upcoming: NDArray[np.int64]  # addresses of the cache lines of the next block


def allocate_scratch(threads: int, rows: int, panels: int, dtype: Any) -> Scratch:
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    longest = max(rows, panels * lanes) + 16
    return Scratch(
        aligned_zeros((threads, panels, rows + _SPARE_ROWS, lanes), dtype),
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
    code: Code,
    panel: Pointer,
    address: Value,
    itemsize: Value,
    layout: Value,
    start: Value,
    stop: Value,
    column: Value,
    width: Value,
    offsets: Pointer,
    affine: Pointer,
    pitch: Value,
) -> None:
    lanes = VECTOR_BYTES // size_of(panel.scalar)
    for stored in code.float_types(itemsize):
        work = F32 if stored == F32 == panel.scalar else F64
        shift, scale = ((affine + pitch * part + column).load(lanes).to(work) for part in (2, 3))

        def put(
            row: Value, values: Value, work: Any = work, shift: Value = shift, scale: Value = scale
        ) -> None:
            values = (values.to(work) - shift - affine[row].to(work)) * scale * affine[pitch + row].to(work)
            (panel + row * lanes).store(values.to(panel.scalar))

        origin = code.at(address, stored)
        for case in code.cases(layout, (ROWS_CONTIGUOUS, COLUMNS_CONTIGUOUS, SCATTERED)):
            columns = [origin.moved(offsets[pitch + column + lane]) for lane in range(lanes)]
            if case == ROWS_CONTIGUOUS:
                present = code.first_lanes(width, lanes)
                with code.loop(start, stop) as row:
                    put(row, columns[0].moved(offsets[row]).load(lanes, present))
            elif case == COLUMNS_CONTIGUOUS:
                depth = 16 // size_of(stored)
                with code.loop(start, stop, depth) as row:
                    sources = [source.moved(offsets[row]) for source in columns]
                    for i, values in enumerate(_transposed(code, sources, depth)):
                        put(row + i, values)
            else:
                with code.loop(start, stop) as row:
                    put(row, code.vector([source.moved(offsets[row]).load() for source in columns]))


@inlined
def layout_of(x: Operand) -> int:
    if x.cols.step == x.itemsize and x.cols.picks.size == 0 and x.cols.size > 1:
        return ROWS_CONTIGUOUS
    return COLUMNS_CONTIGUOUS if x.rows.step == x.itemsize and x.rows.picks.size == 0 else SCATTERED


@inlined
def offset_of(axis: Axis, position: int) -> int:
    return axis.step * (axis.picks[position] if axis.picks.size else position)


@helper
def read_axis(axis: Axis, first: int, count: int, offsets: Any, shift: Any, scale: Any) -> None:
    """Spells out a stretch of an axis."""
    for i in range(count):
        at = np.uint64(first + i)
        offsets[i] = axis.step * (axis.picks[at] if axis.picks.size else first + i)
        shift[i] = axis.shift[at] if axis.shift.size else 0.0
        scale[i] = axis.scale[at] if axis.scale.size else 1.0


@helper
def pack(
    x: Operand, row: int, rows: int, col: int, cols: int, panels: Any, offsets: Any, affine: Any
) -> None:
    """Packs x[row : row + rows, col : col + cols]. Lanes past the last column hold no meaning."""
    lanes, pitch, layout = panels.shape[2], offsets.shape[1], layout_of(x)
    read_axis(x.rows, row, rows, offsets[0], affine[0], affine[1])
    read_axis(x.cols, col, cols, offsets[1], affine[2], affine[3])
    for spare in range(cols, cols + lanes):
        offsets[1, spare], affine[2, spare], affine[3, spare] = offsets[1, 0], 0.0, 0.0
    start = 0
    while start < rows:
        stop, mode = min(rows, start + _STRIP), layout
        if layout == COLUMNS_CONTIGUOUS:
            stop, mode = (rows & -4, layout) if start + 4 <= rows else (rows, SCATTERED)
        for panel in range((cols + lanes - 1) // lanes):
            left = panel * lanes
            _pack_panel(
                panels[panel],
                x.address,
                x.itemsize,
                mode,
                start,
                stop,
                left,
                cols - left,
                offsets,
                affine,
                pitch,
            )
        start = stop


@emitted
def read_number(code: Code, address: Value, itemsize: Value) -> Value:
    number = code.variable(code.constant(0, F64))
    for stored in code.float_types(itemsize):
        number.store(code.at(address, stored).load().to(F64))
    return number.load()


@helper
def list_cache_lines(x: Operand, row: int, rows: int, col: int, cols: int, lines: Any, count: int) -> int:
    """Appends the addresses that packing this block will read, for a busy loop to prefetch."""
    layout = layout_of(x)
    if layout == SCATTERED or rows <= 0:
        return count
    major, first, size, skip, length = x.rows, row, rows, col * x.itemsize, cols * x.itemsize
    if layout == COLUMNS_CONTIGUOUS:
        major, first, size, skip, length = x.cols, col, cols, row * x.itemsize, rows * x.itemsize
    if major.step == length and major.picks.size == 0:
        size, length = 1, size * length
    for position in range(first, first + size):
        start = x.address + offset_of(major, position) + skip
        needed = min(lines.size - 1 - count, (start % CACHE_LINE + length + CACHE_LINE - 1) // CACHE_LINE)
        for line in range(needed):
            lines[np.uint64(count + line)] = start + line * CACHE_LINE
        count += needed
    return count

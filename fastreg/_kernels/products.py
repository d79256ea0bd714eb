"""A'B and A'A of dense operands: Gram matrices, their blocks, and products with many vectors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import prefetch
from .launch import Threaded, thread_count
from .operand import NO_VALUES, Operand, View, canonical, round_up
from .pack import Scratch, allocate_scratch, pack
from .policy import helper, inlined, kernel
from .simd import F64, VECTOR_BYTES, Code, Pointer, Value, emitted, size_of

_TILE_ROWS, _TILE_PANELS = 4, 3  # 12 accumulators and 4 operands fill 16 vector registers
_NO_TAIL = View(np.empty((1, 0)))


class Plan(NamedTuple):
    """A task is one chunk of rows for one block of the result."""

    blocks: NDArray[np.int64]  # first column in A, first column in B
    a_block: int
    b_block: int
    chunk: int
    depth: int  # rows packed at a time
    a_width: int  # with the tail and the ones
    b_width: int
    symmetric: bool


@emitted
def _tile(
    code: Code, out: Pointer, corner: Value, pitch: Value, panels: Pointer, a_start: Value, b_start: Value,
    panel_size: Value, count: Value, depth: Value, queue: Pointer,
) -> None:  # fmt: skip
    """Adds 4 columns of A times `count` panels of B to `out`, and prefetches while it computes."""
    lanes = VECTOR_BYTES // size_of(panels.scalar)
    zero, fetch = code.constant(0, panels.scalar, lanes), prefetch.paced(code, queue, depth, 2)
    for width in code.cases(count, range(1, _TILE_PANELS + 1)):
        # Two rows a turn. A narrow tile sums them apart, or it would wait on its own results.
        copies = 2 if width == 1 else 1
        sums = [
            [[code.variable(zero) for _ in range(copies)] for _ in range(width)] for _ in range(_TILE_ROWS)
        ]
        a, b = panels + a_start, [panels + b_start + panel_size * j for j in range(width)]
        with code.loop(0, depth, 2) as pair:
            fetch(pair)
            for parity in (0, 1):
                at = (pair + parity) * lanes
                right = [(panel + at).load(lanes) for panel in b]
                for i, row in enumerate(sums):
                    left = a[at + i]
                    for totals, values in zip(row, right, strict=True):
                        totals[parity % copies].increase(values * left)
        for i, row in enumerate(sums):
            for j, totals in enumerate(row):
                for total in totals:
                    (out + corner + pitch * i + j * lanes).increase(total.load(lanes).to(F64))


@helper
def _multiply_panels(
    out: Any, a_col: int, a_cols: int, b_col: int, b_cols: int, panels: Any, b_panel: int, depth: int,
    queue: Any,
) -> None:  # fmt: skip
    """Adds the product of two packed blocks; b_panel == 0 asks for the upper triangle of A'A."""
    lanes, pitch = panels.shape[2], out.shape[1]
    panel_size, b_panels = panels.shape[1] * lanes, (b_cols + lanes - 1) // lanes
    # The short group of panels comes first, where the triangle is lowest.
    for stop in range((b_panels - 1) % _TILE_PANELS + 1, b_panels + 1, _TILE_PANELS):
        for i in range(0, a_cols if b_panel else min(a_cols, stop * lanes), _TILE_ROWS):
            first = max(stop - _TILE_PANELS, 0 if b_panel else i // lanes)
            corner = (a_col + i) * pitch + b_col + first * lanes
            a_start, b_start = i // lanes * panel_size + i % lanes, (b_panel + first) * panel_size
            _tile(out, corner, pitch, panels, a_start, b_start, panel_size, stop - first, depth, queue)


@inlined
def _locate(plan: Plan, task: int, n: int) -> tuple[int, int, int, int, int]:
    chunk, block = divmod(task, len(plan.blocks))
    return (
        chunk,
        chunk * plan.chunk,
        min(n, (chunk + 1) * plan.chunk),
        plan.blocks[block, 0],
        plan.blocks[block, 1],
    )


@Threaded
def _product_tasks(
    first: int,
    stop: int,
    slot: int,
    a: Operand,
    tail: Operand,
    b: Operand,
    plan: Plan,
    scratch: Scratch,
    out: Any,
) -> None:
    panels, offsets, affine = scratch.panels[slot], scratch.offsets[slot], scratch.affine[slot]
    queue, n, lanes = scratch.queues[slot], a.rows.size, scratch.panels.shape[3]
    for task in range(first, stop):
        chunk, start, end, a_col, b_col = _locate(plan, task, n)
        a_cols, b_cols = min(plan.a_block, plan.a_width - a_col), min(plan.b_block, plan.b_width - b_col)
        b_panel = 0 if plan.symmetric and a_col == b_col else plan.a_block // lanes
        tiles = (a_cols + _TILE_ROWS - 1) // _TILE_ROWS * ((b_cols - 1) // (_TILE_PANELS * lanes) + 1)
        ticks = (a_cols + b_cols) // lanes + 2 * tiles if b_panel else a_cols // lanes + tiles + 3
        for row in range(start, end, plan.depth):
            rows = min(plan.depth, end - row)
            next_row, next_end, next_a, next_b = row + rows, end, a_col, b_col
            if next_row == end:
                _, next_row, next_end, next_a, next_b = _locate(plan, task + 1, n)
            ahead = min(plan.depth, next_end - next_row)
            prefetch.clear(queue)
            prefetch.enqueue(queue, b, next_row, ahead, next_b, plan.b_block)
            prefetch.enqueue(queue, a, next_row, ahead, next_a, plan.a_block if b_panel else 0)
            prefetch.spread_over(queue, rows * ticks)
            pack(a, tail, row, rows, a_col, a_cols, panels, offsets, affine, queue)
            if b_panel:
                pack(b, tail, row, rows, b_col, b_cols, panels[b_panel:], offsets, affine, queue)
            _multiply_panels(out[chunk], a_col, a_cols, b_col, b_cols, panels, b_panel, rows, queue)


@kernel
def _merge_triangles(parts: Any, size: int, units: Any, sums: Any) -> None:
    """Sums the upper triangles, in order, into a full symmetric parts[0]; then centres and scales as `gram` says."""
    total = parts[0]
    for part in range(1, len(parts)):
        for i in range(size):
            target, source = total[i, i:size], parts[part, i, i:size]
            for j in range(target.size):
                target[j] += source[j]
    for i in range(sums.size):
        sums[i] = total[i, size - 1]
    for i in range(sums.size):
        target, others, mean = total[i, i : sums.size], sums[i:], sums[i] / total[size - 1, size - 1]
        for j in range(target.size):
            target[j] -= mean * others[j]
    for i in range(units.size):
        target, others = total[i, i:size], units[i:]
        for j in range(target.size):
            target[j] *= units[i] * others[j]
    for top in range(0, size, 16):
        for j in range(top, size):
            for i in range(top, min(j, top + 16)):
                total[j, i] = total[i, j]


def _even_block(width: int, most: int, multiple: int) -> int:
    return round_up(-(-width // -(-width // most)), multiple)


def _run(
    a: View, tail: View, b: View, widths: tuple[int, int], symmetric: bool, dtype: Any
) -> NDArray[np.float64]:
    n, (a_width, b_width) = a.shape[0], widths
    itemsize = np.dtype(dtype).itemsize
    lanes = VECTOR_BYTES // itemsize
    if symmetric:
        a_block = b_block = _even_block(a_width, 512 if n > 8 * a_width or a_width <= 512 else 192, lanes)
        packed = a_block
    else:
        a_block = _even_block(a_width, 192, lanes)
        b_block = _even_block(b_width, 96 if a_width <= 32 else 240, _TILE_PANELS * lanes)
        packed = a_block + b_block
    depth = 512 if packed <= 32 else 256
    if not symmetric and a_width <= 32:  # bound by memory, which likes long runs along the layout
        depth = 64 if b.operand.cols.step == b.operand.itemsize else 512
    depth = min(n, depth)
    corners = [
        (i, j) for i in range(0, a_width, a_block) for j in range(i if symmetric else 0, b_width, b_block)
    ]
    work = n * (a_width * b_width * itemsize / (16 if symmetric else 8) + 8 * (a_width + b_width))
    # Each chunk has its own result, so chunks must be long beside it.
    room = n * (a_width + b_width) // (8 * a_width * b_width)
    # Triangles and squares differ in cost, so a few of them are cut in two to share evenly.
    wanted = min(
        -(-64 // len(corners)),
        max(min(8, room), room // 4, 2 if symmetric and len(corners) < 12 else 1),
        int(work / 1e6),
        max(2, 2**22 // (a_width * b_width)),
    )
    chunk = round_up(-(-n // (1 << max(1, wanted).bit_length() - 1)), 4)
    chunks, threads = -(-n // chunk), thread_count(work)
    plan = Plan(np.array(corners), a_block, b_block, chunk, depth, a_width, b_width, symmetric)
    scratch = allocate_scratch(
        threads, depth, (packed if len(corners) == 1 else a_block + b_block) // lanes, dtype
    )
    out = np.zeros((chunks, round_up(a_width, _TILE_ROWS), round_up(b_width, lanes)))
    _product_tasks(
        chunks * len(corners), threads, work, a.operand, tail.operand, b.operand, plan, scratch, out
    )
    return out


def gram(
    a: View, tail: View | None = None, dtype: Any = np.float64, units: NDArray[Any] = NO_VALUES
) -> NDArray[np.float64]:
    """Z'Z for Z = a, or Z = [a, tail, ones], with each column of Z finally multiplied by its entry of `units`.

    The tail must have a column shift and scale. With one, the products are centred, but for those with the ones.
    With dtype float32, the products of each few hundred rows are summed in float32.
    """
    width = a.shape[1] + (0 if tail is None else tail.shape[1] + 1)
    parts = _run(a, tail or _NO_TAIL, a, (width, width), True, dtype)
    _merge_triangles(parts, width, canonical(units), NO_VALUES if tail is None else np.empty(width - 1))
    return parts[0, :width, :width] if len(parts) <= 2 else parts[0, :width, :width].copy()


def product(a: View, b: View, dtype: Any = np.float64) -> NDArray[np.float64]:
    """a'b."""
    widths = a.shape[1], b.shape[1]
    if widths[0] > widths[1]:  # the narrower operand is best first
        return product(b, a, dtype).T
    if not (a.shape[0] and all(widths)):
        return np.zeros(widths)
    parts = _run(a, _NO_TAIL, b, widths, False, dtype)[:, : widths[0], : widths[1]]
    return parts[0] if len(parts) == 1 else parts.sum(axis=0)


def block(a: View, left: NDArray[Any], right: NDArray[Any], dtype: Any = np.float64) -> NDArray[np.float64]:
    """The part of a'a between two sets of columns."""
    if left is right:
        return gram(a.with_columns(left), None, dtype)
    return product(a.with_columns(left), a.with_columns(right), dtype)

"""Single passes over a dense operand that run at the speed of memory: Xb, X'r, column sums.

They apply the operand's column shift, which must be present, and no scale.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import pointers
from .launch import Threaded, thread_count
from .operand import (
    COLUMNS_CONTIGUOUS,
    NO_VALUES,
    ROWS_CONTIGUOUS,
    SCATTERED,
    Operand,
    View,
    canonical,
    layout_of,
    offset_of,
    read_number,
    round_up,
)
from .policy import helper
from .products import product
from .simd import F64, LANES, Code, Pointer, Value, emitted

PASS_WORK = 10  # reading one entry takes as long as this many multiply-adds


def _offset(code: Code, axis: Any, position: Value) -> Value:
    picked = code.variable(position)
    with code.when(axis.picks.size > 0):
        picked.store(axis.picks[position])
    return picked.load() * axis.step


def _reduction(
    terms: Callable[..., list[Value]],
    outputs: int = 1,
    over_rows: bool = True,
    combine: Callable[[Value, Value], Value] = operator.add,
    identity: float = 0.0,
) -> Any:
    """Builds the loop `out[k, kept] = combine over reduced of terms(x, *given[:, reduced])[k]`.

    `given` and `out` start at the block's corner; the rows of `out` are padded to whole vectors.
    """
    inputs = terms.__code__.co_argcount - 1

    def reduce_block(
        code: Code, x: Any, layout: Value, row: Value, rows: Value, col: Value, cols: Value,
        given: Pointer, given_pitch: Value, out: Pointer, out_pitch: Value, ahead: Value,
    ) -> None:  # fmt: skip
        sides = [(x.rows, row, rows), (x.cols, col, cols)]
        reduced, kept = sides if over_rows else sides[::-1]
        shift = x.cols.shift + col

        def terms_at(
            source: Pointer, at_reduced: Value, at_kept: Value, lanes: int, along: bool, mask: Any
        ) -> Any:
            def read(pointer: Pointer, varies: bool) -> Value:
                return pointer.load(lanes, mask) if varies or not lanes else pointer.load().splat(lanes)

            centre = read(shift + (at_kept if over_rows else at_reduced), along != over_rows)
            values = [read(given + given_pitch * k + at_reduced, along) for k in range(inputs)]
            return terms(source.load(lanes, mask).to(F64) - centre, *values)

        def fold_into(target: Pointer, value: Value) -> None:
            target.store(combine(target.load(value.lanes), value))

        def vectors(length: Value) -> Any:
            whole = length & -LANES
            with code.loop(0, whole, LANES) as at:
                yield at, None
            with code.when(whole < length):
                yield whole, code.first_lanes(length - whole, LANES)

        def line_groups(origin: Pointer, lines: Any, elements: Any) -> Any:
            (axis, first, count), start = lines, origin + elements[1]
            for size, begin, end in ((4, 0, count & -4), (2, count & -4, count & -2), (1, count & -2, count)):
                with code.loop(begin, end, size) as i:
                    yield [(i + k, start.moved(_offset(code, axis, first + i + k))) for k in range(size)]

        def along_lines(origin: Pointer) -> None:
            for group in line_groups(origin, kept, reduced):
                sums = [
                    [code.variable(code.constant(identity, F64, LANES)) for _ in range(outputs)]
                    for _ in group
                ]
                for at, mask in vectors(reduced[2]):
                    for (line, source), totals in zip(group, sums, strict=True):
                        (source + at).moved(ahead).prefetch()
                        for k, term in enumerate(terms_at(source + at, at, line, LANES, True, mask)):
                            fold_into(totals[k], term)
                for (line, _), totals in zip(group, sums, strict=True):
                    for k, total in enumerate(totals):
                        fold_into(out + out_pitch * k + line, total.load(LANES).fold(combine))

        def across_lines(origin: Pointer) -> None:
            for group in line_groups(origin, reduced, kept):
                for at, mask in vectors(kept[2]):
                    totals = [(out + out_pitch * k + at).load(LANES) for k in range(outputs)]
                    before = totals
                    for line, source in group:
                        (source + at).moved(ahead).prefetch()
                        totals = list(
                            map(combine, totals, terms_at(source + at, line, at, LANES, False, mask))
                        )
                    for k, total in enumerate(totals):
                        (out + out_pitch * k + at).store(
                            total if mask is None else mask.choose(total, before[k])
                        )

        def one_by_one(origin: Pointer) -> None:
            with code.loop(0, rows) as i, code.loop(0, cols) as j:
                source = origin.moved(_offset(code, x.rows, row + i) + _offset(code, x.cols, col + j))
                at_reduced, at_kept = (i, j) if over_rows else (j, i)
                for k, term in enumerate(terms_at(source, at_reduced, at_kept, 0, True, None)):
                    fold_into(out + out_pitch * k + at_kept, term)

        for stored in code.float_types(x.itemsize):
            for case in code.cases(layout, (ROWS_CONTIGUOUS, COLUMNS_CONTIGUOUS, SCATTERED)):
                along = (case == COLUMNS_CONTIGUOUS) == over_rows
                loop = one_by_one if case == SCATTERED else along_lines if along else across_lines
                loop(code.at(x.address, stored))

    return emitted(reduce_block)


add_times = _reduction(lambda x, coef: [x * coef], over_rows=False)
_transposed_times = _reduction(lambda x, residual: [x * residual])
_sums = _reduction(lambda x, weight, weighted_y: [x * weight, x * weight * x, x * weighted_y], outputs=3)
_extremes = _reduction(
    lambda x, weight: [(weight > 0).choose(value, np.inf) for value in (x, x * -1)],
    outputs=2,
    combine=lambda a, b: (a < b).choose(a, b),
    identity=np.inf,
)


def _pass(name: str, reduce_block: Any, over_rows: bool) -> Threaded:
    """A task is one block of the operand, with a row of `out` to itself."""

    def tasks(
        first: int, stop: int, slot: int, x: Operand, height: int, width: int, given: Any, out: Any
    ) -> None:
        layout, across = layout_of(x), (x.cols.size + width - 1) // width
        ahead = 4 * (x.rows.step if layout == ROWS_CONTIGUOUS else x.cols.step)
        ahead = max(ahead, 2048) if ahead > 0 else ahead
        for task in range(first, stop):
            row, col = task // across * height, task % across * width
            rows, cols = min(height, x.rows.size - row), min(width, x.cols.size - col)
            reduce_block(
                x, layout, row, rows, col, cols, given[0, row if over_rows else col :], given.shape[1],
                out[task, 0], out.shape[2], ahead,
            )  # fmt: skip

    tasks.__name__ = tasks.__qualname__ = name
    return Threaded(tasks)


_times_tasks = _pass("_times_tasks", add_times, over_rows=False)
_transposed_times_tasks = _pass("_transposed_times_tasks", _transposed_times, over_rows=True)
_sums_tasks = _pass("_sums_tasks", _sums, over_rows=True)
_extremes_tasks = _pass("_extremes_tasks", _extremes, over_rows=True)


def _cut(x: View) -> tuple[int, int, float]:
    """The block shape and the work. Only the longer side is cut."""
    n, p = x.shape
    work = PASS_WORK * n * (p + 1.0)
    pieces = 1 << min(6, max(1, int(work / 2e6)).bit_length() - 1)
    if n >= p:
        return round_up(-(-n // max(pieces, -(-n // 2**14))), LANES), p, work
    return n, round_up(-(-p // min(pieces, max(2, p // 2048))), LANES), work


def _run(tasks: Threaded, x: View, given: Any, outputs: int, over_rows: bool, combine: Any = np.add) -> Any:
    (n, p), (height, width, work) = x.shape, _cut(x)
    count = -(-n // height) * -(-p // width)
    length, total = (width, p) if over_rows else (height, n)
    out = np.zeros((count, outputs, round_up(length, LANES)))
    if combine is np.minimum:
        out += np.inf
    tasks(count, thread_count(work), work, x.operand, height, width, canonical(given), out)
    if length >= total:
        return combine.reduce(out[:, :, :total])
    return out[:, :, :length].transpose(1, 0, 2).reshape(outputs, -1)[:, :total]


def times(x: View, coef: NDArray[Any]) -> NDArray[np.float64]:
    return _run(_times_tasks, x, coef[None], 1, over_rows=False)[0]


def combinations(x: View, coefs: NDArray[Any]) -> NDArray[np.float64]:
    """`times`, for each column of `coefs`."""
    if coefs.shape[1] == 1 and len(coefs):
        return times(x, coefs[:, 0])[:, None]
    return product(x.T, View(coefs))


def transposed_times(x: View, residual: NDArray[Any]) -> NDArray[np.float64]:
    return _run(_transposed_times_tasks, x, residual[None], 1, over_rows=True)[0]


def column_sums(x: View, weights: NDArray[Any], y: NDArray[Any]) -> NDArray[np.float64]:
    """The weighted sums of x, x squared and x times y, as three rows."""
    return _run(_sums_tasks, x, np.array([weights, weights * y]), 3, over_rows=True)


def column_extremes(x: View, weights: NDArray[Any]) -> NDArray[np.float64]:
    """The smallest and the largest values, as two rows, over the rows of positive weight."""
    return _run(_extremes_tasks, x, weights[None], 2, over_rows=True, combine=np.minimum) * [[1], [-1]]


@helper
def add_sample_gradients(
    x: Operand,
    y: Any,
    weights: Any,
    coef: Any,
    intercept: float,
    start: int,
    stop: int,
    buffer: Any,
    out: Any,
) -> None:
    """Adds, sample by sample, w r x to out[:p], w r to out[-2] and w r r to out[-1]; r = y - fit.

    Each block of rows is read twice, the second time from the cache.
    """
    layout, p = layout_of(x), x.cols.size
    height = buffer.size - LANES
    soon, later = 4 * x.cols.step, height * x.itemsize
    if layout == ROWS_CONTIGUOUS:
        height = min(height, max(4, 1024 // p & -4))
        soon, later = 2 * height * x.rows.step, 2 * height * x.rows.step
    for row in range(start, stop, height):
        rows = min(height, stop - row)
        for i in range(rows):
            buffer[i] = intercept
        add_times(x, layout, row, rows, 0, p, coef, 0, buffer, 0, soon)
        total = squares = 0.0
        for i in range(rows):
            sample = np.uint64(row + i)
            residual = y[sample] - buffer[i]
            buffer[i] = residual * weights[sample] if weights.size else residual
            total += buffer[i]
            squares += buffer[i] * residual
        out[-2] += total
        out[-1] += squares
        _transposed_times(x, layout, row, rows, 0, p, buffer, 0, out, 0, later)


@Threaded
def _gradient_tasks(
    first: int, stop: int, slot: int, x: Operand, y: Any, weights: Any, coef: Any, intercept: float,
    height: int, buffers: Any, out: Any,
) -> None:  # fmt: skip
    for task in range(first, stop):
        end = min(x.rows.size, (task + 1) * height)
        add_sample_gradients(x, y, weights, coef, intercept, task * height, end, buffers[slot], out[task])


def gradient_buffers(p: int, threads: int, tasks: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    height = min(1024, max(128, round_up(2**15 // p, LANES)))
    return np.zeros((threads, height + LANES)), np.zeros((tasks, p + LANES + 2))


def sample_gradient(
    x: View, y: NDArray[Any], weights: NDArray[Any] | None, coef: NDArray[Any], intercept: float
) -> tuple[NDArray[np.float64], float, float]:
    """X'Wr, the weighted sum of r and that of its squares, for r = y - intercept - X coef."""
    (n, p), (height, _, work) = x.shape, _cut(x)
    height = height if n >= p else -(-n // 8)
    count, threads = -(-n // height), thread_count(work)
    buffers, out = gradient_buffers(p, threads, count)
    vectors = canonical(y), NO_VALUES if weights is None else canonical(weights), canonical(coef)
    _gradient_tasks(count, threads, 2 * work, x.operand, *vectors, float(intercept), height, buffers, out)
    total = out.sum(axis=0)
    return total[:p], total[-2], total[-1]


@Threaded
def _copy_tasks(first: int, stop: int, slot: int, x: Operand, height: int, out: Any) -> None:
    for top in range(first * height, min(x.rows.size, stop * height), height):
        scale, rows = pointers.at(x.rows.scale, top), min(height, x.rows.size - top)
        for j in range(x.cols.size):
            start, target = (
                x.address + offset_of(x.cols, j) + top * x.rows.step,
                pointers.at(out, j * out.shape[1] + top),
            )
            shift = pointers.at(x.cols.shift, j)[0]
            for i in range(rows):
                target[i] = (read_number(start + i * x.rows.step, x.itemsize) - shift) * scale[i]


def copy_columns(x: View, out: NDArray[Any]) -> None:
    """Writes each picked column to a row of `out`. It applies the row scale too, which must be present."""
    n, by_row = x.shape[0], abs(x.operand.rows.step) > abs(x.operand.cols.step)
    height, work = (
        64 // out.itemsize if by_row else min(2048, round_up(-(-n // 2), 16)),
        5.0 * PASS_WORK * out.size,
    )
    _copy_tasks(-(-n // height), thread_count(work), work, x.operand, height, out)

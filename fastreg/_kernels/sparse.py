"""Products with a compressed sparse matrix, taken line by line (the columns of CSC, the rows of CSR)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .launch import Threaded, thread_count
from .operand import NO_VALUES, aligned, canonical, round_up
from .policy import helper, kernel
from .simd import F64, I64, Code, Pointer, Value, emitted

_ENTRY_WORK = 25  # an indexed read takes as long as this many multiply-adds
_ROUNDING = 64 * np.finfo(float).eps
_BUNDLE = 8  # right-hand sides that share a cache line


class Lines(NamedTuple):
    """Unsigned indices spare numba its check for negative ones."""

    starts: NDArray[np.unsignedinteger]
    indices: NDArray[np.uint32]
    values: NDArray[np.float64]


def lines_of(matrix: Any) -> Lines:
    indices = np.require(matrix.indices, np.int32, ["C", "A", "W"]).view(np.uint32)
    signed, unsigned = (np.int32, np.uint32) if len(indices) < 2**31 else (np.int64, np.uint64)
    return Lines(
        np.require(matrix.indptr, signed, ["C", "A", "W"]).view(unsigned), indices, canonical(matrix.data)
    )


@helper
def _first_line(x: Lines, task: int, tasks: int) -> int:
    """Each task gets about as many entries, with a line counting as 8 more."""
    low, high = 0, x.starts.size - 1
    goal = (x.starts[high] + 8.0 * high) * (task / tasks)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if x.starts[middle] + 8.0 * middle < goal else (low, middle)
    return low


def _run(tasks: Threaded, x: Lines, work: float, *args: Any) -> None:
    count = 1 if work < 1e6 else max(16, int(work / 1e9))
    tasks(count, thread_count(work), work, count, x, *args)


def _own_sums(updates: float, length: int, work: float) -> int:
    """The number of tasks, where each has its own sums and so must be long beside them."""
    return 1 << max(1, int(min(32, work / 1e6, max(2, updates / 16 / length)))).bit_length() - 1


def _in_fours(code: Code, x: Any, line: Value) -> Iterator[tuple[Value, int]]:
    start, stop = x.starts[line].to(I64), x.starts[line + 1].to(I64)
    split = start + ((stop - start) & -4)
    for begin, end, size in ((start, split, 4), (split, stop, 1)):
        with code.loop(begin, end, size, as_written=True) as at:
            yield from ((at + k, k) for k in range(size))


@emitted
def line_dot(code: Code, x: Any, line: Value, dense: Pointer, later: Value) -> Value:
    """Also prefetches as much of line `later`. Four separate sums beat LLVM's own choice, a gather."""
    ahead = x.starts[later].to(I64) - x.starts[line].to(I64)
    sums = [code.variable(code.constant(0, F64, dense.lanes)) for _ in range(4)]
    for at, k in _in_fours(code, x, line):
        for stream in (x.values, x.indices) if k == 3 else ():
            (stream + at + ahead).prefetch()
        sums[k].increase(dense[x.indices[at].to(I64)] * x.values[at])
    a, b, c, d = (total.load(dense.lanes) for total in sums)
    return (a + b) + (c + d)


@emitted
def add_line(code: Code, x: Any, line: Value, factor: Value, dense: Pointer) -> None:
    """Adds a multiple of the line to `dense`."""
    for at, _ in _in_fours(code, x, line):
        target = dense + x.indices[at].to(I64)
        target.store(target.load() + factor * x.values[at])


@emitted
def _gather_bundle(
    code: Code,
    indices: Pointer,
    values: Pointer,
    start: Value,
    stop: Value,
    dense: Pointer,
    out: Pointer,
    pitch: Value,
) -> None:
    total = code.variable(code.constant(0, F64, _BUNDLE))
    with code.loop(start.to(I64), stop.to(I64)) as at:
        total.increase((dense + indices[at].to(I64) * _BUNDLE).load(_BUNDLE) * values[at])
    for k in range(_BUNDLE):
        (out + pitch * k).store(total[k])


@Threaded
def _dots_tasks(
    first: int, stop: int, slot: int, tasks: int, x: Lines, dense: Any, centres: Any, totals: Any, out: Any
) -> None:
    for line in range(_first_line(x, first, tasks), _first_line(x, stop, tasks)):
        if dense.shape[1] == 1:
            out[0, line] = line_dot(x, line, dense, line + 1)
        else:
            begin, end = x.starts[line], x.starts[line + 1]
            _gather_bundle(x.indices, x.values, begin, end, dense, out[0, line:], out.shape[1])
        for k in range(totals.size):
            out[k, line] -= centres[line] * totals[k]


def _bundles(dense: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """The columns of `dense`, alone if they are few, or else side by side in cache lines."""
    count = dense.shape[1]
    bundle = aligned((len(dense), 1 if count <= 2 else _BUNDLE))
    for first in range(0, count, bundle.shape[1]):
        bundle[:, : count - first] = dense[:, first : first + bundle.shape[1]]
        yield first, bundle


def line_dots(x: Lines, dense: NDArray[Any], centres: NDArray[Any] = NO_VALUES) -> NDArray[np.float64]:
    """Every line, less its centre, times every column of `dense`: one row per column of `dense`."""
    count, lines = dense.shape[1], len(x.starts) - 1
    out = np.empty((count if count <= 2 else round_up(count, _BUNDLE), lines))
    for first, bundle in _bundles(dense):
        totals = np.ones(len(bundle)).dot(bundle) if len(centres) else NO_VALUES
        _run(
            _dots_tasks,
            x,
            _ENTRY_WORK * (x.values.size + lines),
            bundle,
            canonical(centres),
            totals,
            out[first:],
        )
    return out[:count]


@emitted
def _scatter_bundle(
    code: Code, indices: Pointer, values: Pointer, start: Value, stop: Value, factors: Pointer, out: Pointer
) -> None:
    bundle = factors.load(_BUNDLE)
    with code.loop(start.to(I64), stop.to(I64)) as at:
        (out + indices[at].to(I64) * _BUNDLE).increase(bundle * values[at])


@Threaded
def _combine_tasks(first: int, stop: int, slot: int, x: Lines, factors: Any, out: Any) -> None:
    for task in range(first, stop):
        for line in range(_first_line(x, task, len(out)), _first_line(x, task + 1, len(out))):
            add_line(x, line, factors[line], out[task])


def combine_all(x: Lines, factors: NDArray[Any], length: int) -> NDArray[np.float64]:
    """The sum of the lines, each times its factor."""
    work = 1.0 * _ENTRY_WORK * x.values.size
    out = np.zeros((_own_sums(x.values.size, length, work), length))
    _combine_tasks(len(out), thread_count(work), work, x, canonical(factors), out)
    return out.sum(axis=0)


@kernel
def _add_lines(x: Lines, picks: Any, factors: Any, out: Any) -> None:
    for position, line in enumerate(picks):
        if factors.shape[1] == 1:
            add_line(x, line, factors[position, 0], out)
        else:
            _scatter_bundle(x.indices, x.values, x.starts[line], x.starts[line + 1], factors[position], out)


def combine_lines(
    x: Lines, picks: NDArray[np.int64], factors: NDArray[Any], length: int
) -> NDArray[np.float64]:
    """For each column of `factors`, that combination of the picked lines."""
    parts = []
    for _, bundle in _bundles(factors):
        parts.append(aligned((length, bundle.shape[1])))
        _add_lines(x, picks, bundle, parts[-1])
    return (parts[0] if len(parts) == 1 else np.hstack(parts))[:, : factors.shape[1]]


@Threaded
def _column_sums_tasks(
    first: int, stop: int, slot: int, tasks: int, x: Lines, weights: Any, y: Any, out: Any
) -> None:
    for line in range(_first_line(x, first, tasks), _first_line(x, stop, tasks)):
        total = squares = 0.0
        for at in range(x.starts[line], x.starts[line + 1]):
            weighted = x.values[at] * weights[x.indices[at]] if weights.size else x.values[at]
            total += weighted
            squares += weighted * x.values[at]
        out[0, line], out[1, line], out[2, line] = total, squares, line_dot(x, line, y, line + 1)


@kernel
def _row_sums(x: Lines, weights: Any, y: Any, out: Any) -> None:
    for line in range(y.size):
        weight = weights[line] if weights.size else 1.0
        for at in range(x.starts[line], x.starts[line + 1]):
            value, column = x.values[at], x.indices[at]
            out[0, column] += weight * value
            out[1, column] += weight * value * value
            out[2, column] += y[line] * value


@kernel
def _centre_sums(sums: Any, weight: float, y_sum: float) -> None:
    for j in range(sums.shape[1]):
        mean, raw = sums[0, j] / weight, sums[1, j]
        squares = raw if raw == np.inf else raw - sums[0, j] * mean
        flat = squares <= _ROUNDING * raw and raw < np.inf
        sums[0, j], sums[1, j], sums[2, j] = (
            mean,
            0 if flat else squares,
            0 if flat else sums[2, j] - mean * y_sum,
        )


def column_moments(
    x: Lines, by_row: bool, weights: NDArray[Any], weight: float, weighted_y: NDArray[Any], width: int
) -> NDArray[np.float64]:
    """Rows of means, centred squares and centred products with y, padded to `width`.

    Empty weights mean ones; `weight` is their sum.
    """
    out, vectors = np.zeros((3, width)), (canonical(weights), canonical(weighted_y))
    if by_row:
        _row_sums(x, *vectors, out)
    else:
        _run(_column_sums_tasks, x, 2 * _ENTRY_WORK * (x.values.size + width), *vectors, out)
    _centre_sums(out, float(weight), float(weighted_y.sum()))
    return out


@helper
def sum_residuals(
    x: Lines, first: int, stop: int, y: Any, level: float, weights: Any, coef: Any, sums: Any
) -> None:
    """`residual_sums` for some lines, into one vector."""
    total = squares = 0.0
    for i in range(sums.size):
        sums[i] = 0
    for line in range(first, stop):
        residual = (y[line] if y.size else 0.0) - level - line_dot(x, line, coef, line + 1)
        weighted = residual * weights[line] if weights.size else residual
        add_line(x, line, weighted, sums)
        total, squares = total + weighted, squares + weighted * residual
    sums[-2], sums[-1] = total, squares


@Threaded
def _residual_tasks(
    first: int, stop: int, slot: int, x: Lines, y: Any, level: float, weights: Any, coef: Any, out: Any
) -> None:
    for task in range(first, stop):
        begin, end = _first_line(x, task, len(out)), _first_line(x, task + 1, len(out))
        sum_residuals(x, begin, end, y, level, weights, coef, out[task])


def residual_sums(
    x: Lines, y: NDArray[Any], level: float, weights: NDArray[Any], coef: NDArray[Any]
) -> tuple[NDArray[np.float64], float, float]:
    """In one pass: the sums over the lines of w r x, w r and w r r, for r = y - level - x coef.

    An empty y means zeros, and empty weights mean ones.
    """
    work = 2 * _ENTRY_WORK * (x.values.size + len(x.starts))
    tasks = _own_sums(x.values.size, len(coef), work)
    out = np.empty((tasks, len(coef) + 2))
    vectors = canonical(y), float(level), canonical(weights), canonical(coef)
    _residual_tasks(tasks, thread_count(work), work, x, *vectors, out)
    total = out.sum(axis=0)
    return total[:-2], total[-2], total[-1]


@Threaded
def _cross_tasks(
    first: int, stop: int, slot: int, tasks: int, x: Lines, other: Lines, weights: Any, out: Any
) -> None:
    for line in range(_first_line(x, first, tasks), _first_line(x, stop, tasks)):
        for at in range(x.starts[line], x.starts[line + 1]):
            add_line(other, np.int64(x.indices[at]), x.values[at] * weights[x.indices[at]], out[line])


def cross(x: Lines, other: Lines, weights: NDArray[Any], width: int) -> NDArray[np.float64]:
    """The dense product x diag(weights) other, where lines are the rows of both."""
    out = np.zeros((len(x.starts) - 1, width))
    work = _ENTRY_WORK * x.values.size * (4 + other.values.size / len(weights))
    _run(_cross_tasks, x, work, other, canonical(weights), out)
    return out


@Threaded
def _gram_tasks(first: int, stop: int, slot: int, x: Lines, weights: Any, out: Any) -> None:
    for task in range(first, stop):
        for line in range(_first_line(x, task, len(out)), _first_line(x, task + 1, len(out))):
            for at in range(x.starts[line], x.starts[line + 1]):
                add_line(x, line, x.values[at] * weights[line], out[task, x.indices[at]])


def gram_of_lines(x: Lines, weights: NDArray[Any], width: int) -> NDArray[np.float64]:
    """x' diag(weights) x with no transpose of x, for a result that fits the cache."""
    updates = x.values.size * (4 + x.values.size / len(weights))
    work = _ENTRY_WORK * updates
    out = np.zeros((_own_sums(updates, width * width, work), width, width))
    _gram_tasks(len(out), thread_count(work), work, x, canonical(weights), out)
    return out.sum(axis=0)

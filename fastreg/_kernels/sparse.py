"""Products with a compressed sparse matrix, taken line by line (the columns of CSC, the rows of CSR)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .launch import Threaded, thread_count
from .operand import NO_VALUES, aligned, canonical, round_up
from .policy import kernel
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


def _cuts(x: Lines, work: float) -> NDArray[np.int64]:
    """Task boundaries that give each task about as many entries."""
    pieces, lines = 1 if work < 1e6 else max(16, int(work / 1e9)), len(x.starts) - 1
    if pieces == 1:
        return np.array([0, lines])
    marks = np.arange(0, lines, max(1, lines // (32 * pieces)))
    cost = x.starts[marks].astype(np.int64) + 8 * marks
    total = int(x.starts[-1]) + 8 * lines
    return np.append(marks[np.searchsorted(cost, np.arange(pieces) * (total / pieces), "right") - 1], lines)


def _run(tasks: Threaded, x: Lines, work: float, *args: Any) -> None:
    cuts = _cuts(x, work)
    tasks(len(cuts) - 1, thread_count(work), work, cuts, x, *args)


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
    first: int, stop: int, slot: int, cuts: Any, x: Lines, dense: Any, centres: Any, totals: Any, out: Any
) -> None:
    for line in range(cuts[first], cuts[stop]):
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
def _moments_tasks(
    first: int,
    stop: int,
    slot: int,
    cuts: Any,
    x: Lines,
    weights: Any,
    weight: float,
    y: Any,
    y_sum: float,
    out: Any,
) -> None:
    for line in range(cuts[first], cuts[stop]):
        total = raw = 0.0
        for at in range(x.starts[line], x.starts[line + 1]):
            weighted = x.values[at] * weights[x.indices[at]] if weights.size else x.values[at]
            total += weighted
            raw += weighted * x.values[at]
        mean = total / weight
        squares = raw if raw == np.inf else raw - total * mean
        varies = not squares < _ROUNDING * raw
        out[0, line], out[1, line] = mean, squares if varies else 0.0
        out[2, line] = line_dot(x, line, y, line + 1) - mean * y_sum if varies else 0.0


def line_moments(
    x: Lines, weights: NDArray[Any], weight: float, weighted_y: NDArray[Any], spare: int
) -> NDArray[np.float64]:
    """Rows of means, centred squares and centred products with y, and `spare` entries after each.

    Empty weights mean ones; `weight` is their sum.
    """
    out, y = np.empty((3, len(x.starts) - 1 + spare)), canonical(weighted_y)
    work = 2 * _ENTRY_WORK * (x.values.size + len(x.starts))
    _run(_moments_tasks, x, work, canonical(weights), float(weight), y, float(y.sum()), out)
    return out


@Threaded
def _cross_tasks(
    first: int, stop: int, slot: int, cuts: Any, x: Lines, other: Lines, weights: Any, out: Any
) -> None:
    for line in range(cuts[first], cuts[stop]):
        for at in range(x.starts[line], x.starts[line + 1]):
            add_line(other, np.int64(x.indices[at]), x.values[at] * weights[x.indices[at]], out[line])


def cross(x: Lines, other: Lines, weights: NDArray[Any], width: int) -> NDArray[np.float64]:
    """The dense product x diag(weights) other, where lines are the rows of both."""
    out = np.zeros((len(x.starts) - 1, width))
    work = _ENTRY_WORK * x.values.size * (4 + other.values.size / len(weights))
    _run(_cross_tasks, x, work, other, canonical(weights), out)
    return out

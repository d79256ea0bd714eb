"""Many small regressions: reads their rows into a sheet, and solves WIDTH of them at a time.

The variables are [1, x..., y]. A fit that float64 cannot do well gets the status RETRY, and the
caller runs the same kernel on it in doubled precision.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import sheets
from .launch import Threaded
from .operand import Operand, aligned, read_number
from .pointers import at, copy
from .policy import by_type, helper, inlined
from .sheets import WIDTH, Doubled, Plain
from .simd import F64, LANES, Code, Pointer, Value, emitted

OK, TOO_FEW_ROWS, SINGULAR, NOT_FINITE, NOT_CONVERGED, WINDOW_NOT_FULL, RETRY = range(7)

# A row of results holds the parameters, the diagonal of the inverse of X'WX, and then these.
RSS, TSS, NOBS = range(3)

_PLAIN_LOSS = 1e5  # the factor by which cancellation may magnify rounding in float64
_DOUBLED_LOSS = 1e26
_EXACT_FIT = 1e-7  # below this share of y, the residual has too few digits in float64
_EPS = 2.0**-52


class Source(NamedTuple):
    """Problem i starts `skip * i` bytes into each operand. Weights with no rows are all 1."""

    x: Operand
    y: Operand
    weights: Operand
    x_skip: int
    y_skip: int
    weights_skip: int
    order: NDArray[np.int64]  # the row at each position; empty for the natural order


class Model(NamedTuple):
    intercept: bool
    centred: bool  # whether the total sum of squares is about the mean
    ridge: float
    min_rows: int
    origin: NDArray[np.float64]  # of each variable
    export: bool  # return the centred moments, not a fit


class Scratch(NamedTuple):
    """Per-thread buffers; the first index of each is the thread's slot."""

    sheet: NDArray[np.float64]
    floats: NDArray[np.float64]
    rows: NDArray[np.int64]


class DoubledScratch(NamedTuple):
    sheet: NDArray[np.float64]
    floats: NDArray[np.float64]
    rows: NDArray[np.int64]


class Desk(NamedTuple):
    """One thread's view of its scratch. The ints are rows of the sheet, which starts with the matrix."""

    size: int  # variables
    entries: int  # of the triangle, rounded up to a multiple of 4
    spare: int  # a second triangle
    shifted: int
    weighted: int
    values: Any  # [variable, WIDTH], then the weights
    shifts: Any  # [variable, WIDTH] for the rows being read
    fit_shifts: Any  # [variable, WIDTH] for the fits
    squares: Any  # [variable, WIDTH], the diagonal before any sweep
    notes: Any  # [4, WIDTH]: valid rows, usable rows, TSS, zeros
    rows: Any  # WIDTH row numbers
    targets: Any  # WIDTH rows of the results, or -1


def allocate_scratch(p: int, threads: int, doubled: bool) -> Any:
    size = p + 2
    sheet = aligned((threads, size * (size + 1) + 8 + 2 * size, (1 + doubled) * WIDTH + 8))
    floats = aligned((threads, 4 * size + 5, WIDTH))
    floats[:, 0] = 1
    return (DoubledScratch if doubled else Scratch)(sheet, floats, np.zeros((threads, 2 * WIDTH), np.int64))


@by_type
def open_sheet() -> dict:
    return {
        Scratch: lambda scratch, slot: Plain(at(scratch.sheet[slot], 0), WIDTH + 8),
        DoubledScratch: lambda scratch, slot: Doubled(at(scratch.sheet[slot], 0), 2 * WIDTH + 8),
    }


@helper
def open_desk(scratch: Any, slot: int, p: int) -> Desk:
    size, floats, rows = p + 2, at(scratch.floats[slot], 0), at(scratch.rows, slot * 2 * WIDTH)
    entries, block = (size * (size + 1) // 2 + 3) & -4, size * WIDTH
    rest = at(floats, block + WIDTH)
    return Desk(
        size, entries, entries, 2 * entries, 2 * entries + size, floats, rest, at(rest, block), at(rest, 2 * block),
        at(rest, 3 * block), rows, at(rows, WIDTH),
    )  # fmt: skip


@inlined
def entry(i: int, j: int) -> int:
    return (i * (i + 1) >> 1) + j if i >= j else (j * (j + 1) >> 1) + i


@emitted
def gather(code: Code, x: Any, skip: Value, rows: Pointer, out: Pointer) -> None:
    """out[j, k] = x[rows[k], j], for WIDTH rows."""
    for stored in code.float_types(x.itemsize):
        with code.loop(0, skip.like(WIDTH), 4, as_written=True) as k:
            starts = [code.at(x.address + skip, stored).moved(rows[k + i] * x.rows.step) for i in range(4)]
            with code.loop(0, x.cols.size, as_written=True) as j:
                (out + j * WIDTH + k).store(
                    code.vector([start.moved(j * x.cols.step).load() for start in starts]).to(F64)
                )


@emitted
def _prefetch_row(code: Code, x: Any, skip: Value, row: Value) -> None:
    start = code.at(x.address + skip + row * x.rows.step, F64)
    start.prefetch()
    start.moved((x.cols.size - 1) * x.cols.step).prefetch()


@inlined
def list_rows(source: Source, desk: Desk, first: int, stop: int) -> None:
    """The rows at WIDTH positions from `first` on; those from `stop` on repeat the last."""
    for k in range(WIDTH):
        desk.rows[k] = first + k if first + k < stop else stop - 1
    for k in range(WIDTH if source.order.size else 0):
        ahead = desk.rows[k] + WIDTH
        later = at(source.order, ahead if ahead < source.order.size else 0)[0]
        _prefetch_row(source.x, 0, later)
        _prefetch_row(source.y, 0, later)
        desk.rows[k] = at(source.order, desk.rows[k])[0]


@inlined
def read_rows(source: Source, problem: int, desk: Desk, count: int) -> float:
    """Reads the first `count` listed rows. Any with a NaN get weight -1; returns how many have none."""
    weights = at(desk.values, desk.size * WIDTH)
    gather(source.x, problem * source.x_skip, desk.rows, at(desk.values, WIDTH))
    gather(source.y, problem * source.y_skip, desk.rows, at(weights, -WIDTH))
    if source.weights.rows.size:
        gather(source.weights, problem * source.weights_skip, desk.rows, weights)
    return _mark_missing(desk.values, desk.size, count, source.weights.rows.size)


@emitted
def _mark_missing(code: Code, values: Pointer, size: Value, count: Value, weighted: Value) -> Value:
    lanes, columns = LANES, range(0, WIDTH, LANES)
    weights, one = values + size * WIDTH, code.constant(1, F64, LANES)
    marks = []
    for k in columns:
        weight = (weighted > 0).choose((weights + k).load(lanes), one)
        marks.append(
            code.variable((code.first_lanes(count - k, lanes) & weight.equals(weight)).choose(weight, -1))
        )
    with code.loop(1, size, as_written=True) as j:
        for k, mark in zip(columns, marks, strict=True):
            value = (values + j * WIDTH + k).load(lanes)
            mark.store(value.equals(value).choose(mark.load(lanes), -1))
    valid = one.like(0.0)
    for k, mark in zip(columns, marks, strict=True):
        (weights + k).store(mark.load(lanes))
        valid = valid + (mark.load(lanes) > -1).choose(one, 0)
    return valid.fold(Value.__add__)


@inlined
def shift_rows(sheet: Any, desk: Desk) -> None:
    weights = at(desk.values, desk.size * WIDTH)
    for j in range(desk.size):
        values, shifts = at(desk.values, j * WIDTH), at(desk.shifts, j * WIDTH)
        sheets.shift_and_weigh(sheet, desk.shifted + j, desk.weighted + j, values, shifts, weights)


@helper
def _sweep(sheet: Any, desk: Desk, pivot: int) -> None:
    """Goodnight's sweep, pivot by pivot: regresses the rest on this one, and builds minus the inverse's diagonal."""
    inverse, ratios = desk.weighted, desk.shifted
    sheets.invert(sheet, inverse, entry(pivot, pivot))
    for i in range(desk.size):
        sheets.multiply(sheet, ratios + i, entry(i, pivot), inverse)
    for i in range(desk.size):
        first = i if i < pivot else 0
        if i != pivot:  # this spoils the pivot's column, which is replaced below
            sheets.subtract_products(sheet, entry(i, first), entry(i, pivot), ratios + first, i + 1 - first)
    for i in range(desk.size):
        sheets.assign(
            sheet, entry(i, pivot), inverse if i == pivot else ratios + i, -1.0 if i == pivot else 1.0
        )


@inlined
def _judge(sheet: Any, desk: Desk, model: Model, k: int) -> int:
    last, weight, doubled = desk.size - 1, desk.squares[k], sheet.pitch > 2 * WIDTH
    if desk.notes[k] < model.min_rows or desk.notes[WIDTH + k] < (
        1 if model.ridge > 0 else last - 1 + model.intercept
    ):
        return TOO_FEW_ROWS
    status = OK
    for j in range(1, desk.size):
        squares, own = desk.squares[j * WIDTH + k], -sheet.data[entry(j, j) * sheet.pitch + k]
        if not squares < math.inf:
            return NOT_FINITE
        if j == last:
            rough = not doubled and not -own >= _EXACT_FIT * squares
            return RETRY if rough and status == OK else status
        # What is left of a column after the others must exceed the rounding in its values.
        real = (squares + weight * desk.fit_shifts[j * WIDTH + k] ** 2) * own * last * _EPS**2 < 0.5
        if squares == 0 and model.ridge == 0:
            status = SINGULAR
        elif status == OK and not (
            real and own > 0 and squares * own <= (_DOUBLED_LOSS if doubled else _PLAIN_LOSS)
        ):
            status = SINGULAR if doubled else RETRY
    return status


@helper
def solve(sheet: Any, desk: Desk, model: Model, out: Any, status: Any) -> None:
    """Turns the shifted sums at the top of the sheet into a row of results for each target."""
    last, cells, pitch, zeros = desk.size - 1, sheet.data, sheet.pitch, at(desk.notes, 3 * WIDTH)
    for j in range(desk.size):
        copy(at(desk.squares, j * WIDTH), at(cells, entry(j, j) * pitch), WIDTH)
    for k in range(WIDTH):
        total = cells[entry(last, 0) * pitch + k]
        desk.notes[2 * WIDTH + k] = desk.squares[last * WIDTH + k] - (
            total * total / cells[k] if model.centred else 0.0
        )
    if model.intercept:
        _sweep(sheet, desk, 0)
        copy(at(desk.notes, 2 * WIDTH), at(cells, entry(last, last) * pitch), WIDTH)
        for j in range(1, desk.size):  # the first column now holds the means
            sheets.add_floats(sheet, entry(j, 0), at(desk.fit_shifts, j * WIDTH), model.origin[j])
    for j in range(1, last if model.ridge > 0 else 1):
        sheets.add_floats(sheet, entry(j, j), zeros, model.ridge)
    for j in range(1, 1 if model.export else last):
        _sweep(sheet, desk, j)
    for k in range(WIDTH):
        if desk.targets[k] < 0:
            continue
        row = at(out, desk.targets[k] * out.shape[1])
        row[out.shape[1] - 3 + NOBS] = desk.notes[k]
        if model.export:
            for i in range(entry(last, last) + 1):
                row[i] = cells[i * pitch + k] if i else desk.squares[k]
            continue
        verdict = at(status, desk.targets[k])[0] = _judge(sheet, desk, model, k)
        blank, penalty = 0.0 if verdict == OK else math.nan, 0.0
        for j in range(last):
            coef = cells[(entry(last, 0) + j) * pitch + k] if j or model.intercept else 0.0
            row[j], row[last + j] = coef + blank, blank - cells[entry(j, j) * pitch + k]
            penalty += model.ridge * coef * coef if j else 0.0
        row[2 * last + RSS] = cells[entry(last, last) * pitch + k] - penalty + blank
        row[2 * last + TSS] = desk.notes[2 * WIDTH + k] + blank


@inlined
def _sum_problem(
    source: Source, problem: int, start: int, stop: int, sheet: Any, desk: Desk, model: Model, k: int
) -> None:
    """Puts the sums of one problem, about one of its own rows, in column k."""
    weights, valid, usable = at(desk.values, desk.size * WIDTH), 0.0, 0
    for first in range(start, stop, WIDTH):
        list_rows(source, desk, first, stop)
        valid += read_rows(source, problem, desk, stop - first)
        if usable == 0 and model.intercept:
            heaviest = 0
            for i in range(WIDTH if weights[0] <= 0 or source.weights.rows.size else 0):
                heaviest = i if weights[i] > weights[heaviest] else heaviest
            for j in range(1, desk.size):
                desk.fit_shifts[j * WIDTH + k] = shift = desk.values[j * WIDTH + heaviest]
                for i in range(WIDTH):
                    desk.shifts[j * WIDTH + i] = shift
        for i in range(WIDTH):
            usable += weights[i] > 0
        shift_rows(sheet, desk)
        for j in range(desk.size):
            sheets.add_dots(sheet, desk.spare + entry(j, 0), desk.weighted + j, desk.shifted, j + 1)
    sheets.collect(sheet, 0, desk.spare, desk.entries, k)
    desk.notes[k], desk.notes[WIDTH + k] = valid, usable


@inlined
def _sum_line(
    source: Source, problem: int, start: int, stop: int, sheet: Any, desk: Desk, model: Model, k: int
) -> bool:
    """`_sum_problem` for one predictor and no weights, whose sums fit in registers. False if it meets a NaN."""
    x, y, order = source.x, source.y, source.order
    xs, ys = x.address + problem * source.x_skip, y.address + problem * source.y_skip
    row, x_shift, y_shift = at(order, start)[0] if order.size else start, 0.0, 0.0
    if model.intercept:
        x_shift = read_number(xs + row * x.rows.step, x.itemsize)
        y_shift = read_number(ys + row * y.rows.step, y.itemsize)
    packed = (order.size == 0) & (x.rows.step == x.itemsize == 8) & (y.rows.step == y.itemsize == 8)
    sx = sy = sxx = sxy = syy = 0.0
    for i in range(start, stop if packed else start):
        a, b = read_number(xs + 8 * i, 8) - x_shift, read_number(ys + 8 * i, 8) - y_shift
        sx, sy, sxx, sxy, syy = sx + a, sy + b, sxx + a * a, sxy + a * b, syy + b * b
    for i in range(start, start if packed else stop):
        row = at(order, i)[0] if order.size else i
        a = read_number(xs + row * x.rows.step, x.itemsize) - x_shift
        b = read_number(ys + row * y.rows.step, y.itemsize) - y_shift
        sx, sy, sxx, sxy, syy = sx + a, sy + b, sxx + a * a, sxy + a * b, syy + b * b
    count = desk.notes[k] = desk.notes[WIDTH + k] = 1.0 * (stop - start)
    desk.fit_shifts[WIDTH + k], desk.fit_shifts[2 * WIDTH + k] = x_shift, y_shift
    for place, total in enumerate((count, sx, sxx, sy, sxy, syy)):
        sheet.data[place * sheet.pitch + k] = total
    return sxx + syy < math.inf


@Threaded
def fit_problems(
    first: int, stop: int, slot: int, cuts: Any, problems: Any, starts: Any, source: Source, model: Model,
    scratch: Any, out: Any, status: Any,
) -> None:  # fmt: skip
    """Fits problems[cuts[first] : cuts[stop]]. Problem i has the positions from starts[i] to
    starts[i + 1] or, with no `starts`, all the rows of its own operands.
    """
    sheet, desk = open_sheet(scratch, slot), open_desk(scratch, slot, source.x.cols.size)
    line = desk.size == 3 and not source.weights.rows.size and sheet.pitch < 2 * WIDTH
    for batch in range(cuts[first], cuts[stop], WIDTH):
        for k in range(WIDTH):
            desk.targets[k] = -1
            if batch + k < cuts[stop]:
                i = problems[batch + k]
                desk.targets[k] = batch + k if model.export else i
                begin, end = (starts[i], starts[i + 1]) if starts.size else (0, source.x.rows.size)
                if not (line and end > begin and _sum_line(source, i, begin, end, sheet, desk, model, k)):
                    _sum_problem(source, i, begin, end, sheet, desk, model, k)
        solve(sheet, desk, model, out, status)

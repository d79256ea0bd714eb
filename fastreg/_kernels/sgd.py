"""Per-sample updates for the squared loss.

The intercept is one more coefficient, on a column of zeros with centre -1. Dense rows must be contiguous.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .lanes import clip
from .operand import Operand
from .pointers import add_scaled, at
from .policy import by_type, inlined, kernel
from .simd import F64, I64, LANES, Code, Pointer, Value, emitted
from .sparse import Lines, add_line

# Rows of `table`, with one column per coefficient, padded to whole vectors. A sample is read into
# ROW as (x - CENTRE) * SCALE. PAID is the L1 penalty applied so far (Tsuruoka's cumulative method),
# and SUM adds up the iterates. For sparse rows the table is in F order, a cache line to a coefficient,
# and ROW and CENTRE give way to when a row last touched it.
COEF, ROW, CENTRE, SCALE, L1, L2, PAID, SUM = range(8)
SEEN_RATES, SEEN_COUNT = ROW, CENTRE
TABLE_ROWS = 8

# Entries of `clock`: the number of the next update, the sum of the rates, the count of averaged
# iterates, and the weighted squared error of each sample just before its update; the last norm.
TIME, RATES, AVERAGED, SQUARES, NORM = range(5)

_AHEAD = 24  # samples between a prefetch and its use


class Schedule(NamedTuple):
    """The rate at time t is first / (offset + t / unit)**power, fading to 0 at t = horizon."""

    first: float
    offset: float
    unit: float
    power: float
    horizon: float
    damping: float  # 1 makes each update implicit, so that it cannot overshoot
    largest_error: float
    average_from: float
    lasso: bool


class ExpandedRows(NamedTuple):
    """Sparse rows, each written out in full so that it can be centred."""

    lines: Lines
    buffer: NDArray[np.float64]  # zeros
    operand: Operand  # that buffer, as a row


class SparseRows(NamedTuple):
    """Sparse rows, whose updates touch only their own columns."""

    lines: Lines
    width: int
    scaled: NDArray[np.float64]  # room for the values of one row


def _updated(table: Pointer, pitch: Value, j: Value, rate: Value, update: Value) -> tuple[Value, Value]:
    """Returns the decayed coefficients, and the row that `update` multiplies."""
    coef, row, l2 = ((table + pitch * part + j).load(LANES) for part in (COEF, ROW, L2))
    kept = l2.like(1.0) - l2 * rate
    coef = coef * kept.larger(kept.like(0.0))
    (table + j).store(coef + row * update)
    return coef, row


@emitted
def _apply_update(code: Code, table: Pointer, pitch: Value, rate: Value, update: Value) -> None:
    with code.loop(0, pitch, LANES) as j:
        _updated(table, pitch, j, rate, update)


@emitted
def _next_sample(
    code: Code,
    x: Any,
    row: Value,
    later: Value,
    table: Pointer,
    pitch: Value,
    rate: Value,
    update: Value,
    norm: Pointer,
) -> Value:
    """In one sweep: applies the last sample's update, reads the next, and sums its fit and its norm."""
    # The update's share of the fit is summed apart, so that the sweep need not wait for it.
    fitted, overlap, squares = (code.variable(code.constant(0, F64, LANES)) for _ in range(3))

    def take(j: Value, values: Value) -> None:
        coef, earlier = _updated(table, pitch, j, rate, update)
        values = (values.to(F64) - (table + pitch * CENTRE + j).load(LANES)) * (
            table + pitch * SCALE + j
        ).load(LANES)
        (table + pitch * ROW + j).store(values)
        fitted.increase(values * coef)
        overlap.increase(values * earlier)
        squares.increase(values * values)

    for stored in code.float_types(x.itemsize):
        source, ahead = (code.at(x.address, stored).moved(at * x.rows.step) for at in (row, later))
        whole = x.cols.size & -LANES
        with code.loop(0, whole, LANES, as_written=True) as j:
            (ahead + j).prefetch()
            take(j, (source + j).load(LANES))
        with code.loop(whole, pitch, LANES, as_written=True) as j:
            (ahead + x.cols.size).prefetch()
            take(j, (source + j).load(LANES, code.first_lanes(x.cols.size - j, LANES)))
    norm.store(squares.load(LANES).fold(Value.__add__))
    return fitted.load(LANES).fold(Value.__add__) + overlap.load(LANES).fold(Value.__add__) * update


@emitted
def _prefetch(code: Code, array: Pointer, index: Value) -> None:
    (array + index).prefetch()


@emitted
def _prefetch_line(code: Code, x: Any, line: Value) -> None:
    start = x.starts[line].to(I64)
    for entry in range(0, 32, 8):
        (x.values + start + entry).prefetch()
    for entry in (0, 16):
        (x.indices + start + entry).prefetch()


@inlined
def _pay_l1(cells: Any, step: int, rates: float) -> None:
    """`cells` points to a coefficient, whose other rows follow at intervals of `step`."""
    old, owed, paid = cells[0], rates * cells[L1 * step], cells[PAID * step]
    new = max(0.0, old - (owed + paid)) if old > 0 else min(0.0, old + (owed - paid))
    cells[0] = new = new if old != 0 else 0.0
    cells[PAID * step] = paid + (new - old)


@inlined
def _catch_up(cells: Any, rates: float, averaged: float) -> float:
    """The coefficient after the decay of the updates since a sparse row last had it. Adds their iterates to SUM.

    The caller sets COEF and SEEN_RATES.
    """
    old, decay = cells[COEF], cells[L2] * (rates - cells[SEEN_RATES])
    new = old / (1 + decay * (1 + decay * (0.5 + decay * (1 / 6))))  # exp(-decay), with no branch
    if averaged:
        cells[SUM] += (averaged - cells[SEEN_COUNT]) * (old + new) / 2
        cells[SEEN_COUNT] = averaged
    return new


@by_type
def _prepare() -> dict:
    """_prepare(x, row): prefetches where a sparse row starts."""
    sparse = dict.fromkeys((ExpandedRows, SparseRows), lambda x, row: _prefetch(x.lines.starts, row))
    return sparse | {Operand: lambda x, row: None}


@by_type
def _look() -> dict:
    """_look(x, row, later, table, clock, rate, update): reads a sample, and returns its fitted value.

    Its squared norm goes to the clock. A full row first applies the update that is pending, at its `rate`;
    a sparse one applies the decay of its own.
    """

    def dense(x: Any, row: int, later: int, table: Any, clock: Any, rate: float, update: float) -> float:
        return _next_sample(x, row, later, table, table.shape[1], rate, update, at(clock, NORM))

    def expanded(x: Any, row: int, later: int, table: Any, clock: Any, rate: float, update: float) -> float:
        _prefetch_line(x.lines, later)
        add_line(x.lines, row, 1.0, x.buffer)
        fitted = _next_sample(x.operand, 0, 0, table, table.shape[1], rate, update, at(clock, NORM))
        for entry in range(x.lines.starts[row], x.lines.starts[row + 1]):
            x.buffer[x.lines.indices[entry]] = 0
        return fitted

    def sparse(x: Any, row: int, later: int, table: Any, clock: Any, rate: float, update: float) -> float:
        (starts, indices, values), level = x.lines, at(table, x.width * TABLE_ROWS)
        _prefetch_line(x.lines, later)
        rates, averaged, first = clock[RATES], clock[AVERAGED], at(starts, row)[0]
        fitted, norm = _catch_up(level, rates, averaged) * level[SCALE], level[SCALE] ** 2
        for k in range(at(starts, row)[1] - first):
            cells = at(table, at(indices, first)[k] * TABLE_ROWS)
            x.scaled[k] = value = at(values, first)[k] * cells[SCALE]
            coef = _catch_up(cells, rates, averaged)
            cells[COEF], cells[SEEN_RATES] = coef * max(0.0, 1 - rate * cells[L2]), rates + rate
            fitted += value * coef
            norm += value * value
        clock[NORM] = norm
        return fitted

    return {Operand: dense, ExpandedRows: expanded, SparseRows: sparse}


@by_type
def _update() -> dict:
    """_update(x, row, table, rate, update, rates, lasso, average): whether the update is left pending."""

    def full(
        x: Any, row: int, table: Any, rate: float, update: float, rates: float, lasso: bool, average: bool
    ) -> bool:
        if not (lasso or average):
            return True
        _apply_update(table, table.shape[1], rate, update)
        for j in range(table.shape[1] if lasso else 0):
            _pay_l1(at(table, j), table.shape[1], rates)
        add_scaled(at(table, SUM * table.shape[1]), 1.0, at(table, 0), table.shape[1] if average else 0)
        return False

    def sparse(
        x: Any, row: int, table: Any, rate: float, update: float, rates: float, lasso: bool, average: bool
    ) -> bool:
        first, level = at(x.lines.starts, row)[0], at(table, x.width * TABLE_ROWS)
        count, indices = at(x.lines.starts, row)[1] - first, at(x.lines.indices, first)
        level[COEF] += update * level[SCALE]
        for k in range(count):
            at(table, indices[k] * TABLE_ROWS)[COEF] += update * x.scaled[k]
        for k in range(count * lasso):
            _pay_l1(at(table, indices[k] * TABLE_ROWS), 1, rates)
        return False

    return {Operand: full, ExpandedRows: full, SparseRows: sparse}


@kernel
def visit(x: Any, y: Any, weights: Any, order: Any, table: Any, schedule: Schedule, clock: Any) -> None:
    """One update for each row in `order`."""
    time, squares, pending_rate, pending = clock[TIME], clock[SQUARES], 0.0, 0.0
    lazy = table.strides[0] == 8
    per_unit, per_horizon = 1 / schedule.unit, 1 / schedule.horizon
    for position in range(order.size):
        row, later = order[position], at(order, min(position + _AHEAD, order.size - 1))[0]
        _prepare(x, at(order, min(position + 2 * _AHEAD, order.size - 1))[0])
        _prefetch(y, later)
        age = schedule.offset + time * per_unit
        age = math.sqrt(age) if schedule.power == 0.5 else age**schedule.power if schedule.power else 1.0
        rate = schedule.first * (1 - time * per_horizon) / age
        weight = at(weights, row)[0] if weights.size else 1.0
        error = at(y, row)[0] - _look(x, row, later, table, clock, rate if lazy else pending_rate, pending)
        squares += weight * error * error
        gain = rate * weight / (1 + schedule.damping * rate * weight * clock[NORM])
        update, average = (
            gain * clip(error, -schedule.largest_error, schedule.largest_error),
            time >= schedule.average_from,
        )
        clock[RATES] += rate
        waits = _update(x, row, table, rate, update, clock[RATES], schedule.lasso, average)
        pending_rate, pending = (rate, update) if waits else (0.0, 0.0)
        clock[AVERAGED] += average
        time += 1
    if pending_rate:
        _apply_update(table, table.shape[1], pending_rate, pending)
    clock[TIME], clock[SQUARES] = time, squares


@kernel
def settle(table: Any, clock: Any, lasso: bool) -> None:
    """Brings every coefficient up to date after visits to sparse rows."""
    rates, averaged = clock[RATES], clock[AVERAGED]
    for j in range(table.shape[1]):
        cells = at(table, j * TABLE_ROWS)
        cells[COEF], cells[SEEN_RATES] = _catch_up(cells, rates, averaged), rates
        if lasso:
            _pay_l1(cells, 1, rates)


@kernel
def penalty(table: Any) -> float:
    total = 0.0
    for j in range(table.shape[1]):
        total += table[L1, j] * abs(table[COEF, j]) + table[L2, j] * table[COEF, j] ** 2 / 2
    return total


@kernel
def permute(uniform: Any, order: Any) -> None:
    """Fisher and Yates' shuffle of 0, 1, 2..., from numbers in [0, 1); four times faster than numpy's."""
    places = at(order, 0)
    for i in range(order.size):
        other = np.int64(at(uniform, 0)[i] * (i + 1))
        places[i] = places[other]
        places[other] = i

"""Per-sample updates for the squared loss. The intercept is one more coefficient, after the last column."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .operand import Operand
from .passes import LANES
from .policy import by_type, inlined, kernel
from .simd import CACHE_LINE, F64, Code, Pointer, Value, emitted
from .sparse import Lines

# Rows of `table`, with one column per coefficient, padded to whole vectors. A sample is read into
# ROW as (x - CENTRE) * SCALE. PAID is the L1 penalty applied so far (Tsuruoka's cumulative method),
# SUM adds up the iterates, and the last two say when a sparse row last touched the coefficient.
COEF, ROW, CENTRE, SCALE, L1, L2, PAID, SUM, SEEN_RATES, SEEN_COUNT = range(10)
TABLE_ROWS = 10

# Entries of `clock`: the number of the next update, the sum of the rates, the count of averaged
# iterates, and the weighted squared error of each sample just before its update.
TIME, RATES, AVERAGED, SQUARES = range(4)

_AHEAD = 12  # samples between a prefetch and its use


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


@emitted
def _read_dense(code: Code, x: Any, row: Value, later: Value, table: Pointer, pitch: Value) -> None:
    out, centre, scale = (table + pitch * part for part in (ROW, CENTRE, SCALE))
    for stored in code.float_types(x.itemsize):
        source, ahead = (code.at(x.address, stored).moved(at * x.rows.step) for at in (row, later))
        contiguous = x.cols.step.equals(x.itemsize)
        whole = contiguous.choose(x.cols.size & -LANES, 0)
        with code.when(contiguous):
            with code.loop(0, x.cols.size * x.itemsize + (CACHE_LINE - 1), CACHE_LINE) as offset:
                ahead.moved(offset).prefetch()
            with code.loop(0, whole, LANES) as j:
                (out + j).store(
                    ((source + j).load(LANES).to(F64) - (centre + j).load(LANES)) * (scale + j).load(LANES)
                )
        with code.loop(whole, x.cols.size, LANES) as j:
            # Lanes past the last column read it again, and keep what they held.
            places = [((j + k) < x.cols.size).choose(j + k, j) * x.cols.step for k in range(LANES)]
            values = code.vector([source.moved(place).load() for place in places]).to(F64)
            values = (values - (centre + j).load(LANES)) * (scale + j).load(LANES)
            (out + j).store(code.first_lanes(x.cols.size - j, LANES).choose(values, (out + j).load(LANES)))


@emitted
def _prefetch(code: Code, array: Pointer, index: Value) -> None:
    (array + index).prefetch()


@emitted
def _row_times(code: Code, table: Pointer, pitch: Value, other: Value) -> Value:
    sums = [code.variable(code.constant(0, F64, LANES)) for _ in range(2)]
    with code.loop(0, pitch, 2 * LANES) as j:
        for k, total in enumerate(sums):
            at = table + j + k * LANES
            total.increase((at + pitch * ROW).load(LANES) * (at + pitch * other).load(LANES))
    return (sums[0].load(LANES) + sums[1].load(LANES)).fold(Value.__add__)


@emitted
def _add_row(code: Code, table: Pointer, pitch: Value, rate: Value, update: Value) -> None:
    with code.loop(0, pitch, LANES) as j:
        coef, row, l2 = ((table + pitch * part + j).load(LANES) for part in (COEF, ROW, L2))
        kept = l2.like(1.0) - l2 * rate
        (table + j).store(coef * (kept > 0).choose(kept, 0) + row * update)


@inlined
def _pay_l1(table: Any, j: int, rates: float) -> None:
    old, owed = table[COEF, j], rates * table[L1, j]
    new = max(0.0, old - (owed + table[PAID, j])) if old > 0 else min(0.0, old + (owed - table[PAID, j]))
    new = new if old != 0 else 0.0
    table[COEF, j] = new
    table[PAID, j] += new - old


@inlined
def _catch_up(table: Any, j: int, rates: float, averaged: float) -> None:
    """Applies the decay, and adds the iterates, of the updates since a sparse row last had column j."""
    old, decay = table[COEF, j], table[L2, j] * (rates - table[SEEN_RATES, j])
    table[COEF, j] = old / (1 + decay * (1 + decay * (0.5 + decay / 6)))
    table[SUM, j] += (averaged - table[SEEN_COUNT, j]) * (old + table[COEF, j]) / 2
    table[SEEN_RATES, j], table[SEEN_COUNT, j] = rates, averaged


def _look(
    x: Any, row: int, later: int, table: Any, last: int, rates: float, averaged: float
) -> tuple[float, float]:
    """Reads a sample, and returns its fitted value and its squared norm."""
    raise NotImplementedError("for kernels only")


@by_type(_look)
def _look_by_type(x: Any, row: Any, later: Any, table: Any, last: Any, rates: Any, averaged: Any) -> Any:
    def dense(x: Any, row: Any, later: Any, table: Any, last: Any, rates: Any, averaged: Any) -> Any:
        _read_dense(x, row, later, table, table.shape[1])
        return _row_times(table, table.shape[1], COEF), _row_times(table, table.shape[1], ROW)

    def expanded(x: Any, row: Any, later: Any, table: Any, last: Any, rates: Any, averaged: Any) -> Any:
        for j in range(last):
            table[ROW, j] = -table[CENTRE, j] * table[SCALE, j]
        for at in range(x.lines.starts[row], x.lines.starts[row + 1]):
            j = x.lines.indices[at]
            table[ROW, j] = (x.lines.values[at] - table[CENTRE, j]) * table[SCALE, j]
        return _row_times(table, table.shape[1], COEF), _row_times(table, table.shape[1], ROW)

    def sparse(x: Any, row: Any, later: Any, table: Any, last: Any, rates: Any, averaged: Any) -> Any:
        _prefetch(x.indices, x.starts[later])
        _prefetch(x.values, x.starts[later])
        _catch_up(table, last, rates, averaged)
        fitted, norm = table[COEF, last] * table[ROW, last], table[ROW, last] ** 2
        for at in range(x.starts[row], x.starts[row + 1]):
            j = x.indices[at]
            _catch_up(table, np.int64(j), rates, averaged)
            value = x.values[at] * table[SCALE, j]
            fitted += value * table[COEF, j]
            norm += value * value
        return fitted, norm

    return {Operand: dense, ExpandedRows: expanded, Lines: sparse}[x.instance_class]


def _update(
    x: Any,
    row: int,
    table: Any,
    last: int,
    rate: float,
    update: float,
    rates: float,
    lasso: bool,
    average: bool,
) -> None:
    raise NotImplementedError("for kernels only")


@by_type(_update)
def _update_by_type(
    x: Any, row: Any, table: Any, last: Any, rate: Any, update: Any, rates: Any, lasso: Any, average: Any
) -> Any:
    def full(
        x: Any, row: Any, table: Any, last: Any, rate: Any, update: Any, rates: Any, lasso: Any, average: Any
    ) -> Any:
        _add_row(table, table.shape[1], rate, update)
        if lasso:
            for j in range(table.shape[1]):
                _pay_l1(table, j, rates)
        if average:
            for j in range(table.shape[1]):
                table[SUM, j] += table[COEF, j]

    def sparse(
        x: Any, row: Any, table: Any, last: Any, rate: Any, update: Any, rates: Any, lasso: Any, average: Any
    ) -> Any:
        table[COEF, last] += update * table[ROW, last]
        for at in range(x.starts[row], x.starts[row + 1]):
            j = x.indices[at]
            table[COEF, j] = (
                table[COEF, j] * max(0.0, 1 - rate * table[L2, j]) + update * x.values[at] * table[SCALE, j]
            )
            table[SEEN_RATES, j] = rates
            if lasso:
                _pay_l1(table, np.int64(j), rates)

    return sparse if x.instance_class is Lines else full


@kernel
def visit(
    x: Any, y: Any, weights: Any, order: Any, table: Any, last: int, schedule: Schedule, clock: Any
) -> None:
    """One update for each row in `order`. Column `last` of the table is the intercept."""
    time, rates, averaged, squares = clock[TIME], clock[RATES], clock[AVERAGED], clock[SQUARES]
    per_unit, per_horizon = 1 / schedule.unit, 1 / schedule.horizon
    for position in range(order.size):
        row, later = order[position], order[min(position + _AHEAD, order.size - 1)]
        _prefetch(y, later)
        age = schedule.offset + time * per_unit
        age = math.sqrt(age) if schedule.power == 0.5 else age**schedule.power if schedule.power else 1.0
        rate = schedule.first * (1 - time * per_horizon) / age
        fitted, norm = _look(x, row, later, table, last, rates, averaged)
        weight, error = weights[row] if weights.size else 1.0, y[row] - fitted
        squares += weight * error * error
        gain = rate * weight / (1 + schedule.damping * rate * weight * norm)
        update = gain * min(max(error, -schedule.largest_error), schedule.largest_error)
        rates += rate
        _update(x, row, table, last, rate, update, rates, schedule.lasso, time >= schedule.average_from)
        averaged += time >= schedule.average_from
        time += 1
    clock[TIME], clock[RATES], clock[AVERAGED], clock[SQUARES] = time, rates, averaged, squares


@kernel
def settle(table: Any, clock: Any) -> None:
    """Brings every coefficient up to date after visits to sparse rows."""
    for j in range(table.shape[1]):
        _catch_up(table, j, clock[RATES], clock[AVERAGED])
        _pay_l1(table, j, clock[RATES])

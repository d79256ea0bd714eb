"""Arithmetic on 32 small problems at once, in float64 or in doubled precision from the same code.

A sheet is a table of numbers with one column per problem (or per data row). A symmetric matrix
takes one sheet row for each entry of its lower triangle.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .simd import F64, LANES, Code, Pointer, Value, emitted

WIDTH = 32


class Plain(NamedTuple):
    data: Any
    pitch: int


class Doubled(NamedTuple):
    """Each row holds WIDTH leading parts, then WIDTH trailing parts."""

    data: Any
    pitch: int


def _exact(a: Value, operation: str, b: Value) -> Value:
    """An operation that LLVM may not fuse or reorder; any flag keeps numba from adding its own."""
    return Value(a.builder, getattr(a.builder, operation)(a.ir, b.ir, flags=("nsz",)))


class Pair:
    """A number as the sum of two floats, good to about 31 digits."""

    def __init__(self, high: Value, low: Value) -> None:
        self.high, self.low = high, low

    @staticmethod
    def _renormalised(high: Value, low: Value) -> Pair:
        total = _exact(high, "fadd", low)
        return Pair(total, _exact(low, "fsub", _exact(total, "fsub", high)))

    def __add__(self, other: Pair) -> Pair:
        total = _exact(self.high, "fadd", other.high)
        share = _exact(total, "fsub", self.high)
        error = _exact(
            _exact(self.high, "fsub", _exact(total, "fsub", share)), "fadd", _exact(other.high, "fsub", share)
        )
        return self._renormalised(total, _exact(error, "fadd", _exact(self.low, "fadd", other.low)))

    def __sub__(self, other: Pair) -> Pair:
        return self + other.each(lambda part: _exact(part.like(0.0), "fsub", part))

    def __mul__(self, other: Pair) -> Pair:
        product = _exact(self.high, "fmul", other.high)
        error = self.high.fused(other.high, _exact(product.like(0.0), "fsub", product))
        return self._renormalised(product, self.high.fused(other.low, self.low.fused(other.high, error)))

    def each(self, change: Any) -> Pair:
        return Pair(change(self.high), change(self.low))


def _number(sheet: Any, value: Value) -> Any:
    return Pair(value, value.like(0.0)) if isinstance(sheet, Doubled) else value


def _each(number: Any, change: Any) -> Any:
    return number.each(change) if isinstance(number, Pair) else change(number)


def _get(sheet: Any, row: Any, column: Any, lanes: int = LANES) -> Any:
    place = sheet.data + sheet.pitch * row + column
    return (
        Pair(place.load(lanes), (place + WIDTH).load(lanes))
        if isinstance(sheet, Doubled)
        else place.load(lanes)
    )


def _put(sheet: Any, row: Any, column: Any, number: Any) -> None:
    place = sheet.data + sheet.pitch * row + column
    place.store(number.high if isinstance(number, Pair) else number)
    if isinstance(number, Pair):
        (place + WIDTH).store(number.low)


def _vectors(code: Code, sheet: Any) -> Iterator[Any]:
    """The columns of a row, a vector at a time; doubled code is too long to unroll."""
    if isinstance(sheet, Plain):
        yield from range(0, WIDTH, LANES)
    else:
        with code.loop(0, sheet.pitch.like(WIDTH), LANES, as_written=True) as column:
            yield column


@emitted
def multiply(code: Code, sheet: Any, target: Value, a: Value, b: Value) -> None:
    for k in _vectors(code, sheet):
        _put(sheet, target, k, _get(sheet, a, k) * _get(sheet, b, k))


@emitted
def subtract_products(code: Code, sheet: Any, target: Value, a: Value, b: Value, count: Value) -> None:
    """Takes row a times each of `count` rows from b on, from the rows from `target` on."""

    def subtract(columns: Any) -> None:
        left = [_get(sheet, a, k) for k in columns]
        with code.loop(0, count, as_written=True) as i:
            for k, value in zip(columns, left, strict=True):
                _put(sheet, target + i, k, _get(sheet, target + i, k) - value * _get(sheet, b + i, k))

    if isinstance(sheet, Plain):
        subtract(range(0, WIDTH, LANES))
    else:
        for k in _vectors(code, sheet):
            subtract([k])


@emitted
def invert(code: Code, sheet: Any, target: Value, source: Value) -> None:
    for k in _vectors(code, sheet):
        value, one = _get(sheet, source, k), code.constant(1, F64, LANES)
        inverse = _number(sheet, one / (value.high if isinstance(value, Pair) else value))
        if isinstance(value, Pair):
            inverse = inverse + inverse * (_number(sheet, one) - value * inverse)
        _put(sheet, target, k, inverse)


@emitted
def assign(code: Code, sheet: Any, target: Value, source: Value, sign: Value) -> None:
    for k in _vectors(code, sheet):
        _put(sheet, target, k, _each(_get(sheet, source, k), lambda part: part * sign))


@emitted
def add_floats(code: Code, sheet: Any, target: Value, values: Pointer, constant: Value) -> None:
    """Adds WIDTH plain values, and a constant."""
    for k in _vectors(code, sheet):
        total = _get(sheet, target, k) + _number(sheet, (values + k).load(LANES))
        _put(sheet, target, k, total + _number(sheet, constant.splat(LANES)))


@emitted
def shift_and_weigh(
    code: Code, sheet: Any, target: Value, weighted: Value, values: Pointer, shifts: Pointer, weights: Pointer
) -> None:
    """Writes values - shifts, and that times the weights; exactly 0 where the weight is."""
    for k in _vectors(code, sheet):
        value, shift, weight = ((source + k).load(LANES) for source in (values, shifts, weights))
        kept = [_number(sheet, (weight > 0).choose(part, 0)) for part in (value, shift)]
        _put(sheet, target, k, kept[0] - kept[1])
        _put(sheet, weighted, k, (kept[0] - kept[1]) * _number(sheet, weight))


@emitted
def add_dots(code: Code, sheet: Any, target: Value, a: Value, b: Value, count: Value) -> None:
    """Adds row a times each of `count` rows from b on, summed down to one vector, to rows from `target` on."""
    left = [_get(sheet, a, k) for k in range(0, WIDTH, LANES)]
    with code.loop(0, count, as_written=True) as i:
        terms = [value * _get(sheet, b + i, k * LANES) for k, value in enumerate(left)]
        half = len(terms) // 2
        _put(
            sheet,
            target + i,
            0,
            sum(terms[:half], _get(sheet, target + i, 0)) + sum(terms[half + 1 :], terms[half]),
        )


@emitted
def collect(code: Code, sheet: Any, target: Value, source: Value, count: Value, column: Value) -> None:
    """Moves the sums that `add_dots` left into one column, and clears them."""
    with code.loop(0, count, as_written=True) as i:
        total, half = _get(sheet, source + i, 0), LANES // 2
        while half:
            low, high = range(half), range(half, 2 * half)
            total = _each(total, lambda v, picks=low: v.shuffle(picks)) + _each(
                total, lambda v, picks=high: v.shuffle(picks)
            )
            half //= 2
        _put(sheet, target + i, column, total)
        _put(sheet, source + i, 0, _number(sheet, code.constant(0, F64, LANES)))


@emitted
def accumulate(
    code: Code, sheet: Any, first: Value, count: Value, keeps: Pointer, carry: Pointer, step: Value
) -> None:
    """Running sums along each row, forward (step 1) or backward (-1): sum = keep * sum + entry.

    A keep of 0 forgets even an infinite sum. `carry` holds two floats per row, and `count` is a
    multiple of 4.
    """
    start = (step > 0).choose(step.like(0), WIDTH - 1)
    with code.loop(0, count, 4) as top:
        parts = 2 if isinstance(sheet, Doubled) else 1
        places = [[carry + (top + i) * 2 + part for part in range(parts)] for i in range(4)]
        sums = [[code.variable(place.load()) for place in row] for row in places]
        with code.loop(0, step.like(WIDTH), as_written=True) as turn:
            k = start + turn * step
            with code.when(keeps[k].equals(0)):
                for part in (part for row in sums for part in row):
                    part.store(code.constant(0, F64))
            for i, row in enumerate(sums):
                total = Pair(*(part.load() for part in row)) if parts == 2 else row[0].load()
                total = total * _number(sheet, keeps[k]) + _get(sheet, first + top + i, k, 0)
                _put(sheet, first + top + i, k, total)
                for part, value in zip(row, (total.high, total.low) if parts == 2 else (total,), strict=True):
                    part.store(value)
        for place_row, row in zip(places, sums, strict=True):
            for place, part in zip(place_row, row, strict=True):
                place.store(part.load())


@emitted
def add_column(
    code: Code,
    sheet: Any,
    target: Value,
    column: Value,
    source: Value,
    other: Value,
    count: Value,
    factor: Value,
) -> None:
    """Adds a multiple of one column of `count` rows to a column of other rows; `count` is a multiple of 4."""
    with code.loop(0, count, 4, as_written=True) as top:
        for i in (top + k for k in range(4)):
            term = _get(sheet, source + i, other, 0) * _number(sheet, factor)
            _put(sheet, target + i, column, _get(sheet, target + i, column, 0) + term)

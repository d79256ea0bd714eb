"""Vectors as bare pointers. Indexing one compiles several times faster than indexing an array."""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types

from .policy import helper, intrinsic
from .simd import Code, Value, emitted


@intrinsic
def at(typing_context: Any, memory: Any, offset: Any) -> Any:
    """A pointer `offset` elements into a pointer or a C-order array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = args[0]
        if isinstance(memory, types.Array):
            start = builder.extract_value(
                start, context.data_model_manager[memory].get_field_position("data")
            )
        return builder.gep(start, [args[1]])

    return types.CPointer(memory.dtype)(memory, types.intp), emit


@emitted
def larger(code: Code, a: Value, b: Value) -> Value:
    return (a > b).choose(a, b)


@emitted
def clip(code: Code, value: Value, low: Value, high: Value) -> Value:
    raised = (value < low).choose(low, value)
    return (raised > high).choose(high, raised)


@helper
def dot(a: Any, b: Any, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@helper
def add_scaled(target: Any, factor: float, source: Any, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@intrinsic
def copy(typing_context: Any, target: Any, source: Any, count: Any) -> Any:
    """Copies between pointers to 8-byte numbers, which may overlap."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memmove(builder, args[0], args[1], args[2], 8)
        return context.get_dummy_value()

    return types.none(target, source, types.intp), emit

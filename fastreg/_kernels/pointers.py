"""Vectors as bare pointers. Indexing one compiles several times faster than indexing an array."""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types

from .policy import helper, intrinsic
from .simd import size_of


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
    """Copies between pointers, which may overlap."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memmove(builder, args[0], args[1], args[2], size_of(context.get_data_type(target.dtype)))
        return context.get_dummy_value()

    return types.none(target, source, types.intp), emit

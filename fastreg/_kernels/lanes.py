"""A number type that holds a few float64 values side by side, so that one kernel solves that many problems.

Code that branches only through `choose`, `anywhere` and `highest` compiles for float64 and for lanes alike.
A float64 turns into lanes wherever it meets them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import types
from numba.core.typeconv import Conversion

from .policy import intrinsic
from .simd import F64, Value

WIDTH = 4  # on every processor: the residuals of more would not stay in the cache


class _Packed(types.Type):
    def __init__(self, scalar: Any, element: Any) -> None:
        self.scalar, self.element = scalar, element
        super().__init__(f"fastreg_lanes({scalar})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        scalar = isinstance(other, types.Boolean if self.scalar == types.boolean else types.Number)
        return Conversion.safe if scalar else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


NUMBERS, FLAGS = _Packed(types.float64, F64), _Packed(types.boolean, ir.IntType(1))


@extending.register_model(_Packed)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Packed) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, WIDTH))


@extending.lower_cast(types.Number, _Packed)
@extending.lower_cast(types.Boolean, _Packed)
def _broadcast(context: Any, builder: Any, source: Any, target: _Packed, value: Any) -> Any:
    return Value(builder, context.cast(builder, value, source, target.scalar)).splat(WIDTH).ir


def _define(functions: list[Any], result: Any, operands: list[Any], emit: Callable[..., Value]) -> None:
    def typer(*given: Any) -> Any:
        return result(*operands) if operands[0] in given else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(*(Value(builder, arg) for arg in args)).ir

    fixed = (lambda a: typer(a)) if len(operands) == 1 else (lambda a, b: typer(a, b))
    for function in functions:
        extending.type_callable(function)(lambda context: fixed)
        extending.lower_builtin(function, *operands)(lower)


for _name in ("add", "sub", "mul", "truediv", "and", "or"):
    _kind, _plain = FLAGS if _name in ("and", "or") else NUMBERS, getattr(operator, f"__{_name}__")
    _define([_plain, getattr(operator, f"i{_name}")], _kind, [_kind, _kind], _plain)
for _plain in (operator.lt, operator.gt, operator.le, operator.ge):
    _define([_plain], FLAGS, [NUMBERS, NUMBERS], _plain)
_define([operator.eq], FLAGS, [NUMBERS, NUMBERS], Value.equals)
_define([operator.ne], FLAGS, [NUMBERS, NUMBERS], lambda a, b: ~a.equals(b))
_define([operator.invert], FLAGS, [FLAGS], operator.invert)
_define([operator.neg], NUMBERS, [NUMBERS], lambda a: a * -1)
_define([abs], NUMBERS, [NUMBERS], abs)


def _widest(*kinds: Any) -> Any:
    return NUMBERS if any(isinstance(kind, _Packed) for kind in kinds) else types.float64


@intrinsic
def choose(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    kind = _widest(condition, yes, no)
    return kind(condition, kind, kind), lambda context, builder, signature, args: builder.select(*args)


@intrinsic
def anywhere(typing_context: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(WIDTH if condition == FLAGS else 1)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(condition), emit


@intrinsic
def highest(typing_context: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = Value(builder, args[0])
        return (value.fold(Value.larger) if value.lanes else value).ir

    return types.float64(_widest(number)), emit


@intrinsic
def larger(typing_context: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Value(builder, args[0]).larger(Value(builder, args[1])).ir

    kind = _widest(a, b)
    return kind(kind, kind), emit


@intrinsic
def clip(typing_context: Any, number: Any, low: Any, high: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, floor, ceiling = (Value(builder, arg) for arg in args)
        raised = floor.larger(value)
        return (raised > ceiling).choose(ceiling, raised).ir

    kind = _widest(number, low, high)
    return kind(kind, kind, kind), emit


@intrinsic
def numbers_at(typing_context: Any, like: Any, array: Any, offset: Any) -> Any:
    """A pointer into a C-order array: to lanes, which must be aligned, if the array `like` has three axes."""
    kind = types.CPointer(NUMBERS if like.ndim == 3 else array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(array)(context, builder, args[1]).data
        return builder.gep(builder.bitcast(start, context.get_value_type(kind)), [args[2]])

    return kind(like, array, types.intp), emit

"""A small language for innermost loops that need explicit vectors.

A function under `@emitted` runs once, at compile time. Its Python loops unroll; arithmetic on its
`Value` arguments writes LLVM instructions into the kernel that calls it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features

from .policy import intrinsic, settings

_features = settings.CPU_FEATURES
VECTOR_BYTES = 64 if "+avx512f" in (get_host_cpu_features() if _features is None else _features) else 32
LANES = VECTOR_BYTES // 8  # of float64
CACHE_LINE = 64

F32, F64, I32, I64 = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_BYTES = ir.IntType(8).as_pointer()


def size_of(scalar: Any) -> int:
    return (4 if getattr(scalar, "element", scalar) in (F32, I32) else 8) * getattr(scalar, "count", 1)


def _operator(on_integers: str, on_floats: str) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        name = on_floats if self.scalar in (F32, F64) else on_integers
        flags = {"flags": ("contract",)} if name == on_floats else {}
        return Value(self.builder, getattr(self.builder, name)(self.ir, self.like(other).ir, **flags))

    return apply


def _comparison(symbol: str) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        compare = self.builder.fcmp_ordered if self.scalar in (F32, F64) else self.builder.icmp_signed
        return Value(self.builder, compare(symbol, self.ir, self.like(other).ir))

    return apply


class Value:
    """A scalar or a vector. A scalar on the right of an operator is broadcast."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.ir = builder, value
        self.lanes = getattr(value.type, "count", 0)
        self.scalar = value.type.element if self.lanes else value.type

    __add__, __sub__ = _operator("add", "fadd"), _operator("sub", "fsub")
    __mul__, __rshift__ = _operator("mul", "fmul"), _operator("ashr", "")
    __truediv__, __and__ = _operator("", "fdiv"), _operator("and_", "")
    __lt__, __gt__, equals = _comparison("<"), _comparison(">"), _comparison("==")
    __le__, __ge__, __or__ = _comparison("<="), _comparison(">="), _operator("or_", "")

    def __invert__(self) -> Value:
        return Value(self.builder, self.builder.not_(self.ir))

    def __abs__(self) -> Value:
        return self._float_function("fabs")

    def larger(self, other: Value) -> Value:
        return (self > other).choose(self, other)

    def like(self, other: Any) -> Value:
        value = other if isinstance(other, Value) else Value(self.builder, self.scalar(other))
        return value.splat(self.lanes) if self.lanes and not value.lanes else value

    def splat(self, lanes: int) -> Value:
        single = self.builder.insert_element(ir.VectorType(self.scalar, 1)(None), self.ir, I32(0))
        return Value(self.builder, single).shuffle([0] * lanes)

    def shuffle(self, picks: Sequence[int], other: Value | None = None) -> Value:
        mask = ir.VectorType(I32, len(picks))(list(picks))
        return Value(self.builder, self.builder.shuffle_vector(self.ir, (other or self).ir, mask))

    def to(self, scalar: Any) -> Value:
        if scalar == self.scalar:
            return self
        convert = {F64: self.builder.fpext, F32: self.builder.fptrunc, I64: self.builder.sext}[scalar]
        target = ir.VectorType(scalar, self.lanes) if self.lanes else scalar
        return Value(self.builder, convert(self.ir, target))

    def fused(self, factor: Value, addend: Value) -> Value:
        """self * factor + addend, rounded once."""
        return self._float_function("fma", factor, addend)

    def _float_function(self, name: str, *others: Value) -> Value:
        args, suffix = [value.ir for value in (self, *others)], f"v{self.lanes}f64" if self.lanes else "f64"
        signature = ir.FunctionType(self.ir.type, [self.ir.type] * len(args))
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return Value(self.builder, self.builder.call(function, args))

    def choose(self, yes: Value, no: Any) -> Value:
        return Value(self.builder, self.builder.select(self.ir, yes.ir, yes.like(no).ir))

    def fold(self, combine: Callable[[Value, Value], Value]) -> Value:
        value = self
        while (half := value.lanes // 2) > 0:
            value = combine(value.shuffle(range(half)), value.shuffle(range(half, 2 * half)))
        return Value(self.builder, self.builder.extract_element(value.ir, I32(0)))


class Pointer:
    """Memory of one type of element. Offsets count elements; `moved` counts bytes."""

    size: Value  # known for an array argument

    def __init__(self, builder: Any, address: Any, scalar: Any) -> None:
        cast = builder.inttoptr if address.type == I64 else builder.bitcast
        self.builder, self.address, self.scalar = builder, cast(address, _BYTES), scalar
        self.lanes = getattr(scalar, "count", 0)  # of each element

    def moved(self, offset: Value | int) -> Pointer:
        step = offset.ir if isinstance(offset, Value) else I64(offset)
        return Pointer(self.builder, self.builder.gep(self.address, [step]), self.scalar)

    def __add__(self, offset: Value | int) -> Pointer:
        return self.moved(offset * size_of(self.scalar))

    def __getitem__(self, offset: Value | int) -> Value:
        return (self + offset).load()

    def load(self, lanes: int = 0, mask: Value | None = None) -> Value:
        """Masked-off lanes read as 0 and touch no memory."""
        kind = ir.VectorType(self.scalar, lanes) if lanes else self.scalar
        source = self.builder.bitcast(self.address, kind.as_pointer())
        if mask is None:
            return Value(self.builder, self.builder.load(source, align=1))
        name = f"llvm.masked.load.v{lanes}f{8 * size_of(self.scalar)}.p0"
        return Value(self.builder, self._call(name, kind, source, I32(1), mask.ir, kind(None)))

    def store(self, value: Value) -> None:
        self.builder.store(value.ir, self.builder.bitcast(self.address, value.ir.type.as_pointer()), align=1)

    def increase(self, value: Value) -> None:
        self.store(self.load(value.lanes) + value)

    def prefetch(self) -> None:
        self._call("llvm.prefetch.p0", ir.VoidType(), self.address, I32(0), I32(2), I32(1))

    def _call(self, name: str, returns: Any, *args: Any) -> Any:
        signature = ir.FunctionType(returns, [arg.type for arg in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), args)


class Code:
    """Control flow and constants for an emitted function."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def at(self, address: Value, scalar: Any) -> Pointer:
        return Pointer(self.builder, address.ir, scalar)

    def constant(self, number: float, scalar: Any, lanes: int = 0) -> Value:
        value = Value(self.builder, scalar(number))
        return value.splat(lanes) if lanes else value

    def variable(self, start: Value) -> Pointer:
        """A slot that LLVM keeps in a register across loop turns."""
        slot = cgutils.alloca_once_value(self.builder, start.ir)
        return Pointer(self.builder, slot, start.scalar)

    def vector(self, scalars: Sequence[Value]) -> Value:
        vector = ir.VectorType(scalars[0].scalar, len(scalars))(None)
        for lane, value in enumerate(scalars):
            vector = self.builder.insert_element(vector, value.ir, I32(lane))
        return Value(self.builder, vector)

    def first_lanes(self, count: Value, lanes: int) -> Value:
        return Value(self.builder, ir.VectorType(I64, lanes)(list(range(lanes)))) < count

    @contextmanager
    def loop(
        self, start: Value | int, stop: Value, step: int = 1, as_written: bool = False
    ) -> Iterator[Value]:
        """`as_written` keeps LLVM from unrolling a short loop into more branches."""
        builder, index = self.builder, self.variable(stop.like(start))
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch((index.load() < stop).ir, body, end)
        builder.position_at_end(body)
        yield index.load()
        index.store(Value(builder, builder.add(index.load().ir, I64(step), flags=["nsw"])))
        latch = builder.branch(test)
        if as_written:
            hint = builder.module.add_metadata(["llvm.loop.disable_nonforced"])
            node = ir.MDValue(builder.module, [hint], str(len(builder.module.metadata)))
            node.operands = (node, hint)  # a loop's metadata must refer to itself
            latch.set_metadata("llvm.loop", node)
        builder.position_at_end(end)

    def cases(self, selector: Value, options: Sequence[int]) -> Iterator[int]:
        """Emits the caller's loop body once per option, to run when `selector` equals it."""
        for option in options:
            with self.builder.if_then(selector.equals(option).ir):
                yield option

    def when(self, condition: Value) -> Any:
        return self.builder.if_then(condition.ir)

    def float_types(self, itemsize: Value) -> Iterator[Any]:
        """One compilation serves float32 and float64 data."""
        for size in self.cases(itemsize, (4, 8)):
            yield F32 if size == 4 else F64


def emitted(function: Callable[..., Value | None]) -> Any:
    """Makes `function(code, *args)` callable from kernels. Arrays arrive as Pointers to their start.

    If it is annotated to return a Value, that is a float64, or lanes if an argument points to lanes.
    """
    returns_value = function.__annotations__["return"] == "Value"

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def wrap(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                pointer = Pointer(builder, array.data, context.get_data_type(kind.dtype))
                pointer.size = Value(builder, array.nitems)
                return pointer
            if isinstance(kind, types.CPointer):
                return Pointer(builder, value, context.get_data_type(kind.dtype))
            if hasattr(kind, "instance_class"):  # a named tuple
                return kind.instance_class(*map(wrap, kind.types, cgutils.unpack_tuple(builder, value)))
            return Value(builder, value)

        result = function(
            Code(builder), *map(wrap, signature.args[0], cgutils.unpack_tuple(builder, args[0]))
        )
        return context.get_dummy_value() if result is None else result.ir

    def typer(typing_context: Any, *args: Any) -> Any:
        if len(args) != len(inspect.signature(function).parameters) - 1:
            return None
        targets = [arg.dtype for arg in args if isinstance(arg, types.CPointer)]
        number = next((kind for kind in targets if not isinstance(kind, types.Number)), types.float64)
        returns = number if returns_value else types.none
        return returns(types.StarArgTuple.from_types([types.unliteral(arg) for arg in args])), emit

    typer.__name__ = function.__name__
    return intrinsic(typer)

"""Vectors for Numba, in portable LLVM. One that is wider than the CPU's registers takes several."""

import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from lrmt_jax.kernels.pointers import declared, inlined, instruction

LANES = 16
# Added to a float32 below 2**22, this rounds it and leaves it, as an integer, in the lowest bits.
ROUNDER = np.float32(1.5 * 2**23)
ZERO, ONE, LOWEST, NAN = (np.float32(x) for x in (0, 1, -np.inf, np.nan))
I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes))


def shuffle(builder: Any, x: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(x, x, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def like(builder: Any, kind: Any, x: Any) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(x.type, ir.VectorType):
        return x
    return shuffle(builder, builder.insert_element(ir.Constant(kind, ir.Undefined), x, I32(0)), [0] * kind.count)


def bits_of(builder: Any, x: Any) -> Any:
    return builder.bitcast(x, ir.VectorType(I32, x.type.count))


@instruction(lambda value, lanes: Vector(types.unliteral(value), lanes.literal_value))
def splat(builder: Any, kind: Any, value: Any, _: Any) -> Any:
    return like(builder, kind, value)


@instruction(lambda pointer, lanes: Vector(pointer.dtype, lanes.literal_value))
def load(builder: Any, kind: Any, pointer: Any, _: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


@instruction(lambda pointer, x: types.none)
def store(builder: Any, _: Any, pointer: Any, x: Any) -> None:
    builder.store(x, builder.bitcast(pointer, x.type.as_pointer()), align=1)


def _first(builder: Any, lanes: int, count: Any) -> Any:
    kind = ir.VectorType(I32, lanes)
    return builder.icmp_signed("<", kind(list(range(lanes))), like(builder, kind, builder.trunc(count, I32)))


@instruction(lambda pointer, count, rest: rest)
def load_first(builder: Any, kind: Any, pointer: Any, count: Any, rest: Any) -> Any:
    """Reads at most `count` floats. The other lanes come from `rest`."""
    whole, some = (builder.icmp_signed(">=", count, count.type(kind.count)), _first(builder, kind.count, count))
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            plain = builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1), builder.block
        with otherwise:
            name = f"llvm.masked.load.v{kind.count}f32.p0"
            masked = declared(builder, name, kind, pointer, I32(4), some, rest), builder.block
    result = builder.phi(kind)
    result.add_incoming(*plain)
    result.add_incoming(*masked)
    return result


@instruction(lambda pointer, count, x: types.none)
def store_first(builder: Any, _: Any, pointer: Any, count: Any, x: Any) -> None:
    lanes = x.type.count
    with builder.if_else(builder.icmp_signed(">=", count, count.type(lanes)), likely=True) as (then, otherwise):
        with then:
            builder.store(x, builder.bitcast(pointer, x.type.as_pointer()), align=1)
        with otherwise:
            name = f"llvm.masked.store.v{lanes}f32.p0"
            declared(builder, name, ir.VoidType(), x, pointer, I32(4), _first(builder, lanes, count))


def _arithmetic(name: str, builder: Any, kind: Any, x: Any, y: Any) -> Any:
    """For float32. The right side may be a scalar. A product and a sum may fuse."""
    return getattr(builder, name)(x, like(builder, kind, y), flags=["contract"])


for _symbol in (operator.add, operator.sub, operator.mul, operator.truediv):
    instruction(lambda x, y: x, _symbol, (Vector, types.Type))(partial(_arithmetic, f"f{_symbol.__name__[-3:]}"))


@instruction(lambda x, y: x)
def maximum(builder: Any, kind: Any, x: Any, y: Any) -> Any:
    """Where either is NaN, `x`."""
    y = like(builder, kind, y)
    return builder.select(builder.fcmp_ordered(">", y, x), y, x)


def fold(builder: Any, x: Any, combine: Any) -> Any:
    while half := x.type.count // 2:
        x = combine(shuffle(builder, x, range(half)), shuffle(builder, x, range(half, 2 * half)))
    return builder.extract_element(x, I32(0))


@instruction(lambda x: x.dtype)
def total(builder: Any, _: Any, x: Any) -> Any:
    return fold(builder, x, builder.fadd)


@instruction(lambda x: x.dtype)
def largest(builder: Any, _: Any, x: Any) -> Any:
    return fold(builder, x, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@instruction(lambda x, y: types.int64)
def count_at_least(builder: Any, kind: Any, x: Any, y: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered(">=", x, like(builder, x.type, y)), ir.IntType(x.type.count))
    return builder.ctpop(builder.zext(mask, kind))


@instruction(lambda x: Vector(types.float32, x.lanes))
def to_float(builder: Any, kind: Any, x: Any) -> Any:
    return builder.sitofp(x, kind)


@instruction(lambda x: x)
def _two_to_the(builder: Any, kind: Any, x: Any) -> Any:
    """`x` has had `ROUNDER` added."""
    bits = bits_of(builder, x)
    return builder.bitcast(builder.shl(builder.add(bits, bits.type(127)), bits.type(23)), kind)


@instruction(lambda x: x)
def root(builder: Any, kind: Any, x: Any) -> Any:
    return declared(builder, "llvm.sqrt.f32", kind, x)


@inlined
def exp(x: Any) -> Any:
    """For x ≤ 88, to a few parts in a million: 2**n times Taylor's series for the rest. It ends at zero."""
    x = maximum(x, np.float32(-88))
    shifted = x * np.float32(1 / np.log(2)) + ROUNDER
    r = x - (shifted - ROUNDER) * np.float32(np.log(2))
    series = ((r * np.float32(1 / 120) + np.float32(1 / 24)) * r + np.float32(1 / 6)) * r + np.float32(1 / 2)
    return ((series * r + np.float32(1)) * r + np.float32(1)) * _two_to_the(shifted)


@inlined
def fill(pointer: Any, count: int, value: Any) -> None:
    for i in range(count):
        pointer[i] = value

"""Rounds floats to small integers, which lie `group` to a 32-bit word: two of 16 bits, or four of 8.

Along the summed axis, each block of a row or column has its own scale. In 16 bits, its length comes to just under
2**15, so no sum overflows 32 (by Cauchy–Schwarz). In 8 bits, its largest element comes to 127.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import config
from numba.core.codegen import get_host_cpu_features

from lrmt_jax.kernels import vectors as v
from lrmt_jax.kernels.pointers import at, inlined, instruction, prefetch
from lrmt_jax.kernels.vectors import I32, LANES, ONE, ZERO, Vector, bits_of, like, shuffle

_ASKED = config.CPU_FEATURES  # type: ignore[attr-defined]
FEATURES = (get_host_cpu_features() if _ASKED is None else _ASKED).split(",")
WIDE = "+avx512bw" in FEATURES
STRIP = 128  # the most columns that are rounded together

binding.initialize_native_asmparser()


def _larger(builder: Any, x: Any, y: Any) -> Any:
    """As integers, magnitudes keep their order, and NaN is the largest."""
    x, y, kind = bits_of(builder, x), bits_of(builder, y), x.type
    y = builder.and_(y, y.type(2**31 - 1))
    return builder.bitcast(builder.select(builder.icmp_signed(">", x, y), x, y), kind)


@instruction(lambda x, y: x)
def _widen(builder: Any, _: Any, x: Any, y: Any) -> Any:
    return _larger(builder, x, y)


@instruction(lambda x: x.dtype)
def _widest(builder: Any, _: Any, x: Any) -> Any:
    return v.fold(builder, x, lambda a, b: _larger(builder, a, b))


@instruction(lambda x, dtype: Vector(dtype.dtype, x.lanes))
def _low_bits(builder: Any, kind: Any, x: Any, _: Any) -> Any:
    return builder.trunc(bits_of(builder, x), kind)


@instruction(lambda words, x, bits: words)
def _shift_in(builder: Any, kind: Any, words: Any, x: Any, bits: Any) -> Any:
    """The low `bits` of `x` enter each word from the top."""
    bits = like(builder, kind, builder.trunc(bits, I32))
    return builder.or_(builder.lshr(words, bits), builder.shl(bits_of(builder, x), builder.sub(kind(32), bits)))


def _add_products(builder: Any, sums: Any, x: Any, y: Any, group: int) -> Any:
    count = group * sums.type.count
    narrow, wide = ir.VectorType(ir.IntType(32 // group), count), ir.VectorType(I32, count)
    extend = builder.sext if group == 2 else builder.zext
    products = builder.mul(builder.sext(builder.bitcast(x, narrow), wide), extend(builder.bitcast(y, narrow), wide))
    parts = [shuffle(builder, products, range(i, count, group)) for i in range(group)]
    return builder.add(sums, functools.reduce(builder.add, parts))


@instruction(lambda sums, x, y: sums)
def _add_pairs(builder: Any, kind: Any, sums: Any, x: Any, y: Any) -> Any:
    """On x86, LLVM turns this into vpmaddwd or vpdpwssd."""
    return _add_products(builder, sums, x, like(builder, kind, y), 2)


@instruction(lambda sums, x, y: sums)
def _add_fours(builder: Any, kind: Any, sums: Any, x: Any, y: Any) -> Any:
    """LLVM doesn't find vpdpbusd by itself. The vectors fill two registers."""
    y, half = like(builder, kind, y), kind.count // 2
    if ("+avx512vnni" if WIDE else "+avxvnni") not in FEATURES:
        return _add_products(builder, sums, x, y, 4)
    register, prefix = ir.VectorType(I32, half), "" if WIDE else "{vex} "
    code = ir.FunctionType(register, [register] * 3), f"{prefix}vpdpbusd $2, $3, $0", "=v,0,v,v" if WIDE else "=x,0,x,x"
    low, high = (
        builder.asm(*code, [shuffle(builder, z, range(i, i + half)) for z in (sums, x, y)], False) for i in (0, half)
    )
    return builder.shuffle_vector(low, high, kind(list(range(kind.count))))


@inlined
def add_products(sums: Any, words: Any, word: Any, group: int) -> Any:
    """Adds to each lane the dot product of its word with `word`, whose integers, if they are bytes, are unsigned."""
    return _add_pairs(sums, words, word) if group == 2 else _add_fours(sums, words, word)


@inlined
def _measure(sizes: Any, x: Any, group: int) -> Any:
    return sizes + x * x if group == 2 else _widen(sizes, x)


@inlined
def _scale(size: Any, group: int) -> Any:
    if group == 2:
        return v.root(size + np.float32(1e-36)) * np.float32(1 / 32700)
    return (size + np.float32(1e-30)) * np.float32(1 / 127)


@inlined
def round_row(x: Any, depth: int, stride: int, words: Any, group: int, rounder: Any) -> Any:
    """Writes one block of a row, and returns its scale. `rounder` is `ROUNDER`, plus what to add to each integer."""
    zeros = sizes = v.splat(ZERO, LANES)
    for k in range(0, depth, LANES):
        prefetch(x + (k + 3 * stride))
        sizes = _measure(sizes, v.load_first(x + k, depth - k, zeros), group)
    scale = _scale(v.total(sizes) if group == 2 else _widest(sizes), group)
    factor = ONE / scale
    for k in range(0, depth, LANES):
        rounded = v.load_first(x + k, depth - k, zeros) * factor + rounder
        if group == 2:
            v.store(at(words, np.int16) + k, _low_bits(rounded, np.int16))
        else:
            v.store(at(words, np.int8) + k, _low_bits(rounded, np.int8))
    return scale


@inlined
def round_columns(
    x: Any, stride: int, depth: int, count: int, words: Any, width: int, gap: int, out: Any, group: int, rounder: Any
) -> None:
    """Writes one block of up to `STRIP` columns, in panels that are `width` wide and `gap` apart.

    `out` has room for three strips. The first gets the columns' scales, and the second their sums.
    """
    zeros, totals, factors = v.splat(ZERO, LANES), out + STRIP, out + 2 * STRIP
    v.fill(out, 3 * STRIP, ZERO)
    for k in range(0, depth, group):
        for j in range(0, count, LANES):
            sizes, sums = v.load(out + j, LANES), v.load(totals + j, LANES)
            for i in range(group):
                prefetch(x + ((k + i + 8) * stride + j))
                part = v.load_first(x + ((k + i) * stride + j), (count - j) * (k + i < depth), zeros)
                sizes, sums = _measure(sizes, part, group), sums + part
            v.store(out + j, sizes)
            v.store(totals + j, sums)
    for j in range(count):
        out[j] = _scale(out[j], group)
        factors[j] = ONE / out[j]
    for k in range(0, depth, group):
        for j in range(0, count, LANES):
            word, factor = v.splat(np.int32(0), LANES), v.load(factors + j, LANES)
            for i in range(group):
                part = v.load_first(x + ((k + i) * stride + j), (count - j) * (k + i < depth), zeros)
                word = _shift_in(word, part * factor + rounder, 32 // group)
            v.store(words + (j // width * gap + k // group * width + j % width), word)

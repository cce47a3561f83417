"""Raw pointers for Numba. Unlike arrays, they have no reference counts, and they compile quickly."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global

_NO_WRAPPERS: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Any = njit(forceinline=True, error_model="numpy", **_NO_WRAPPERS)


def instruction(result: Callable[..., Any], symbol: Any = None, kinds: tuple[Any, ...] = ()) -> Callable[[Any], Any]:
    """Makes `emit(builder, LLVM's type of the result, *values)` callable from Numba.

    `result` gives the result's type from the arguments' types. With a `symbol`, it is that operator on those `kinds`.
    """

    def define(emit: Callable[..., Any]) -> Any:
        class Typing(AbstractTemplate):
            key, prefer_literal = symbol or emit, True

            def generic(self, arguments: Any, _: Any) -> Any:
                return result(*arguments)(*arguments) if all(map(isinstance, arguments, kinds)) else None

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, context.get_value_type(signature.return_type), *values) or context.get_dummy_value()

        infer_global(Typing.key, types.Function(Typing))
        lower_builtin(Typing.key, *kinds or [types.VarArg(types.Any)])(generate)
        return emit

    return define


def declared(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Calls a function of LLVM or of the C library."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@instruction(lambda address, dtype: types.CPointer(dtype.dtype))
def at(builder: Any, kind: Any, address: Any, _: Any) -> Any:
    """An integer or a pointer, as a pointer to the given dtype."""
    return (builder.inttoptr if isinstance(address.type, ir.IntType) else builder.bitcast)(address, kind)


@instruction(lambda pointer: types.int64)
def address(builder: Any, kind: Any, pointer: Any) -> Any:
    return builder.ptrtoint(pointer, kind)


@instruction(lambda pointer, count: pointer, operator.add, (types.CPointer, types.Integer))
def _advance(builder: Any, _: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count])


@instruction(lambda count, dtype: types.CPointer(dtype.dtype))
def on_stack(builder: Any, kind: Any, count: Any, _: Any) -> Any:
    """Memory that lasts until the function returns, so not for use in a loop."""
    memory = builder.alloca(kind.pointee, count)
    memory.align = 64
    return memory


@instruction(lambda count, dtype: types.CPointer(dtype.dtype))
def on_heap(builder: Any, kind: Any, count: Any, _: Any) -> Any:
    size = builder.ptrtoint(builder.gep(kind(None), [count]), count.type)
    return builder.bitcast(declared(builder, "malloc", cgutils.voidptr_t, size), kind)


@instruction(lambda pointer: types.none)
def free(builder: Any, _: Any, pointer: Any) -> None:
    declared(builder, "free", ir.VoidType(), builder.bitcast(pointer, cgutils.voidptr_t))


@instruction(lambda pointer: types.none)
def prefetch(builder: Any, _: Any, pointer: Any) -> None:
    """Asks for a line of data, to read, in every cache. Any address will do."""
    declared(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *map(ir.IntType(32), (0, 3, 1)))


@instruction(lambda pointer, amount: types.int64)
def fetch_add(builder: Any, _: Any, pointer: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", pointer, amount, "acq_rel")


@instruction(lambda function, *words: types.int64)
def call(builder: Any, kind: Any, function: Any, *words: Any) -> Any:
    """Calls the C function at an address. Its arguments and its result are integers or pointers."""
    signature = ir.FunctionType(kind, [word.type for word in words])
    return builder.call(builder.inttoptr(function, signature.as_pointer()), words)

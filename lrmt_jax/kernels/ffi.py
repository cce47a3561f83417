"""Calls Numba functions from compiled JAX code, in tasks that share XLA's own threads.

The numbers here count 64-bit words in the structs of XLA's stable C interface, `xla/ffi/api/c_api.h`, version 0.3.
"""

import functools
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import cfunc, types

from lrmt_jax.kernels.pointers import address, at, call, fetch_add, free, inlined, instruction, on_heap, on_stack
from lrmt_jax.machine import CORES, can_cache

VERSION = 3 << 32  # major, then minor
FRAME_EXTENSION, FRAME_API, FRAME_CONTEXT, FRAME_INPUT_COUNT = 1, 2, 3, 7
FRAME_INPUTS, FRAME_OUTPUTS, FRAME_ATTRIBUTES = 9, 14, 20
EXTENSION_KIND, EXTENSION_METADATA, METADATA_KIND = 1, 3, 1
API_DESTROY_ERROR, API_SCHEDULE, BUFFER_DATA, ARRAY_DATA = 8, 17, 3, 2
FRAME, KERNEL, TASKS, CLAIMED, FINISHED, HOLDERS = range(6)  # a job, which the threads of one call share
THREADS, WORKER, KERNELS = range(3)  # `_table`

Words = types.CPointer(types.int64)
_yield = types.ExternalFunction("SwitchToThread" if os.name == "nt" else "sched_yield", types.int32())
# Cached code can't hold addresses, so it finds them in a table whose name is linked when the code is loaded.
_table = np.zeros(4096, np.int64)
_owners: dict[int, "Kernel"] = {}
llvmlite.binding.add_symbol("lrmt_kernel_table", _table.ctypes.data)


def _compiled(signature: Any) -> Callable[[Callable], Any]:
    return lambda function: cfunc(signature, cache=can_cache(function), error_model="numpy")(function)


@instruction(lambda: Words)
def _shared_table(builder: Any, kind: Any) -> Any:
    name = "lrmt_kernel_table"
    return builder.module.globals.get(name) or ir.GlobalVariable(builder.module, kind.pointee, name)


@inlined
def _struct(words: Any, index: int) -> Any:
    return at(words[index], np.int64)


@inlined
def buffer(frame: Any, index: int, dtype: Any) -> Any:
    """The inputs are numbered first, and then the outputs."""
    output = index - frame[FRAME_INPUT_COUNT]
    buffers, index = (frame[FRAME_INPUTS], index) if output < 0 else (frame[FRAME_OUTPUTS], output)
    return at(_struct(at(buffers, np.int64), index)[BUFFER_DATA], dtype)


@inlined
def settings(frame: Any) -> Any:
    """The integers that were given to the `Kernel`. The kernel's number and the count of tasks lie before them."""
    return _struct(_struct(_struct(frame, FRAME_ATTRIBUTES), 0), ARRAY_DATA) + 2


@inlined
def _work(job: Any) -> None:
    while True:
        task = fetch_add(job + CLAIMED, 1)
        if task >= job[TASKS]:
            return
        call(job[KERNEL], job[FRAME], task)
        fetch_add(job + FINISHED, 1)


@inlined
def _release(job: Any) -> None:
    if fetch_add(job + HOLDERS, -1) == 1:
        free(job)


@_compiled(types.void(Words))
def _worker(job: Any) -> None:
    # One that starts late finds every task claimed, and touches nothing but the job.
    _work(job)
    _release(job)


@_compiled(types.int64(Words))
def _handler(frame: Any) -> int:
    if frame[FRAME_EXTENSION] and at(_struct(frame, FRAME_EXTENSION) + EXTENSION_KIND, np.int32)[0] == METADATA_KIND:
        metadata = _struct(_struct(frame, FRAME_EXTENSION), EXTENSION_METADATA)
        metadata[1], metadata[2], metadata[3], metadata[4] = 24, 0, VERSION, 0  # a version struct, and no traits
        return 0
    table, api, job = _shared_table(), _struct(frame, FRAME_API), on_heap(6, np.int64)
    request, destroy = on_stack(5, np.int64), on_stack(3, np.int64)
    job[FRAME], job[KERNEL], job[TASKS] = address(frame), table[settings(frame)[-2]], settings(frame)[-1]
    threads = max(1, min(table[THREADS], job[TASKS]))
    job[CLAIMED], job[FINISHED], job[HOLDERS] = 0, 0, threads
    request[0], request[1], request[2], request[3], request[4] = (
        40,
        0,
        frame[FRAME_CONTEXT],
        table[WORKER],
        address(job),
    )
    for _ in range(threads - 1):
        error = call(api[API_SCHEDULE], request)
        if error != 0:  # XLA runs small programs without a pool.
            destroy[0], destroy[1], destroy[2] = 24, 0, error
            call(api[API_DESTROY_ERROR], destroy)
            _release(job)
    _work(job)
    while fetch_add(job + FINISHED, 0) < job[TASKS]:  # Only for tasks that are running, so it can't deadlock.
        _yield()
    _release(job)
    return 0


_table[THREADS], _table[WORKER] = CORES, _worker.address
jax.ffi.register_ffi_target("lrmt_kernel", jax.ffi.pycapsule(_handler.ctypes), platform="cpu")


class Kernel:
    """Decorates `function(frame, task)`, which is compiled, or read from Numba's cache, when it is first used."""

    def __init__(self, function: Callable[[Any, int], None]) -> None:
        self.function = function
        # The number is part of the compiled program. So that the cache finds that, it is the same in every process.
        name = function.__module__, function.__qualname__, [cell.cell_contents for cell in function.__closure__ or ()]
        self.number = KERNELS + zlib.crc32(repr(name).encode()) % (len(_table) - KERNELS)
        while _owners.setdefault(self.number, self) is not self:
            self.number = max(KERNELS, (self.number + 1) % len(_table))

    @functools.cached_property
    def compiled(self) -> Any:
        return _compiled(types.void(Words, types.int64))(self.function)

    def __call__(self, inputs: Sequence[Any], outputs: Any, tasks: int, *settings: int, **options: Any) -> Any:
        """`outputs` give only shapes and dtypes, and `options` are for `jax.ffi.ffi_call`."""
        _table[self.number] = self.compiled.address
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), outputs)
        function = jax.ffi.ffi_call("lrmt_kernel", shapes, **options)
        return function(*inputs, settings=np.array([self.number, tasks, *settings], np.int64))


def unwritten(shape: tuple[int, ...], name: int) -> jax.Array:
    """Floats of any values, which save clearing a large buffer. XLA would merge two calls of one `name`."""
    call = jax.ffi.ffi_call("lrmt_kernel", jax.ShapeDtypeStruct(shape, np.float32))
    return call(settings=np.array([KERNELS, 0, name], np.int64))


@contextmanager
def sharing_cores(programs: int) -> Iterator[None]:
    """While several programs run side by side, each call takes only its share of the threads."""
    _table[THREADS] = max(1, CORES // programs)
    try:
        yield
    finally:
        _table[THREADS] = CORES

"""Settings for the whole process, which a command may make but a library must not. They come before JAX's import."""

import ctypes
import mmap
import os
import platform

from lrmt_jax.machine import cache_folder

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX, M_ARENA_MAX = -1, -2, -4, -8  # from malloc.h


def keep_freed_memory() -> None:
    """Otherwise glibc gives XLA's buffers back to the kernel, and they fault in again, at every step."""
    for option, value in {M_MMAP_MAX: 0, M_TRIM_THRESHOLD: 2**31 - 1, M_TOP_PAD: 2**26, M_ARENA_MAX: 1}.items():
        ctypes.CDLL(None).mallopt(option, value)


def use_huge_pages() -> None:
    """Marks the heap's next 1.5 GB for huge pages. That takes no memory until it is used."""
    libc, size = ctypes.CDLL(None), 3 * 2**29
    libc.malloc.restype = ctypes.c_void_p
    if start := libc.malloc(ctypes.c_size_t(size)):
        libc.madvise(ctypes.c_void_p(start - start % mmap.PAGESIZE), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))


def cache_compilations() -> None:
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder()))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")


def prepare_process() -> None:
    if platform.libc_ver()[0] == "glibc":
        keep_freed_memory()
        use_huge_pages()
    cache_compilations()

"""Numba kernels that compiled JAX code calls on a CPU.

A row that starts with NaN is idle. Its result starts with NaN too, and the rest of that is never written.
"""

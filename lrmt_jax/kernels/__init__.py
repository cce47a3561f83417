"""Numba kernels that compiled JAX code calls on a CPU, at the precision `int16`. Each has a plain JAX twin."""

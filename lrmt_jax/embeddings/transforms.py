"""The linear algebra of a mapping: normalisation, and the transforms that a dictionary's rows determine."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

BLOCK = 8192  # rows transformed at a time


def normalize(matrix: np.ndarray, steps: tuple[str, ...] = ("unit",)) -> np.ndarray:
    """In place, since a matrix may take gigabytes."""
    for step in steps:
        if step == "centre":
            matrix -= matrix.mean(axis=0, dtype=np.float64).astype(matrix.dtype)
        else:
            matrix /= np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), 1e-12)[:, None]
    return matrix


def transform(matrix: np.ndarray, by: np.ndarray) -> np.ndarray:
    """In place too. The rows come out with length 1."""
    for start in range(0, len(matrix), BLOCK):
        matrix[start : start + BLOCK] = matrix[start : start + BLOCK] @ by.astype(matrix.dtype)
    return normalize(matrix)


def product(x: np.ndarray, z: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """x[rows]ᵀ z[columns] of a dictionary, which is all that a transform needs of it."""
    total = np.zeros((x.shape[1], z.shape[1]))
    for start in range(0, len(pairs), BLOCK):
        rows, columns = pairs[start : start + BLOCK].T
        total += x[rows].T @ z[columns]
    return total


def principal_axes(matrix: np.ndarray, count: int) -> np.ndarray:
    """The directions [width, count] in which the rows differ most."""
    return np.linalg.eigh(np.cov(matrix.T))[1][:, -count:].astype(np.float32)


@jax.jit
def procrustes(xz: Array | np.ndarray) -> Array:
    """From xᵀz, the rotation that takes the rows of x closest to those of z."""
    u, _, vt = jnp.linalg.svd(xz)
    return jnp.matmul(u, vt, precision="highest")


def whitening(xx: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(xᵀx)^(-1/2), and its inverse. Directions that x lacks are dropped, not blown up."""
    values, axes = np.linalg.eigh(xx)
    kept = values > 1e-6 * values[-1]
    roots, axes = np.sqrt(values[kept]), axes[:, kept]
    return (axes / roots) @ axes.T, (axes * roots) @ axes.T


def multi_step(
    x: np.ndarray, z: np.ndarray, pairs: np.ndarray, powers: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Each side's matrix that whitens, rotates, re-weights by agreement, and de-whitens."""
    a, a_inverse = whitening(product(x, x, pairs[:, [0, 0]]))
    b, b_inverse = whitening(product(z, z, pairs[:, [1, 1]]))
    u, s, vt = np.linalg.svd(a @ product(x, z, pairs) @ b)
    return a @ (u * s ** powers[0]) @ (u.T @ a_inverse @ u), b @ (vt.T * s ** powers[1]) @ (vt @ b_inverse @ vt.T)

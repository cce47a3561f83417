"""Maps two languages' vectors into one space. Artetxe, Labaka and Agirre's three methods are settings of one algorithm.

Normalise; take a seed dictionary; alternate fitting a rotation with inducing a dictionary; fit the final transform.
A dictionary is an array [pairs, 2] of row numbers.
"""

import dataclasses
import math
from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.embeddings.retrieval import NEIGHBOURS, hubness, nearest
from lrmt_jax.errors import UserError

BLOCK = 8192  # rows transformed at a time
FRESH = 10  # A stochastic stage looks at all similarities once in this many iterations.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    normalize: tuple[str, ...] = ("unit", "centre", "unit")
    # Each stage of self-learning is (the number of commonest words, the share of their similarities that it sees).
    stages: tuple[tuple[int | None, float], ...] = ()
    both_ways: bool = True  # induce the dictionary from the target's words too
    neighbours: int = NEIGHBOURS  # of CSLS; 0: plain similarity
    patience: int = 0  # iterations without a gain that a stochastic stage waits for
    threshold: float = 1e-6  # the least gain that counts
    similarity_words: int = 4000  # compared by their similarity distributions, when there is no seed
    restarts: int = 1  # of the first stage; the best goes on
    reweight: tuple[float, float] | None = None  # whiten, re-weight each side by this power and de-whiten; or rotate


METHODS = {
    "orthogonal": Method(),
    # ACL 2017, as in the weight-sharing paper.
    "self_learning": Method(normalize=("unit", "centre"), stages=((None, 1.0),), both_ways=False, neighbours=0),
    # AAAI 2018 and ACL 2018, as in NICT's.
    "supervised": Method(normalize=("unit", "centre"), reweight=(0.0, 1.0)),
    "robust:paper": Method(
        stages=tuple((20_000, keep) for keep in (0.1, 0.2, 0.4, 0.8, 1.0)), patience=50, reweight=(0.5, 0.5)
    ),
    # The search is settled among the commonest words, where an iteration costs a hundredth as much.
    "robust": Method(
        stages=((1000, 0.1), (2000, 0.1), (2000, 0.3), (4000, 1.0), (20_000, 1.0)),
        patience=50,
        threshold=1e-4,
        similarity_words=1000,
        reweight=(0.5, 0.5),
    ),
}


def normalize(matrix: np.ndarray, steps: tuple[str, ...] = ("unit",)) -> np.ndarray:
    """In place, since a matrix may take gigabytes."""
    for step in steps:
        if step == "centre":
            matrix -= matrix.mean(axis=0, dtype=np.float64).astype(matrix.dtype)
        else:
            matrix /= np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), 1e-12)[:, None]
    return matrix


@jax.jit
def procrustes(x: Array | np.ndarray, z: Array | np.ndarray) -> Array:
    """The rotation that takes the rows of `x` closest to those of `z`."""
    u, _, vt = jnp.linalg.svd(jnp.matmul(x.T, z, precision="highest"))
    return jnp.matmul(u, vt, precision="highest")


def whitening(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(xᵀx)^(-1/2), and its inverse. Directions that `x` lacks are dropped, not blown up."""
    values, axes = np.linalg.eigh(x.T @ x)
    kept = values > 1e-6 * values[-1]
    roots, axes = np.sqrt(values[kept]), axes[:, kept]
    return (axes / roots) @ axes.T, (axes * roots) @ axes.T


def multi_step(x: np.ndarray, z: np.ndarray, powers: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Each side's matrix that whitens, rotates, re-weights by agreement, and de-whitens."""
    x, z = x.astype(np.float64), z.astype(np.float64)
    (a, a_inverse), (b, b_inverse) = whitening(x), whitening(z)
    u, s, vt = np.linalg.svd(a @ (x.T @ z) @ b)
    return a @ (u * s ** powers[0]) @ (u.T @ a_inverse @ u), b @ (vt.T * s ** powers[1]) @ (vt @ b_inverse @ vt.T)


@partial(jax.jit, static_argnames="neighbours")
def _survey(x: Array, z: Array, neighbours: int) -> tuple[Array, Array, Array]:
    """The objective, which is the mean best similarity of both sides, and each side's CSLS penalties."""
    forward, backward = (nearest(a, b, count=max(neighbours, 1))[0] for a, b in ((x, z), (z, x)))
    weight = 0.5 if neighbours else 0.0
    return (forward[:, 0].mean() + backward[:, 0].mean()) / 2, forward.mean(1) * weight, backward.mean(1) * weight


@jax.jit
def _match(x: Array, z: Array, penalties: tuple[Array, Array], rows: Array, columns: Array) -> tuple[Array, Array]:
    """The best partner of each word within its group, from each side. `rows` and `columns` are [groups, words]."""

    def group(i: Array, j: Array) -> tuple[Array, Array]:
        forward, backward = nearest(x[i], z[j], penalties[1][j])[1][:, 0], nearest(z[j], x[i], penalties[0][i])[1][:, 0]
        return jnp.stack([i, j[forward]], axis=1), jnp.stack([i[backward], j], axis=1)

    forward, backward = jax.lax.map(lambda both: group(*both), (rows, columns))
    return forward.reshape(-1, 2), backward.reshape(-1, 2)


@jax.jit
def _rotated(x: Array, z: Array, pairs: Array) -> Array:
    return jnp.matmul(x, procrustes(x[pairs[:, 0]], z[pairs[:, 1]]), precision="highest")


def _groups(words: int, count: int, random: np.random.Generator) -> np.ndarray:
    return random.permutation(words)[: words // count * count].reshape(count, -1)


def induce(x: Array, z: Array, method: Method) -> tuple[float, np.ndarray]:
    """The objective and the dictionary of two sides that are in one space."""
    if not method.both_ways:
        scores, best = nearest(x, z, hubness(z, x, method.neighbours) if method.neighbours else 0.0)
        return float(scores.mean()), np.stack([np.arange(len(x)), best[:, 0]], axis=1)
    objective, *penalties = _survey(x, z, method.neighbours)
    return float(objective), np.concatenate(_match(x, z, penalties, np.arange(len(x))[None], np.arange(len(z))[None]))


def iterations(
    x: np.ndarray, z: np.ndarray, mapped: np.ndarray, keep: float, method: Method, random: np.random.Generator
) -> Iterator[tuple[float, np.ndarray]]:
    """Endless (objective, dictionary), starting from `mapped`, which is `x` rotated.

    A word sees the share `keep` of its candidates. Instead of masking the rest, both sides are dealt into 1 / `keep`
    random groups, so that only the similarities that count are computed.
    """
    sides = jax.device_put((x, z))
    groups, now = min(math.ceil(1 / keep), len(x), len(z)), jnp.asarray(mapped)
    while groups == 1:
        objective, pairs = induce(now, sides[1], method)
        yield objective, pairs
        now = _rotated(*sides, pairs)
    while True:
        score, *penalties = _survey(now, sides[1], method.neighbours)
        for _ in range(FRESH):
            found = _match(now, sides[1], penalties, _groups(len(x), groups, random), _groups(len(z), groups, random))
            pairs = np.concatenate(found if method.both_ways else found[:1])
            yield float(score), pairs
            now = _rotated(*sides, pairs)


def _stage(
    x: np.ndarray, z: np.ndarray, pairs: np.ndarray, words: int | None, keep: float, method: Method, seed: list[int]
) -> tuple[float, np.ndarray]:
    """Self-learning until the objective stalls."""
    mapped = x[:words] @ np.asarray(procrustes(x[pairs[:, 0]], z[pairs[:, 1]]))
    steps = iterations(x[:words], z[:words], mapped, keep, method, np.random.default_rng(seed))
    best, stalled = -math.inf, 0
    while stalled <= (method.patience if keep < 1 else 0):
        objective, pairs = next(steps)
        best, stalled = (objective, 0) if objective >= best + method.threshold else (best, stalled + 1)
    return best, pairs


def similarity_seed(x: np.ndarray, z: np.ndarray, method: Method) -> np.ndarray:
    """Pairs the words that are similar in the same degrees to the other words of their own language."""
    words = min(method.similarity_words, len(x), len(z))

    def profile(matrix: np.ndarray) -> Array:
        u, s, _ = np.linalg.svd(matrix[:words], full_matrices=False)
        return jnp.asarray(normalize(np.sort((u * s) @ u.T, axis=1), method.normalize))

    return induce(profile(x), profile(z), method)[1]


def _transform(matrix: np.ndarray, by: np.ndarray) -> np.ndarray:
    for start in range(0, len(matrix), BLOCK):
        matrix[start : start + BLOCK] = matrix[start : start + BLOCK] @ by.astype(matrix.dtype)
    return normalize(matrix)


def map_spaces(
    source: np.ndarray, target: np.ndarray, pairs: np.ndarray | None, method: Method, seed: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Both matrices in one space, with rows of length 1. With `pairs=None`, there is no supervision at all.

    Rows are words in descending frequency. Without `method.reweight`, the target is only normalised.
    """
    if source.shape[1] != target.shape[1]:
        raise UserError(f"the source's vectors have {source.shape[1]} dimensions and the target's {target.shape[1]}")
    if not (method.stages if pairs is None else len(pairs)):
        raise UserError("there are no seed pairs whose words both have vectors, and this method needs some")
    x, z = (normalize(matrix.astype(np.float32), method.normalize) for matrix in (source, target))
    pairs = similarity_seed(x, z, method) if pairs is None else pairs
    for number, (words, keep) in enumerate(method.stages):
        tries = range(1 if number else method.restarts)
        results = [_stage(x, z, pairs, words, keep, method, [seed, number, i]) for i in tries]
        pairs = max(results, key=lambda result: result[0])[1]
    known = x[pairs[:, 0]], z[pairs[:, 1]]
    if method.reweight is None:
        return _transform(x, np.asarray(procrustes(*known))), normalize(z)
    transforms = multi_step(*known, method.reweight)
    return _transform(x, transforms[0]), _transform(z, transforms[1])

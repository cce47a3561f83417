"""Self-learning: fit a rotation to a dictionary, induce a dictionary from the rotation, and again.

A dictionary is an array [pairs, 2] of row numbers. Rows are words in descending frequency.
"""

import dataclasses
import math
from collections.abc import Iterator
from itertools import count, islice

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.embeddings.retrieval import BLOCK_CELLS, NEIGHBOURS, nearest
from lrmt_jax.embeddings.transforms import normalize, principal_axes, procrustes, product

FRESH = 10  # A stochastic stage looks at all similarities once in this many iterations.
LEAST_GAIN = 1e-6
NO_PAIRS = np.zeros((0, 2), np.int64)
Sides = tuple[Array, Array]


@dataclasses.dataclass(frozen=True)
class Stage:
    words: int | None = None  # only the commonest of each language
    keep: float = 1.0  # the share of its candidates that a word sees in an iteration
    iterations: int | None = None  # or until the objective stalls
    patience: int = 0  # iterations without a gain before that counts as a stall
    width: int | None = None  # only the first principal components
    frequency: float = 0.0  # the most that a like frequency adds to a similarity
    tries: int = 1  # Their dictionaries are pooled: they agree on what is right, and their errors cancel.
    csls: bool = True  # match by CSLS, from both sides; or each source word by plain similarity


@jax.jit
def _survey(x: Array, z: Array) -> tuple[Array, Sides]:
    """The mean best similarity of both sides, and each side's CSLS penalties."""
    forward, backward = (nearest(a, b, count=NEIGHBOURS)[0] for a, b in ((x, z), (z, x)))
    return (forward[:, 0].mean() + backward[:, 0].mean()) / 2, (forward.mean(1) / 2, backward.mean(1) / 2)


@jax.jit
def _match(x: Array, z: Array, penalties: Sides, rows: Array, columns: Array) -> Array:
    """The best partner of each word within its group, from each side. `rows` and `columns` are [groups, words]."""

    def group(i: Array, j: Array) -> Array:
        if small:  # One product serves both sides.
            scores = jnp.matmul(x[i], z[j].T, precision="highest") - penalties[0][i, None] - penalties[1][j]
            forward, backward = scores.argmax(axis=1), scores.argmax(axis=0)
        else:
            forward = nearest(x[i], z[j], penalties[1][j])[1][:, 0]
            backward = nearest(z[j], x[i], penalties[0][i])[1][:, 0]
        return jnp.stack([jnp.concatenate([i, i[backward]]), jnp.concatenate([j[forward], j])], axis=1)

    small = rows.size * columns.shape[1] <= BLOCK_CELLS
    return jax.lax.map(lambda both: group(*both), (rows, columns), batch_size=len(rows) if small else 1).reshape(-1, 2)


def induce(x: Array | np.ndarray, z: Array | np.ndarray) -> np.ndarray:
    """The dictionary of two sides that are in one space. Mutual pairs come twice."""
    return np.asarray(_match(x, z, _survey(x, z)[1], np.arange(len(x))[None], np.arange(len(z))[None]))


def frequency_features(words: int, weight: float) -> np.ndarray:
    """Two coordinates, whose dot product falls from `weight` as the logarithms of two words' ranks differ."""
    angles = 0.6 * np.log(np.arange(words, dtype=np.float32) + 5)
    return weight**0.5 * np.stack([np.cos(angles), np.sin(angles)], axis=1)


@jax.jit
def _rotated(x: Array, xz: Array, extra: Array) -> Array:
    return jnp.hstack([jnp.matmul(x, procrustes(xz), precision="highest"), extra])


def iterations(
    x: np.ndarray, z: np.ndarray, pairs: np.ndarray, kept: np.ndarray, stage: Stage, random: np.random.Generator
) -> Iterator[tuple[float, np.ndarray]]:
    """Endless (objective, dictionary), starting from `pairs`. Those in `kept` count in every rotation.

    Instead of masking the candidates that a word doesn't see, both sides are dealt into 1 / `stage.keep` random
    groups, so that only the similarities that count are computed.
    """
    anchor, sizes = product(x, z, kept), [len(side[: stage.words]) for side in (x, z)]
    extra, groups = (
        [frequency_features(size, stage.frequency) for size in sizes],
        min(math.ceil(1 / stage.keep), *sizes),
    )
    source, target = jax.device_put((x[: stage.words], np.hstack([z[: stage.words], extra[1]])))
    for number in count():
        mapped = _rotated(source, anchor + product(x, z, pairs), extra[0])
        if stage.csls:
            if groups == 1 or number % FRESH == 0:
                objective, penalties = _survey(mapped, target)
            dealt = (random.permutation(size)[size % groups :].reshape(groups, -1) for size in sizes)
            pairs = np.asarray(_match(mapped, target, penalties, *dealt))
        else:
            scores, best = nearest(mapped, target)
            objective, pairs = scores.mean(), np.stack([np.arange(len(best)), best[:, 0]], axis=1)
        yield float(objective), pairs


def _last(steps: Iterator[tuple[float, np.ndarray]], stage: Stage) -> np.ndarray:
    best, stalled = -math.inf, 0
    for objective, pairs in islice(steps, stage.iterations):  # noqa: B007
        best, stalled = (objective, 0) if objective >= best + LEAST_GAIN else (best, stalled + 1)
        if not stage.iterations and stalled > stage.patience:
            break
    return pairs


def _narrowed(matrix: np.ndarray, words: int | None, width: int) -> np.ndarray:
    narrow = matrix @ principal_axes(matrix[:words], width)
    return normalize(narrow - narrow[:words].mean(axis=0))


def self_learn(
    x: np.ndarray, z: np.ndarray, pairs: np.ndarray, kept: np.ndarray, stage: Stage, random: np.random.Generator
) -> np.ndarray:
    """The dictionary that one stage makes of `pairs`."""
    if stage.width and stage.width < x.shape[1]:
        x, z = (_narrowed(side, stage.words, stage.width) for side in (x, z))
    return np.concatenate([_last(iterations(x, z, pairs, kept, stage, random), stage) for _ in range(stage.tries)])

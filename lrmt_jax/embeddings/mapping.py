"""Maps two languages' vectors into one space. Artetxe, Labaka and Agirre's three methods are settings of one algorithm.

Normalise; take a seed dictionary; improve it in stages of self-learning; fit the final transform.
"""

import dataclasses

import numpy as np

from lrmt_jax.embeddings.self_learning import NO_PAIRS, Stage, induce, self_learn
from lrmt_jax.embeddings.transforms import multi_step, normalize, procrustes, product, transform
from lrmt_jax.errors import UserError

WIDEST = 4096


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    normalize: tuple[str, ...] = ("unit", "centre", "unit")
    similarity_words: int = 4000  # compared by their similarity distributions, when there is no seed
    stages: tuple[Stage, ...] = ()
    keep_seed: bool = False  # in every dictionary, not only the first
    reweight: tuple[float, float] | None = None  # whiten, re-weight each side by this power and de-whiten; or rotate


METHODS = {
    "orthogonal": Method(),
    # ACL 2017, as in the weight-sharing paper.
    "self_learning": Method(normalize=("unit", "centre"), stages=(Stage(csls=False),)),
    # AAAI 2018 and ACL 2018, as in NICT's.
    "supervised": Method(normalize=("unit", "centre"), reweight=(0.0, 1.0)),
    "robust:paper": Method(
        stages=tuple(Stage(20_000, keep, patience=50) for keep in (0.1, 0.2, 0.4, 0.8, 1.0)), reweight=(0.5, 0.5)
    ),
    # The search is settled among few words in few dimensions, where an iteration takes a millisecond.
    "robust": Method(
        similarity_words=300,
        stages=(
            *[Stage(300, 0.05, 50, width=20, frequency=0.25, tries=10)] * 2,
            *[Stage(500, 0.05, 30, width=50, frequency=0.15, tries=10)] * 2,
            Stage(1000, 0.1, 30, width=100, frequency=0.1, tries=3),
            Stage(2000, 0.2, 40, frequency=0.15),
            Stage(3000, 1.0, 10, frequency=0.25),
            Stage(20_000, 1.0, 2, frequency=0.25),
        ),
        keep_seed=True,
        reweight=(0.5, 0.5),
    ),
}


def similarity_seed(x: np.ndarray, z: np.ndarray, method: Method) -> np.ndarray:
    """Pairs the words that are similar in the same degrees to the other words of their own language."""
    words = min(method.similarity_words, len(x), len(z))

    def profile(matrix: np.ndarray) -> np.ndarray:
        u, s, _ = np.linalg.svd(matrix[:words], full_matrices=False)
        return normalize(np.sort((u * s) @ u.T, axis=1), method.normalize)

    return induce(profile(x), profile(z))


def map_spaces(
    source: np.ndarray, target: np.ndarray, pairs: np.ndarray | None, method: Method, seed: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Both matrices in one space, with rows of length 1. With `pairs=None`, there is no supervision at all.

    Rows are words in descending frequency. Without `method.reweight`, the target is only normalised.
    """
    if source.shape[1] != target.shape[1]:
        raise UserError(f"the source's vectors have {source.shape[1]} dimensions and the target's {target.shape[1]}")
    if source.shape[1] > WIDEST:
        raise UserError(f"the vectors have {source.shape[1]:,} dimensions, and at most {WIDEST:,} can be mapped")
    if not (method.stages if pairs is None else len(pairs)):
        raise UserError("there are no seed pairs whose words both have vectors, and this method needs some")
    x, z = (normalize(matrix.astype(np.float32), method.normalize) for matrix in (source, target))
    kept, random = pairs if pairs is not None and method.keep_seed else NO_PAIRS, np.random.default_rng(seed)
    pairs = similarity_seed(x, z, method) if pairs is None else pairs
    for stage in method.stages:
        pairs = self_learn(x, z, pairs, kept, stage, random)
    pairs = np.concatenate([pairs, kept])
    if method.reweight is None:
        return transform(x, np.asarray(procrustes(product(x, z, pairs)))), normalize(z)
    to_source, to_target = multi_step(x, z, pairs, method.reweight)
    return transform(x, to_source), transform(z, to_target)

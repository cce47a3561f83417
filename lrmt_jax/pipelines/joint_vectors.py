"""The first values of a joint embedding table, from two languages' vectors that are mapped without parallel text."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lrmt_jax.data.corpus import open_side
from lrmt_jax.data.subwords import BOUNDARY
from lrmt_jax.data.vocabulary import EOS, Vocabulary, load_vocabulary
from lrmt_jax.embeddings.transforms import normalize, principal_axes
from lrmt_jax.embeddings.vectors import Vectors
from lrmt_jax.models.layers import Params
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.induction import map_pair
from lrmt_jax.pipelines.pretrained import learn_table
from lrmt_jax.pipelines.vocabularies import SIDES
from lrmt_jax.storage.run_folder import stage

COUNTED = 5_000_000  # tokens of each language


def _names(vocabulary: Vocabulary, tokens: np.ndarray, side: str) -> list[str]:
    """A piece that is mostly a whole word is named by it, so that it can be a seed. No other name is in both sides."""
    texts = [piece.lstrip(BOUNDARY) for piece in vocabulary.pieces]
    edges = np.array([vocabulary.starts_word(i) or not text.isalpha() for i, text in enumerate(texts)])
    whole = edges & (np.bincount(tokens[:-1], edges[tokens[1:]] - 0.5, len(texts)) > 0)
    names = [text if whole[i] else f"{side} {i}" for i, text in enumerate(texts)]
    twins = Counter(names)  # A mark may be a piece both with a space before it and without.
    return [name if twins[name] == 1 else piece for name, piece in zip(names, vocabulary.pieces, strict=True)]


def _work(run: Run, width: int, folder: Path) -> dict[str, Any]:
    """A piece that both languages have gets the mean of its two vectors, weighted by its counts."""

    def learn(side: str) -> tuple[np.ndarray, np.ndarray, Vectors, Iterator[Iterator[str]]]:
        matrix = learn_table(run, ("mono", side), [run.folder / "text" / f"mono.{side}"], width)
        tokens = open_side(run.folder / "encode" / "mono", side).tokens[:COUNTED]
        counts = np.bincount(tokens, minlength=len(matrix)) * matrix.any(axis=1)
        ids, names = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)], _names(vocabulary, tokens, side)
        text = (map(names.__getitem__, row.tolist()) for row in np.split(tokens, np.flatnonzero(tokens == EOS) + 1))
        return ids, counts[ids], Vectors([names[i] for i in ids], matrix[ids]), text

    vocabulary = load_vocabulary(run.folder / "encode" / "mono-source")
    with ThreadPoolExecutor() as pool:
        ids, counts, vectors, texts = zip(*pool.map(learn, SIDES), strict=True)
    mapped = map_pair(run, vectors, texts, [], folder)
    table = np.zeros((len(vocabulary), mapped.source.matrix.shape[1]), "f")
    for rows, weights, side in zip(ids, counts, (mapped.source, mapped.target), strict=True):
        table[rows] += weights[:, None] * side.matrix
    np.save(folder / "joint.npy", normalize(table @ principal_axes(normalize(table), width)))
    return mapped.report


def start_from_vectors(run: Run, inputs: Any, params: Params) -> dict[str, Any]:
    """Writes the vectors into the tables, in place, and returns the mapping's report."""
    tables = [x for path, x in params.items() if path.endswith("embedding/table")]
    folder, width = run.folder / "vectors", tables[0].shape[1]
    report = stage(folder, [inputs, run.config.vectors.to_dict(), width], partial(_work, run, width))
    matrix = np.load(folder / "joint.npy")
    for table in tables:
        np.copyto(table, matrix, where=matrix.any(axis=1, keepdims=True))
    return report

"""Training batches from any number of corpora. Which batch comes is a function of the seed and the step alone."""

import dataclasses
import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lrmt_jax.data.corpus import Corpus, Side
from lrmt_jax.data.rows import Rows
from lrmt_jax.data.vocabulary import PAD


class Batch(NamedTuple):
    source: Any  # [..., rows, length]: sentences closed by EOS, then padding
    target: Any
    languages: Any  # the source's id and the target's


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Every range(start, start + size), end to end."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


def _fill(side: Side, pairs: np.ndarray, pairs_in_row: np.ndarray, length: int) -> np.ndarray:
    sizes = side.offsets[pairs + 1] - side.offsets[pairs]
    used = np.add.reduceat(sizes, pairs_in_row.cumsum() - pairs_in_row)
    rows = np.full((len(used), length), PAD, np.int32)
    rows[np.arange(length) < used[:, None]] = side.tokens[_ranges(side.offsets[pairs], sizes)]
    return rows


def shuffled(indices: np.ndarray, count: int, seed: Sequence[int]) -> np.ndarray:
    """Items of an endless series of permutations of range(count). Each is affine, so it takes no memory."""
    epochs, places = np.divmod(indices, count)
    for epoch in np.unique(epochs):
        random = np.random.default_rng([*seed, epoch])
        stride, shift = random.integers(count, size=2)
        while math.gcd(stride, count) != 1:
            stride += 1
        places[epochs == epoch] = (places[epochs == epoch] * stride + shift) % count
    return places


@dataclasses.dataclass(frozen=True)
class Stream:
    """One corpus's batches of one shape."""

    task: str
    corpus: Corpus
    rows: Rows
    languages: tuple[int, int]
    shape: tuple[int, int]  # accumulated batches, and rows in each
    share: float  # its steps in each iteration
    objective: str = "translation"
    # From clean [rows, length] tokens to the source and the target.
    noise: Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]] | None = None
    weights: Sequence[tuple[float, float]] = ((0, 1),)  # (iteration, weight of the loss), with straight lines between

    def batch(self, number: int, seed: int) -> Batch:
        size = math.prod(self.shape)
        chosen = shuffled(np.arange(number * size, (number + 1) * size), self.rows.size, [seed, *self.languages])
        starts, sizes = self.rows.offsets[chosen], self.rows.offsets[chosen + 1] - self.rows.offsets[chosen]
        pairs = self.rows.pairs[_ranges(starts, sizes)]
        sides = zip(self.corpus, self.rows.shape, strict=True)
        source, target = (_fill(side, pairs, sizes, length) for side, length in sides)
        if self.noise:
            source, target = self.noise(target, np.random.default_rng([seed, *self.languages, len(target[0]), number]))
        source, target = (x.reshape(*self.shape, -1) for x in (source, target))
        return Batch(source, target, np.array(self.languages, np.int32))

    def weight(self, iteration: float) -> float:
        iterations, weights = zip(*self.weights, strict=True)
        return float(np.interp(iteration, iterations, weights))


def make_streams(
    task: str,
    corpus: Corpus,
    rows: Sequence[Rows],
    languages: tuple[int, int],
    *,
    tokens: int,
    accumulate: int = 1,
    share: float = 1.0,
    **fields: Any,
) -> list[Stream]:
    """Divides a corpus's share of the steps among its row shapes, so that all its pairs come equally often."""
    heights = [max(1, round(tokens / r.shape[1])) for r in rows]
    batches = np.array([r.size / height for r, height in zip(rows, heights, strict=True)])
    return [
        Stream(task, corpus, r, languages, (accumulate, height), share * part, **fields)
        for r, height, part in zip(rows, heights, batches / batches.sum(), strict=True)
    ]


def mix(streams: Sequence[Stream], seed: int, start: int = 0) -> Iterator[tuple[Stream, Batch, float]]:
    """Endless (stream, batch, weight), from step `start` on.

    Streams take turns evenly, in proportion to their shares. A turn whose weight is 0 is skipped.
    """

    def turns(i: int) -> Iterator[tuple[float, int, int]]:
        return (((number + 0.5) / streams[i].share, i, number) for number in itertools.count())

    merged = heapq.merge(*map(turns, range(len(streams))))
    weighted = ((streams[i], number, streams[i].weight(int(time))) for time, i, number in merged)
    for stream, number, weight in itertools.islice((turn for turn in weighted if turn[2]), start, None):
        yield stream, stream.batch(number, seed), weight

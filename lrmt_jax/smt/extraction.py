"""Finds the phrase pairs that agree with a word alignment, in a whole corpus at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lrmt_jax.smt.arrays import Ragged, offsets_of
from lrmt_jax.smt.phrase_table import DISCONTINUOUS, MONOTONE, SWAP


class Aligned(NamedTuple):
    """Positions count from the start of the corpus."""

    source: Ragged
    target: Ragged
    source_links: np.ndarray
    target_links: np.ndarray


class Boxes(NamedTuple):
    source_starts: np.ndarray
    source_lengths: np.ndarray
    target_starts: np.ndarray
    target_lengths: np.ndarray
    before: np.ndarray  # orientations
    after: np.ndarray


def join_links(source: Ragged, target: Ragged, links: Sequence[np.ndarray]) -> Aligned:
    counts, flat = [len(rows) for rows in links], np.concatenate(links)
    positions = (flat[:, i] + np.repeat(side.starts, counts) for i, side in enumerate((source, target)))
    return Aligned(source, target, *positions)


def extract(aligned: Aligned, longest: int) -> Boxes:
    links = np.sort(aligned.target_links << 32 | aligned.source_links)
    sentences = np.repeat(np.arange(len(aligned.target.starts)), aligned.target.lengths)

    def orientation(row: np.ndarray, step: int, near: np.ndarray, far: np.ndarray) -> np.ndarray:
        """How the target word at `row` is linked to the source words just outside a box."""
        own, edge = sentences[row - step], int(step > 0)
        inside = row != aligned.target.offsets[own + edge] + edge - 1

        def linked(column: np.ndarray) -> np.ndarray:
            keys = row << 32 | column
            return inside & (links[np.searchsorted(links, keys) % len(links)] == keys)

        corner = ~inside & (near == aligned.source.offsets[own + edge] + edge - 1)
        monotone, swap = linked(near) | corner, linked(far)
        return np.select([monotone & ~swap, swap & ~monotone], [MONOTONE, SWAP], DISCONTINUOUS).astype(np.int8)

    parts = []
    for start, end, row, length in _consistent(aligned, sentences, longest):
        before = orientation(row - 1, -1, start - 1, end)
        after = orientation(row + length, 1, end, start - 1)
        parts.append((start, (end - start).astype(np.int8), row, np.full(len(row), length, np.int8), before, after))
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def _consistent(
    aligned: Aligned, sentences: np.ndarray, longest: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, int]]:
    """Source starts and ends, target starts and the target length, of one group of boxes at a time."""
    source, target, source_links, target_links = aligned
    source_totals = offsets_of(np.bincount(source_links, minlength=len(source.values)))
    target_totals = offsets_of(np.bincount(target_links, minlength=len(target.values)))
    first, last = np.full(len(target.values), len(source.values)), np.full(len(target.values), -1)
    np.minimum.at(first, target_links, source_links)
    np.maximum.at(last, target_links, source_links)
    rows, low, high = np.arange(len(target.values)), first, last
    for length in range(1, longest + 1):
        fits = rows + length <= target.offsets[sentences[rows] + 1]
        rows = rows[fits]
        low, high = np.minimum(low[fits], first[rows + length - 1]), np.maximum(high[fits], last[rows + length - 1])
        # A source span that holds all of a target span's links agrees with it if it holds no others.
        links = target_totals[rows + length] - target_totals[rows]
        tight = (links > 0) & (source_totals[high + 1] - source_totals[low] == links)
        for left in range(longest):
            places = np.flatnonzero(tight)
            for right in range(longest - left):
                start, end, own = low[places] - left, high[places] + 1 + right, sentences[rows[places]]
                good = (start >= source.offsets[own]) & (end <= source.offsets[own + 1]) & (end - start <= longest)
                good[good] = source_totals[end[good]] - source_totals[start[good]] == links[places[good]]
                places = places[good]
                yield start[good], end[good], rows[places], length

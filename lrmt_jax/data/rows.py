"""Packs sentence pairs into rows of a few lengths.

Rows leave little padding and need few compiled shapes, and a batch of them mixes short and long sentences.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lrmt_jax.data.corpus import BLOCK, Corpus

WINDOW = 2048  # pairs packed together: enough to fill rows well, and few enough to search quickly


class Rows(NamedTuple):
    length: int
    pairs: np.ndarray  # the corpus's pair numbers, row after row
    offsets: np.ndarray  # where each row starts in `pairs`, and then the total

    @property
    def count(self) -> int:
        return len(self.offsets) - 1


def choose_lengths(corpora: Sequence[Corpus]) -> list[int]:
    """A row that fits the longest pair and, if it saves enough to be worth compiling, a shorter one for most."""
    counts = np.zeros(1, int)
    for corpus in corpora:
        for start in range(0, corpus.pairs, BLOCK):
            block = np.bincount(corpus.lengths(start, start + BLOCK).max(axis=1), minlength=len(counts))
            counts = block + np.pad(counts, (0, len(block) - len(counts)))
    tokens = np.cumsum(counts * np.arange(len(counts)))
    mean, longest = tokens[-1] / counts.sum(), -(-(len(counts) - 1) // 8) * 8

    def cost(short: int) -> float:  # Attention's work for a token grows with the length of its row.
        return tokens[short] * short + (tokens[-1] - tokens[short]) * longest

    # Rows under twice the mean length can't be filled well.
    short = min((n for n in range(8, longest, 8) if n >= 2 * mean), key=cost, default=0)
    return [short, longest] if cost(short) < 0.7 * cost(0) else [longest]


def first_fit(lengths: np.ndarray, capacity: int) -> np.ndarray:
    """A row number for each of [pairs, 2] lengths: longest first, each into the first row with room on both sides."""
    free_source, free_target = np.full((2, len(lengths)), capacity, np.int16)
    rows = np.empty(len(lengths), int)
    order = np.argsort(-lengths.max(axis=1), kind="stable")
    for i, (source, target) in zip(order.tolist(), lengths[order].tolist(), strict=True):
        rows[i] = row = ((free_source >= source) & (free_target >= target)).argmax()
        free_source[row] -= source
        free_target[row] -= target
    return rows


def _files(stem: Path, length: int) -> tuple[Path, Path]:
    return Path(f"{stem}.rows-{length}.pairs"), Path(f"{stem}.rows-{length}.offsets")


def write_rows(stem: Path, corpus: Corpus, lengths: Sequence[int]) -> None:
    """Puts each pair in a row of the shortest length that holds it."""
    random = np.random.default_rng(0)
    for shorter, length in zip([0, *lengths], lengths, strict=False):
        pairs_path, offsets_path = _files(stem, length)
        with pairs_path.open("wb") as pairs, offsets_path.open("wb") as offsets:
            offsets.write(np.zeros(1, "<i8").tobytes())
            total = 0
            for start in range(0, corpus.pairs, WINDOW):
                window = corpus.lengths(start, start + WINDOW)
                chosen = np.flatnonzero((shorter < window.max(axis=1)) & (window.max(axis=1) <= length))
                rows = first_fit(window[chosen], length)
                rows = random.permutation(rows.max(initial=-1) + 1)[rows]
                pairs.write((start + chosen[np.argsort(rows, kind="stable")]).astype("<i8").tobytes())
                offsets.write((total + np.bincount(rows).cumsum()).astype("<i8").tobytes())
                total += len(chosen)


def open_rows(stem: Path, lengths: Sequence[int]) -> list[Rows]:
    """The rows of each length that has any."""
    files = {length: _files(stem, length) for length in lengths}
    return [
        Rows(length, *(np.memmap(path, "<i8", "r") for path in paths))
        for length, paths in files.items()
        if paths[0].stat().st_size
    ]

"""Packs sentence pairs into rows of a few shapes.

Rows leave little padding and need little compilation, and a batch of them mixes short and long sentences.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lrmt_jax.data.corpus import BLOCK, Corpus, Side

WINDOW = 2048  # pairs packed together: enough to fill rows well, and few enough to search quickly
MOST_LENGTHS = 5  # Each is compiled on its own.

Shape = Sequence[int]  # a row's length on the source side and on the target side


class Rows(NamedTuple):
    shape: Shape
    pairs: np.ndarray  # the corpus's pair numbers, row after row
    offsets: np.ndarray  # where each row starts in `pairs`, and then the total

    @property
    def size(self) -> int:
        return len(self.offsets) - 1


def choose_shapes(corpora: Sequence[Corpus]) -> list[Shape]:
    """A row that fits the longest pair and, if it saves enough to be worth compiling, a shorter one for most.

    A row's sides are in the proportion of the corpora's, so that both fill up.
    """
    ratio = sum(len(c.source.tokens) for c in corpora) / sum(len(c.target.tokens) for c in corpora)
    counts, longest = np.zeros(1, int), np.zeros(2, int)  # counts: of pairs, by the target row that they need
    for corpus in corpora:
        for start in range(0, corpus.pairs, BLOCK):
            lengths = corpus.lengths(start, start + BLOCK)
            block = np.bincount(np.ceil(lengths / (ratio, 1)).max(axis=1).astype(int), minlength=len(counts))
            counts, longest = block + np.pad(counts, (0, len(block) - len(counts))), np.maximum(longest, lengths.max(0))
    tokens = np.cumsum(counts * np.arange(len(counts)))
    long = int(max(longest[1], min(longest[0] / ratio, longest[0])))

    def shape(target: int, least_source: int = 0) -> Shape:
        return max(least_source, math.ceil(target * ratio)), target

    def cost(short: int) -> float:  # Attention's work for a token grows with the length of its row.
        return tokens[short] * short + (tokens[-1] - tokens[short]) * long

    # Rows that aren't well above the mean length can't be filled.
    short = min((n for n in range(8, long, 4) if n >= 1.75 * tokens[-1] / counts.sum()), key=cost, default=0)
    return [shape(short)] * bool(cost(short) < 0.75 * cost(0)) + [shape(long, int(longest[0]))]


def choose_lengths(sides: Sequence[Side]) -> list[int]:
    """For rows of one sentence each. A length is added for as long as one saves a twentieth of the slots."""
    size = 1 + max(int(side.lengths(0, len(side.offsets)).max()) for side in sides)
    counts = sum(np.bincount(side.lengths(0, len(side.offsets)), minlength=size) for side in sides)

    def slots(lengths: list[int]) -> int:
        return int(counts @ np.array(lengths)[np.searchsorted(lengths, np.arange(size))])

    lengths = [size - 1]
    while len(lengths) < MOST_LENGTHS:
        more = min((sorted({*lengths, length}) for length in range(2, size)), key=slots)
        if slots(more) > 0.95 * slots(lengths):
            break
        lengths = more
    return lengths


def windows(side: Side, length: int) -> tuple[Side, Rows]:
    """The text as rows of `length` tokens that run on across sentences."""
    offsets = np.arange(0, len(side.tokens) + 1, min(length, len(side.tokens)))
    return Side(side.tokens, offsets), Rows((length, length), np.arange(len(offsets) - 1), np.arange(len(offsets)))


def first_fit(lengths: np.ndarray, shape: Shape) -> np.ndarray:
    """A row number for each of [pairs, 2] lengths: longest first, each into the first row with room on both sides."""
    free_source, free_target = (np.full(len(lengths), length, np.int32) for length in shape)
    rows = np.empty(len(lengths), int)
    order = np.argsort(-(lengths / shape).max(axis=1), kind="stable")
    for i, (source, target) in zip(order.tolist(), lengths[order].tolist(), strict=True):
        rows[i] = row = ((free_source >= source) & (free_target >= target)).argmax()
        free_source[row] -= source
        free_target[row] -= target
    return rows


def _files(stem: Path, number: int) -> tuple[Path, Path]:
    return Path(f"{stem}.rows-{number}.pairs"), Path(f"{stem}.rows-{number}.offsets")


def write_rows(stem: Path, corpus: Corpus, shapes: Sequence[Shape], packed: bool = True) -> None:
    """Puts each pair in a row of the first shape that holds it: alone, unless they are `packed`."""
    random = np.random.default_rng(0)
    for number, shape in enumerate(shapes):
        pairs_path, offsets_path = _files(stem, number)
        with pairs_path.open("wb") as pairs, offsets_path.open("wb") as offsets:
            offsets.write(np.zeros(1, "<i8").tobytes())
            total = 0
            for start in range(0, corpus.pairs, WINDOW):
                window = corpus.lengths(start, start + WINDOW)
                chosen = np.flatnonzero((window[:, None] <= shapes).all(axis=2).argmax(axis=1) == number)
                rows = first_fit(window[chosen], shape) if packed else np.arange(len(chosen))
                rows = random.permutation(rows.max(initial=-1) + 1)[rows]
                pairs.write((start + chosen[np.argsort(rows, kind="stable")]).astype("<i8").tobytes())
                offsets.write((total + np.bincount(rows).cumsum()).astype("<i8").tobytes())
                total += len(chosen)


def open_rows(stem: Path, shapes: Sequence[Shape]) -> list[Rows]:
    """The rows of each shape that has any."""
    files = [_files(stem, number) for number in range(len(shapes))]
    return [
        Rows(shape, *(np.memmap(path, "<i8", "r") for path in paths))
        for shape, paths in zip(shapes, files, strict=True)
        if paths[0].stat().st_size
    ]

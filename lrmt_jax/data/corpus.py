"""Encoded parallel text: flat integer arrays on disk, memory-mapped."""

import itertools
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lrmt_jax.data.vocabulary import EOS, Vocabulary

BLOCK = 10_000  # sentences in memory at a time


class Side(NamedTuple):
    tokens: np.ndarray  # every sentence with its EOS, end to end
    offsets: np.ndarray  # where each sentence starts, and then the total

    def lengths(self, start: int, stop: int) -> np.ndarray:
        return np.diff(self.offsets[start : stop + 1])


class Corpus(NamedTuple):
    source: Side
    target: Side

    @property
    def pairs(self) -> int:
        return len(self.source.offsets) - 1

    def lengths(self, start: int, stop: int) -> np.ndarray:
        """[pairs, 2]."""
        return np.stack([side.lengths(start, stop) for side in self], axis=1)


def _files(stem: Path, side: str) -> tuple[Path, Path]:
    return Path(f"{stem}.{side}.tokens"), Path(f"{stem}.{side}.offsets")


def write_corpus(
    stem: Path, pairs: Iterable[tuple[str, str]], source: Vocabulary, target: Vocabulary, max_length: int
) -> tuple[int, int]:
    """Encodes the pairs that have at most `max_length` tokens a side. Returns how many were kept, and dropped."""
    pairs, totals, kept, dropped = iter(pairs), [0, 0], 0, 0
    with ExitStack() as stack:
        files = [[stack.enter_context(path.open("wb")) for path in _files(stem, side)] for side in Corpus._fields]
        for _, offsets in files:
            offsets.write(np.zeros(1, "<i8").tobytes())
        while block := list(itertools.islice(pairs, BLOCK)):
            encoded = zip(source.encode([s for s, _ in block]), target.encode([t for _, t in block]), strict=True)
            short = [pair for pair in encoded if all(0 < len(ids) <= max_length for ids in pair)]
            kept, dropped = kept + len(short), dropped + len(block) - len(short)
            for i, (tokens, offsets) in enumerate(files):
                flat = np.fromiter(itertools.chain.from_iterable((*pair[i], EOS) for pair in short), "<i4")
                tokens.write(flat.tobytes())
                offsets.write((totals[i] + 1 + np.flatnonzero(flat == EOS)).astype("<i8").tobytes())
                totals[i] += len(flat)
    return kept, dropped


def open_corpus(stem: Path) -> Corpus:
    paths = (_files(stem, side) for side in Corpus._fields)
    return Corpus(*(Side(np.memmap(tokens, "<i4", "r"), np.memmap(offsets, "<i8", "r")) for tokens, offsets in paths))

"""Encoded text: flat integer arrays on disk, memory-mapped."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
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


def write_sides(
    stem: Path, rows: Iterable[Sequence[str]], sides: Mapping[str, Vocabulary], fits: Callable[[list[int]], bool]
) -> tuple[int, int]:
    """Encodes the rows whose every side fits. Returns how many were kept, and dropped."""
    rows, totals, kept, dropped = iter(rows), [0] * len(sides), 0, 0
    with ExitStack() as stack:
        files = [[stack.enter_context(path.open("wb")) for path in _files(stem, side)] for side in sides]
        for _, offsets in files:
            offsets.write(np.zeros(1, "<i8").tobytes())
        while block := list(itertools.islice(rows, BLOCK)):
            columns = (vocabulary.encode([row[i] for row in block]) for i, vocabulary in enumerate(sides.values()))
            short = [row for row in zip(*columns, strict=True) if all(ids and fits(ids) for ids in row)]
            kept, dropped = kept + len(short), dropped + len(block) - len(short)
            for i, (tokens, offsets) in enumerate(files):
                flat = np.fromiter(itertools.chain.from_iterable((*row[i], EOS) for row in short), "<i4")
                tokens.write(flat.tobytes())
                offsets.write((totals[i] + 1 + np.flatnonzero(flat == EOS)).astype("<i8").tobytes())
                totals[i] += len(flat)
    return kept, dropped


def write_corpus(
    stem: Path, pairs: Iterable[tuple[str, str]], source: Vocabulary, target: Vocabulary, max_length: int
) -> tuple[int, int]:
    """As `write_sides`, for the pairs that have at most `max_length` tokens a side."""
    return write_sides(stem, pairs, {"source": source, "target": target}, lambda ids: len(ids) <= max_length)


def open_side(stem: Path, side: str) -> Side:
    tokens, offsets = _files(stem, side)
    return Side(np.memmap(tokens, "<i4", "r"), np.memmap(offsets, "<i8", "r"))


def open_corpus(stem: Path) -> Corpus:
    return Corpus(*(open_side(stem, side) for side in Corpus._fields))

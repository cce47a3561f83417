"""Rows of different lengths as two flat arrays, and folders of memory-mapped arrays."""

import array
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lrmt_jax.errors import UserError
from lrmt_jax.storage.files import replacing

Tokens = Sequence[str]


class Ragged(NamedTuple):
    values: np.ndarray  # int32, every row end to end
    offsets: np.ndarray  # int64, where each row starts, and then the total

    @property
    def starts(self) -> np.ndarray:
        return self.offsets[:-1]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, rows: np.ndarray) -> "Ragged":
        return gather(self.values, self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])

    def spell(self, words: Sequence[str]) -> list[list[str]]:
        flat = [words[i] for i in self.values.tolist()]
        return [flat[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each `arange(start, start + length)`, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def gather(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Ragged:
    return Ragged(values[ranges(starts, lengths)], offsets_of(lengths))


def best_of_each(groups: np.ndarray, scores: np.ndarray, limit: int) -> np.ndarray:
    """The places of each group's `limit` highest scores, by group and then best first."""
    order = np.lexsort((-scores, groups))
    ordered = groups[order]
    keep = np.ones(len(order), bool)
    keep[limit:] = ordered[limit:] != ordered[:-limit]
    return order[keep]


def number(sentences: Iterable[Iterable[str]], first: Tokens = ()) -> tuple[list[str], Ragged]:
    """The words in order of appearance, after `first`, and the sentences as places in that list."""
    ids = defaultdict(itertools.count(len(first)).__next__, {word: i for i, word in enumerate(first)})
    values, offsets = array.array("i"), array.array("q", [0])
    for sentence in sentences:
        values.extend(map(ids.__getitem__, sentence))
        offsets.append(len(values))
    return list(ids), Ragged(np.array(values, np.int32), np.array(offsets, np.int64))


def save_arrays(folder: Path, **arrays: np.ndarray) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in arrays.items():
        with replacing(folder / f"{name}.npy") as file:
            np.save(file, values, allow_pickle=False)


def load_arrays(folder: Path, *names: str) -> list[np.ndarray]:
    try:
        # Copy-on-write, because Numba would compile everything again for read-only arrays.
        return [np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c")) for name in names]
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{folder} is damaged: {error}") from None

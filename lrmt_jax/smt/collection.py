"""Collects the phrases of monolingual text as word2phrase does (Mikolov et al., 2013)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lrmt_jax.smt.arrays import Ragged, Tokens, gather, number
from lrmt_jax.smt.trie import build_trie


@dataclass(frozen=True)
class Collection:
    size: int = 300_000  # words and phrases together
    longest: int = 6
    passes: int = 3
    threshold: float = 100.0
    min_count: int = 5


class Inventory(NamedTuple):
    words: list[str]
    phrases: Ragged  # commonest first


def collect_phrases(sentences: Iterable[Tokens], settings: Collection) -> Inventory:
    """Every word, and what each pass joins, up to the `size` commonest."""
    words, text = number(sentences)
    opens = np.zeros(len(text.values) + 1, bool)
    opens[text.offsets] = True
    starts, lengths, units = np.arange(len(text.values)), np.ones(len(text.values), np.int64), text.values
    found = [(starts, lengths)]
    for _ in range(settings.passes):
        allowed = ~opens[starts[1:]] & (lengths[:-1] + lengths[1:] <= settings.longest)
        wanted = np.zeros(len(allowed), bool)
        wanted[allowed] = bigram_scores(units, np.flatnonzero(allowed), settings.min_count) > settings.threshold
        # From left to right, a unit that was just joined can't join again: in a run, every other one does.
        places = np.arange(len(wanted))
        joined = np.flatnonzero(wanted & ((places - np.maximum.accumulate(np.where(wanted, -1, places))) % 2 == 1))
        found.append((starts[joined], lengths[joined] + lengths[joined + 1]))
        starts = np.delete(starts, joined + 1)
        lengths = np.diff(starts, append=len(text.values))
        units = build_trie(text.values, starts, lengths)[1]
    starts, lengths = map(np.concatenate, zip(*found, strict=True))
    _, first, counts = np.unique(build_trie(text.values, starts, lengths)[1], return_index=True, return_counts=True)
    best = first[np.argsort(-counts, kind="stable")[: settings.size]]
    return Inventory(words, gather(text.values, starts[best], lengths[best]))


def bigram_scores(units: np.ndarray, places: np.ndarray, min_count: int) -> np.ndarray:
    """For the bigram that starts at each of `places`."""
    left, right, counts = units[places].astype(np.int64), units[places + 1], np.bincount(units)
    _, bigram, together = np.unique(left << 32 | right, return_inverse=True, return_counts=True)
    return np.maximum(together[bigram] - min_count, 0) / counts[left] * len(units) / counts[right]

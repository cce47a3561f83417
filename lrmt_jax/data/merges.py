"""Byte-pair encoding that starts from words that are already segmented, which SentencePiece's trainer cannot do."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import regex

Pair = tuple[str, str]

# Much as in SentencePiece: at most 16 characters, and letters never join digits or punctuation.
_PIECE = regex.compile(r"(?=.{,16}$)▁?(?:[\p{L}\p{M}\p{Cf}]+|\p{N}+|[\p{P}\p{S}]+)")


def frequent_merges(words: Sequence[tuple[list[str], int]], *, saving: int, min_count: int, limit: int) -> list[Pair]:
    """Merges of the commonest neighbours in (pieces, count) words, until they save `saving` tokens or get too rare."""
    rows = [pieces for pieces, _ in words]
    counts: Counter[Pair] = Counter()
    holders: defaultdict[Pair, set[int]] = defaultdict(set)

    def tally(index: int, sign: int) -> None:
        for pair in pairwise(rows[index]):
            counts[pair] += sign * words[index][1]
            holders[pair].add(index)

    for index in range(len(rows)):
        tally(index, +1)
    queue = sorted((-count, pair) for pair, count in counts.items())
    merges: list[Pair] = []
    while queue and saving > 0 and len(merges) < limit:
        queued, pair = heapq.heappop(queue)
        if counts[pair] < max(min_count, 1) or not _PIECE.fullmatch(piece := "".join(pair)):
            continue
        if counts[pair] != -queued:  # Other merges have taken some of its occurrences.
            heapq.heappush(queue, (-counts[pair], pair))
            continue
        merges.append(pair)
        saving -= counts[pair]
        changed = list(holders[pair])
        for index in changed:
            tally(index, -1)
            rows[index] = _merge(rows[index], pair)
            tally(index, +1)
        for new in {new for index in changed for new in pairwise(rows[index]) if piece in new}:
            heapq.heappush(queue, (-counts[new], new))
    return merges


def _merge(pieces: list[str], pair: Pair) -> list[str]:
    merged: list[str] = []
    for piece in pieces:
        if merged and (merged[-1], piece) == pair:
            merged[-1] += piece
        else:
            merged.append(piece)
    return merged

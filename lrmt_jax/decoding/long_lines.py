"""Cuts a line that is longer than any the model was trained on, and joins the parts' translations."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from lrmt_jax.data.orthography import writing_system
from lrmt_jax.data.vocabulary import Vocabulary

STOPS, PAUSES = tuple(".!?…؟।။።"), tuple(",;:،")
UNSPACED_STOPS, UNSPACED_PAUSES = tuple("。！？"), tuple("，；：、")


class Translation(NamedTuple):
    text: str
    score: float  # a network's log-probability over length ** length_penalty, or a reranker's weighted sum


def _fitness(vocabulary: Vocabulary, before: int, after: int) -> int:
    """How good a place to cut lies between two tokens: a sentence's end, a clause's, a word's, or none."""
    piece, spaced = vocabulary.pieces[before], vocabulary.starts_word(after)
    if piece.endswith(UNSPACED_STOPS + STOPS * spaced):
        return 3
    return 2 if piece.endswith(UNSPACED_PAUSES + PAUSES * spaced) else int(spaced)


def cut(ids: Sequence[int], longest: int, vocabulary: Vocabulary) -> list[Sequence[int]]:
    """Parts of at most `longest` tokens, and none for an empty line. A line that must be cut is cut at every stop."""
    if len(ids) <= longest:
        return [ids] if ids else []
    fitness = [0, *(_fitness(vocabulary, *pair) for pair in itertools.pairwise(ids)), 3]
    parts, start = [], 0
    while start < len(ids):
        places = range(min(start + 4, len(ids)), min(start + longest, len(ids)) + 1)
        middle = start + longest // 2
        end = max(places, key=lambda i: (fitness[i], -i if fitness[i] == 3 else -abs(i - middle)))
        parts.append(ids[start:end])
        start = end
    return parts


def rejoin(texts: Sequence[str]) -> str:
    return ("" if writing_system(texts) == "chinese" else " ").join(texts)


def by_parts(
    search: Callable[[list[Any]], Iterable[list[Translation]]], parts: Sequence[Sequence[Any]]
) -> list[list[Translation]]:
    """Each line's translations, from its parts'. Its k-th joins their k-th, with the mean of their scores."""
    found, rows = iter(search([part for line in parts for part in line])), []
    for line in parts:
        own = list(itertools.islice(found, len(line)))
        ranks = zip(*own, strict=False) if len(own) > 1 else ()
        joined = [Translation(rejoin([t.text for t in rank]), sum(t.score for t in rank) / len(rank)) for rank in ranks]
        rows.append(own[0] if len(own) == 1 else joined or [Translation("", 0.0)])
    return rows

"""Tokens to n-best lists of tokens, on all cores."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lrmt_jax.errors import UserError
from lrmt_jax.smt.arrays import Ragged, Tokens
from lrmt_jax.smt.compiled import on_all_cores
from lrmt_jax.smt.derivations import read_best, room_for
from lrmt_jax.smt.options import Lookup
from lrmt_jax.smt.search import MAX_WORDS, Limits, search, workspace

BATCH = 256  # sentences that share their options
MAX_NBEST = MAX_BEAM = 1000
STOPS, PAUSES = set(".!?…؟।။።。！？"), set(",;:،，；：、")


@dataclass(frozen=True)
class Search:
    stack: int = 30  # hypotheses kept in a stack
    pops: int = 200  # extensions scored in full for a stack
    options: int = 20  # for each source phrase
    distortion: int = 6  # the longest jump; 0 is monotone

    def __post_init__(self) -> None:
        if min(self.stack, self.pops, self.options) < 1 or self.distortion < 0:
            raise UserError(f"{self} is not valid: the distortion limit must be at least 0, and the rest at least 1.")

    def with_beam(self, beam: int | None) -> "Search":
        """With stacks of that size, and pops in proportion."""
        if beam is None:
            return self
        if not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam must be from 1 to {MAX_BEAM}, not {beam}.")
        return replace(self, stack=beam, pops=max(beam * self.pops // self.stack, 1))


class Hypothesis(NamedTuple):
    tokens: Tokens
    features: np.ndarray  # unweighted, in the order of `options.FEATURES`


def decode(
    sentences: Sequence[Tokens], lookup: Lookup, weights: np.ndarray, settings: Search, n: int = 1
) -> list[list[Hypothesis]]:
    """Up to `n` distinct translations of each sentence, best first."""
    if not 1 <= n <= MAX_NBEST:
        raise UserError(f"The n-best size must be from 1 to {MAX_NBEST}, not {n}.")
    cuts = [_cut(sentence) for sentence in sentences]
    parts = [part for cut in cuts for part in cut]
    batches = (parts[start : start + BATCH] for start in range(0, len(parts), BATCH))
    found = itertools.chain.from_iterable(on_all_cores(lambda b: _decode(b, lookup, weights, settings, n), batches))
    return [_join([next(found) for _ in cut]) if cut else [Hypothesis([], np.zeros(len(weights)))] for cut in cuts]


def _decode(
    sentences: Sequence[Tokens], lookup: Lookup, weights: np.ndarray, settings: Search, n: int
) -> list[list[Hypothesis]]:
    options, own_words = lookup(sentences, weights, settings.options)
    words, ngrams = lookup.table.target_words + own_words, lookup.language_model.ngrams
    limits, longest = Limits(settings.stack, settings.pops, settings.distortion), max(map(len, sentences))
    work, found = workspace(longest, lookup.longest, limits), room_for(n, longest, options.output.lengths.max())
    lists = []
    for start, end in itertools.pairwise(itertools.accumulate(map(len, sentences), initial=0)):
        best = search(options.spans[start:end], options, ngrams, weights, limits, work)
        count = read_best(best, work.hypotheses, options, ngrams, found)
        texts = Ragged(found.output[: found.offsets[count]], found.offsets[: count + 1]).spell(words)
        lists.append(list(map(Hypothesis, texts, found.features[:count].copy())))
    return lists


def _cut(tokens: Tokens) -> list[Tokens]:
    """Parts that the search can hold. A cut follows the last stop, or else the last pause."""
    parts, start = [], 0
    while len(tokens) - start > MAX_WORDS:
        ends = range(start + 4, start + MAX_WORDS + 1)
        end = max(ends, key=lambda i: (tokens[i - 1] in STOPS, tokens[i - 1] in PAUSES, i))
        parts.append(tokens[start:end])
        start = end
    return [*parts, tokens[start:]] if tokens else []


def _join(lists: Sequence[list[Hypothesis]]) -> list[Hypothesis]:
    """A cut line's k-th translation joins its parts' k-th."""
    if len(lists) == 1:
        return lists[0]
    return [
        Hypothesis([token for part in rank for token in part.tokens], np.sum([part.features for part in rank], axis=0))
        for rank in zip(*lists, strict=False)
    ]

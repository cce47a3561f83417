"""From sentence pairs to a phrase table: aligns, extracts and scores."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from lrmt_jax.errors import UserError
from lrmt_jax.smt.alignment import Aligner, Pair, align
from lrmt_jax.smt.arrays import best_of_each, gather, number
from lrmt_jax.smt.extraction import Aligned, Boxes, extract, join_links
from lrmt_jax.smt.kneser_ney import discounts
from lrmt_jax.smt.phrase_table import FLOOR, PhraseTable, rows_of
from lrmt_jax.smt.trie import build_trie

MAX_TOKENS, MAX_RATIO = 100, 9
ORIENTATION_PRIOR = 0.5


@dataclass(frozen=True)
class Extraction:
    aligner: Aligner = field(default_factory=Aligner)
    longest: int = 7  # tokens a side
    smooth: bool = True  # Kneser–Ney smoothing of the phrase probabilities, instead of relative frequencies
    min_count: int = 1  # for pairs whose source has several words
    targets: int = 100  # kept for each source phrase


def align_corpus(pairs: Iterable[Pair], aligner: Aligner, seed: int) -> tuple[list[str], list[str], Aligned]:
    """The source words, the target words and the alignment of those pairs that are fit to be aligned."""
    kept = [(f, e) for f, e in pairs if 0 < max(len(f), len(e)) <= min(MAX_TOKENS, MAX_RATIO * min(len(f), len(e)))]
    if not kept:
        raise UserError(f"No sentence pair can be aligned: each side needs from 1 to {MAX_TOKENS} tokens.")
    (source_words, source), (target_words, target) = (number(side) for side in zip(*kept, strict=True))
    return source_words, target_words, join_links(source, target, align(kept, aligner, seed))


def score_phrases(
    source_words: list[str], target_words: list[str], aligned: Aligned, settings: Extraction
) -> PhraseTable:
    boxes = extract(aligned, settings.longest)
    if not len(boxes.before):
        raise UserError("No phrase pairs could be extracted: the training text is too small, or is not parallel.")
    sources, source_nodes = build_trie(aligned.source.values, boxes.source_starts, boxes.source_lengths)
    target_nodes = build_trie(aligned.target.values, boxes.target_starts, boxes.target_lengths)[1]
    _, example, pair, counts = np.unique(
        source_nodes.astype(np.int64) << 32 | target_nodes, return_index=True, return_inverse=True, return_counts=True
    )
    f, e = source_nodes[example], target_nodes[example]
    lexical = np.full((2, len(counts)), FLOOR)
    for best, weights in zip(lexical, _lexical_weights(aligned, boxes), strict=True):
        np.maximum.at(best, pair, weights)  # of the alignments that the pair was seen with
    forward, backward = (_conditional(counts, *sides, settings.smooth) for sides in ((f, e), (e, f)))
    scores = np.stack([backward, lexical[0], forward, lexical[1]], axis=1, dtype=np.float32)
    kept = np.flatnonzero((counts >= settings.min_count) | (boxes.source_lengths[example] == 1))
    kept = kept[best_of_each(f[kept], forward[kept] + 0.1 * lexical[1, kept], settings.targets)]
    _, first, targets = np.unique(e[kept], return_index=True, return_inverse=True)
    shown = example[kept[first]]
    phrases = gather(aligned.target.values, boxes.target_starts[shown], boxes.target_lengths[shown])
    reordering = [_orientations(pair, side, len(counts))[kept] for side in (boxes.before, boxes.after)]
    return PhraseTable(
        source_words,
        target_words,
        sources,
        phrases,
        rows_of(sources, f[kept]),
        targets.astype(np.int32),
        scores[kept],
        np.hstack(reordering, dtype=np.float32),
    )


def learn_table(pairs: Iterable[Pair], settings: Extraction, seed: int) -> PhraseTable:
    return score_phrases(*align_corpus(pairs, settings.aligner, seed), settings)


def _conditional(counts: np.ndarray, given: np.ndarray, other: np.ndarray, smooth: bool) -> np.ndarray:
    """log p(other | given), smoothed as in Foster, Kuhn and Johnson (2006)."""
    taken = discounts(counts)[np.minimum(counts, 3)] * smooth
    shared = np.bincount(given, taken)[given] * np.bincount(other)[other] / len(counts)
    return np.log((counts - taken + shared) / np.bincount(given, counts)[given])


def _orientations(pair: np.ndarray, seen: np.ndarray, pairs: int) -> np.ndarray:
    counts = np.bincount(3 * pair + seen, minlength=3 * pairs).reshape(pairs, 3) + ORIENTATION_PRIOR
    return np.log(counts / counts.sum(axis=1, keepdims=True))


def _lexical_weights(aligned: Aligned, boxes: Boxes) -> list[np.ndarray]:
    """log lex(f|e) and log lex(e|f) of each box. It holds all of its words' links, so a word's factor is fixed."""
    source, target = (aligned.source.values, aligned.source_links), (aligned.target.values, aligned.target_links)
    totals = [np.append(0, np.cumsum(_word_factors(*a, *b))) for a, b in ((source, target), (target, source))]
    spans = (boxes.source_starts, boxes.source_lengths), (boxes.target_starts, boxes.target_lengths)
    return [total[starts + lengths] - total[starts] for total, (starts, lengths) in zip(totals, spans, strict=True)]


def _word_factors(tokens: np.ndarray, links: np.ndarray, others: np.ndarray, other_links: np.ndarray) -> np.ndarray:
    """For each token, the log of the mean of w(its word | linked word). A token without links is linked to NULL."""
    alone = np.flatnonzero(np.bincount(links, minlength=len(tokens)) == 0)
    places, null = np.append(links, alone), others.max() + 1
    given = np.append(others[other_links], np.full(len(alone), null)).astype(np.int64)
    _, pair, counts = np.unique(given << 32 | tokens[places], return_inverse=True, return_counts=True)
    # The other side's words are counted once a link, and once when they have none.
    totals = np.append(np.bincount(others, np.maximum(np.bincount(other_links, minlength=len(others)), 1)), len(alone))
    return np.log(np.bincount(places, counts[pair] / totals[given]) / np.bincount(places))

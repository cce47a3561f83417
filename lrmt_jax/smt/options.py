"""The features of a translation, and the translation options of a batch of sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrmt_jax.smt.arrays import Ragged, Tokens, best_of_each, number, offsets_of, ranges
from lrmt_jax.smt.language_model import LanguageModel
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.smt.trie import ABSENT, ROOT, find_spans

# Names and first weights are those of Moses.
FEATURES = {
    "TranslationModel0": (0.2,) * 4,
    "LM0": (0.5,),
    "Distortion0": (0.3,),
    "WordPenalty0": (-1.0,),
    "PhrasePenalty0": (0.2,),
    "LexicalReordering0": (0.3,) * 6,
    "UnknownWordPenalty0": (1.0,),
}
DEFAULT_WEIGHTS = tuple(weight for weights in FEATURES.values() for weight in weights)
LM, DISTORTION, WORDS, PHRASES, REORDERING, UNKNOWN = 4, 5, 6, 7, 8, 14
UNKNOWN_PENALTY = -100.0


class Options(NamedTuple):
    spans: np.ndarray  # [position, length - 1]: the span's group of options, or ABSENT
    groups: np.ndarray  # each group's first option, and then their number; the most promising comes first
    features: np.ndarray  # what an option adds wherever it stands
    reordering: np.ndarray  # [options, 6]; zeros if the table has none
    scores: np.ndarray  # of `features`
    estimates: np.ndarray  # with the language model's score out of context
    words: Ragged  # as the language model's ids
    output: Ragged  # as the table's ids; beyond its words, a copied word


class Lookup:
    """Finds options in a table."""

    def __init__(self, table: PhraseTable, language_model: LanguageModel) -> None:
        self.table, self.language_model = table, language_model
        self.source_ids = {word: i for i, word in enumerate(table.source_words)}
        self.model_ids = language_model.ids(table.target_words)
        self.longest = max(len(table.sources.levels()), 1)

    def __call__(self, sentences: Sequence[Tokens], weights: np.ndarray, limit: int) -> tuple[Options, list[str]]:
        """At most `limit` options a span, and the batch's own words, which `output` counts after the table's."""
        table = self.table
        words, text = number(sentences)
        ids = np.array([self.source_ids.get(word, ABSENT) for word in words], np.int32)
        nodes = np.full((len(text.values), self.longest), ROOT, np.int64)
        find_spans(table.sources, Ragged(ids[text.values], text.offsets), nodes)
        found = table.rows[nodes + 1] > table.rows[nodes]
        spans = np.full(nodes.shape, ABSENT, np.int32)
        distinct, spans[found] = np.unique(nodes[found], return_inverse=True)
        sizes = table.rows[distinct + 1] - table.rows[distinct]
        pairs = ranges(table.rows[distinct], sizes)
        # A word without entries of its own is copied.
        copied, places = np.unique(text.values[~found[:, 0]], return_inverse=True)
        spans[~found[:, 0], 0] = len(distinct) + places
        sizes = np.append(sizes, np.ones(len(copied), np.int64))

        known = table.phrases.take(table.targets[pairs])
        offsets = offsets_of(np.append(known.lengths, np.ones(len(copied), np.int64)))
        output = Ragged(np.append(known.values, len(table.target_words) + copied), offsets)
        copied_ids = self.language_model.ids([words[i] for i in copied])
        modelled = Ragged(np.append(self.model_ids[known.values], copied_ids), offsets)
        features = np.zeros((len(output.starts), len(weights)), np.float32)
        features[: len(pairs), :LM], features[len(pairs) :, UNKNOWN] = table.scores[pairs], UNKNOWN_PENALTY
        features[:, WORDS], features[:, PHRASES] = -output.lengths, 1
        scores = np.einsum("of,f->o", features, weights)  # Unlike BLAS, it rounds alike in any batch.
        estimates = scores + weights[LM] * self.language_model.score_rows(modelled, ROOT)

        best = best_of_each(np.repeat(np.arange(len(sizes)), sizes), estimates, limit)
        reordering = np.zeros((len(best), 6), np.float32)
        listed = best < len(pairs)
        reordering[listed, : table.reordering.shape[1]] = table.reordering[pairs[best[listed]]]
        groups = offsets_of(np.minimum(sizes, limit))
        chosen = features[best], reordering, scores[best], estimates[best], modelled.take(best), output.take(best)
        return Options(spans, groups, *chosen), words

"""Improves two systems of opposite directions with each other's translations of monolingual text."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrmt_jax.smt.arrays import Tokens
from lrmt_jax.smt.extraction import Aligned
from lrmt_jax.smt.options import DEFAULT_WEIGHTS
from lrmt_jax.smt.phrase_scoring import Extraction, align_corpus, score_phrases
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.smt.system import System
from lrmt_jax.smt.tuning import back_translate


def refine(
    forward: System,
    backward: System,
    sources: Sequence[Tokens],
    targets: Sequence[Tokens],
    settings: Extraction,
    seed: int,
    beam: int | None = None,
) -> tuple[System, System]:
    """One round, with both directions' translations pooled. The systems get new tables, and should be tuned again."""
    pairs = [pair[::-1] for pair in back_translate(forward, sources, beam)] + back_translate(backward, targets, beam)
    source_words, target_words, aligned = align_corpus(pairs, settings.aligner, seed)
    flipped = Aligned(aligned.target, aligned.source, aligned.target_links, aligned.source_links)
    return (
        _with_table(forward, score_phrases(source_words, target_words, aligned, settings)),
        _with_table(backward, score_phrases(target_words, source_words, flipped, settings)),
    )


def _with_table(system: System, table: PhraseTable) -> System:
    # Weights that suit an induced table, which has no reordering scores, don't suit an extracted one.
    return replace(system, table=table, weights=system.weights if system.table.reordering.size else DEFAULT_WEIGHTS)


def draw(sentences: Sequence[Tokens], size: int, seed: int) -> list[Tokens]:
    """A sample for one round."""
    return [sentences[i] for i in np.random.default_rng(seed).permutation(len(sentences))[:size]]


def copy_rate(system: System, sentences: Sequence[Tokens]) -> float:
    """The share of the translations' words, of those with letters, that their sources have too."""
    pairs = back_translate(system, sentences)
    copied = [word in source for words, source in pairs for word in words if any(map(str.isalpha, word))]
    return sum(copied) / max(len(copied), 1)

"""Tunes a system's weights: decodes, pools the n-best lists, runs MIRA, and repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrmt_jax import mira
from lrmt_jax.console import log
from lrmt_jax.errors import UserError
from lrmt_jax.smt.alignment import Pair
from lrmt_jax.smt.arrays import Tokens
from lrmt_jax.smt.options import LM, UNKNOWN, WORDS
from lrmt_jax.smt.system import System

MAX_TOKENS = 200  # Longer lines would cost much, and teach no more.
CONVERGED = 1e-5
WORD_REWARD = 0.8  # for each unit of the language model's weight


@dataclass(frozen=True)
class Tuning:
    iterations: int = 6
    nbest: int = 100
    epochs: int = 30  # of MIRA, in each iteration


def tune(system: System, pairs: Sequence[Pair], settings: Tuning, seed: int) -> System:
    """The system with the weights that translated the tokenised `pairs` best. The first weights are candidates too."""
    pairs = [pair for pair in pairs if all(0 < len(side) <= MAX_TOKENS for side in pair)]
    if not pairs:
        raise UserError(f"There is nothing to tune on: no pair has from 1 to {MAX_TOKENS} tokens on each side.")
    sources, pool = [source for source, _ in pairs], mira.Pool(target for _, target in pairs)
    best, best_score, scores = system, -1.0, []
    for iteration in range(settings.iterations + 1):
        last = iteration == settings.iterations
        lists = system.decode(sources, 1 if last else settings.nbest)
        # The penalty for unknown words stays fixed.
        score = mira.bleu(pool.add([(tokens, features[:UNKNOWN]) for tokens, features in row] for row in lists))
        scores.append(f"{100 * score:.1f}")
        if score > best_score:
            best, best_score = system, score
        if last:
            break
        before = np.array(system.weights[:UNKNOWN])
        weights = mira.optimise(pool, before, seed=seed + iteration, epochs=settings.epochs)
        weights /= np.abs(weights).sum()
        if np.abs(weights - before).max() < CONVERGED:
            break
        system = replace(system, weights=(*weights.tolist(), *system.weights[UNKNOWN:]))
    log.info(f"Tuning {'→'.join(system.description)}, BLEU on tokens: {' '.join(scores)}")
    return best


def back_translate(system: System, sentences: Sequence[Tokens], beam: int | None = None) -> list[Pair]:
    """Pairs of (translation, sentence): training or tuning text for the opposite direction."""
    found = system.decode(sentences, beam=beam)
    return [(best.tokens, sentence) for (best,), sentence in zip(found, sentences, strict=True)]


def tune_without_pairs(
    forward: System, backward: System, sources: Sequence[Tokens], targets: Sequence[Tokens], settings: Tuning, seed: int
) -> tuple[System, System]:
    """Tunes each direction to recover monolingual sentences from the other's translations (Artetxe et al., 2018)."""
    forward = tune(forward, back_translate(backward, targets), settings, seed)
    return forward, tune(backward, back_translate(forward, sources), settings, seed)


def more_fluent(system: System, factor: float) -> System:
    """Multiplies the language model's weight, and rewards words so that lengths stay about as they are.

    Back-translations follow their originals word for word, so tuning on them trusts the language model too little.
    """
    weights, added = list(system.weights), (factor - 1) * system.weights[LM]
    weights[LM], weights[WORDS] = weights[LM] + added, weights[WORDS] - WORD_REWARD * added
    return replace(system, weights=tuple(weights))

"""Merges the n-best lists of neural models, their ensemble and a phrase-based system, and ranks them again."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lrmt_jax import mira
from lrmt_jax.data.sentences import split_sentences
from lrmt_jax.decoding.long_lines import Translation, by_parts
from lrmt_jax.errors import UserError
from lrmt_jax.metrics.scores import bleu_tokenizer
from lrmt_jax.reranking import blending
from lrmt_jax.reranking.features import NAMES, WordFeatures

CHUNK = 2048  # lines whose lists are in memory together
FOLDS = 3


class Candidates(NamedTuple):
    texts: list[str]  # distinct, with the ensemble's own choice first
    features: np.ndarray  # each member's log-probability for a token, and then the reranker's `names`


@dataclass(frozen=True)
class Reranker:
    ensemble: Any  # a `Translator`, as each member is
    members: Sequence[Any]
    words: WordFeatures
    beams: Sequence[int]  # Each model gives a full list from each, since a wide beam may find worse translations.
    phrase_based: int  # the length of that system's list
    weights: Sequence[float] = ()
    each: bool = True  # whether the members give lists too, or only their ensemble
    blend: bool = False  # whether the two kinds of system splice their translations, and vote

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES + blending.NAMES * self.blend

    def lists(self, lines: Sequence[str]) -> list[tuple[list[str], list[str]]]:
        """Each line's neural translations, with their duplicates, and its phrase-based ones."""
        systems = [*list(self.members) * (self.each and len(self.members) > 1), self.ensemble]
        found = [system.nbest(lines, n, n) for system in systems for n in self.beams]
        found.append(self.words.system.nbest(lines, max(self.phrase_based, blending.VOTERS * self.blend)))
        rows = zip(*found, strict=True)
        return [([t.text for own in neural for t in own], [t.text for t in phrases]) for *neural, phrases in rows]

    def _merge(self, first: str, neural: Sequence[str], phrases: Sequence[str]) -> list[str]:
        spliced = [*blending.splices(first, phrases[0]), *blending.splices(phrases[0], first)] if self.blend else []
        return list(dict.fromkeys([first, *neural, *phrases[: self.phrase_based], *spliced]))

    def candidates(self, lines: Sequence[str]) -> list[Candidates]:
        """A line that is blank, or that the models translate in parts, has only the ensemble's translation."""
        first, width = self.ensemble.translate(lines), len(self.members) + len(self.names)
        found = [Candidates([text], np.zeros((1, width))) for text in first]
        longest = self.ensemble.description.longest_source
        lengths = map(len, self.ensemble.source_vocabulary.encode(lines))
        whole = [i for i, length in enumerate(lengths) if 0 < length <= longest]
        lists: dict[int, list[str]] = {}
        offered = dict(zip(whole, self.lists([lines[i] for i in whole]), strict=True))
        for i, own in offered.items():
            texts = self._merge(first[i], *own)
            fit = self.ensemble.can_score([(lines[i], text) for text in texts])
            lists |= {i: list(filter(None, itertools.compress(texts, fit)))} if fit[0] and first[i] else {}
        pairs = [(lines[i], text) for i, texts in lists.items() for text in texts]
        rows = zip(*([total / tokens for total, tokens in member.score(pairs)] for member in self.members), strict=True)
        for i, texts in lists.items():
            neural = list(itertools.islice(rows, len(texts)))
            votes = [blending.agreement(texts, offered[i])] if self.blend else []
            found[i] = Candidates(texts, np.hstack([neural, self.words(lines[i], texts), *votes]))
        return found

    def nbest(self, lines: Iterable[str], n: int, beam: int | None, chunk: int) -> Iterator[list[Translation]]:
        """`beam` replaces the beams of the neural lists."""
        if isinstance(lines, str):
            raise TypeError("expected a list of lines, not one string")
        if n < 1:
            raise UserError(f"the n-best size must be at least 1, not {n}")
        lines, own = iter(lines), self if beam is None else replace(self, beams=[beam])

        def ranked(sentences: Sequence[str]) -> Iterator[list[Translation]]:
            for texts, features in own.candidates(sentences):
                scores = features @ self.weights
                yield [Translation(texts[i], float(scores[i])) for i in np.argsort(-scores, kind="stable")[:n]]

        while block := list(itertools.islice(lines, min(chunk, CHUNK))):
            yield from by_parts(
                ranked, [split_sentences(x) if self.ensemble.description.careful else [x] for x in block]
            )


def tune(
    lists: Sequence[Candidates], references: Sequence[str], language: str, seed: int, members: int
) -> tuple[list[float], dict[str, Any]]:
    """KB-MIRA's weights, and whether they are worth keeping.

    MIRA nearly always wins on the lines that it was fitted to. So each line is also ranked by weights that were
    fitted to others, and that too must beat the ensemble's own choices.
    """
    split, width = bleu_tokenizer(references, language), lists[0].features.shape[1]
    tokens = [([split(text) for text in own.texts], split(line)) for own, line in zip(lists, references, strict=True)]
    # MIRA's steps depend on the scale of each feature.
    scale = np.vstack([own.features - own.features.mean(axis=0) for own in lists]).std(axis=0) + 1e-6
    start = (np.arange(width) < members) / members

    def fit(numbers: Sequence[int]) -> np.ndarray:
        pool = mira.Pool(tokens[i][1] for i in numbers)
        pool.add(list(zip(tokens[i][0], lists[i].features / scale, strict=True)) for i in numbers)
        return mira.optimise(pool, start, seed=seed) / scale

    def bleu(weights: Sequence[np.ndarray]) -> float:
        chosen = (int((own.features @ weights[i % len(weights)]).argmax()) for i, own in enumerate(lists))
        rows = [mira.statistics([texts[k]], line)[0] for k, (texts, line) in zip(chosen, tokens, strict=True)]
        return 100 * mira.bleu(np.sum(rows, axis=0))

    every = range(len(lists))
    weights, crossed = fit(every), [fit([i for i in every if i % FOLDS != fold]) for fold in range(FOLDS)]
    scores = {"start": bleu([np.zeros(width)]), "fitted": bleu([weights]), "cross_validated": bleu(crossed)}
    return weights.tolist(), scores | {"kept": min(scores["fitted"], scores["cross_validated"]) > scores["start"]}

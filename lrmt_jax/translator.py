"""A run folder as a translator: raw text in, raw text out."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from lrmt_jax.data.sentences import split_sentences
from lrmt_jax.data.spans import keeping_spans
from lrmt_jax.data.vocabulary import BOS, EOS
from lrmt_jax.decoding.batching import Ids, in_batches, pad
from lrmt_jax.decoding.long_lines import Translation, by_parts, cut
from lrmt_jax.decoding.scoring import MAX_SCORED_TOKENS, log_probabilities
from lrmt_jax.decoding.search import Rules, Weights, beam_search, for_search
from lrmt_jax.errors import UserError
from lrmt_jax.models import build_model
from lrmt_jax.models.precision import choose_precision
from lrmt_jax.storage.remote import local_copy
from lrmt_jax.storage.run_folder import is_combination, is_phrase_based, neural, table_row
from lrmt_jax.storage.saved_model import SavedModel, load_model

if TYPE_CHECKING:
    from lrmt_jax.reranking.combination import Combination
    from lrmt_jax.smt.system import System

CHUNK = 8192  # lines that are sorted into batches together
LENGTH_MARGIN = 10  # tokens that any translation may have beyond its length ratio
MAX_BEAM = 256


class Score(NamedTuple):
    log_probability: float  # natural, summed over tokens
    tokens: int  # with the end of the sentence


def _chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    if isinstance(items, str):
        raise TypeError("expected a list of lines, not one string")
    items = iter(items)
    while chunk := list(itertools.islice(items, size)):
        yield chunk


class Translator:
    """One model, or an ensemble. The first model's settings are the defaults."""

    def __init__(self, saved: Sequence[SavedModel], precision: str | None = None) -> None:
        first, precision = saved[0], choose_precision(precision or saved[0].description.precision)
        self.description, self.precision = first.description, precision
        self.source_vocabulary, self.target_vocabulary = first.source_vocabulary, first.target_vocabulary
        self.models = tuple(build_model(s.description.network | {"precision": precision}) for s in saved)
        self.languages = [np.array(s.description.language_ids, np.int32) for s in saved]
        self.params = jax.device_put([dict(s.params) for s in saved])
        written = self.target_vocabulary
        self.rules = Rules.of(len(written), written.barred, written.blank, self.description.length_penalty)

    @classmethod
    def load(
        cls,
        run: str | os.PathLike,
        *others: str | os.PathLike,
        precision: str | None = None,
        source: str | None = None,
        target: str | None = None,
        system: int | None = None,
    ) -> "Translator | System | Combination":
        """Opens a run folder. Several form an ensemble, and must have the same vocabularies.

        A phrase-based or a reranked run has the same methods. If a run translates both ways, `source` or `target` picks
        the way. `system` picks a row of a table.
        """
        folders = [table_row(local_copy(folder), system) for folder in (run, *others)]
        if not others and is_combination(folders[0]):
            from lrmt_jax.reranking.combination import load_combination

            return load_combination(folders[0], partial(cls.load, precision=precision), source, target)
        if not others and is_phrase_based(folders[0]):
            from lrmt_jax.smt.system import load_system  # It would slow every neural run's start.

            return load_system(folders[0], source, target)
        first = load_model(neural(folders[0], "an ensemble"), source, target)
        way = first.description.source, first.description.target
        saved = [first, *(load_model(neural(folder, "an ensemble")).facing(*way) for folder in folders[1:])]
        vocabularies = [(model.source_vocabulary, model.target_vocabulary) for model in saved]
        for other, theirs in zip(others, vocabularies[1:], strict=True):
            if theirs != vocabularies[0]:
                raise UserError(
                    f"{run} and {other} have different vocabularies: an ensemble needs runs with the same data and "
                    "vocabulary settings, such as one config with several seeds"
                )
        return cls(saved, precision)

    def translate(self, lines: Iterable[str], beam: int | None = None) -> list[str]:
        """One translation for each line. Blank lines stay blank."""
        return [best.text for (best,) in self.nbest(lines, 1, beam)]

    def nbest(
        self, lines: Iterable[str], n: int, beam: int | None = None, chunk: int = CHUNK
    ) -> Iterator[list[Translation]]:
        """Yields up to `n` translations of each line, best first. It reads `chunk` lines ahead."""
        beam = max(n, self.description.beam) if beam is None else beam
        if not 1 <= n <= beam <= MAX_BEAM:
            raise UserError(f"the n-best size ({n}) and the beam ({beam}) must satisfy 1 ≤ n-best ≤ beam ≤ {MAX_BEAM}")

        def search(texts: Sequence[str], n: int) -> list[list[Translation]]:
            longest, vocabulary = self.description.longest_source, self.source_vocabulary
            parts = [cut(ids, longest, vocabulary) for ids in vocabulary.encode(texts)]
            return by_parts(partial(self._search, n=n, beam=beam), parts)

        for block in _chunks(lines, chunk):
            if self.description.careful:
                yield from by_parts(
                    partial(keeping_spans, search, n=n, spells=self._spells), list(map(split_sentences, block))
                )
            else:
                yield from search(block, n)

    def score(self, pairs: Iterable[tuple[str, str]]) -> Iterator[Score]:
        """Yields the log-probability of each (source, target) pair's target."""
        for number, block in enumerate(_chunks(pairs, CHUNK)):
            sources = self.source_vocabulary.encode([source for source, _ in block])
            targets = self.target_vocabulary.encode([target for _, target in block])
            lengths = np.maximum([len(ids) for ids in sources], [len(ids) for ids in targets])
            if lengths.max() > MAX_SCORED_TOKENS:
                line = number * CHUNK + lengths.argmax() + 1
                raise UserError(f"line {line} is too long to score: the limit is {MAX_SCORED_TOKENS} tokens a side")
            members = list(zip(self.models, self._weights, self.languages, strict=True))
            totals = log_probabilities(members, self.opened(sources), targets)
            yield from (Score(total, len(ids) + 1) for total, ids in zip(totals, targets, strict=True))

    def can_score(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        """Whether each is short enough."""
        sides = (
            self.source_vocabulary.encode([s for s, _ in pairs]),
            self.target_vocabulary.encode([t for _, t in pairs]),
        )
        return [max(map(len, pair)) <= MAX_SCORED_TOKENS for pair in zip(*sides, strict=True)]

    def opened(self, sources: Sequence[Ids]) -> Sequence[Ids]:
        return [[BOS, *ids] for ids in sources] if self.description.opening else sources

    @cached_property
    def _spells(self) -> bool:
        return any(piece.strip("▁@").isdecimal() for piece in self.source_vocabulary.pieces)

    @cached_property
    def _weights(self) -> list[Weights]:
        return [for_search(model, params) for model, params in zip(self.models, self.params, strict=True)]

    def _search(self, sources: Sequence[Ids], n: int, beam: int) -> list[list[Translation]]:
        weights, sources = self._weights, self.opened(sources)

        def limit(length: int) -> int:
            return math.ceil(self.description.length_ratio * length) + LENGTH_MARGIN

        def search(numbers: np.ndarray, rows: int, length: int) -> list[list[Translation]]:
            limits = np.ones(rows, np.int32)  # Spare rows end at once.
            limits[: len(numbers)] = [limit(len(sources[i])) for i in numbers]
            inputs = self.models, weights, self.languages, pad([sources[i] for i in numbers], rows, length)
            found = beam_search(*inputs, limits, self.rules, beam=beam, length=limit(length - 1))
            tokens, scores = (np.asarray(x)[: len(numbers), :n] for x in (found.tokens, found.scores))
            tokens = tokens[scores > -math.inf]
            texts = iter(
                self.target_vocabulary.decode(tokens[:, : (tokens == EOS).argmax(axis=1).max(initial=0)].tolist())
            )
            return [[Translation(next(texts), score) for score in row if score > -math.inf] for row in scores.tolist()]

        return in_batches(search, [len(ids) + 1 for ids in sources], self.precision, beam)

"""Language-neutral meanings, and how they are drawn.

Only `Random.random` is used: it is the one method whose sequence Python promises to keep between versions.
"""

from bisect import bisect
from functools import cache
from itertools import accumulate
from random import Random
from typing import NamedTuple

from lrmt_jax.data.sample.lexicon import Forms, Word, words

# A determiner and whether its noun is plural. Repeats set the odds.
DEFINITE = (
    *4 * [("the", False)],
    *2 * [("the", True), ("this", False), ("my", False)],
    *[("this", True), ("my", True), ("our", False), ("our", True)],
)
DETERMINERS = (*DEFINITE, *4 * [("a", False)], ("two", True), ("three", True))


class Phrase(NamedTuple):
    determiner: str
    plural: bool
    noun: Word
    adjective: Word | None = None


class Meaning(NamedTuple):
    subject: Phrase
    verb: Word
    object: Phrase
    negated: bool = False
    time: Word | None = None
    place: Word | None = None


def draw(rng: Random) -> Meaning:
    """A present-tense clause whose nouns suit its verb, and whose adjectives suit their nouns."""
    verb = _word(rng, "verbs", ("person", "animal"))
    negated = rng.random() < 0.15
    subject = _phrase(rng, verb.kinds, DETERMINERS)
    # Negating an indefinite object would need "kein", "pas de" and "žádný", which blur the determiners.
    object_ = _phrase(rng, verb.objects, DEFINITE if negated else DETERMINERS)
    setting = rng.random()
    time = _word(rng, "adverbials", ("time",)) if setting < 0.25 else None
    place = _word(rng, "adverbials", ("place",)) if setting > 0.7 else None
    return Meaning(subject, verb, object_, negated, time, place)


def _phrase(rng: Random, kinds: Forms, determiners: tuple[tuple[str, bool], ...]) -> Phrase:
    determiner, plural = determiners[int(rng.random() * len(determiners))]
    noun = _word(rng, "nouns", kinds)
    return Phrase(determiner, plural, noun, _word(rng, "adjectives", noun.kinds) if rng.random() < 0.35 else None)


def _word(rng: Random, table: str, kinds: Forms) -> Word:
    candidates, cumulative = _zipf(table, kinds)
    return candidates[bisect(cumulative, rng.random() * cumulative[-1])]


@cache
def _zipf(table: str, kinds: Forms) -> tuple[list[Word], list[float]]:
    candidates = [word for word in words(table) if set(word.kinds) & set(kinds)]
    return candidates, list(accumulate(1 / word.rank for word in candidates))

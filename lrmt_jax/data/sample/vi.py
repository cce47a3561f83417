"""Vietnamese: no inflection, a classifier with the noun, and modifiers after it."""

from functools import cache

from lrmt_jax.data.sample.meaning import Meaning, Phrase
from lrmt_jax.data.sample.writing import join, sentence

BEFORE = {"a": "một", "two": "hai", "three": "ba"}
AFTER = {"this": "này", "my": "của tôi", "our": "của chúng tôi"}


def render(meaning: Meaning) -> str:
    subject, verb, object_, negated, time, place = meaning
    predicate = f"không {verb.vi[0]}" if negated else verb.vi[0]
    return sentence(time and f"{time.vi[0]},", _phrase(subject), predicate, _phrase(object_), place and place.vi[0])


@cache
def _phrase(phrase: Phrase) -> str:
    determiner, plural, noun, adjective = phrase
    quantity = BEFORE.get(determiner, "những" if plural else None)
    return join(quantity, noun.vi[0], adjective and adjective.vi[0], AFTER.get(determiner))

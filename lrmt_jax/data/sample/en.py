"""English: agreement in number, "a" or "an", and negation with "do"."""

from functools import cache

from lrmt_jax.data.sample.meaning import Meaning, Phrase
from lrmt_jax.data.sample.writing import join, sentence


def render(meaning: Meaning) -> str:
    subject, verb, object_, negated, time, place = meaning
    predicate = verb.en[subject.plural]
    if negated:
        predicate = f"{'do' if subject.plural else 'does'} not {verb.en[1]}"
    return sentence(time and f"{time.en[0]},", _phrase(subject), predicate, _phrase(object_), place and place.en[0])


@cache
def _phrase(phrase: Phrase) -> str:
    determiner, plural, noun, adjective = phrase
    rest = join(adjective and adjective.en[0], noun.en[plural])
    if determiner == "a" and rest[0] in "aeiou":
        determiner = "an"
    elif determiner == "this" and plural:
        determiner = "these"
    return join(determiner, rest)

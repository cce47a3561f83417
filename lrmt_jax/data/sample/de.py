"""German: the verb comes second, and an adjective's ending depends on gender, case and determiner."""

from functools import cache

from lrmt_jax.data.sample.meaning import Meaning, Phrase
from lrmt_jax.data.sample.writing import join, sentence

# Masculine nominative, masculine accusative, feminine, neuter and plural: only the masculine shows its case.
WEAK = ("e", "en", "e", "e", "en")
MIXED = ("er", "en", "e", "es", "en")
STRONG = ("er", "en", "e", "es", "e")
DETERMINERS = {
    "the": (("der", "den", "die", "das", "die"), WEAK),
    "this": (("dieser", "diesen", "diese", "dieses", "diese"), WEAK),
    "my": (("mein", "meinen", "meine", "mein", "meine"), MIXED),
    "our": (("unser", "unseren", "unsere", "unser", "unsere"), MIXED),
    "a": (("ein", "einen", "eine", "ein", ""), MIXED),
    "two": (5 * ("zwei",), STRONG),
    "three": (5 * ("drei",), STRONG),
}


def render(meaning: Meaning) -> str:
    subject, verb, object_, negated, time, place = meaning
    doer, does = _phrase(subject, False), verb.de[subject.plural]
    opening = (time.de[0], does, doer) if time else (doer, does)
    return sentence(*opening, _phrase(object_, True), "nicht" if negated else None, place and place.de[0])


@cache
def _phrase(phrase: Phrase, accusative: bool) -> str:
    determiner, plural, noun, adjective = phrase
    gender, *forms = noun.de
    column = -1 if plural else {"m": int(accusative), "f": 2, "n": 3}[gender]
    determiners, endings = DETERMINERS[determiner]
    attribute = adjective and adjective.de[0] + endings[column]
    return join(determiners[column], attribute, forms[-1 if plural else accusative])

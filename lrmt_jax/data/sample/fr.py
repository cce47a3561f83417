"""French: agreement in gender and number, adjectives on either side of the noun, and elision."""

from functools import cache

from lrmt_jax.data.sample.meaning import Meaning, Phrase
from lrmt_jax.data.sample.writing import join, sentence

VOWELS = "aeéiouœh"  # Every initial h in the lexicon is mute.
# Masculine, feminine, the same two before a vowel, and plural.
DETERMINERS = {
    "the": ("le", "la", "l'", "l'", "les"),
    "this": ("ce", "cette", "cet", "cette", "ces"),
    "my": ("mon", "ma", "mon", "mon", "mes"),
    "our": ("notre", "notre", "notre", "notre", "nos"),
    "a": ("un", "une", "un", "une", "des"),
}
NUMERALS = {"two": "deux", "three": "trois"}


def render(meaning: Meaning) -> str:
    subject, verb, object_, negated, time, place = meaning
    predicate = verb.fr[subject.plural]
    if negated:
        predicate = f"n'{predicate} pas" if predicate[0] in VOWELS else f"ne {predicate} pas"
    return sentence(time and f"{time.fr[0]},", _phrase(subject), predicate, _phrase(object_), place and place.fr[0])


@cache
def _phrase(phrase: Phrase) -> str:
    determiner, plural, noun, adjective = phrase
    feminine = noun.fr[0] == "f"
    rest = noun.fr[1 + plural]
    if adjective:
        side, *forms = adjective.fr
        form = forms[feminine]
        if plural and form[-1] not in "sx":
            form += "x" if form.endswith("eau") else "s"
        elif not plural and not feminine and rest[0] in VOWELS and len(forms) > 2:
            form = forms[2]
        rest = join(form, rest) if side == "before" else join(rest, form)
    first = NUMERALS.get(determiner) or DETERMINERS[determiner][-1 if plural else feminine + 2 * (rest[0] in VOWELS)]
    return first + rest if first.endswith("'") else join(first, rest)

"""Czech: no articles, agreement in gender, animacy, number and case, and negation as a prefix."""

from functools import cache

from lrmt_jax.data.sample.meaning import Meaning, Phrase
from lrmt_jax.data.sample.writing import join, sentence

GENDERS = "Mmfn"  # Masculine animate, masculine inanimate, feminine, neuter.
# One entry a gender: nominative and accusative, in the singular and then in the plural.
ENDINGS = ("ý ého í é", "ý ý é é", "á ou é é", "é é á á")
DETERMINERS = {
    "this": ("tento tohoto tito tyto", "tento tento tyto tyto", "tato tuto tyto tyto", "toto toto tato tato"),
    "my": ("můj mého moji moje", "můj můj moje moje", "moje moji moje moje", "moje moje moje moje"),
    "our": ("náš našeho naši naše", "náš náš naše naše", "naše naši naše naše", "naše naše naše naše"),
    "a": ("nějaký nějakého - -", "nějaký nějaký - -", "nějaká nějakou - -", "nějaké nějaké - -"),
    "two": ("- - dva dva", "- - dva dva", "- - dvě dvě", "- - dvě dvě"),
    "three": 4 * ("- - tři tři",),
}


def render(meaning: Meaning) -> str:
    subject, verb, object_, negated, time, place = meaning
    predicate = ("ne" if negated else "") + verb.cs[subject.plural]
    clause = _phrase(subject, False), predicate, _phrase(object_, True)
    return sentence(time and time.cs[0], *clause, place and place.cs[0])


@cache
def _phrase(phrase: Phrase, accusative: bool) -> str:
    determiner, plural, noun, adjective = phrase
    gender, column = GENDERS.index(noun.cs[0]), 2 * plural + accusative
    first = None if determiner == "the" else DETERMINERS[determiner][gender].split()[column]
    ending = ENDINGS[gender].split()[column]
    # The ending í softens the stem (velký, velcí), so the lexicon lists that form whole.
    attribute = adjective and (adjective.cs[1] if ending == "í" else adjective.cs[0][:-1] + ending)
    return join(first, attribute, noun.cs[1 + column])

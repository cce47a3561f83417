"""What two unlike systems can do for each other: lend phrases, and vote on a translation."""

import difflib
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from lrmt_jax import mira
from lrmt_jax.data.spans import find_spans, unmatched

NAMES = ("neural_agreement", "phrase_based_agreement")
VOTERS = 32  # of the phrase-based system's best translations
_UNSPACED = r"[\p{Line_Break=ID}\p{Line_Break=SA}]"
_WORD = regex.compile(rf"\s*(?:(?:(?!{_UNSPACED})[\p{{L}}\p{{N}}]\p{{M}}*)+|\S\p{{M}}*)")  # with the space before it


def splices(text: str, donor: str) -> Iterator[str]:
    """`text`, with the donor's words in one of the places where they differ. None alters a number or a placeholder."""
    own, others, spans = _WORD.findall(text), _WORD.findall(donor), find_spans(text)
    for edit, start, end, first, last in difflib.SequenceMatcher(None, own, others, autojunk=False).get_opcodes():
        spliced = "".join([*own[:start], *others[first:last], *own[end:]]).strip()
        if edit != "equal" and not (unmatched(spans, found := find_spans(spliced)) or unmatched(found, spans)):
            yield spliced


def agreement(texts: Sequence[str], lists: Sequence[Sequence[str]]) -> np.ndarray:
    """[texts, lists]: the n-grams that a text has in common with a list's translations, for each word of the two."""

    def words(lines: Sequence[str]) -> list[list[str]]:
        return [[word.lstrip() for word in _WORD.findall(line)] for line in lines]

    own = words(texts)
    sums = np.stack([sum(mira.statistics(own, voter) for voter in words(voters)) for voters in lists], axis=1)
    return sums[..., : mira.ORDER].sum(axis=-1) / np.maximum(1, sums[..., mira.LENGTH] + sums[..., mira.REFERENCE])

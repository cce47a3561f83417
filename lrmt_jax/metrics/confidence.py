"""Which translations a person should check first. It needs no reference."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from lrmt_jax.data.cleaning import letters
from lrmt_jax.data.spans import find_spans, unmatched
from lrmt_jax.metrics.collapse import copy_rate, worded

LENGTH_RATIO, LENGTH_SLACK = 2.0, 10  # in letters


class Assessment(NamedTuple):
    confidence: float | None  # the geometric mean of the tokens' probabilities; a phrase-based system has none
    flags: list[str]


def _repeats(line: str) -> int:
    """Words that follow themselves, and runs of three that have come before."""
    words = worded(line)
    runs = list(zip(words, words[1:], words[2:], strict=False))
    return sum(a == b for a, b in pairwise(words)) + len(runs) - len(set(runs))


def flags(source: str, translation: str) -> list[str]:
    shorter, longer = sorted((letters(source.strip()), letters(translation)))
    found = {
        "repetition": _repeats(translation) > _repeats(source),
        "copying": copy_rate([source], [translation]) > 0,
        "length": longer > LENGTH_RATIO * shorter + LENGTH_SLACK,
        "numbers": any(span.lastgroup == "number" for span in unmatched(find_spans(source), find_spans(translation))),
    }
    return [name for name, raised in found.items() if raised]


def assess(translator: Any, sources: Sequence[str], translations: Sequence[str]) -> list[Assessment]:
    """A line that is too long to score has a confidence of 0, and a blank one of 1."""
    pairs, confidences = list(zip(sources, translations, strict=True)), dict[tuple[str, str], float]()
    if scored := hasattr(translator, "can_score"):
        fitting = [pair for pair, fits in zip(pairs, translator.can_score(pairs), strict=True) if fits and pair[1]]
        confidences = {
            pair: math.exp(total / n) for pair, (total, n) in zip(fitting, translator.score(fitting), strict=True)
        }
    return [Assessment(confidences.get(pair, float(not pair[1])) if scored else None, flags(*pair)) for pair in pairs]

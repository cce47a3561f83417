"""What makes a pair fit to train on, and when two sentences count as the same."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from lrmt_jax.data.text import BOM

BLANK = "blank side"
LOPSIDED = "very unequal lengths"

MAX_LENGTH_RATIO = 6
LENGTH_SLACK = 30  # Ratios mean little on short lines: "OK" may well take a sentence to translate.

_BREAKING_SPACE = re.compile(r"[^\S\u00a0\u2007\u202f]+")
_INVISIBLE = " \u00a0\u2007\u202f\u200b\u200c\u200d\u200e\u200f\u2060"
_MARKUP = {
    "escaped (as in l&apos;eau)": re.compile(r"&(?:apos|quot|amp|lt|gt|#\d+|#x[0-9a-fA-F]+);"),
    "escaped (quotes are doubled, as in CSV)": re.compile(r'^".*""\w.*"$'),
    "tokenised into subwords (as in a@@ b)": re.compile(r"\S@@ |(?:^| )▁\w"),
}
_MARKUP_SHARE = 0.02  # Clean text about software or the web holds a few such lines.


def collapse_whitespace(text: str) -> str:
    """Single spaces, and none at the ends. No-break spaces are orthography, and stay."""
    if text.isprintable():  # Then the space is its only whitespace, and this is several times as fast.
        return " ".join(text.split())
    # Joining files leaves byte-order marks inside the text.
    return _BREAKING_SPACE.sub(" ", text.replace(BOM, "")).strip(" ")


def fault(source: str, target: str) -> str | None:
    """Why a pair with collapsed whitespace should not be trained on, if there is a reason."""
    if not source.strip(_INVISIBLE) or not target.strip(_INVISIBLE):
        return BLANK
    if _lopsided(len(source), len(target)) and _lopsided(letters(source), letters(target)):
        return LOPSIDED
    return None


def sentence_key(text: str) -> bytes:
    """Eight bytes that are equal for sentences that differ only in Unicode form, whitespace or case."""
    folded = unicodedata.normalize("NFC", " ".join(text.replace(BOM, "").split())).casefold()
    return hashlib.blake2b(unicodedata.normalize("NFC", folded).encode(), digest_size=8).digest()


def preprocessing_signs(lines: Sequence[str]) -> list[str]:
    """The ways in which these lines look escaped or tokenised, in words."""
    signs = [
        sign
        for sign, pattern in _MARKUP.items()
        if sum(1 for line in lines if pattern.search(line)) > _MARKUP_SHARE * len(lines)
    ]
    stops = [line for line in map(str.rstrip, lines) if line.endswith(".") and not line.endswith(("..", ". ."))]
    if sum(line.endswith(" .") for line in stops) > 0.8 * len(stops):
        signs.append("tokenised (a space before every full stop)")
    return signs


def _lopsided(first: int, second: int) -> bool:
    return first > MAX_LENGTH_RATIO * second + LENGTH_SLACK or second > MAX_LENGTH_RATIO * first + LENGTH_SLACK


def letters(text: str) -> int:
    """A length that compares across scripts: a Chinese, Japanese or Korean character is worth about three letters."""
    return sum(3 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)

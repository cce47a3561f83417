"""How a text is written: its spaces, its Unicode form and its script."""

import re
import unicodedata
from collections.abc import Iterable

import regex

# No-break, thin and ideographic spaces are spelling, so they are not listed.
_ORDINARY_SPACES = re.compile("[ \t-\r\x1c-\x1f\x85\u2028\u2029]+")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_OTHER_UNSPACED = regex.compile(r"[\p{Thai}\p{Khmer}\p{Lao}\p{Myanmar}\p{Tibetan}]")
_SPACED_WORD = regex.compile(r"[^\P{L}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Khmer}\p{Lao}\p{Myanmar}\p{Tibetan}]+")


def normalise(line: str, *, decomposed: bool = False) -> str:
    """The line in NFC (or NFD), with single spaces. A line of any kind of whitespace alone becomes empty."""
    if line.isspace():
        return ""
    if "  " in line or not line.isprintable():  # Most lines need no search.
        line = _ORDINARY_SPACES.sub(" ", line)
    return unicodedata.normalize("NFD" if decomposed else "NFC", line.strip(" "))


def is_decomposed(lines: Iterable[str], *, default: bool = False) -> bool:
    """Whether more lines are in NFD than in NFC. Text that is the same in both forms gives `default`."""
    votes = sum(unicodedata.is_normalized("NFD", line) - unicodedata.is_normalized("NFC", line) for line in lines)
    return votes > 0 if votes else default


def writing_system(lines: Iterable[str]) -> str:
    """One of "chinese", "unspaced" (Japanese, Thai, Khmer, Lao, Burmese, Tibetan) and "spaced"."""
    text = " ".join(lines)
    han, kana, other, words = (len(pattern.findall(text)) for pattern in (_HAN, _KANA, _OTHER_UNSPACED, _SPACED_WORD))
    # Characters are weighed against whole words, or a few Latin product names would outvote a Chinese sentence.
    if han + kana + other <= words:
        return "spaced"
    return "chinese" if han > 5 * (kana + other) else "unspaced"

"""A vocabulary of whole words, as in the weight-sharing paper.

A word is the same piece wherever it stands. Spacing is carried by the punctuation, whose pieces include the spaces
around them: `say (no).` is "say", " (", "no", ")", ". ". Two words are written with a space between them, unless one
is Chinese; a space there is a piece of its own.
"""

import functools
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import regex

from lrmt_jax.data.orthography import normalise, writing_system
from lrmt_jax.data.pieces import BOS, EOS, PAD, SPECIALS, UNK, Text, Vocabulary

_LETTER = r"[\p{L}\p{M}\p{N}\u200c\u200d]"
_TOKEN = regex.compile(rf"(?P<han>\p{{Han}}+)|(?P<word>(?:(?!\p{{Han}}){_LETTER})+)|[^ ]")
_WORD = regex.compile(rf"\p{{Han}}|{_LETTER}")
_HAN = regex.compile(r"\p{Han}")
_CONTROL = regex.compile(r"\p{Cc}")


class Words(Vocabulary):
    """The special ids, then words and punctuation. Any other word is UNK."""

    kind = "words"

    def __init__(self, pieces: list[str], *, chinese: bool, decomposed: bool) -> None:
        self.pieces, self.chinese, self.decomposed = pieces, chinese, decomposed
        self._ids = {piece: i for i, piece in enumerate(pieces)}
        self.barred = [PAD, UNK, BOS, *(i for i, piece in enumerate(pieces) if _CONTROL.search(piece))]
        self.blank = [i for i, piece in enumerate(pieces) if piece.isspace()]

    def starts_word(self, index: int) -> bool:
        piece = self.pieces[index]
        return index > EOS and (piece.startswith(" ") or bool(_WORD.match(piece)))

    def save(self, stem: Path) -> None:
        self._save_settings(stem, chinese=self.chinese, pieces=self.pieces)

    def _encode(self, lines: list[str]) -> list[list[int]]:
        return [[self._ids.get(piece, UNK) for piece in _split(line, self.chinese)] for line in lines]

    def _spell(self, row: list[int]) -> str:
        pieces = ["", *(self.pieces[i] for i in row)]
        return "".join(" " * _space_is_implied(left, right) + right for left, right in pairwise(pieces))

    def _segmentation(self) -> tuple[object, ...]:
        return self.kind, tuple(self.pieces), self.chinese


def learn_words(
    texts: Sequence[Text], *, size: int, min_count: int, decomposed: bool, parent: Words | None = None
) -> Words:
    """The commonest words that occur `min_count` times. A parent's pieces come first, and don't count to `size`."""
    chinese = any(writing_system(islice(text(), 2000)) == "chinese" for text in texts)
    chinese |= parent is not None and parent.chinese
    counts = [Counter(piece for line in text() for piece in _split(normalise(line), chinese)) for text in texts]
    total = sum(counts, Counter())
    # Places go by a count in which the first text weighs as much as the largest.
    boost = max(count.total() for count in counts) / max(counts[0].total(), 1)
    frequent = [piece for piece, count in total.items() if count >= min_count]
    frequent.sort(key=lambda piece: (-total[piece] - (boost - 1) * counts[0][piece], piece))
    pieces = [*(parent.pieces if parent else SPECIALS), *frequent[: size - len(SPECIALS)]]
    return Words(list(dict.fromkeys(pieces)), chinese=chinese, decomposed=decomposed)


def split_words(line: str, chinese: bool = False) -> list[str]:
    """The words and punctuation marks of a line, in NFC and without their spacing."""
    return [word for piece in _split(normalise(line), chinese) if (word := piece.strip())]


def _split(line: str, chinese: bool) -> Iterator[str]:
    previous = ""
    for match in _TOKEN.finditer(line):
        token, (start, end) = match[0], match.span()
        before, after = line[max(start - 1, 0) : start], line[end : end + 1]
        if match.lastgroup is None:
            yield _spacing(token, before) + token + _spacing(token, after)
        else:
            if before == " " and _WORD.match(previous) and not _space_is_implied(previous, token):
                yield " "
            yield from _jieba().cut(token) if chinese and match.lastgroup == "han" else [token]
        previous = token


def _spacing(mark: str, neighbour: str) -> str:
    """A line's edge counts as the usual neighbour, so that a full stop is the same piece there as between sentences."""
    spaced = neighbour == " " if neighbour else unicodedata.east_asian_width(mark) not in ("W", "F")
    return " " * spaced


def _space_is_implied(left: str, right: str) -> bool:
    return all(_WORD.match(piece) and not _HAN.match(piece) for piece in (left, right))


@functools.cache
def _jieba() -> Any:
    with warnings.catch_warnings(action="ignore"):  # Its source has invalid escapes, and imports pkg_resources.
        import jieba

        # Left to initialise itself, it logs, and unmarshals a cache that anyone can write to in the temp folder.
        tokenizer = jieba.Tokenizer()
        tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer

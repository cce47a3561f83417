"""An imported vocabulary of tokens, split by the merges of fastBPE or subword-nmt: "@@" ends all but a word's last."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from lrmt_jax.data.orthography import normalise
from lrmt_jax.data.pieces import BOS, PAD, SPECIALS, UNK, Text, Vocabulary

JOINER, WORD_END = "@@", "</w>"
_WORD = re.compile(r"\S{1,200}")  # Merging takes quadratic time.


class Codes(Vocabulary):
    """It reads tokenised text. Without merges, each token is one piece. `folds` say how the model's text was made."""

    kind, decomposed = "codes", False

    def __init__(self, pieces: list[str], merges: Sequence[Sequence[str]], folds: Sequence[str]) -> None:
        self.pieces, self.merges, self.folds = pieces, [(left, right) for left, right in merges], tuple(folds)
        self._ids = {piece: i for i, piece in enumerate(pieces) if i >= len(SPECIALS)}
        self._ranks = {pair: rank for rank, pair in reversed(list(enumerate(self.merges)))}
        self._split = lru_cache(2**17)(self._merge)
        self.barred, self.blank = [PAD, UNK, BOS, *(i for i, piece in enumerate(pieces) if " " in piece)], []

    def starts_word(self, index: int) -> bool:
        """The mark is on the piece before, so this can only say that the piece is a word or ends one."""
        return not self.pieces[index].endswith(JOINER)

    def save(self, stem: Path) -> None:
        self._save_settings(stem, pieces=self.pieces, merges=self.merges, folds=self.folds)

    def extended(self, texts: Sequence[Text], min_count: int) -> "Codes":
        """With the texts' common pieces, and the characters of their other unknown ones."""
        counts = Counter(piece for text in texts for line in text() for piece in self._pieces(normalise(line)))
        unknown = [(piece, count) for piece, count in counts.most_common() if piece not in self._ids]
        added = (new for piece, count in unknown for new in ([piece] if count >= min_count else self._letters(piece)))
        return Codes(list(dict.fromkeys([*self.pieces, *added])), self.merges, self.folds)

    def _merge(self, word: str) -> list[str]:
        parts = [*word[:-1], word[-1] + WORD_END] if self.merges else [word + WORD_END]
        while known := [(self._ranks[pair], i) for i, pair in enumerate(pairwise(parts)) if pair in self._ranks]:
            i = min(known)[1]
            parts[i : i + 2] = [parts[i] + parts[i + 1]]
        return [*(part + JOINER for part in parts[:-1]), parts[-1].removesuffix(WORD_END)]

    def _letters(self, piece: str) -> list[str]:
        letters = piece.removesuffix(JOINER)
        return [*(letter + JOINER for letter in letters[:-1]), piece[len(letters) - 1 :]] if self.merges else []

    def _pieces(self, line: str) -> Iterator[str]:
        line = html.unescape(line) if "escapes" in self.folds else line
        line = line.lower() if "case" in self.folds else line
        if "accents" in self.folds:
            line = "".join(c for c in unicodedata.normalize("NFD", line) if unicodedata.category(c) != "Mn")
        return (piece for word in _WORD.findall(line) for piece in self._split(word))

    def _encode(self, lines: list[str]) -> list[list[int]]:
        def ids(piece: str) -> list[int]:
            return [self._ids.get(own, UNK) for own in (piece not in self._ids and self._letters(piece)) or [piece]]

        return [[i for piece in self._pieces(line) for i in ids(piece)] for line in lines]

    def _spell(self, row: list[int]) -> str:
        return "".join(p.removesuffix(JOINER) if p.endswith(JOINER) else f"{p} " for p in (self.pieces[i] for i in row))

    def _segmentation(self) -> tuple[object, ...]:
        return self.kind, tuple(self.pieces), tuple(self.merges), self.folds

"""A vocabulary of Moses's truecased tokens, as NICT's systems have. Its users still give and get raw text."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lrmt_jax.data.pieces import Text, Vocabulary, suffixed
from lrmt_jax.data.tokeniser import Tokeniser

INNER, TOKENISER = ".tokens", ".tokeniser.json"


def tokenised(tokeniser: Tokeniser, text: Text) -> Iterator[str]:
    return (" ".join(tokeniser.tokenise(line)) for line in text())


class Truecased(Vocabulary):
    """One language's tokeniser, in front of a vocabulary that several may share."""

    kind = "truecased"

    def __init__(self, inner: Vocabulary, tokeniser: Tokeniser) -> None:
        self.inner, self.tokeniser, self.decomposed = inner, tokeniser, tokeniser.decomposed
        self.pieces, self.barred, self.blank = inner.pieces, inner.barred, inner.blank

    def starts_word(self, index: int) -> bool:
        return self.inner.starts_word(index)

    def save(self, stem: Path) -> None:
        self._save_settings(stem)
        self.inner.save(suffixed(stem, INNER))
        self.tokeniser.save(suffixed(stem, TOKENISER))

    @classmethod
    def load(cls, stem: Path, load_inner: Callable[[Path], Vocabulary]) -> "Truecased":
        return cls(load_inner(suffixed(stem, INNER)), Tokeniser.load(suffixed(stem, TOKENISER)))

    def _encode(self, lines: list[str]) -> list[list[int]]:
        return self.inner.encode(list(tokenised(self.tokeniser, lambda: lines)))

    def _spell(self, row: list[int]) -> str:
        return self.tokeniser.detokenise(self.inner.decode([row])[0].split())

    def _segmentation(self) -> tuple[object, ...]:
        return self.kind, self.inner, repr(self.tokeniser)

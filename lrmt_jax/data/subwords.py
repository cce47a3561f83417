"""A SentencePiece vocabulary that gives back exactly the text that it was given."""

from pathlib import Path

from sentencepiece import SentencePieceProcessor

from lrmt_jax.data.pieces import BOS, EOS, PAD, SPECIALS, UNK, Vocabulary, suffixed

BOUNDARY = "▁"
FIRST_BYTE = len(SPECIALS)
FIRST_LEARNED = FIRST_BYTE + 256

# SentencePiece reads a literal "▁" as a space. It goes in as a tab, which normalised text never holds, and the tab's
# byte piece is then swapped for the bytes of "▁".
_TAB = FIRST_BYTE + ord("\t")
_LITERAL_BOUNDARY = [FIRST_BYTE + byte for byte in BOUNDARY.encode()]


class Subwords(Vocabulary):
    """The special ids, then one piece for each byte, then the learned pieces."""

    def __init__(self, model: bytes, *, kind: str, decomposed: bool) -> None:
        self.model, self.kind, self.decomposed = model, kind, decomposed
        self._processor = SentencePieceProcessor()
        self._processor.LoadFromSerializedProto(model)  # Unlike the constructor, this refuses an empty file.
        self.pieces = [self._processor.IdToPiece(i) for i in range(len(self._processor))]
        self.scores = [self._processor.GetScore(i) for i in range(len(self._processor))]
        self._bytes = [b""] * FIRST_BYTE + [bytes([byte]) for byte in range(256)]
        self._bytes += [piece.replace(BOUNDARY, " ").encode() for piece in self.pieces[FIRST_LEARNED:]]
        self.barred = [PAD, UNK, BOS, *(FIRST_BYTE + byte for byte in [*range(ord(" ") + 1), 0x7F])]
        self.barred += [i for i, piece in enumerate(self.pieces) if " " in piece]  # an imported model's own specials
        self.blank = [i for i in range(EOS + 1, len(self)) if self._spell([i]).isspace()]

    def starts_word(self, index: int) -> bool:
        return self.pieces[index].startswith(BOUNDARY)

    def save(self, stem: Path) -> None:
        self._save_settings(stem)
        suffixed(stem, ".spm").write_bytes(self.model)

    def _encode(self, lines: list[str]) -> list[list[int]]:
        rows = self._processor.Encode([line.replace(BOUNDARY, "\t") for line in lines])
        return [_restore_boundaries(row) if BOUNDARY in line else row for line, row in zip(lines, rows, strict=True)]

    def _spell(self, row: list[int]) -> str:
        data = b"".join([self._bytes[i] for i in row])
        text = data.decode(errors="ignore")
        # A model may emit bytes that make no character. They are shown only if the line would otherwise be blank.
        return text if text.strip() else data.decode(errors="replace")

    def _segmentation(self) -> tuple[object, ...]:
        return self.kind, tuple(self.pieces), tuple(self.scores)


def _restore_boundaries(row: list[int]) -> list[int]:
    return [j for i in row for j in (_LITERAL_BOUNDARY if i == _TAB else [i])]

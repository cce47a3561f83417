"""What every kind of vocabulary offers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from lrmt_jax.data.orthography import normalise

PAD, UNK, BOS, EOS = 0, 1, 2, 3
SPECIALS = ("<pad>", "<unk>", "<s>", "</s>")

Text = Callable[[], Iterable[str]]  # One side of one corpus. Each call reads it from the start.


class Vocabulary(ABC):
    """Raw text to ids, and back."""

    kind: str
    pieces: list[str]
    decomposed: bool  # Whether `decode` writes NFD.
    barred: list[int]  # Ids that search must never emit.
    blank: list[int]  # Ids that decode to whitespace alone.

    def __len__(self) -> int:
        return len(self.pieces)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self._segmentation() == other._segmentation()

    def __hash__(self) -> int:
        return hash(self._segmentation())

    def __repr__(self) -> str:
        return f"<{self.kind} vocabulary of {len(self)} pieces>"

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """The ids of each line, without BOS or EOS. A blank line has none."""
        return self._encode([normalise(line) for line in lines])

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        """One line of raw text for each row. The four special ids write nothing."""
        return [normalise(self._spell([i for i in row if i > EOS]), decomposed=self.decomposed) for row in rows]

    @abstractmethod
    def starts_word(self, index: int) -> bool:
        """Whether a row can be cut before this id without breaking a word."""

    @abstractmethod
    def save(self, stem: Path) -> None:
        """Writes `stem.json`, and any other file that this kind needs beside it."""

    @abstractmethod
    def _encode(self, lines: list[str]) -> list[list[int]]: ...

    @abstractmethod
    def _spell(self, row: list[int]) -> str: ...

    @abstractmethod
    def _segmentation(self) -> tuple[object, ...]:
        """All that decides which ids a line gets."""

    def _save_settings(self, stem: Path, **settings: Any) -> None:
        settings = {"kind": self.kind, "decomposed": self.decomposed, **settings}
        stem.parent.mkdir(parents=True, exist_ok=True)
        suffixed(stem, ".json").write_bytes(json.dumps(settings, ensure_ascii=False, indent=1).encode() + b"\n")


def suffixed(stem: Path, suffix: str) -> Path:
    """Unlike `with_suffix`, this keeps a dot that is part of the stem."""
    return stem.with_name(stem.name + suffix)

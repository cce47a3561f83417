"""Monolingual text."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from lrmt_jax.data.cleaning import collapse_whitespace, sentence_key
from lrmt_jax.data.text import ENCODING_OPTION, read_lines, write_lines


@dataclass(frozen=True)
class MonoFile:
    """Raw lines of one language. Each iteration streams the file again."""

    path: Path
    encoding: str = "utf-8"
    option: str = ENCODING_OPTION

    def __iter__(self) -> Iterator[str]:
        return read_lines(self.path, self.encoding, self.option)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for line in self:
            digest.update(f"{line}\n".encode())
        return digest.hexdigest()


def select_mono(file: MonoFile, held_out: Collection[str], path: Path, limit: int | None = None) -> dict[str, int]:
    """Writes the first `limit` lines that are neither blank nor among `held_out`, and counts what became of them."""
    keys, counts = set(map(sentence_key, held_out)), Counter({"kept": 0})

    def kept() -> Iterator[str]:
        for line in map(collapse_whitespace, file):
            fate = "blank" if not line.strip() else "in dev or test" if sentence_key(line) in keys else "kept"
            counts[fate] += 1
            if fate == "kept":
                yield line

    write_lines(path, islice(kept(), limit))
    return dict(counts)

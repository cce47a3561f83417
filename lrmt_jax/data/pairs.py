"""Parallel text as the user keeps it: two aligned files, or a table."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lrmt_jax.data.lexicon import LexiconFile
from lrmt_jax.data.memories import READERS, Memory
from lrmt_jax.data.monolingual import MonoFile
from lrmt_jax.data.segments import SUFFIXES, read_segments
from lrmt_jax.data.table import Table, parse_columns
from lrmt_jax.data.text import format_suffix, read_aligned


@dataclass(frozen=True)
class PairFiles:
    """Raw (source, target) pairs. Each iteration streams the files again."""

    source: str  # A language label, as is `target`.
    target: str
    paths: tuple[Path, ...]  # One table, or the source's file and the target's.
    columns: str = ""
    encoding: str = "utf-8"

    def __iter__(self) -> Iterator[tuple[str, str]]:
        if len(self.paths) == 1:
            return iter(self._table)
        return (read_aligned if self.is_plain else read_segments)(self.paths[0], self.paths[1], self.encoding)

    @property
    def is_plain(self) -> bool:
        """Whether it is two files that match line for line."""
        labels = {f".{label.lower()}" for label in (self.source, self.target)}
        return len(self.paths) == 2 and not {format_suffix(path) for path in self.paths} & (set(SUFFIXES) - labels)

    def __str__(self) -> str:
        return " and ".join(map(str, self.paths))

    def fingerprint(self) -> str:
        """A hash of the pairs, whatever the place, format, compression and line ends of their files."""
        digest = hashlib.sha256()
        for source, target in self:
            digest.update(f"{source}\n{target}\n".encode())
        return digest.hexdigest()

    @cached_property
    def _table(self) -> Table | Memory:
        if format_suffix(self.paths[0]) in READERS:
            return Memory(self.paths[0], parse_columns(self.columns) or (self.source, self.target), self.encoding)
        return Table.of(self.paths[0], (self.source, self.target), self.columns, self.encoding)


@dataclass(frozen=True)
class CorpusFiles:
    """All the text of a run."""

    train: PairFiles
    dev: PairFiles | None = None
    test: PairFiles | None = None
    helpers: tuple[PairFiles, ...] = ()
    mono: Mapping[str, MonoFile] = field(default_factory=dict)  # by language
    lexicon: LexiconFile | None = None

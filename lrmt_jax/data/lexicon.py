"""Word lists: a table like any other, or two words a line with a space between, as MUSE's and VecMap's are."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lrmt_jax.data.orthography import normalise
from lrmt_jax.data.table import Table
from lrmt_jax.data.text import ENCODING_OPTION, format_suffix, read_lines
from lrmt_jax.errors import UserError


@dataclass(frozen=True)
class LexiconFile:
    """(source, target) entries in NFC. A word may have several."""

    path: Path
    source: str = "source"  # A language label, as is `target`. A header may name them.
    target: str = "target"
    encoding: str = "utf-8"
    option: str = ENCODING_OPTION

    def __iter__(self) -> Iterator[tuple[str, str]]:
        # A list here, so that a fault of encoding is reported with this file's own option.
        tabs = [number for number, line in enumerate(self._lines()) if "\t" in line.strip()]
        if tabs or format_suffix(self.path) == ".csv":
            columns = "1,2" if self._has_scores() else ""
            rows = iter(Table.of(self.path, (self.source, self.target), columns, self.encoding))
        else:
            rows = self._spaced()
        return (entry for source, target in rows if all(entry := (normalise(source), normalise(target))))

    def fingerprint(self) -> str:
        return hashlib.sha256(repr(list(self)).encode()).hexdigest()

    def _lines(self) -> Iterator[str]:
        return read_lines(self.path, self.encoding, self.option)

    def _has_scores(self) -> bool:
        """As in the lexicons that a mapping writes."""
        cells = next(self._lines(), "").split("\t")
        return len(cells) == 3 and cells[2].strip().lstrip("-").replace(".", "", 1).isdecimal()

    def _spaced(self) -> Iterator[tuple[str, str]]:
        for number, line in enumerate(map(normalise, self._lines()), 1):
            words = line.split(" ")
            if len(words) == 2:
                yield words[0], words[1]
            elif line:
                raise UserError(
                    f"{self.path}, line {number}: not two words; put a tab between a word and its translation."
                )

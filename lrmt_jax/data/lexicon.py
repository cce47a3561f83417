"""Word lists: a table like any other, or two words a line with a space between, as MUSE's and VecMap's are."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lrmt_jax.data.orthography import normalise
from lrmt_jax.data.table import Table, has_header, read_rows
from lrmt_jax.data.text import ENCODING_OPTION, format_suffix, read_lines
from lrmt_jax.errors import UserError

_SCORE = re.compile(r"(-?\d+[.,]\d+([eE]-?\d+)?|-?\d+)?")


@dataclass(frozen=True)
class LexiconFile:
    """(source, target) entries in NFC. A word may have several."""

    path: Path
    source: str = "source"  # A language label, as is `target`. A header may name them.
    target: str = "target"
    encoding: str = "utf-8"
    option: str = ENCODING_OPTION

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return (entry for source, target in self._rows() if all(entry := (normalise(source), normalise(target))))

    def fingerprint(self) -> str:
        return hashlib.sha256(repr(list(self)).encode()).hexdigest()

    def _rows(self) -> Iterable[Sequence[str]]:
        # All is read here, so that a fault of encoding is reported with this file's own option.
        lines = [] if format_suffix(self.path) == ".xlsx" else list(read_lines(self.path, self.encoding, self.option))
        if format_suffix(self.path) not in (".csv", ".xlsx") and not any("\t" in line.strip() for line in lines):
            rows = ((number, line.split(" ")) for number, line in enumerate(map(normalise, lines), 1) if line)
            return (self._entry(*row) for row in rows)
        for names in ((self.source, self.target), ("source", "target")):
            if has_header(self.path, names, self.encoding):
                return Table.of(self.path, names, ",".join(names), self.encoding)
        return (self._entry(*row) for row in read_rows(self.path, self.encoding))

    def _entry(self, number: int, cells: list[str]) -> list[str]:
        """A score may follow, as in the lexicons that a mapping writes."""
        if len(cells) < 2 or not _SCORE.fullmatch(" ".join(cells[2:]).strip()):
            raise UserError(
                f"{self.path}, line {number}: expected a word, a tab and its translation; "
                f"a table with more than those needs a header with the columns {self.source} and {self.target}."
            )
        return cells[:2]

"""Rows of cells from a TSV or CSV file: which character separates them, and whether quotes are text."""

import csv
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from lrmt_jax.data.text import format_suffix, read_lines
from lrmt_jax.errors import UserError

logger = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # The line that the row starts on, and its cells.


@dataclass(frozen=True)
class Rows:
    """The rows of a file that are not empty."""

    path: Path
    encoding: str
    delimiter: str
    quoted: bool

    @classmethod
    def of(cls, path: Path, encoding: str) -> "Rows":
        lines = list(islice(read_lines(path, encoding), 2))
        if len(lines) == 1 and "\r" in lines[0].strip():
            raise UserError(f"{path}, line 1: rows end in a lone CR; save the file with LF or CRLF.")
        if format_suffix(path) == ".csv":
            return cls(path, encoding, _csv_delimiter(path, encoding), quoted=True)
        return cls(path, encoding, "\t", quoted=_has_spreadsheet_quotes(path, encoding))

    def __iter__(self) -> Iterator[Row]:
        # A line break inside a cell is layout: the sentence must fit on one line.
        filled = (row for row in self.records() if any(map(str.strip, row[1])))
        return ((number, [cell.replace("\n", " ") for cell in cells]) for number, cells in filled)

    def records(self) -> Iterator[Row]:
        """All rows, just as they are."""
        if not self.quoted:
            return enumerate((line.split(self.delimiter) for line in read_lines(self.path, self.encoding)), 1)
        return ((number, cells) for number, cells, _ in _records(self.path, self.encoding, self.delimiter))


class _QuoteError(UserError):
    """The file breaks the quoting rules of CSV."""


def _records(path: Path, encoding: str, delimiter: str) -> Iterator[tuple[int, list[str], str]]:
    """Each CSV record's first line number, cells and raw text."""
    raw: list[str] = []

    def lines() -> Iterator[str]:
        for line in read_lines(path, encoding):
            raw.append(line)
            yield line.replace("\r", "\0") + "\n"  # csv ends a row at CR; NUL never comes from the reader.

    number = 1
    try:
        for cells in csv.reader(lines(), delimiter=delimiter, strict=True):
            yield number, [cell.replace("\0", "\r") for cell in cells], "\n".join(raw)
            number += len(raw)
            raw.clear()
    except csv.Error as error:
        raise _QuoteError(
            f"{path}, line {number}: bad CSV ({error}); close each quoted cell, and double the quotes inside it."
        ) from None


def _csv_delimiter(path: Path, encoding: str) -> str:
    """The separator that splits most of the first rows. Commas lose a tie, since sentences are full of them."""

    def rows_split(delimiter: str) -> int:
        count = 0
        try:
            for _, cells, _ in islice(_records(path, encoding, delimiter), 100):
                count += len(cells) > 1
        except _QuoteError:
            pass
        return count

    return max("\t;,", key=lambda delimiter: (rows_split(delimiter), delimiter != ","))


def _has_spreadsheet_quotes(path: Path, encoding: str) -> bool:
    """Whether a TSV's quotes were added by the program that wrote it, and so are no part of the sentences.

    Such a program quotes by rule: the cells that need it, or also those with a comma (Excel), or all text.
    One quote that no rule explains shows that the file is plain.
    """
    if not any(line.startswith('"') or '\t"' in line for line in read_lines(path, encoding)):
        return False
    needed, all_text, all_commas = False, True, True
    try:
        for _, cells, raw in _records(path, encoding, "\t"):
            for cell in filter(None, cells):
                quoted = '"' + cell.replace('"', '""') + '"' in raw
                if ('"' in cell and not quoted) or ("\t" in cell and "\n" in cell):
                    return False  # The second is a quotation that runs over several rows.
                needed |= any(character in cell for character in '"\t\n')
                all_text &= quoted or not any(map(str.isalpha, cell))
                all_commas &= quoted == ("," in cell)
    except _QuoteError:
        return False
    if all_commas and not (needed or all_text):
        logger.warning("%s: just the cells with commas are in quotes, as Excel saves them; dropping the quotes.", path)
    return needed or all_text or all_commas

"""Sentence pairs from a table: which row is the header, and which two columns hold the sentences."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

from lrmt_jax.data.delimited import Row, Rows
from lrmt_jax.data.text import format_suffix
from lrmt_jax.data.workbooks import Sheet
from lrmt_jax.errors import UserError

logger = logging.getLogger(__name__)

OPTION = "--config.data.columns"
HEAD_ROWS = 20  # A header may stand below a title, but not further down than this.
ROLE_NAMES = (("source", "target"), ("src", "tgt"), ("src", "trg"))
LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-zA-Z]{2}|[-_][a-zA-Z]{4})?")
_HEADER_WORDS = {"id", "source", "target", "src", "tgt", "text", "sentence", "original", "translation", "english"}


@dataclass(frozen=True)
class Table:
    """The pairs in two columns of a TSV, CSV or xlsx file."""

    rows: Rows | Sheet
    columns: tuple[int, int]
    width: int  # A row with more cells has a stray separator, which would shift its sentences.
    header: Row = (0, [])
    chosen: bool = False  # whether the user has numbered the columns

    @classmethod
    def of(cls, path: Path, languages: tuple[str, str], columns: str, encoding: str) -> "Table":
        """Lays out a table. `columns` is "source,target" as header names or numbers from 1, or is empty.

        Before that, "NAME!" chooses a workbook's sheet.
        """
        sheet, _, columns = columns.rpartition("!") if format_suffix(path) == ".xlsx" else ("", "", columns)
        rows = read_rows(path, encoding, sheet)
        head = list(islice(rows, HEAD_ROWS))
        wanted = parse_columns(columns)
        if not head:
            return cls(rows, (0, 1), 2)
        if isinstance(rows, Sheet) and not any(any(map(str.strip, cells[1:])) for _, cells in rows):
            raise UserError(f"{path} has only one column; put each sentence's translation beside it.")
        numbers = (int(wanted[0]) - 1, int(wanted[1]) - 1) if wanted and all(map(str.isdecimal, wanted)) else None
        by_name = wanted is not None and numbers is None
        for names in [wanted] if wanted and by_name else [languages, *ROLE_NAMES]:
            if header := _find_header(head, names):
                if not by_name and any(_filled(cells) > 1 for number, cells in head if number < header[0]):
                    raise UserError(
                        f"{path}, line {header[0]}: a header below rows that look like pairs; remove it, "
                        f"or skip the rows above it with {OPTION}={','.join(names)}."
                    )
                return cls(rows, numbers or _positions(path, header, names), len(header[1]), header)
        if by_name:
            raise UserError(f"{path}: no header has both names of {OPTION}={columns}; it starts {_show(head[0][1])}.")
        header = _unnamed_header(path, head, languages, numbered=numbers is not None)
        return cls(rows, numbers or (0, 1), len(head[0][1]) if numbers else 2, header or (0, []), numbers is not None)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        source, target = self.columns
        needed = max(self.columns) + 1
        header_line, header_cells = self.header
        # In a workbook nothing shifts, so a cell beside known columns is a note.
        strict = isinstance(self.rows, Rows) or not (header_line or self.chosen)
        for number, cells in self.rows:
            if number <= header_line or cells == header_cells:  # Joined files repeat their header.
                continue
            if len(cells) < needed or (strict and any(map(str.strip, cells[self.width :]))):
                raise self._misshapen(number, cells, max(needed, self.width))
            yield cells[source], cells[target]

    def _misshapen(self, number: int, cells: list[str], expected: int) -> UserError:
        delimiter = getattr(self.rows, "delimiter", "")
        kind = {"": "", "\t": "tab-separated "}.get(delimiter, f"{delimiter!r}-separated ")
        advice = f"check the row's separators, or choose the source and target columns, as in {OPTION}=1,2"
        return UserError(
            f"{self.rows.path}, line {number}: {len(cells)} {kind}column(s) where {expected} "
            f"were expected ({_show(cells)}); {advice}."
        )


def read_rows(path: Path, encoding: str, sheet: str = "") -> Rows | Sheet:
    return Sheet.of(path, sheet, OPTION) if format_suffix(path) == ".xlsx" else Rows.of(path, encoding)


def has_header(path: Path, names: tuple[str, str], encoding: str) -> bool:
    """Whether the table's header has both of these names."""
    return _find_header(list(islice(read_rows(path, encoding), HEAD_ROWS)), names) is not None


def parse_columns(columns: str) -> tuple[str, str] | None:
    if not columns:
        return None
    names = [fold(name).lstrip("0") if name.strip().isdecimal() else fold(name) for name in columns.split(",")]
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise UserError(f"{OPTION}={columns} must be two different header names, or numbers from 1: source,target.")
    return names[0], names[1]


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def _find_header(head: Sequence[Row], names: tuple[str, str]) -> Row | None:
    return next((row for row in head if set(map(fold, names)) <= set(map(fold, row[1]))), None)


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _positions(path: Path, header: Row, names: tuple[str, str]) -> tuple[int, int]:
    cells = [fold(cell) for cell in header[1]]
    for name in names:
        if cells.count(fold(name)) > 1:
            raise UserError(f"{path}, line {header[0]}: two columns are named {name!r}; give numbers in {OPTION}.")
    return cells.index(fold(names[0])), cells.index(fold(names[1]))


def _unnamed_header(path: Path, head: Sequence[Row], languages: tuple[str, str], numbered: bool) -> Row | None:
    """The first row, if it is a header that doesn't say which column is which."""
    (number, cells), *below = head
    names = [fold(cell) for cell in cells if cell.strip()]
    if len(names) < 2 or any(len(name.split()) > 3 or name[-1] in ".!?。！？" for name in names):
        return None
    place = f"{path}, line {number}: {_show(cells)}"
    varieties = (match[1] for match in map(LANGUAGE_TAG.fullmatch, names) if match)
    if not _HEADER_WORDS.union(map(fold, languages)).isdisjoint([*names, *varieties]):
        if not numbered:
            raise UserError(
                f"{place} looks like a header, but does not name both {' and '.join(languages)}; "
                f"name the source and target columns with {OPTION}=NAME,NAME."
            )
        logger.warning("%s is skipped as a header.", place)
        return number, cells
    if below and median(max(map(len, row)) for _, row in below) > 3 * max(map(len, names)):
        logger.warning("%s is read as a pair; if it is a header, name its columns with %s=NAME,NAME.", place, OPTION)
    return None


def _show(cells: Sequence[str]) -> str:
    return ", ".join(repr(cell if len(cell) <= 30 else cell[:29] + "…") for cell in cells[:6])

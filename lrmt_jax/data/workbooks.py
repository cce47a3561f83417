"""Rows of cells from one sheet of an Excel workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lrmt_jax.data.delimited import Row
from lrmt_jax.data.text import open_binary
from lrmt_jax.errors import UserError


@contextmanager
def opened(path: Path, whole: bool = False) -> Iterator[Any]:
    """Only a `whole` one can be saved. It has formulas in the place of their values."""
    from openpyxl import load_workbook

    try:
        with open_binary(path) as file:
            with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which are no part of the text.
                book = load_workbook(file, read_only=not whole, data_only=not whole, rich_text=whole)
            with closing(book):
                yield book
    except (zipfile.BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is damaged, has a password, or is no xlsx workbook ({error}); save it again."
        ) from None


def _text(value: Any) -> str:
    from openpyxl.utils.escape import unescape

    # An emoji may be escaped in two halves.
    return unescape(str(value)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.cell.cell import ERROR_CODES

    sheet.reset_dimensions()  # Some programs write wrong ones.
    width = 2
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None or value in ERROR_CODES else _text(value) for value in values]
        if any(map(str.strip, cells)):
            width = max(width, len(cells))  # A row ends at its last filled cell.
            yield number, cells + [""] * (width - len(cells))


@dataclass(frozen=True)
class Sheet:
    """The rows that are not empty."""

    path: Path
    name: str

    @classmethod
    def of(cls, path: Path, name: str, option: str) -> "Sheet":
        """Without a `name`, the only visible sheet that has text."""
        with opened(path) as book:
            visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            names = [sheet.title for sheet in visible if next(_rows(sheet), None)] or book.sheetnames[:1]
        if name in names or (not name and len(names) == 1):
            return cls(path, name or names[0])
        raise UserError(f"{path} has text on the sheets {', '.join(names)}; choose one, as in {option}='{names[-1]}!'.")

    def __iter__(self) -> Iterator[Row]:
        return ((number, [" ".join(cell.splitlines()) for cell in cells]) for number, cells in self.records())

    def records(self) -> Iterator[Row]:
        """With the line breaks within cells."""
        with opened(self.path) as book:
            yield from _rows(book[self.name])

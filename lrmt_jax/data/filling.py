"""Fills the empty cells of one column of a table with the translations of another's."""

import csv
import io
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from lrmt_jax.data.delimited import Row, Rows
from lrmt_jax.data.table import HEAD_ROWS, fold
from lrmt_jax.data.text import format_suffix, open_binary
from lrmt_jax.data.workbooks import Sheet
from lrmt_jax.errors import UserError

OPTION = "--columns"
Translate = Callable[[list[str]], list[str]]
Cells = dict[int, str]  # by the number of the row


def _columns(path: Path, rows: Sequence[Row], names: Sequence[str]) -> tuple[int, int, int]:
    """The header's row, or 0; and the two columns. A target that the header lacks comes after the last column."""
    if all(name.isdecimal() and 0 < int(name) <= 16_384 for name in names):
        return 0, int(names[0]) - 1, int(names[1]) - 1
    for number, cells in islice(rows, HEAD_ROWS):
        header, (source, target) = list(map(fold, cells)), map(fold, names)
        if header.count(source) > 1 or (source in header and header.count(target) > 1):
            raise UserError(f"{path}, line {number}: two columns have one name; give numbers in {OPTION}.")
        if source in header:
            last = max(i for _, own in rows for i, cell in enumerate(own, 1) if cell.strip())
            return number, header.index(source), header.index(target) if target in header else last
    raise UserError(f"{path}: no header has the name {names[0]!r}; give {OPTION}=SOURCE,TARGET, as names or numbers.")


def _new_cells(path: Path, rows: Sequence[Row], names: Sequence[str], translate: Translate) -> tuple[int, Cells]:
    header, source, target = _columns(path, rows, names)

    def cell(cells: list[str], column: int) -> str:
        return " ".join(cells[column].split()) if column < len(cells) else ""

    empty = {number: cell(cells, source) for number, cells in rows if number >= header and not cell(cells, target)}
    wanted = {number: text for number, text in empty.items() if text and number != header}
    title = {header: names[1]} if header in empty else {}
    return target, title | dict(zip(wanted, translate(list(wanted.values())), strict=True))


def _fill_workbook(path: Path, sheet: str, names: Sequence[str], translate: Translate, output: BinaryIO) -> None:
    from openpyxl import load_workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    rows = Sheet.of(path, sheet, OPTION)
    column, cells = _new_cells(path, list(rows), names, translate)
    with open_binary(path) as file:
        book = load_workbook(file, rich_text=True)
    for number, text in cells.items():
        cell = book[rows.name].cell(number, column + 1)
        if cell.data_type != "f" and type(cell).__name__ != "MergedCell":
            cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", text)
            cell.data_type = "s"  # Or one that starts with "=" would be a formula.
    book.save(output)


def _fill_delimited(path: Path, encoding: str, names: Sequence[str], translate: Translate, output: BinaryIO) -> None:
    table = Rows.of(path, encoding)
    rows = list(table.records())
    column, cells = _new_cells(path, rows, names, translate)
    spreadsheet = table.quoted or format_suffix(path) == ".csv"
    text = io.StringIO("\ufeff" * spreadsheet, newline="")  # Without the mark, Excel doesn't take it for UTF-8.
    text.seek(0, io.SEEK_END)
    writer = csv.writer(text, delimiter=table.delimiter)
    for number, row in rows:
        if any(map(str.strip, row)):
            row += [""] * (column + 1 - len(row))
        if new := cells.get(number):
            row[column] = "'" * new.startswith(("=", "+", "-", "@")) + new  # A spreadsheet would run it.
        _ = writer.writerow(row) if table.quoted else text.write("\t".join(row) + "\n")
    output.write(text.getvalue().encode())


def fill_column(path: Path, columns: str, encoding: str, translate: Translate, output: BinaryIO) -> None:
    """`columns` is "source,target", as header names or numbers from 1. "NAME!" before it chooses a sheet."""
    workbook = format_suffix(path) == ".xlsx"
    sheet, _, columns = columns.rpartition("!") if workbook else ("", "", columns)
    names = [name.strip() for name in columns.split(",")]
    if len(names) != 2 or not all(names) or fold(names[0]) == fold(names[1]):
        raise UserError(f"{OPTION}={columns} must be two different header names, or numbers from 1: source,target.")
    if workbook:
        _fill_workbook(path, sheet, names, translate, output)
    else:
        _fill_delimited(path, encoding, names, translate, output)

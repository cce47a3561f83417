"""Fills the empty cells of one column of a table with the translations of another's."""

import collections
import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from lrmt_jax.data.delimited import Row, Rows
from lrmt_jax.data.table import HEAD_ROWS, fold
from lrmt_jax.data.text import format_suffix, read_lines
from lrmt_jax.data.workbooks import Sheet, opened
from lrmt_jax.errors import UserError

OPTION = "--columns"
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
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
        return cells[column].strip() if column < len(cells) else ""

    if not any(cell(cells, source) for _, cells in rows):
        raise UserError(f"{path} has no text in column {names[0]}; name another in {OPTION}.")
    empty = {number: cell(cells, source) for number, cells in rows if number >= header and not cell(cells, target)}
    wanted = {number: text.split("\n") for number, text in empty.items() if text and number != header}
    done = iter(translate([line for lines in wanted.values() for line in lines]))
    title = {header: names[1]} if header in empty else {}
    return target, title | {number: "\n".join(islice(done, len(lines))) for number, lines in wanted.items()}


def _fill_workbook(path: Path, sheet: str, names: Sequence[str], translate: Translate) -> bytes:
    rows, saved = Sheet.of(path, sheet, OPTION), io.BytesIO()
    column, cells = _new_cells(path, list(rows.records()), names, translate)
    with opened(path, whole=True) as book:
        for number, text in cells.items():
            cell = book[rows.name].cell(number, column + 1)
            if cell.data_type != "f" and type(cell).__name__ != "MergedCell":
                cell.value = _NOT_XML.sub(" ", text)
                cell.data_type = "s"  # Or one that starts with "=" would be a formula.
        book.save(saved)
    return saved.getvalue()


def _fill_delimited(path: Path, encoding: str, names: Sequence[str], translate: Translate) -> bytes:
    collections.deque(read_lines(path, encoding, "--encoding"), 0)  # so that a fault names this command's flag
    table, text = Rows.of(path, encoding), io.StringIO(newline="")
    rows = list(table.records())
    header = _columns(path, rows, names)[0]
    width = len(dict(rows)[header]) if header and table.delimiter != "\t" else None
    for number in (number for number, row in rows if width and number > header and any(map(str.strip, row[width:]))):
        raise UserError(
            f"{path}, line {number}: more cells than the header has; quote a cell that has {table.delimiter!r}."
        )
    (column, cells), writer = _new_cells(path, rows, names, translate), csv.writer(text, delimiter=table.delimiter)
    for number, row in rows:
        if any(map(str.strip, row)):
            row += [""] * (column + 1 - len(row))
        if new := cells.get(number):  # A spreadsheet would run a formula.
            row[column] = "'" * new.startswith(("=", "+", "-", "@") if table.quoted else "=") + new
        _ = writer.writerow(row) if table.quoted else text.write("\t".join(row) + "\n")
    return text.getvalue().encode("utf-8-sig" if table.quoted else "utf-8")  # Excel needs the mark.


def fill_column(path: Path, columns: str, encoding: str, translate: Translate) -> bytes:
    """Returns the new file. `columns` is "source,target", as header names or numbers from 1. "NAME!" picks a sheet."""
    workbook = format_suffix(path) == ".xlsx"
    sheet, _, columns = columns.rpartition("!") if workbook else ("", "", columns)
    names = [name.strip() for name in columns.split(",")]
    if len(names) != 2 or not all(names) or fold(names[0]) == fold(names[1]):
        raise UserError(f"{OPTION}={columns} must be two different header names, or numbers from 1: source,target.")
    if not workbook and format_suffix(path) not in (".csv", ".tsv"):
        raise UserError(f"{OPTION} takes an .xlsx, .csv or .tsv file, not {path}.")
    return (
        _fill_workbook(path, sheet, names, translate) if workbook else _fill_delimited(path, encoding, names, translate)
    )

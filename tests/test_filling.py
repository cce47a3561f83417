import csv
import io

import pytest
from openpyxl import Workbook, load_workbook
from test_cli import lrmt  # noqa: F401
from test_runs import SAVED

from lrmt_jax import Translator, UserError
from lrmt_jax.data.filling import fill_column

ROWS = [["id", "CS", "en"], ["1", "pes", ""], [], ["2", "kočka", "a human's cat"], ["3", '=a,\n"b"', " "], ["4", ""]]


def filled(path, columns):
    return io.BytesIO(fill_column(path, columns, "utf-8", lambda lines: [line.upper() for line in lines]))


def workbook(path, rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["B"]:
        cell.data_type = "s"
    book.save(path)
    return path


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("columns", ["cs,en", "2,3"])
def test_only_empty_cells_are_filled_and_none_with_a_formula(tmp_path, delimiter, columns):
    with (tmp_path / "t.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(ROWS)
    text = io.TextIOWrapper(filled(tmp_path / "t.csv", columns), "utf-8-sig", newline="")
    expected = [ROWS[0], ["1", "pes", "PES"], [], ROWS[3], [*ROWS[4][:2], '\'=A,\n"B"'], ["4", "", ""]]
    assert list(csv.reader(text, delimiter=delimiter)) == expected


def test_a_plain_table_gets_a_new_column_after_its_last(tmp_path):
    (tmp_path / "t.tsv").write_text('cs\n"pes" a\tnote\n', "utf-8")
    assert filled(tmp_path / "t.tsv", "cs,en").read() == b'cs\t\ten\n"pes" a\tnote\t"PES" A\n'
    with pytest.raises(UserError, match="no header has the name 'de'"):
        filled(tmp_path / "t.tsv", "de,en")


def test_a_workbook_keeps_its_formulas_and_gets_only_text(tmp_path):
    sheet = load_workbook(filled(workbook(tmp_path / "t.xlsx", [*ROWS, ["=1+1", "x", "=B2"]]), "cs,en")).active
    assert [(cell.value, cell.data_type) for cell in sheet["C"] if cell.value][1:] == [
        *[("PES", "s"), ("a human's cat", "s"), ('=A,\n"B"', "s"), ("=B2", "f")]
    ]
    assert sheet["A7"].data_type == "f"


def test_the_command_takes_the_runs_languages_and_spares_its_input(lrmt, tmp_path):  # noqa: F811
    run, path = SAVED / "format-1-smt", workbook(tmp_path / "t.xlsx", [["note", "vi"], ["", "con chó"]])
    assert "a name of its own" in lrmt("translate", run, "--input", path, "--output", path)[2]
    assert lrmt("translate", run, "--input", path, "--output", "out.xlsx")[0] == 0
    assert [cell.value for cell in load_workbook("out.xlsx").active["C"]] == [
        "en",
        *Translator.load(run).translate(["con chó"]),
    ]


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("t.csv", b"cs\nAhoj, svete\n", "cs,en", "line 2: more cells"),
        ("t.csv", b"cs,en\n\xff,\n", "cs,en", "line 2: .* with --encoding"),
        ("t.csv", b"a,\n", "7,2", "no text in column 7"),
        ("t.jsonl", b"{}", "1,2", "takes an .xlsx"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, name, content, columns, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        filled(tmp_path / name, columns)

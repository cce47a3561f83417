"""Tables and aligned files, read through `PairFiles`."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrmt_jax.data.pairs import PairFiles
from lrmt_jax.errors import UserError

PAIRS = [("Ahoj, Tome.", "Hello, Tom."), ('"Ne," řekl.', '"No," he said.'), ("Pes běží.", "A dog runs.")]
PLAIN = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


def table(folder, text, columns="", name="a.tsv"):
    (folder / name).write_bytes(text.encode())
    return PairFiles("cs", "en", (folder / name,), columns)


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ","), ("a.csv", ";"), ("a.csv", "\t")])
def test_spreadsheets(tmp_path, name, delimiter, quoting):
    rows = [["My corpus"], [], ["id", " EN", "cs", "note"], *([1, en, cs, ""] for cs, en in PAIRS), ["", "", "", ""]]
    for content in (rows, PAIRS):
        text = "\ufeff" + saved(content, delimiter=delimiter, quoting=quoting)
        assert list(table(tmp_path, text, name=name)) == PAIRS


@pytest.mark.parametrize(
    "pairs",
    [
        PAIRS,
        [('"Ahoj."', '"Hello."'), ("Pes.", "A dog.")],
        [('"Ano, jistě."', '"Yes, sure."'), ("Ne, ne.", "No, no.")],
        [('"Začátek.', "The start."), ('Konec."', "The end.")],
        [('"Bez konce.', "No end."), ("Pes.", "A dog.")],
        [("a\rb", '"c" d\u2028e'), ("", "blank"), ("blank", "")],
    ],
)
def test_a_plain_tsv_is_read_as_it_is(tmp_path, pairs):
    assert list(table(tmp_path, "".join(f"{source}\t{target}\n" for source, target in pairs))) == pairs


def test_excel_quotes_cells_with_commas(tmp_path, caplog):
    assert list(table(tmp_path, '"Ahoj, Tome."\t"Hello, Tom."\nPes běží.\tA dog runs.\n')) == PAIRS[::2]
    assert "dropping the quotes" in caplog.text


def test_line_breaks_in_a_cell(tmp_path):
    assert list(table(tmp_path, '"a\r\nb"\tc\rd\r\ne\tf\r\n')) == [("a b", "c\rd"), ("e", "f")]


@pytest.mark.parametrize("columns", ["Czech,English", " czech , ENGLISH", "3,2"])
def test_columns_by_name_or_number(tmp_path, columns):
    text = "id\tEnglish\tCzech\n" + "".join(f"7\t{en}\t{cs}\n" for cs, en in PAIRS)
    assert list(table(tmp_path, text * 2, columns)) == PAIRS * 2


def test_named_columns_skip_all_above_the_header(tmp_path):
    assert list(table(tmp_path, "Exported\t2020\ncs\ten\n" + PLAIN, "cs,en")) == PAIRS


def test_numbers_without_a_header(tmp_path):
    assert list(table(tmp_path, PLAIN.replace("\n", "\tCC-BY\n"), "1,2")) == PAIRS


def test_a_possible_header_is_reported(tmp_path, caplog):
    list(table(tmp_path, "Česky\tAnglicky\nPes běží po louce za míčem.\tA dog runs after a ball.\n"))
    assert "if it is a header" in caplog.text


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("English\tCzech\n" + PLAIN, "", "line 1: .*looks like a header"),
        (PLAIN.replace("\n", "\tCC-BY\n"), "", "line 1: 3 tab-separated.*columns=1,2"),
        (PLAIN + "en\tcs\n" + PLAIN, "", "line 4: a header below"),
        (PLAIN + "no tab\n", "", "line 4: 1 tab-separated"),
        ("cs\ten\n" + PLAIN + "a\tstray\ttab\n", "", "line 5: 3 tab-separated"),
        ('"a\nb"\tc\nd\n', "", "line 3: 1 tab-separated"),
        ("cs\ten\ten\n" + PLAIN, "", "two columns are named 'en'"),
        (PLAIN.replace("\n", "\r"), "1,2", "lone CR"),
        (PLAIN, "Czech,English", "no header has both"),
        (PLAIN, "1,3", "line 1: 2 tab-separated"),
        *((PLAIN, columns, "two different") for columns in ("1", "0,1", "1,1", "a,b,c")),
    ],
)
def test_faults_name_their_cause(tmp_path, text, columns, message):
    with pytest.raises(UserError, match=message):
        list(table(tmp_path, text, columns))


def test_an_unclosed_quote_in_csv(tmp_path):
    with pytest.raises(UserError, match="line 2: bad CSV"):
        list(table(tmp_path, 'a,b\n"c,d\ne,f\n', name="a.csv"))


def test_the_fingerprint_follows_the_content(tmp_path):
    (tmp_path / "a.cs.gz").write_bytes(gzip.compress("\r\n".join(source for source, _ in PAIRS).encode()))
    (tmp_path / "a.en").write_bytes("\n".join(target for _, target in PAIRS).encode("utf-8-sig"))
    aligned = PairFiles("cs", "en", (tmp_path / "a.cs.gz", tmp_path / "a.en"))
    assert aligned.fingerprint() == table(tmp_path, PLAIN).fingerprint()
    assert table(tmp_path, "ab\tc\n").fingerprint() != table(tmp_path, "a\tbc\n").fingerprint()


SENTENCES = st.text('ab ,;"\t', max_size=5).map(lambda text: f"{text}x")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(SENTENCES, SENTENCES), max_size=4), st.sampled_from(["\t", ",", ";"]))
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, pairs, delimiter):
    text = saved([("cs", "en"), *pairs], delimiter=delimiter)
    assert list(table(tmp_path_factory.getbasetemp(), text, name="a.tsv" if delimiter == "\t" else "a.csv")) == pairs

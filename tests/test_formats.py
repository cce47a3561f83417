"""Workbooks, translation memories and the shared tasks' formats."""

import gzip
import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from lrmt_jax import UserError
from lrmt_jax.data.folder import find_corpus, find_lexicon

PAIRS = [("Pes & kočka <b>.", 'A "dog" & a cat.'), ("=1+1 dům", "A house")]
SENTENCES = st.text(st.characters(categories=("L", "P", "S", "M", "N")), min_size=1, max_size=8)


def read(*paths, languages=("cs", "en"), columns=""):
    return list(find_corpus("", *languages, train=",".join(map(str, paths)), columns=columns).train)


def each(pairs, template):
    return "\n".join(template.format(escape(source), escape(target), i) for i, (source, target) in enumerate(pairs, 1))


def tmx(pairs):
    unit = '<tu><tuv xml:lang="EN-gb"><seg>{1}</seg></tuv><tuv lang="cs"><seg>{0}<ph>&lt;br></ph></seg></tuv></tu>'
    return f'<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><body>{each(pairs, unit)}</body></tmx>'


def xliff_1(pairs):
    other = "<alt-trans><target>x</target></alt-trans>"
    unit = "<trans-unit><source>{1}</source>" + other + "<target><g>{0}</g></target></trans-unit>"
    return f'<xliff xmlns="urn:x"><file source-language="en-US"><body>{each(pairs, unit)}</body></file></xliff>'


def xliff_2(pairs):
    units = each(pairs, "<unit><segment><source>{0}</source><target>{1}<!-- note --></target></segment></unit>")
    return f'<xliff xmlns="urn:y" srcLang="cs" trgLang="en"><file>{units}</file></xliff>'


def po(pairs):
    quoted = [[json.dumps(text, ensure_ascii=False) for text in pair] for pair in pairs]
    units = (f'msgctxt "{i}"\nmsgid {target}\nmsgstr {source}\n' for i, (source, target) in enumerate(quoted))
    return "\n".join(['msgid ""\nmsgstr "Language: cs_CZ\\nContent-Type: text/plain; charset=UTF-8\\n"\n', *units])


def json_lines(pairs):
    return "\n\n".join(json.dumps({"id": 1, "translation": {"en": target, "cs": source}}) for source, target in pairs)


def wmt(pairs):
    source, target = (each(pairs, f'<seg id="{{2}}">{{{side}}}</seg>') for side in (0, 1))
    references = f'<ref lang="cs"><p>{source}</p></ref><ref lang="cs"><p>{target}</p></ref>'
    return f'<dataset><doc><src lang="en"><p>{target}</p></src>{references}</doc></dataset>'


WRITERS = {"tmx": tmx, "xlf": xliff_1, "xliff": xliff_2, "po": po, "jsonl": json_lines, "xml": wmt}


def workbook(path, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.rows for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
@given(pairs=st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=3))
def test_pairs_come_back_in_either_direction(tmp_path_factory, suffix, pairs):
    path = tmp_path_factory.getbasetemp() / f"pairs.{suffix}"
    path.write_text(WRITERS[suffix](pairs), "utf-8")
    assert read(path) == pairs == [pair[::-1] for pair in read(path, languages=("en", "cs"))]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_compressed_windows_file_in_a_corpus_folder(tmp_path, suffix):
    text = WRITERS[suffix](PAIRS).replace("\n", "\r\n")
    (tmp_path / f"train.{suffix}.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert list(find_corpus(str(tmp_path), "cs", "en").train) == PAIRS
    with pytest.raises(UserError, match=r"no text in both de and fr; it has .*columns"):
        list(find_corpus(str(tmp_path), "de", "fr").train)
    (tmp_path / "train.tsv").write_text("pes\tdog\n")
    assert list(find_corpus(str(tmp_path), "cs", "en").train) == [("pes", "dog")]


def test_files_name_their_own_encoding(tmp_path):
    (tmp_path / "a.tmx").write_text('<?xml version="1.0" encoding="UTF-16"?>' + tmx(PAIRS), "utf-16")
    (tmp_path / "a.po").write_text(
        po(PAIRS).replace("UTF-8", "CP1250").replace("Language:", "Team: č\\nLanguage:"), "cp1250"
    )
    assert read(tmp_path / "a.tmx") == read(tmp_path / "a.po") == PAIRS


def test_unfinished_translations_are_blank(tmp_path):
    (tmp_path / "a.po").write_text(po(PAIRS).replace('msgctxt "0"', '#, fuzzy\nmsgctxt "0"'), "utf-8")
    (tmp_path / "a.xlf").write_text(
        xliff_1(PAIRS).replace("<target><g>", '<target state="needs-review-l10n"><g>', 1), "utf-8"
    )
    assert read(tmp_path / "a.po") == read(tmp_path / "a.xlf") == [("", PAIRS[0][1]), PAIRS[1]]


def test_codes_and_entities_that_are_spaces(tmp_path):
    text = (
        tmx([("A", "B")])
        .replace(">A<ph>&lt;br></ph>", ">v&nbsp;lese<ph>&lt;br/></ph>a<x/>b")
        .replace("B", 'c<x ctype="lb"/>d')
    )
    (tmp_path / "a.tmx").write_text(text)
    assert read(tmp_path / "a.tmx") == [("v\u00a0lese ab", "c d")]


def test_notes_in_json_are_no_sentences(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"cs": "a", "en_GB": "b"}\n{"cs": "c", "en_len": 3}\n{"cs": "d", "en": NaN}')
    assert read(tmp_path / "a.jsonl") == [("a", "b"), ("c", ""), ("d", "")]


def test_a_header_of_locales_is_no_pair(tmp_path):
    with pytest.raises(UserError, match="looks like a header"):
        read(workbook(tmp_path / "a.xlsx", pairs=[["en-US", "cs-CZ"], ["dog", "pes"]]))


def test_no_entity_is_followed(tmp_path):
    (tmp_path / "own.txt").write_text("private")
    head = f'<!DOCTYPE tmx [<!ENTITY own SYSTEM "{(tmp_path / "own.txt").as_uri()}">]>'
    (tmp_path / "a.tmx").write_text(head + tmx([("a", "b")]).partition(">")[2].replace(">b<", ">b&own;<"))
    assert read(tmp_path / "a.tmx") == [("a", "b&own;")]


def test_segments_are_joined_by_their_ids(tmp_path):
    (tmp_path / "a.sgm").write_text('<DOC docid="x">\n<seg id=1> R&D&copy </seg><seg id=2>a < b &amp; c</seg>')
    (tmp_path / "b.sgm").write_text('<doc sysid="r" docid="x"><seg id="2">two\nlines</seg>\n<seg id="1">one</seg>')
    assert read(tmp_path / "a.sgm", tmp_path / "b.sgm") == [("R&D&copy", "one"), ("a < b & c", "two lines")]
    (tmp_path / "b.sgm").write_text('<doc docid="x"><seg id="1">one</seg>')
    with pytest.raises(UserError, match=r"b\.sgm lacks segment 2 of document x"):
        read(tmp_path / "a.sgm", tmp_path / "b.sgm")


def test_workbooks(tmp_path):
    rows = [
        ["Our corpus"],
        [],
        [None, "EN", "cs", "Note"],
        *([None, t, s] for s, t in PAIRS),
        [None, "two\nlines", 12],
        [1, "no", "#N/A", None, "a note"],
    ]
    expected = [*PAIRS, ("12", "two lines"), ("", "no")]
    assert read(workbook(tmp_path / "a.xlsx", pairs=rows)) == expected
    both = workbook(tmp_path / "b.xlsx", notes=[["Read me"]], pairs=rows, plain=PAIRS)
    assert read(both, columns="pairs!cs,en") == expected and read(both, columns="plain!") == PAIRS
    with pytest.raises(UserError, match="the sheets notes, pairs, plain; choose one"):
        read(both)
    assert list(find_lexicon(str(workbook(tmp_path / "c.xlsx", words=[["pes", "dog"]])), "cs", "en")) == [
        ("pes", "dog")
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", "cs\ten", "is no xlsx workbook"),
        ("a.tmx", "<tmx>\n<tu>R&D</tu>", "line 2: bad XML"),
        ("a.tmx", "", "bad XML"),
        ("a.tmx", '<tu><tuv lang="cs"/><tuv lang="en-GB"/><tuv lang="en-US"/></tu>', "en could be en-US or en-GB"),
        ("a.jsonl", '{"cs": "a", "en": "b"}\n[1]', "line 2: not a JSON object"),
        ("a.jsonl", '{"cs": ["a"], "en": "b"}', "line 1: .* is not a sentence"),
        ("a.jsonl", '{"cs": "\\ud800", "en": "b"}', "is not a sentence"),
        ("a.po", "no catalogue", "bad PO"),
        ("a.sgm", "<seg id=1>a</seg>", "holds one language"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)

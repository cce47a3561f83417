import math

import pytest
from test_cli import lrmt  # noqa: F401
from test_runs import SAVED

from lrmt_jax import Translator
from lrmt_jax.metrics.confidence import flags


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("Má 1 200 psů a ૩ kočky.", "He has 1,200 dogs and 3 cats.", []),
        ("Má 12 psů.", "He has 21 dogs.", ["numbers"]),
        ("Muž má na sobě košili.", "A man in a shirt in a shirt.", ["repetition"]),
        ("Ne, ne!", "No, no!", []),
        ("Pes běží parkem.", "Pes běží there.", ["copying"]),
        ("Dva muži stojí u okna a dívají se ven.", "Two men.", ["length"]),
        ("The file could not be opened.", "无法打开文件。", []),
        (" ", "", []),
    ],
)
def test_flags(source, translation, expected):
    assert flags(source, translation) == expected


@pytest.mark.parametrize("name", ["two-way", "reranked", "smt"])
def test_the_command_adds_two_columns_to_each_line(lrmt, tmp_path, name):  # noqa: F811
    run, lines = SAVED / f"format-1-{name}", ["Le chien voit 7 chats.", "", "Le chat. " * 600]
    (tmp_path / "in").write_text("\n".join(lines), "utf-8")
    rows = [line.split("\t") for line in lrmt("translate", run, "--input", "in", "--confidence")[1].splitlines()]
    translator = Translator.load(run)
    assert [text for *_, text in rows] == translator.translate(lines)
    if name == "smt":
        assert [row[0] for row in rows] == [""] * 3 and "copying" in rows[0][1]
    else:
        ((total, tokens),) = translator.score([(lines[0], rows[0][2])])
        assert [float(row[0]) for row in rows] == pytest.approx([math.exp(total / tokens), 1, 0], abs=1e-3)

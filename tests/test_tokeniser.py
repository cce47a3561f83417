import unicodedata

import pytest

from lrmt_jax.data.compounds import StandIns
from lrmt_jax.data.tokeniser import Tokeniser, learn_tokeniser


@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("en", "The man's dog (a \"pug\") met Mr. Smith, didn't it?"),
        ("fr", "L'eau est là."),
        ("en", "It’s the man’s “dog”, at 10:30 and/or on https://example.org/a?b=1."),
        ("fr", "Il dit « l’eau », donc."),
        ("de", "Er sagt „Hund“ – und geht."),
        ("sw", "Ng'ombe ni 'mnyama' mkubwa."),
        ("uk", "Сім'я має п'ять «книг», так."),
        ("ca", "Una col·lecció gran."),
        ("hi", "यह घर है। वह भी है।"),
        ("ar", "هذا كلب، وهذا قط؟"),
        ("my own label", "A ||| b & c </s> d."),
        ("gu", "આ મારું પુસ્તક છે."),
        ("fa", "من می\u200cروم."),
        ("zh", "无法打开 %1 文件，请安装 Java 11。<s>|||"),
        ("th", "ฉันชอบกินข้าว และน้ำ"),
        ("vi", unicodedata.normalize("NFD", "Tôi yêu tiếng Việt.")),
    ],
)
def test_round_trip(language, line, tmp_path):
    learn_tokeniser([line], language).save(tmp_path / "saved")
    tokeniser = Tokeniser.load(tmp_path / "saved")
    tokens = tokeniser.tokenise(line)
    assert len(tokens) > 2 and not set("".join(tokens)) & set("|<> ")
    assert tokeniser.tokenise(unicodedata.normalize("NFC", line)) == tokens
    assert tokeniser.detokenise(tokens) == line


def test_truecasing():
    tokeniser = learn_tokeniser(["The cat saw the Bill.", "We pay the bill in Rome, a bill."], "en")
    assert " ".join(tokeniser.tokenise("The Bill ROME. Bill Zed")) == "the Bill Rome . bill Zed"
    assert learn_tokeniser(["all in lower case"], "en").detokenise(["a", "b"]) == "a b"


def test_compounds_are_split_and_joined():
    tokeniser = learn_tokeniser(
        ["Die Arbeit am Platz", "Eine Frau mit Hut"] * 5 + ["Am Arbeitsplatz", "Eine Frau mitHut"], "de", split_below=5
    )
    assert tokeniser.tokenise("Am Arbeitsplatz") == ["am", "Arbeit", "Platz"]
    assert tokeniser.detokenise(["am", "Arbeit", "Platz"]) == "Am Arbeitsplatz"
    assert tokeniser.detokenise(tokeniser.tokenise("Frau mitHut")) == "Frau mit Hut"


def test_stand_ins():
    stand_in = StandIns(["zelený", "zelené", "Hund", "Futter", "12345"])
    words = ["zelenou", "zelené", "hund", "Hundefutter", "12346", "zebra"]
    assert [" ".join(stand_in(word)) for word in words] == ["zelený", "zelené", "Hund", "Hund Futter", "12346", "zebra"]


def test_names_get_no_stand_ins():
    stand_in = StandIns(["hamburgers", "man", "chester", "Martins"])
    assert [stand_in(name) for name in ("Hamburg", "Manchester", "Martin")] == [["Hamburg"], ["Manchester"], ["Martin"]]

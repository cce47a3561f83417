import unicodedata

import pytest

from lrmt_jax.data.cleaning import BLANK, LOPSIDED, collapse_whitespace, fault, preprocessing_signs, sentence_key


def test_whitespace_collapses_but_orthography_stays():
    assert collapse_whitespace("\ufeff a \t b\r\u2028\x85c  ") == "a b c"
    orthography = "«\u00a0sí\u202f» می\u200cخواهم क्\u200dष e\u0301 ŉ tʰ"
    assert collapse_whitespace(f" {orthography} ") == orthography


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        ("", "x", BLANK),
        ("x", "\u00a0\u200b", BLANK),
        ("Yes.", "word " * 30, LOPSIDED),
        ("word " * 30, "是", LOPSIDED),
        ("OK", "Dobře, tak tedy souhlasím.", None),
        (
            "塞翁失马，焉知非福",
            "When the old man on the frontier lost his horse, who could know it was not a blessing?",
            None,
        ),
        ("Praha", "Praha", None),
    ],
)
def test_faults(source, target, reason):
    assert fault(source, target) == reason


def test_keys_ignore_form_whitespace_and_case_only():
    assert sentence_key("Tiếng  Việt\u00a0ß") == sentence_key(unicodedata.normalize("NFD", " TIẾNG VIỆT SS"))
    assert sentence_key("Tiếng Việt") != sentence_key("Tieng Viet")


@pytest.mark.parametrize(
    ("line", "sign"), [("de l&apos;eau", "escaped"), ("a@@ b", "subwords"), ("A dog runs .", "full stop")]
)
def test_preprocessed_text_is_noticed(line, sign):
    (found,) = preprocessing_signs([line, "Hello!"] * 10)
    assert sign in found


def test_clean_text_raises_no_alarm():
    lines = ["Q&A at AT&T; fine.", "Quoi ?", "Well . . .", "a@b.c"] * 50 + ["Type &amp; here.", "A slip ."]
    assert preprocessing_signs(lines) == preprocessing_signs([]) == []

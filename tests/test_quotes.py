import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrmt_jax.data.quotes import Quotes, learn_quotes


@pytest.mark.parametrize(
    ("language", "sample", "text", "fixed"),
    [
        ("cs", "", 'Řekl: "Ano."', "Řekl: „Ano.“"),
        ("cs-CZ", '"a"', "(,,Ano'', ``ne'')", "(„Ano“, „ne“)"),
        ("de", "Er sagt »ja« und »nein«.", '"Hund", sagt er.', "»Hund«, sagt er."),
        ("fr", "Il dit «\u00a0oui\u00a0» et «\u00a0non\u00a0».", 'Un "chien".', "Un «\u00a0chien\u00a0»."),
        ("en", 'He says "yes".', "A „dog“ isn't a “cat”.", 'A "dog" isn\'t a "cat".'),
        ("zh", "他说：“好”。", '她说："不"。', "她说：“不”。"),
    ],
)
def test_conventions(language, sample, text, fixed):
    assert learn_quotes([sample] * 3, language).fix(text) == fixed


def test_text_without_quotations_has_no_convention():
    assert learn_quotes(["A 5\" nail isn't long.", "One “stray” pair."], "en") is None


@given(st.text('ab "„“«»(),.', max_size=12), st.sampled_from([Quotes("„", "“"), Quotes("« ", " »"), Quotes('"', '"')]))
def test_only_marks_change_and_only_once(text, quotes):
    text = text.replace(",,", ",")
    fixed, marks = quotes.fix(text), str.maketrans("", "", '"„“«» ')
    assert fixed.translate(marks) == text.translate(marks) and quotes.fix(fixed) == fixed

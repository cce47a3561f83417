from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrmt_jax import Translator
from lrmt_jax.data.sentences import split_sentences
from lrmt_jax.data.spans import find_spans, keeping_spans, unmatched
from lrmt_jax.data.text import read_lines

SPANS = ["https://example.org/a?b=1&c=%20d", "www.example.org", "a.b@example.org", "%s", "%1$d", "%(name)s", "%.2f"]
SPANS += ["%PRODUCTNAME", "%1", "{0}", "{user}", "{{ user }}", "${HOME}", "$(ARG1)", "<b>", '<a href="x">', "</b>"]
SPANS += ["https://example.org/wiki/Příliš_(kůň)", "7", "1999", "3.14", "10:30", "1,000,000", "٤٢"]


class Found(NamedTuple):
    text: str


def mended(line, first, bare="", spells=False):
    answers = iter([first, bare])
    return keeping_spans(lambda lines, _: [[Found(next(answers))]], [line], 1, spells)[0][0].text


@pytest.mark.parametrize("span", SPANS)
def test_a_span_is_found_whole(span):
    for line in (f"See {span}.", f"({span}), then", f"请看{span}吧"):
        assert [found[0] for found in find_spans(line)] == [span]


@pytest.mark.parametrize("line", ["100% sure", "a % sign", "an MP3 of B2B", "a < b > c", "just $ and @"])
def test_plain_text_has_no_placeholders(line):
    assert {span.lastgroup for span in find_spans(line)} <= {"number"} and len(find_spans(line)) == ("100" in line)


@pytest.mark.parametrize(
    ("line", "first", "bare", "expected"),
    [
        ("Stojí 1 000,5 Kč", "It costs 1,000.5 crowns", "", "It costs 1,000.5 crowns"),
        ("V roce 1999 měl %s", "In 1997 he had %d", "", "In 1999 he had %s"),
        ("2 muži sedí.", "Two men sit.", "Men sit.", "2 men sit."),
        ("Otevři www.example.org.", "Open the wall.", "Open it.", "Open it www.example.org."),
        ("{0} {1}", "a dog", "", "{0} {1}"),
        ("Mở %s ngay", "立即打开", "立即打开", "立即%s打开"),
    ],
)
def test_mending(line, first, bare, expected):
    assert mended(line, first, bare) == expected


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("60 ngàn đôla", "60,000 dollars"),
        ("3 million", "300万"),
        ("ngày 3 tháng 6", "June 3"),
        ("at 3 pm", "um 15 Uhr"),
        ("at 12:30", "lúc 12 giờ 30"),
        ("%s of %d", "%2$d 的 %1$s"),
    ],
)
def test_a_right_translation_stays(line, right):
    assert mended(line, right, spells=True) == right


def test_a_wrong_number_goes_even_if_it_is_small_or_lacks_only_a_zero():
    assert mended("3 psi a 100 koček", "4 dogs and 10 cats", spells=True) == "3 dogs and 100 cats"


TEXT = st.lists(st.sampled_from([*SPANS, "dog", "a", "sees", ".", "狗", "100"]), max_size=8).map(" ".join)


@given(TEXT, TEXT, TEXT)
def test_no_span_is_lost_whatever_the_model_says(line, first, bare):
    lost = unmatched(find_spans(line), find_spans(mended(line, first, bare)))
    assert not [span for span in lost if span[0] != "100" and "," not in span[0] and " " not in span[0]]  # or rescaled


@pytest.mark.parametrize(
    "marked",
    [
        "A dog runs. |Does it bark? |“Never!” |She left.",
        "Dr. Smith met J. K. Novak on 3. May in the U.S. Army, e.g. There, bzw. Hier.",
        "It costs 3.50 at example.org. |Go there... or not.",
        "他来了。|你好吗？|“好。”",
        "ذهب الولد؟ |نعم ذهب. |ثم عاد",
    ],
)
def test_sentences(marked):
    assert split_sentences(marked.replace("|", "")) == marked.split("|")


@given(st.text('aB. !。"\n', max_size=30))
def test_splitting_loses_nothing(line):
    assert "".join(split_sentences(line)) == line


def test_a_run_translates_a_paragraph_as_its_sentences_and_keeps_spans(trained, corpus):
    translator, lines = Translator.load(trained), sorted(read_lines(corpus / "test.vi"), key=len)[:2]
    assert translator.translate([" ".join(lines)]) == [" ".join(translator.translate(lines))]
    for span, text in zip(SPANS, translator.translate(f"{lines[0][:-1]} {span}." for span in SPANS), strict=True):
        assert span in text and len(text) > len(span) + 5

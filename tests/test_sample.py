"""The built-in sample: grammatical, disjoint, long-tailed and always the same."""

import hashlib
from collections import Counter
from pathlib import Path

import pytest

from lrmt_jax.data.sample import LANGUAGES, write_sample
from lrmt_jax.data.sample.corpus import RENDERERS, parts
from lrmt_jax.data.sample.lexicon import Word, words
from lrmt_jax.data.sample.meaning import Meaning, Phrase
from lrmt_jax.errors import UserError


def word(table: str, english: str) -> Word:
    return next(entry for entry in words(table) if english in entry.en)


def phrase(determiner: str, adjective: str, noun: str) -> Phrase:
    entry = word("nouns", noun)
    return Phrase(determiner, noun == entry.en[1], entry, word("adjectives", adjective) if adjective else None)


def line_counts(folder: Path) -> dict[str, int]:
    return {path.relative_to(folder).as_posix(): path.read_bytes().count(b"\n") for path in folder.rglob("*.*")}


@pytest.mark.parametrize(
    ("meaning", "expected"),
    [
        (
            Meaning(
                phrase("this", "old", "man"),
                word("verbs", "buy"),
                phrase("my", "", "orange"),
                negated=True,
                time=word("adverbials", "today"),
            ),
            [
                "Hôm nay, người đàn ông già này không mua quả cam của tôi.",
                "Aujourd'hui, ce vieil homme n'achète pas mon orange.",
                "Today, this old man does not buy my orange.",
                "Heute kauft dieser alte Mann meine Orange nicht.",
                "Dnes tento starý muž nekupuje můj pomeranč.",
            ],
        ),
        (
            Meaning(
                phrase("two", "big", "dogs"),
                word("verbs", "see"),
                phrase("a", "intelligent", "elephant"),
                place=word("adverbials", "in the forest"),
            ),
            [
                "Hai con chó to thấy một con voi thông minh trong rừng.",
                "Deux gros chiens voient un éléphant intelligent dans la forêt.",
                "Two big dogs see an intelligent elephant in the forest.",
                "Zwei große Hunde sehen einen klugen Elefanten im Wald.",
                "Dva velcí psi vidí nějakého chytrého slona v lese.",
            ],
        ),
        (
            Meaning(phrase("the", "", "nurse"), word("verbs", "read"), phrase("the", "new", "books")),
            [
                "Y tá đọc những cuốn sách mới.",
                "L'infirmière lit les nouveaux livres.",
                "The nurse reads the new books.",
                "Die Krankenschwester liest die neuen Bücher.",
                "Sestřička čte nové knihy.",
            ],
        ),
    ],
)
def test_known_renderings(meaning: Meaning, expected: list[str]) -> None:
    assert [RENDERERS[language](meaning) for language in LANGUAGES] == expected


@pytest.mark.parametrize("helpers", [[], ["fr", "de"]])
def test_folder_layout(tmp_path: Path, helpers: list[str]) -> None:
    write_sample(tmp_path, "vi", "en", helpers)
    sizes = {"train": 2000, "dev": 200, "test": 200, "mono": 4000}
    expected = {f"{part}.{language}": size for part, size in sizes.items() for language in ("vi", "en")}
    if helpers:
        expected |= {f"helper/train.{language}": 8000 for language in (*helpers, "en")}
    assert line_counts(tmp_path) == expected
    assert (tmp_path / "helper").exists() == bool(helpers)


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_sentence_occurs_twice(language: str) -> None:
    sentences = [row[language] for rows in parts().values() for row in rows]
    assert len(set(sentences)) == len(sentences)
    assert {len(sentence.split()) for sentence in sentences} <= set(range(4, 13))


def test_vocabulary_has_a_long_tail() -> None:
    counts = Counter(token for row in parts()["train"] for token in row["en"].rstrip(".").split())
    nouns = sorted(sum(counts[form] for form in noun.en) for noun in words("nouns"))
    assert 0 < nouns[0] < 10
    assert nouns[-1] > 10 * nouns[len(nouns) // 2]


def test_bytes_are_the_same_everywhere(tmp_path: Path) -> None:
    write_sample(tmp_path, "vi", "en", ["fr", "de", "cs"])
    content = b"".join((tmp_path / name).read_bytes() for name in sorted(line_counts(tmp_path)))
    # A deliberate change to the grammar moves this digest, and every score measured on the sample with it.
    assert hashlib.sha256(content).hexdigest()[:16] == "4189350c6e358474"


def test_unknown_language_is_refused_before_writing(tmp_path: Path) -> None:
    with pytest.raises(UserError, match=r"no language 'xx'.*vi, fr, en, de, cs"):
        write_sample(tmp_path, "vi", "en", ["xx"])
    assert not list(tmp_path.iterdir())

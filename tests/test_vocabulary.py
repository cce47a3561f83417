import functools
import logging
import random
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrmt_jax.data import subword_learning
from lrmt_jax.data.orthography import normalise
from lrmt_jax.data.vocabulary import BOS, EOS, KINDS, PAD, UNK, learn_vocabulary, load_vocabulary
from lrmt_jax.errors import UserError

subword_kinds = pytest.mark.parametrize("kind", ["bpe", "unigram"])
all_kinds = pytest.mark.parametrize("kind", KINDS)
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def invent(consonants, vowels, lines=300, seed=0):
    """Sentences of an invented language, with a long tail of words."""
    rng = random.Random(seed)
    words = ["".join(rng.choice(consonants) + rng.choice(vowels) for _ in range(rng.randint(1, 4))) for _ in range(400)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(rng.choices(words, weights, k=8)) + "." for _ in range(lines)]


LATIN = invent("ptkmnslř", "aeiouáế")
CYRILLIC = invent("бвгдлмн", "аеиоу")
CHINESE = ["我们喜欢学习中文。", "他们喜欢北京，我们也喜欢。", "打开 PDF 文件，或者 打开Word文件。"]
AWKWARD = [
    "می\u200cخواهم क्\u200dष",
    "ŉ ŀ tʰ «sí» ﬁ ² ẞ",
    "Oui\u00a0! 10\u202f000\u3000円",
    "（你好），！？",
    "▁ a▁b ▁▁c▁ ▅",
    "</s> <s> <unk> <pad> <0x41> ||| a@@ b",
    'He said: "don\'t (ever) pay $3.50" - twice... ok ?',
    "🦜 \x00 \ufffd \ufeff",
]


def learn(*texts, kind="bpe", size=400, **options):
    return learn_vocabulary([lambda text=text: iter(text) for text in texts], kind=kind, size=size, **options)


@functools.cache
def latin(kind):
    return learn(LATIN, kind=kind)


def round_trip(vocabulary, lines):
    return vocabulary.decode(vocabulary.encode(lines))


def length(vocabulary, lines):
    return sum(map(len, vocabulary.encode(lines)))


@subword_kinds
def test_unseen_orthography_survives(kind):
    assert round_trip(latin(kind), AWKWARD) == AWKWARD
    assert all(i > EOS for row in latin(kind).encode(AWKWARD) for i in row)


@all_kinds
def test_seen_orthography_survives(kind):
    assert round_trip(learn(AWKWARD * 5, kind=kind, size=1000), AWKWARD) == AWKWARD


@subword_kinds
@quick
@given(line=st.text() | st.text("▁ \t\u00a0a<>/s\u0301"))
def test_any_text_survives_subwords(kind, line):
    assert round_trip(latin(kind), [line]) == [normalise(line)]


@quick
@given(line=st.text(st.characters(codec="utf-8") | st.sampled_from("ab .,(中文。\u00a0\u0301")).filter(str.strip))
def test_any_known_text_survives_words(line):
    assert round_trip(learn([line], kind="words", min_count=1), [line]) == [normalise(line)]


@all_kinds
@quick
@given(data=st.data())
def test_any_ids_decode_to_one_line(kind, data):
    row = data.draw(st.lists(st.integers(0, len(latin(kind)) - 1)))
    (line,) = latin(kind).decode([row])
    assert not set(line) & set("\n\r\x85\u2028\u2029")


@all_kinds
def test_ordinary_whitespace_is_one_space(kind):
    vocabulary = latin(kind)
    spaced = [" " + LATIN[0].replace(" ", space) + "\t" for space in ["\r", "\u2028", "\x85", "\f", "\t", "   "]]
    assert vocabulary.encode(spaced) == vocabulary.encode(LATIN[:1]) * len(spaced)
    assert vocabulary.encode(["", " \t", "\u3000"]) == [[], [], []]
    assert vocabulary.decode([[], [BOS, UNK, EOS, PAD]]) == ["", ""]
    assert vocabulary.encode([]) == vocabulary.decode([]) == []


@all_kinds
def test_output_is_in_the_form_of_the_first_text(kind):
    nfd = [unicodedata.normalize("NFD", line) for line in LATIN]
    composed, decomposed = learn(LATIN, nfd, kind=kind, min_count=1), learn(nfd, LATIN, kind=kind, min_count=1)
    assert composed.encode(nfd) == composed.encode(LATIN)
    assert round_trip(composed, nfd) == LATIN
    assert round_trip(decomposed, LATIN) == nfd


@all_kinds
def test_chinese_gets_no_spaces(kind):
    assert round_trip(learn(CHINESE * 5, kind=kind), CHINESE) == CHINESE


@subword_kinds
def test_size_is_exact_when_reachable(kind):
    assert len(latin(kind)) == 400


@subword_kinds
def test_little_text_shrinks_the_vocabulary(kind, caplog, capfd):
    caplog.set_level(logging.INFO)
    vocabulary = learn(LATIN[:3], kind=kind, size=8000)
    assert f"shrinks to {len(vocabulary)}" in caplog.text
    assert capfd.readouterr() == ("", "")


@subword_kinds
def test_a_large_alphabet_leaves_room_for_merges(kind):
    characters = [chr(0x4E00 + i) for i in range(600)]
    vocabulary = learn(invent(characters[:300], characters[300:]), kind=kind, size=300)
    assert sum(len(piece) > 1 for piece in vocabulary.pieces[260:]) > 100


@subword_kinds
@pytest.mark.parametrize("line", ["a", "▁", "\x00", "ab" * 40_000], ids=["letter", "boundary", "control", "long"])
def test_one_odd_line_is_enough(kind, line):
    assert round_trip(learn([line], kind=kind), [line]) == [line]


@subword_kinds
def test_characters_outside_the_sample_are_covered(kind, monkeypatch):
    monkeypatch.setattr(subword_learning, "SAMPLE_LINES", 100)
    text = [*LATIN, *"ŋɓɗƴʔ"]
    vocabulary = learn(text, kind=kind, size=350)
    assert set("ŋɓɗƴʔ") <= set(vocabulary.pieces)
    assert len(vocabulary) == 350
    assert vocabulary.model == learn(text, kind=kind, size=350).model


@all_kinds
def test_a_large_helper_does_not_drown_the_first_text(kind):
    vocabulary = learn(CYRILLIC[:100], LATIN * 20, kind=kind, size=100 if kind == "words" else 450, min_count=1)
    pieces = [piece for piece in vocabulary.pieces if len(piece) > 2 and not piece.startswith("<")]
    assert sum(piece[-1] in "бвгдлмнаеиоу" for piece in pieces) > len(pieces) / 3


@subword_kinds
def test_ids_that_search_treats_specially(kind):
    vocabulary = latin(kind)
    barred = {vocabulary.pieces[i] for i in vocabulary.barred}
    assert barred >= {"<pad>", "<unk>", "<s>", "<0x00>", "<0x0A>", "<0x0D>", "<0x20>", "<0x7F>"}
    assert not barred & {"</s>", "<0x21>", "<0x80>"}
    assert vocabulary.pieces.index("▁") in vocabulary.blank
    assert all(vocabulary.decode([[i]]) != [""] for i in range(EOS + 1, len(vocabulary)) if i not in vocabulary.blank)


@all_kinds
def test_word_starts(kind):
    vocabulary = learn(LATIN, kind=kind, min_count=1)
    (row,) = vocabulary.encode(LATIN[:1])
    assert sum(map(vocabulary.starts_word, row)) == len(LATIN[0].split())


@all_kinds
def test_saving_and_loading(kind, tmp_path):
    text = [unicodedata.normalize("NFD", line) for line in LATIN]
    vocabulary = learn(text, kind=kind)
    vocabulary.save(tmp_path / "source.v1")
    loaded = load_vocabulary(tmp_path / "source.v1")
    assert loaded == vocabulary == latin(kind) != learn(CYRILLIC, kind=kind)
    assert round_trip(loaded, text) == round_trip(vocabulary, text)


@pytest.mark.parametrize("suffix", ["json", "spm"])
@pytest.mark.parametrize("kept", [0, 20])
def test_damaged_or_missing_files_are_named(suffix, kept, tmp_path):
    latin("bpe").save(tmp_path / "source")
    path = tmp_path / f"source.{suffix}"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=r"source.* damaged"):
        load_vocabulary(tmp_path / "source")
    path.unlink()
    with pytest.raises(UserError, match=f"source.{suffix} is missing"):
        load_vocabulary(tmp_path / "source")


@all_kinds
@pytest.mark.parametrize("text", [CYRILLIC, invent("ptkmnsl", "aeiou", seed=1)], ids=["new script", "new words"])
def test_a_child_keeps_its_parents_ids_and_uses_its_own(kind, text):
    parent = latin(kind)
    child = learn(text, kind="bpe", parent=parent)
    assert child.kind == kind
    assert child.pieces[: len(parent)] == parent.pieces
    new, used = set(range(len(parent), len(child))), {i for row in child.encode(text) for i in row}
    assert len(new & used) > 0.7 * len(new) > 20
    if kind != "words":
        assert round_trip(child, text + AWKWARD) == text + AWKWARD
        assert length(child, text) < 1.1 * length(learn(text, kind=kind), text)
    assert len(learn(text, parent=child)) <= len(child) + 5


@all_kinds
def test_the_same_text_adds_nothing(kind):
    assert learn(LATIN, parent=latin(kind)) == latin(kind)


def test_words_keep_case_and_drop_the_rare():
    vocabulary = learn(["The cat, the dog."] * 5 + ["The yak."] * 4, kind="words")
    assert set(vocabulary.pieces[EOS + 1 :]) == {"The", "the", "cat", "dog", ", ", ". "}
    assert vocabulary.encode(["The yak."])[0][1] == UNK
    assert round_trip(vocabulary, ["The yak cat. the dog, cat"]) == ["The cat. the dog, cat"]
    assert len(learn(LATIN, kind="words", size=20)) == 20


def test_chinese_words_come_from_jieba():
    assert {"我们", "喜欢", "北京", "。"} <= set(learn(CHINESE * 5, kind="words").pieces)


def test_jieba_is_lazy_silent_and_leaves_no_cache(tmp_path):
    script = f"""
import sys, tempfile
tempfile.tempdir = {str(tmp_path)!r}
import lrmt_jax.metrics
from lrmt_jax.data.vocabulary import learn_vocabulary
learn_vocabulary([lambda: ["a b"] * 5], kind="words", size=10)
assert not {{"jieba", "jax"}} & set(sys.modules)
learn_vocabulary([lambda: {CHINESE!a} * 5], kind="words", size=10)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LATIN, {"kind": "chars"}, "bpe, unigram, words"),
        (LATIN, {"size": 0}, "size of 0"),
        (["", " "], {}, "no text"),
        (["all rare words"], {"kind": "words"}, "min_count"),
    ],
)
def test_faults_are_explained(text, options, message):
    with pytest.raises(UserError, match=message):
        learn(text, **options)

import dataclasses
import shutil
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lrmt_jax.translator
from lrmt_jax import Translator, UserError
from lrmt_jax.data.text import read_lines
from lrmt_jax.decoding.long_lines import cut, rejoin
from lrmt_jax.storage.saved_model import load_model, save_model


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.load(trained, precision="float32")


@pytest.fixture(scope="module")
def sources(corpus):
    return list(read_lines(corpus / "test.vi"))


def test_blank_lines_stay_in_place(translator, sources):
    first, second = translator.translate(sources[:2])
    assert translator.translate(["", sources[0], " \t\u00a0", sources[1], ""]) == ["", first, "", second, ""]
    assert translator.translate([]) == [] and translator.translate([""]) == [""]


def test_neighbours_nbest_and_unicode_form_change_nothing(translator, sources):
    best = translator.translate(sources)
    assert translator.translate([sources[0], " ".join(sources[1:3])])[0] == best[0]
    assert translator.translate(unicodedata.normalize("NFD", line) for line in sources) == best
    lists = list(translator.nbest(sources, 2))
    assert [row[0].text for row in lists] == best and all(a.score >= b.score for a, b in lists)


def test_5000_words_without_a_stop_among_short_lines(translator, sources, monkeypatch):
    shapes, pad = [], lrmt_jax.translator.pad
    monkeypatch.setattr(lrmt_jax.translator, "pad", lambda ids, *shape: shapes.append(shape) or pad(ids, *shape))
    words = " ".join(sources).replace(".", "").lower().split()
    first, long, last = translator.translate([sources[0], " ".join((words * 99)[:5000]), sources[0]], 1)
    assert first == last and len(long.split()) > 1000 and max(rows * length for rows, length in shapes) <= 4096


def test_a_very_long_line_is_translated_sentence_by_sentence(translator, sources):
    assert translator.translate([" ".join(sources * 35)]) == [" ".join(translator.translate(sources) * 35)]


@settings(max_examples=25)
@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=3) | st.sampled_from(["</s>", "|||", "▁"]), max_size=4))
def test_any_line_gives_one_line(translator, lines):
    for line, translation in zip(lines, translator.translate(lines), strict=True):
        assert bool(translation.strip()) == bool(line.strip()) and not set(translation) & set("\n\r\t")


@given(st.lists(st.integers(4, 400), max_size=200), st.integers(8, 40))
def test_cutting_loses_no_token(translator, ids, longest):
    parts = cut(ids, longest, translator.source_vocabulary)
    assert [i for part in parts for i in part] == ids and all(0 < len(part) <= longest for part in parts)


def test_chinese_parts_join_without_spaces():
    assert rejoin(["你好。", "再见。"]) == "你好。再见。"


def test_scores_prefer_the_right_translation(translator, corpus, sources):
    targets = list(read_lines(corpus / "test.en"))
    right, wrong = (translator.score(zip(sources, t, strict=True)) for t in (targets, targets[::-1]))
    assert all(0 > a[0] / a.tokens > b[0] / b.tokens for a, b in zip(right, wrong, strict=True))
    with pytest.raises(UserError, match="line 2 is too long"):
        list(translator.score([("a", "b"), ("a", "b " * 2000)]))


def test_an_ensemble_of_copies_translates_as_one(translator, trained, sources):
    assert Translator.load(trained, trained, precision="float32").translate(sources) == translator.translate(sources)


def test_runs_that_cannot_be_used_say_why(trained, tmp_path):
    with pytest.raises(UserError, match="not a run folder"):
        Translator.load(tmp_path)
    shutil.copy(trained / "run.json", tmp_path)
    with pytest.raises(UserError, match="no model yet"):
        Translator.load(tmp_path)
    model = load_model(trained)
    save_model(tmp_path, dataclasses.replace(model, source_vocabulary=model.target_vocabulary))
    with pytest.raises(UserError, match="different vocabularies"):
        Translator.load(trained, tmp_path)
    (tmp_path / "model/weights.npz").write_bytes((trained / "model/weights.npz").read_bytes()[:999])
    with pytest.raises(UserError, match="damaged"):
        Translator.load(tmp_path)
    (tmp_path / "run.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="upgrade"):
        Translator.load(tmp_path)

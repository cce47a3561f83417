import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_cli import lrmt  # noqa: F401

from lrmt_jax.data.drift import find_drift
from lrmt_jax.data.folder import find_corpus
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.selection import select_text
from lrmt_jax.data.text import read_lines, write_lines


def lengths(seed, count=1500):
    random = np.random.default_rng(seed)
    return (random.lognormal(4, 0.4, count) * random.lognormal(0, 0.1, (2, count))).astype(int).tolist()


@settings(max_examples=25)
@given(st.integers(0, 99), st.integers(0, 1300), st.sampled_from([1, 3, 60]))
def test_dropped_lines_are_found(seed, place, count):
    source, target = lengths(seed)
    assert find_drift(source, target) == find_drift(*zip(*sorted(zip(source, target, strict=True)), strict=True)) == []
    ((line, offset),) = find_drift(source[:place] + source[place + count :], target)
    assert offset == count and abs(line - 1 - place) <= 5


def test_an_untranslated_stretch_is_no_drift():
    source, target = lengths(0)
    assert find_drift(source, target[:300] + [0] * 900 + target[1200:]) == []


def test_a_shuffled_stretch_is_found():
    source, target = lengths(0)
    first, second = find_drift(source, target[:500] + target[500:1000][::-1] + target[1000:])
    assert (first.offset, second.offset) == (None, 0) and abs(first.line - 501) <= 10 >= abs(second.line - 1001)


@pytest.fixture
def folder(tmp_path):
    write_sample(tmp_path / "corpus", "cs", "en", [])
    return tmp_path / "corpus"


def edit(path, change):
    write_lines(path, change(list(read_lines(path))))


def test_a_clean_corpus(lrmt, folder):  # noqa: F811
    status, out, _ = lrmt("check", "corpus")
    assert status == 0 and "note" not in out and "2,000" in out and "4,000" in out
    assert "--config.data.dir=corpus --config.data.source=cs --config.data.target=en" in out.splitlines()[-1]


def test_each_fault_has_its_line(lrmt, folder):  # noqa: F811
    rows = [list(pair) for pair in find_corpus(str(folder), "cs", "en").train]
    rows[10][1], rows[20][0], rows[30], rows[40] = "", rows[20][1], rows[5], rows[40][::-1]
    rows[50][0], rows[60][1] = "Собака бежит по парку.", next(read_lines(folder / "test.en"))
    rows[70][0] = unicodedata.normalize("NFD", "Žlutý kůň vidí psa.")
    for side, language in enumerate(("cs", "en")):
        write_lines(folder / f"train.{language}", (row[side] for row in rows))
    status, out, _ = lrmt("check", "corpus", "--source", "cs")
    kinds = "a blank side", "both sides", "earlier ones", "swapped", "another script", "a sentence with test"
    assert status == 0 and "and 1 in NFD" in out
    assert all(f"{kind}: 1 (line {number})" in out for kind, number in zip(kinds, range(11, 62, 10), strict=True))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("train.en", lambda lines: lines[:700] + lines[701:], "translation stands 1 line earlier"),
        ("dev.en", lambda lines: [*lines, ""], "dev.cs has 200 lines but dev.en has 201 lines"),
        ("train.en", lambda lines: [line.replace(".", " .") for line in lines], "en looks tokenised"),
    ],
)
def test_serious_faults_fail(lrmt, folder, name, change, message):  # noqa: F811
    edit(folder / name, change)
    status, out, err = lrmt("check", "corpus")
    assert status == 1 and message in out and "MEND" in err


def test_a_table_and_its_errors(lrmt, tmp_path):  # noqa: F811
    (tmp_path / "a.csv").write_text("id,Czech,English\n1,pes,dog\n", "utf-8")
    assert "with --columns=NAME,NAME" in lrmt("check", "a.csv")[2]
    assert "--config.data.train=a.csv" in lrmt("check", "a.csv", "--columns", "Czech,English")[1]
    (tmp_path / "b.tsv").write_text("en\tcs\ndog\tpes\n", "utf-8")
    assert "source=en --config.data.target=cs" in lrmt("check", "b.tsv")[1]
    assert lrmt("check", "nothing")[0] == 1


def test_training_warns_of_drift(folder, tmp_path, caplog):
    edit(folder / "train.en", lambda lines: [*lines[:700], *lines[701:], "One more."])
    select_text(find_corpus(str(folder), "cs", "en"), tmp_path / "text", limit=None, seed=1, parent_trained=None)
    assert "stands 1 line earlier. `lrmt check` says more" in caplog.text

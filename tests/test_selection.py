import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from lrmt_jax.data.cleaning import BLANK
from lrmt_jax.data.pairs import CorpusFiles, PairFiles
from lrmt_jax.data.selection import OVER_LIMIT, OVERLAP, PARENT_TRAINED, SPLIT_OFF, select_text
from lrmt_jax.data.text import read_aligned, write_lines
from lrmt_jax.errors import UserError


def numbered(start, stop):
    return [(f"věta {number}", f"sentence {number}") for number in range(start, stop)]


def files(prefix, pairs):
    if pairs is None:
        return None
    paths = (prefix.with_suffix(".cs"), prefix.with_suffix(".en"))
    for side, path in enumerate(paths):
        write_lines(path, [pair[side] for pair in pairs])
    return PairFiles("cs", "en", paths)


@pytest.fixture
def select(tmp_path):
    """Runs a selection, and returns each part's pairs, the counts, and the hashes of what was trained on."""

    def select(train, dev=None, test=None, helper=None, limit=None, seed=1, parent=None):
        parts = [files(tmp_path / name, pairs) for name, pairs in (("train", train), ("dev", dev), ("test", test))]
        corpus = CorpusFiles(*parts, (files(tmp_path / "helper", helper),) if helper else ())
        out = tmp_path / "out"
        counts = select_text(corpus, out, limit=limit, seed=seed, parent_trained=parent)
        text = {name: list(read_aligned(out / f"{name}.source", out / f"{name}.target")) for name in counts}
        assert all(len(text[name]) == counts[name]["kept"] for name in counts)
        assert sum(counts["train"].values()) == len(train)
        return text, counts, np.load(out / "trained.npy")

    return select


def test_pairs_are_filtered_not_files(select):
    text, counts, _ = select([("a", "x"), ("", "y"), ("c", "")])
    assert text == {"train": [("a", "x")], "dev": [], "test": []}
    assert counts["train"] == {"kept": 1, BLANK: 2}


def test_repeated_and_untranslated_pairs_stay_in_training_only(select):
    unfit = numbered(0, 80) * 2 + [(f"name {number}", f"Name {number}") for number in range(80)]
    text, counts, _ = select(unfit + numbered(100, 120) + [(" ", "blank")] * 20)
    assert text["train"] == unfit
    assert sorted(text["dev"] + text["test"]) == numbered(100, 120)
    assert counts["train"][SPLIT_OFF] == 20


def test_held_out_sentences_leave_all_training_text(select):
    leaks = [("VE\u030cTA  1", "other"), ("jiná", "Sentence 2"), ("sentence 1", "reversed")]
    text, counts, _ = select([*leaks, ("a", "x")], numbered(1, 2), numbered(2, 3), helper=[*leaks, ("b", "y")])
    assert (text["train"], text["helper-0"]) == ([("a", "x")], [("b", "y")])
    assert counts["train"] == counts["helper-0"] == {"kept": 1, OVERLAP: 3}


def test_split_sentences_leave_train_and_helpers(select):
    train = [(f"věta {number}", f"sentence {number // 2}") for number in range(200)]
    text, counts, _ = select(train, helper=[("phrase", f"sentence {number}") for number in range(100)])
    held_out = {target for _, target in text["dev"] + text["test"]}
    assert counts["train"][OVERLAP] == counts["helper-0"][OVERLAP] == len(held_out) == 20
    assert held_out.isdisjoint(target for _, target in text["train"] + text["helper-0"])


def test_given_references_are_untouched(select):
    dev = [("\ufeff a  b ", "c\td\r"), ("", ""), ("e\u2028f", "g" * 500), *numbered(0, 50)]
    text, _, _ = select(numbered(0, 100), dev)
    assert text["dev"] == dev
    assert len(text["test"]) == 10
    assert set(text["test"]).isdisjoint(dev)


def test_the_split_ignores_seed_order_and_limit(select):
    whole, _, _ = select(numbered(0, 200))
    other, counts, trained = select(numbered(0, 200)[::-1], seed=2, limit=30)
    assert (whole["dev"], whole["test"]) == (other["dev"], other["test"])
    assert counts["train"] == {"kept": 30, SPLIT_OFF: 40, OVER_LIMIT: 130}
    assert len(trained) == 30


def test_samples_are_seeded_and_nested(select):
    def sample(limit, seed):
        return set(select(numbered(0, 200), limit=limit, seed=seed)[0]["train"])

    assert sample(20, 2) != sample(20, 1) == sample(20, 1) < sample(50, 1) < sample(1000, 1)


def test_a_child_never_tests_on_what_its_parent_trained_on(select):
    parent, _, trained = select(numbered(0, 100), helper=numbered(500, 510))
    seen = parent["train"] + parent["helper-0"]
    dev = [parent["train"][0], parent["helper-0"][0][::-1], ("nová", "new")]
    child, counts, inherited = select(numbered(0, 300), dev, parent=trained)
    assert counts["dev"] == {"kept": 1, PARENT_TRAINED: 2}
    assert child["test"] and set(child["test"]).isdisjoint(seen)
    assert inherited.dtype == np.uint64
    assert len(inherited) == len(set(seen + child["train"]))
    np.testing.assert_array_equal(inherited, np.union1d(inherited, trained))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": []}, "Nothing to train on in .*train.cs.*no lines"),
        ({"train": numbered(0, 3), "dev": numbered(0, 3)}, f"Nothing to train on.*{OVERLAP}: 3"),
        ({"train": numbered(0, 3), "helper": [("", "x")]}, "Nothing to train on in .*helper.cs"),
        ({"train": numbered(0, 3), "dev": []}, "No pairs in .*dev.cs"),
        ({"train": numbered(0, 3), "limit": 0}, "limit=0"),
    ],
)
def test_faults_name_their_cause(select, options, message):
    with pytest.raises(UserError, match=message):
        select(**options)


def test_one_warning_for_a_preprocessed_file(select, caplog):
    select([("De l&apos;eau .", "Water.")] * 3)
    (message,) = caplog.messages
    assert "train.cs looks escaped" in message and "tokenised" in message


def test_lone_cr_line_ends_are_reported(select, caplog):
    select([("a\rb\rc", "x\ry\rz")])
    assert "train.cs is read as one line" in caplog.text


def test_text_does_not_stay_in_memory(tmp_path, monkeypatch):
    padding = "x" * 4000
    corpus = CorpusFiles(files(tmp_path / "train", [(cs + padding, en + padding) for cs, en in numbered(0, 1000)]))
    monkeypatch.setattr("lrmt_jax.data.selection._INSPECTED_PAIRS", 10)
    tracemalloc.start()
    select_text(corpus, tmp_path / "out", limit=None, seed=1, parent_trained=None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6e6  # Dev and test take 2.4 MB; all the text would take 12.


def test_selection_does_not_import_jax():
    code = "import sys, lrmt_jax.data.folder, lrmt_jax.data.selection; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

"""Whole runs of networks that learn from monolingual text."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from test_cli import lrmt  # noqa: F401
from test_runs import Killed, contents, kill_at, lines, outcome
from test_smt_runs import config, only, results

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.sample.corpus import parts
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.data.vocabulary import load_vocabulary
from lrmt_jax.metrics.collapse import language_evidence
from lrmt_jax.pipelines import joint_vectors, starts, two_way, unmt
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.saved_model import load_model, read_weights
from lrmt_jax.training import loop

LEARNING = {"unmt__start": "vectors", "unmt__selection": "round_trip", "model__width": 64, "model__dropout": 0.1}
LEARNING |= {"monolingual__denoising": 1, "monolingual__temperature": 0, "optimizer__learning_rate": 0.008}
LEARNING |= {"train__steps": 2000, "train__validate_every": 1000}
SHORT = {"unmt__start": "vectors,masked_lm,phrases", "train__steps": 12, "train__checkpoint_every": 3}
SHORT |= {"monolingual__lines": 300, "smt__lines": 300, "monolingual__stream_length": 16}


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """The sample's monolingual text, and no training pairs."""
    folder = tmp_path_factory.mktemp("halves")
    write_sample(folder, "fr", "en", [])
    for path in folder.iterdir():
        write_lines(path, list(read_lines(path))[: {"mono": None, "test": 100}.get(path.stem, 16)])
    for path in folder.glob("train.*"):
        path.unlink()
    return folder


@pytest.fixture(scope="module")
def learned(halves, tmp_path_factory):
    run = tmp_path_factory.mktemp("learned")
    lrmt_jax.run(config("unmt", halves, **LEARNING), run)
    return run


@pytest.fixture(scope="module")
def short(halves, tmp_path_factory):
    run = tmp_path_factory.mktemp("short")
    lrmt_jax.run(config("unmt", halves, **SHORT), run)
    return run


def test_translation_is_learned_from_disjoint_halves(halves, learned):
    french = set(read_lines(halves / "mono.fr"))
    assert french.isdisjoint(row["fr"] for row in parts()["target mono"])
    done = results(learned)
    assert done["supervision"] == "none" and "collapse" not in done
    for way in (done, done["reverse"]):
        assert way["test"]["bleu"] > 7 and max(way["test"][sign] for sign in two_way.SIGNS) < 0.1
    assert done["start"]["test"]["bleu"] < 1


def test_no_two_pieces_have_one_name_in_a_mapping():
    pieces = ["▁dog", "▁1", "1", "▁ca", "t"]
    vocabulary = SimpleNamespace(pieces=pieces, starts_word=lambda i: pieces[i].startswith("▁"))
    names = joint_vectors._names(vocabulary, np.array([0, 1, 2, 3, 4, 0, 1]), "source")
    assert names == ["dog", "▁1", "1", "source 3", "source 4"]


def test_round_trips_are_of_lines_that_were_not_trained_on(learned):
    vocabulary, held = (
        load_vocabulary(learned / "encode/mono-target"),
        set(read_lines(learned / "encode/held-out.target")),
    )
    trained = unmt.monolingual.corpus(learned / "encode", "target").target
    texts = vocabulary.decode([row.tolist() for row in np.split(trained.tokens, trained.offsets[1:-1])])
    assert len(held) == 400 and len(texts) == 3600 and held.isdisjoint(texts)
    assert lines(learned)[-1]["dev"].keys() == {"round_trip_bleu", "reverse", *two_way.SIGNS}


def test_one_moved_run_translates_and_scores_both_ways(lrmt, halves, learned, tmp_path):  # noqa: F811
    shutil.copytree(learned / "model", tmp_path / "moved" / "model")
    shutil.copy(learned / "run.json", tmp_path / "moved")
    assert lrmt("translate", "moved", "--input", halves / "test.fr")[1] == (learned / "test.hyp").read_text("utf-8")
    assert lrmt("translate", "moved", "--source", "en", "--input", halves / "test.en", "--output", "out")[0] == 0
    (scored,) = json.loads(lrmt("evaluate", "out", "--json", "--reference", halves / "test.fr")[1])
    assert scored["bleu"] == pytest.approx(results(learned)["reverse"]["test"]["bleu"])
    files = halves / "test.en", halves / "test.fr"
    right, wrong = (np.loadtxt(lrmt("score", "moved", *files, *way)[1].split()) for way in (["--target=fr"], []))
    assert (right > wrong).all()
    assert "only from fr to en, and back" in lrmt("translate", "moved", "--source", "de")[2]


def test_a_model_that_copies_is_reported_and_not_chosen(halves, learned, monkeypatch, caplog):
    model, texts = load_model(learned), [list(read_lines(halves / f"dev.{language}")) for language in ("fr", "en")]
    ids = (np.concatenate(model.target_vocabulary.encode(text)) for text in texts[::-1])
    judge = two_way.Judge(texts, False, "bleu", language_evidence(*ids, len(model.target_vocabulary)), "try again")
    assert judge(model)[0] > 7 and "collapsed" not in caplog.text
    monkeypatch.setattr(Translator, "translate", lambda _, lines, beam: lines)
    score, figures = judge(model)
    assert (score, figures["round_trip_bleu"]) == pytest.approx((0, 100))
    assert "100% of outputs copy their input and 100% of outputs are in the wrong language" in caplog.text


def test_every_start_runs_and_a_collapse_is_reported(lrmt, short, halves):  # noqa: F811
    flags = SHORT | {"data.dir": halves, "data.source": "fr", "data.target": "en"}
    before = contents(short)
    status, out, _ = lrmt(
        "train",
        "--config=unmt:tiny",
        "--workdir",
        short,
        *(f"--config.{k.replace('__', '.')}={v}" for k, v in flags.items()),
    )
    assert status == 0 and "The model has collapsed" in out and "a larger --config.minutes" in out
    assert "Parallel text used: 16 dev pairs for choosing the weights" in out and contents(short) == before
    assert not any(path.startswith("decoder") for path in read_weights(short / "pretrain" / "weights.npz"))


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [(starts, "write_weights", 1), (starts, "write_corpus", 2), (Checkpoints, "save", 6)],
)
def test_resuming_equals_an_undisturbed_run(halves, short, tmp_path, monkeypatch, owner, name, call):
    kill_at(monkeypatch, owner, name, call)
    with pytest.raises(Killed):
        lrmt_jax.run(config("unmt", halves, **SHORT), tmp_path)
    assert lrmt_jax.run(config("unmt", halves, **SHORT), tmp_path) == results(short)
    assert outcome(tmp_path) == outcome(short)


def test_a_larger_budget_finishes_a_short_warm_up(halves, short, tmp_path, monkeypatch):
    settings = SHORT | {"unmt__start": "phrases", "teachers": short / "teacher"}
    monkeypatch.setattr(loop.Budget, "steps_left", lambda budget, *_: 3 if budget.deadline < 120 else 100)
    done = lrmt_jax.run(config("unmt", halves, **settings, minutes=1.9), tmp_path)
    assert done["test"]["bleu"] == done["start"]["test"]["bleu"] and "losses" not in lines(tmp_path)[-1]
    assert lines(tmp_path)[-1]["step"] == 4
    lrmt_jax.run(config("unmt", halves, **settings, minutes=100), tmp_path)
    assert lines(tmp_path / "warm-up")[-1]["step"] == 12
    assert all("losses" in line for line in lines(tmp_path))


def test_a_run_that_copies_does_not_report_success(halves, short, tmp_path, monkeypatch):
    run = shutil.copytree(short, tmp_path / "run")
    (run / "results.json").unlink()
    monkeypatch.setattr(Translator, "translate", lambda _, lines, beam=None: list(lines))
    assert lrmt_jax.run(config("unmt", halves, **SHORT), run)["failure"].startswith("100% of outputs copy their input")


def test_a_parents_parallel_text_is_owned_up_to(halves, short, tmp_path):
    settings = SHORT | {"init_from": short, "unmt__selection": "round_trip"}
    lrmt_jax.run(config("unmt", halves, **settings), tmp_path, "encode")
    assert json.loads((tmp_path / "encode" / "done.json").read_text())["result"]["supervision"].startswith("16 dev")


def test_the_papers_recipe_runs_with_no_pairs_at_all(halves, tmp_path):
    small = {"model__width": 16, "model__feed_forward": 16, "model__encoder_layers": 1, "model__decoder_layers": 1}
    small |= {"pretraining__steps": 2, "pretraining__batch_tokens": 256, "train__steps": 4, "train__batch_tokens": 64}
    corpus = only(halves, "mono.*", tmp_path / "corpus")
    for path in corpus.iterdir():  # of one length, so that few shapes are compiled
        write_lines(path, [line for line in list(read_lines(path)) if line.count(" ") == 4][:40])
    done = lrmt_jax.run(config("unmt:paper", corpus, **small), tmp_path / "run")
    assert (done["test"], done["supervision"]) == (None, "none")
    assert {name for line in lines(tmp_path / "run") for name in line["losses"]} == {"denoising", "back_translation"}
    vocabulary, line = load_model(tmp_path / "run").source_vocabulary, "Le chien voit l'homme."
    assert vocabulary.inner.decode(vocabulary.encode([line]))[0].split()[::5] == ["le", "."]
    assert vocabulary.decode(vocabulary.encode([line])) == [line]


def test_monolingual_objectives_join_supervised_training(tiny, tmp_path):
    shares = {f"monolingual__{name}": 1 for name in ("masked_lm", "denoising", "back_translation")}
    lrmt_jax.run(tiny("baseline:tiny", model__architecture="transformer", train__steps=40, **shares), tmp_path)
    assert lines(tmp_path)[-1]["losses"].keys() == {"translation", "masked_lm", "denoising", "back_translation"}
    assert Translator.load(tmp_path, source="en").description.target == "vi"


@pytest.mark.parametrize(
    ("name", "files", "settings", "message"),
    [
        ("unmt", "[dt]e*", {}, "needs mono.fr and mono.en"),
        ("unmt", "*", {"unmt__start": "words,phrases"}, "either words or phrases"),
        ("unmt", "*", {"unmt__start": "masked_lm", "model__architecture": "lstm"}, "architecture=transformer"),
        ("unmt", "*", {"monolingual__back_translation": 0}, "must be more than 0"),
        ("unmt", "*", {"monolingual__lines": 5}, "under 20 usable lines"),
        ("unmt", "*", {"data__max_length": 1, "monolingual__lines": 50}, "no line of at most 1 tokens"),
    ],
)
def test_unsuitable_data_and_settings(halves, tmp_path, name, files, settings, message):
    with pytest.raises(UserError, match=message):
        lrmt_jax.run(config(name, only(halves, files, tmp_path / "corpus"), **settings), tmp_path / "run")

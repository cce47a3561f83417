"""Whole runs: resuming, refusing, budgets and parents."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.data.text import read_lines
from lrmt_jax.pipelines import preparation, supervised, validation
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.run_folder import claim
from lrmt_jax.storage.saved_model import load_model
from lrmt_jax.training import loop

SAVED = Path(__file__).parent / "runs"
SHORT = {"train__steps": 12, "train__validate_every": 4, "train__checkpoint_every": 3, "train__log_every": 2}


class Killed(BaseException):
    pass


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def lines(run):
    return Journal(run, 0).lines()


def outcome(run):
    weights = {path: x.tobytes() for path, x in load_model(run).params.items()}
    return weights, [line | {"seconds": 0} for line in lines(run)], Checkpoints(run / "train").progress()


def command(config, run, flags):
    settings = (f"--config.{key.replace('__', '.')}={value}" for key, value in flags.items())
    return [sys.executable, "-m", "lrmt_jax.main", "--config", config, "--workdir", run, *settings]


def kill_at(monkeypatch, owner, name, call):
    real, calls = getattr(owner, name), []

    def dying(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            raise Killed
        return real(*args, **kwargs)

    monkeypatch.setattr(owner, name, dying)


@pytest.fixture(scope="module")
def undisturbed(tiny, tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    lrmt_jax.run(tiny(**SHORT), run)
    return run


@pytest.fixture
def finished(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "run")


def test_the_sample_is_learned(trained):
    results = json.loads((trained / "results.json").read_text())
    assert results["test"]["bleu"] > 30 and "tok:13a" in results["test"]["bleu_signature"]
    first, *_, last = lines(trained)
    assert last["loss"] < first["loss"] / 2 and last["target_tokens"] > first["target_tokens"] > 0


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [
        (preparation, "write_rows", 2),
        (Journal, "write", 2),  # before any checkpoint
        (Checkpoints, "save", 4),  # after a validation that is then lost
        (supervised, "save_model", 6),  # after the last checkpoint
        (validation, "write_json", 1),
    ],
)
def test_resuming_equals_an_undisturbed_run(tiny, undisturbed, tmp_path, monkeypatch, owner, name, call):
    kill_at(monkeypatch, owner, name, call)
    with pytest.raises(Killed):
        lrmt_jax.run(tiny(**SHORT), tmp_path)
    lrmt_jax.run(tiny(**SHORT), tmp_path)
    assert outcome(tmp_path) == outcome(undisturbed)
    assert (tmp_path / "test.hyp").read_bytes() == (undisturbed / "test.hyp").read_bytes()


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_real_kill_during_a_save(tiny, corpus, undisturbed, tmp_path):
    flags = {"data.dir": corpus, "data.source": "vi", "data.target": "en", "data.helper": "fr"} | SHORT
    process = subprocess.Popen(command("sd:tiny", tmp_path, flags))
    while process.poll() is None and not list((tmp_path / "train").glob("[2-9]*")):
        time.sleep(0.002)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    lrmt_jax.run(tiny(**SHORT), tmp_path)
    assert outcome(tmp_path) == outcome(undisturbed)


def test_a_step_leaves_the_other_task_untouched(tiny, tmp_path, monkeypatch):
    states = []
    monkeypatch.setattr(Checkpoints, "save", lambda _, arrays, __: states.append(jax.tree.map(np.array, arrays[0])))
    lrmt_jax.run(tiny(train__steps=6, train__checkpoint_every=1), tmp_path, "train")
    moved = [
        {name for name in a if not jax.tree.all(jax.tree.map(np.array_equal, a[name], b[name]))}
        for a, b in itertools.pairwise(states)
    ]
    assert {frozenset(names) for names in moved} == {frozenset({"shared", "train"}), frozenset({"shared", "helper-0"})}


def test_a_finished_run_changes_nothing_even_after_a_move(tiny, corpus, finished, tmp_path):
    before = contents(finished)
    results = lrmt_jax.run(tiny(**SHORT, data__dir=shutil.copytree(corpus, tmp_path / "moved")), finished)
    assert results == json.loads((finished / "results.json").read_text())
    assert contents(finished) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "--config.seed was 1 and is now 2"),
        ({"model__dropout": 0.45}, "--config.model.dropout"),
        ({"train__steps": 11}, "--config.train.steps was 12, and may only grow"),
        ({"name": "sd_attention:tiny"}, "--config was 'sd:tiny'"),
    ],
)
def test_a_changed_flag_is_refused_by_name(tiny, finished, change, message):
    before = contents(finished)
    with pytest.raises(UserError, match=message):
        lrmt_jax.run(tiny(**SHORT | change), finished)
    assert contents(finished) == before


def test_changed_data_is_refused(tiny, corpus, finished, tmp_path):
    changed = shutil.copytree(corpus, tmp_path / "changed")
    (changed / "train.en").write_bytes(b"So " + (corpus / "train.en").read_bytes())
    with pytest.raises(UserError, match="the train data has changed"):
        lrmt_jax.run(tiny(**SHORT, data__dir=changed), finished)


def test_a_larger_budget_continues_the_run(tiny, undisturbed, finished):
    lrmt_jax.run(tiny(**SHORT | {"train__steps": 20}), finished)
    assert lines(finished)[: len(lines(undisturbed))] == lines(undisturbed) and lines(finished)[-1]["step"] == 20
    with pytest.raises(UserError, match="may only grow"):
        lrmt_jax.run(tiny(**SHORT), finished)


def test_minutes_become_a_stored_plan(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(loop.Budget, "steps_left", lambda *_: 7)
    kill_at(monkeypatch, Journal, "write", 3)
    config = tiny(minutes=5, train__log_every=2)
    with pytest.raises(Killed):
        lrmt_jax.run(config, tmp_path)
    monkeypatch.setattr(loop.Budget, "steps_left", lambda *_: 1)
    lrmt_jax.run(config, tmp_path)
    assert lines(tmp_path)[-1]["step"] == 8


def test_a_stalled_dev_score_ends_the_run_and_the_best_weights_stay(tiny, tmp_path, monkeypatch):
    scores, seen = iter([1, 3, 2, 2, 2, 2]), []

    def validate(translator, *_):
        seen.append(translator.params[0])
        return next(scores), {}

    monkeypatch.setattr(supervised, "validate", validate)
    config = tiny(train__patience=2, train__validate_every=2)
    config.train.steps = None
    lrmt_jax.run(config, tmp_path, "train")
    assert lines(tmp_path)[-1]["step"] == 12
    np.testing.assert_array_equal(load_model(tmp_path).params["output/bias"], seen[1]["output/bias"])


def test_nan_names_its_step_and_spares_the_checkpoint(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(loop.Schedule, "rate", lambda _, step, plan: float("nan") if step == 5 else 0.01)
    with pytest.raises(UserError, match=r"NaN or infinite at step 6"):
        lrmt_jax.run(tiny(**SHORT), tmp_path)
    assert Checkpoints(tmp_path / "train").progress()["step"] == 4
    assert all(np.isfinite(x).all() for x in load_model(tmp_path).params.values())


def test_a_full_disk_loses_nothing(tiny, undisturbed, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError), monkeypatch.context() as patch:
        real = Journal.write
        patch.setattr(
            Journal, "write", lambda j, step, **v: (step > 6 and patch.setattr(os, "fsync", full), real(j, step, **v))
        )
        lrmt_jax.run(tiny(**SHORT), tmp_path)
    assert len(Translator.load(tmp_path).translate(["Xin chào."])) == 1
    lrmt_jax.run(tiny(**SHORT), tmp_path)
    assert outcome(tmp_path) == outcome(undisturbed)


def test_a_folder_in_use_or_with_other_files_is_refused(tiny, finished, tmp_path):
    with claim(finished), pytest.raises(UserError, match="in use by another command"):
        lrmt_jax.run(tiny(**SHORT), finished)
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(UserError, match="would be overwritten"):
        lrmt_jax.run(tiny(), tmp_path)


def test_a_mistake_before_training_can_be_mended_in_place(tiny, tmp_path):
    with pytest.raises(UserError, match="matches no parameter"):
        lrmt_jax.run(tiny(sharing__shared="nothing/*"), tmp_path)
    assert lrmt_jax.run(tiny(), tmp_path, "encode") is None
    assert not (tmp_path / "metrics.jsonl").exists()


def test_three_lines_of_text_give_a_model(tiny, tmp_path):
    (tmp_path / "pairs.tsv").write_text("một\tone\nhai\ttwo\nba\tthree\n", "utf-8")
    config = tiny("baseline:tiny", data__dir="", data__train=tmp_path / "pairs.tsv", vocabulary__target_size=8000)
    assert lrmt_jax.run(config, tmp_path / "run") == {"dev": None, "test": None}
    assert Translator.load(tmp_path / "run").translate(["hai"])[0]


def test_a_child_keeps_its_parents_rows_and_is_tested_on_unseen_pairs(tiny, corpus, trained, tmp_path):
    old = [(corpus / f"train.{language}").read_text("utf-8").splitlines()[:200] for language in ("vi", "en")]
    new = [(f"Мөнгө {i} байна.", f"Ζεύς has {i}.") for i in range(100)]
    (tmp_path / "pairs.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in [*zip(*old, strict=True), *new]), "utf-8")
    config = tiny("baseline:tiny", data__dir="", data__train=tmp_path / "pairs.tsv")
    config.update_from_flattened_dict({"optimizer.learning_rate": 1e-9, "train.steps": 1})
    config.init_from = str(shutil.copytree(trained, tmp_path / "parent"))
    lrmt_jax.run(config, tmp_path / "child", "train")
    shutil.rmtree(config.init_from)
    lrmt_jax.run(config, tmp_path / "child", "train")  # It no longer needs its parent.
    parent, child = load_model(trained), load_model(tmp_path / "child")
    assert len(child.target_vocabulary) > len(parent.target_vocabulary)
    for path, known in parent.params.items():
        np.testing.assert_allclose(child.params[path][tuple(map(slice, known.shape))], known, atol=1e-6)
    tested = (tmp_path / "child/text/test.target").read_text("utf-8").splitlines()
    assert tested and all("Ζεύς" in line for line in tested)


def test_a_helper_with_another_target_gets_its_own_language_embedding(tiny, corpus, tmp_path):
    lrmt_jax.run(tiny("transformer:tiny", data__source="en", data__target="vi", model__tie="all"), tmp_path)
    model = load_model(tmp_path)
    assert model.params["decoder/language_table"].shape[0] == 3
    assert model.source_vocabulary == model.target_vocabulary


def test_the_first_papers_recipe_runs(tiny, tmp_path):
    sizes = {"model__width": 8, "model__encoder_width": 8, "model__embedding_width": 6, "train__batch_tokens": 64}
    lrmt_jax.run(tiny("sd:paper", train__steps=30, **sizes), tmp_path)
    assert lines(tmp_path)[-1]["loss"] < lines(tmp_path)[0]["loss"]
    assert "<unk>" not in (tmp_path / "test.hyp").read_text("utf-8")


def test_a_run_resumes_on_more_devices(tiny, corpus, tmp_path):
    lrmt_jax.run(tiny("baseline:tiny"), tmp_path, "train")
    flags = {"data.dir": corpus, "data.source": "vi", "data.target": "en", "data.helper": "fr", "train.steps": 24}
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    subprocess.run(command("baseline:tiny", tmp_path, flags), env=environment, check=True)
    assert [line["step"] for line in lines(tmp_path)] == [1, 20, 24]


def test_a_run_of_format_1_still_translates_and_continues(tmp_path):
    run = shutil.copytree(SAVED / "format-1", tmp_path / "run")
    translations = Translator.load(run).translate(read_lines(run / "text" / "test.source"))
    assert translations == list(read_lines(run / "test.hyp"))
    config, before = lrmt_jax.load_config("sd:tiny"), lines(run)[-1]
    config.update_from_flattened_dict(json.loads((run / "run.json").read_text())["request"])
    config.data.dir, config.train.steps = str(SAVED / "corpus"), before["step"] + 5
    lrmt_jax.run(config, run, "train")
    assert lines(run)[-1]["loss"] < 1.2 * before["loss"] < lines(run)[0]["loss"]

"""Whole runs of `nict`, `pseudo` and `nict_distant`."""

import json
import shutil

import numpy as np
import pytest
from test_cli import lrmt  # noqa: F401
from test_runs import SAVED, Killed, contents
from test_smt_runs import config, only, results

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.pipelines import chain
from lrmt_jax.pipelines.resuming import request
from lrmt_jax.storage import files

SIZES = {"train": 100, "dev": 90, "test": 12, "mono": 800}
QUICK = {"usmt__rounds": 0, "train__steps": 8}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fr-en")
    write_sample(folder, "fr", "en", [])
    for path in folder.iterdir():
        lines = list(read_lines(path))
        write_lines(path, lines[: SIZES[path.stem]] + ["A dog sees “three” men."] * 3 * (path.name == "mono.en"))
    return folder


@pytest.fixture(scope="module", autouse=True)
def one_length():
    """Each would be compiled on its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lrmt_jax.data.rows.MOST_LENGTHS", 1)
        yield


@pytest.fixture(scope="module")
def whole(folder, tmp_path_factory):
    run = tmp_path_factory.mktemp("nict")
    lrmt_jax.run(config("nict", folder, **QUICK), run)
    return run


def text(run, name):
    return list(read_lines(run / name))


def test_ten_rows_say_what_parallel_text_they_had(whole):
    table = results(whole)["systems"]
    assert [row["number"] for row in table] == list(range(1, 11))
    assert table[1]["supervision"] == "30 dev pairs for tuning"
    assert table[4]["supervision"] == "30 dev pairs for tuning; 30 dev pairs for choosing the weights"
    assert ["60 other dev pairs for fine-tuning" in row["supervision"] for row in table] == [False] * 7 + [True] * 3
    assert [row["number"] for row in table if "reranking" in row["supervision"]] == [7, 10]
    assert table[-1]["test"]["bleu"] == pytest.approx(results(whole)["test"]["bleu"])


def test_no_model_trains_on_a_pair_that_is_scored(folder, whole):
    dev, test = text(folder, "dev.en"), text(folder, "test.en")
    for row in results(whole)["systems"]:
        assert text(whole / row["runs"][0], "text/dev.target") == dev[:30]
    trained = {path.parts[-3]: set(read_lines(path)) for path in whole.glob("systems/*/text/train.target")}
    assert trained.pop("student-1-fine-tuned") == trained.pop("student-2-fine-tuned") == set(dev[30:])
    assert trained["student-1"] <= set(text(folder, "mono.en")) and set().union(*trained.values()).isdisjoint(
        dev + test
    )


def test_the_folder_and_each_row_translate_as_they_were_scored(lrmt, folder, whole, tmp_path):  # noqa: F811
    shutil.copytree(whole / "model", tmp_path / "bare" / "model")
    shutil.copy(whole / "run.json", tmp_path / "bare")
    assert lrmt("translate", "bare", "--input", folder / "test.fr")[1].splitlines() == text(whole, "test.hyp")
    shutil.copytree(whole, tmp_path / "moved")
    for number in (1, 2, 6, 7):
        out = lrmt("translate", "moved", "--system", number, "--input", folder / "test.fr")[1]
        assert out.splitlines() == text(whole, f"systems/row-{number}/test.hyp")
    scored = json.loads(lrmt("evaluate", "moved", "--json")[1])
    assert scored == [row["test"] for row in results(whole)["systems"]]
    assert Translator.load(whole, system=2, source="en").description == ("en", "fr")
    assert "has the rows 1, 2, 3" in lrmt("translate", "moved", "--system", 11)[2]
    assert "only from fr to en" in lrmt("translate", "moved", "--source", "en")[2]
    assert "combines several systems" in lrmt("convert", "moved", "--to", "ctranslate2", "--output", "out")[2]


def test_a_saved_reranker_and_two_way_network_still_translate():
    for name, way in (("reranked", {}), ("two-way", {"source": "en"})):
        run = SAVED / f"format-1-{name}"
        translator = Translator.load(run, precision="float32", **way)
        assert translator.translate(text(run, "test.source")) == text(run, "test.hyp")


def test_a_saved_blend_still_translates(tmp_path):
    run = shutil.copytree(SAVED / "format-1-reranked", tmp_path / "run")
    shutil.copyfile(run / "blended.json", run / "model" / "combination.json")
    assert Translator.load(run, precision="float32").translate(text(run, "test.source")) == text(run, "blended.hyp")


def test_merged_lists_and_their_features(folder, whole):
    reranker, lines = Translator.load(whole).reranker, text(folder, "test.fr")[:4]
    phrases = [len(row) for row in reranker.words.system.nbest(lines, 5)]
    assert [tuple(map(len, own)) for own in reranker.lists(lines)] == [((2 + 1) * 2, size) for size in phrases]
    (texts, features), blank, long = reranker.candidates([lines[0], " ", " ".join(lines * 5)])
    assert len(set(texts)) == len(texts) and blank.texts == [""] and len(long.texts) == 1
    for member, column in zip(reranker.members, features.T, strict=False):
        ((total, tokens),) = member.score([(lines[0], texts[-1])])
        assert column[-1] == pytest.approx(total / tokens, abs=0.01)
    np.testing.assert_allclose(features[-1:, 2:], reranker.words(lines[0], texts[-1:]), 1e-5)
    copied, other = reranker.words("Zork", ["Zork", "Zark"])[:, -4:]
    assert (copied == 0).all() and (other < -10).all()


def test_quotes_follow_the_targets_text(whole):
    assert Translator.load(whole, system=9).quotes == ("“", "”")


@pytest.mark.slow
def test_a_kill_in_every_stage_changes_nothing(folder, whole, tmp_path, monkeypatch):
    real, killed = files.replacing, set()

    def dying(path):
        """At the last write of each stage of the chain, and of each stage within those."""
        if path.name in ("done.json", "results.json", "weights.npz") and path not in killed:
            killed.add(path)
            raise Killed
        return real(path)

    monkeypatch.setattr(files, "replacing", dying)
    monkeypatch.setattr("lrmt_jax.storage.saved_model.replacing", dying)
    while not (tmp_path / "results.json").exists():
        try:
            lrmt_jax.run(config("nict", folder, **QUICK), tmp_path)
        except Killed:
            assert len(killed) < 200
    assert {path.name for path in (whole / "systems").iterdir()} <= {part for path in killed for part in path.parts}
    assert results(tmp_path) == results(whole)
    before = contents(tmp_path)
    assert lrmt_jax.run(config("nict", folder, **QUICK), tmp_path) == results(whole) and contents(tmp_path) == before


def test_a_larger_budget_continues_the_students_and_what_follows_them(folder, whole, tmp_path):
    run = shutil.copytree(whole, tmp_path / "run")
    before = {path.name: contents(path) for path in (run / "systems").iterdir()}
    lrmt_jax.run(config("nict", folder, **QUICK | {"train__steps": 10}), run)
    kept = {name for name, own in before.items() if own == contents(run / "systems" / name)}
    assert kept == {"usmt", "unmt", "row-1", "row-2"} and chain.version(run / "systems/student-2")[0]["step"] == 10


def test_the_papers_chain_has_the_papers_teachers(folder, tmp_path, monkeypatch):
    def pipeline(run):
        return {name: request(chain.Chain(run, {}, {}).config(name)) for name in ("usmt", "unmt")}

    monkeypatch.setattr("lrmt_jax.pipelines.nict.pipeline", pipeline)
    for changes in lrmt_jax.run(config("nict:paper", folder), tmp_path).values():
        assert changes.keys() == {"name", "data.dir", "data.source", "data.target"}


def test_a_budget_is_shared_among_the_stages(folder, tmp_path, monkeypatch):
    now, budgets = [0.0], {}

    def launch(config, folder, until):
        budgets[folder.name], now[0] = config.minutes, now[0] + 60 * config.minutes
        folder.mkdir()

    def pipeline(run):
        monkeypatch.setattr(run.journal, "seconds", lambda: now[0])
        own = chain.Chain(chain.dataclasses.replace(run, launch=launch), {}, {"a": 1, "b": 2, "c": 3, "rest": 2})
        for name in "ac":
            own.launch(name, own.config("usmt"))

    monkeypatch.setattr("lrmt_jax.pipelines.nict.pipeline", pipeline)
    lrmt_jax.run(config("nict", folder, minutes=80), tmp_path)
    assert budgets == pytest.approx({"a": 10, "c": 42})


def test_any_runs_teach_in_a_chosen_proportion(folder, whole, tmp_path):
    origin = shutil.copytree(whole / "systems", tmp_path.with_name("origin"))
    taught = f"{origin}/row-2,{origin}/student-1-fine-tuned"
    lrmt_jax.run(config("pseudo", folder, **QUICK, teachers=taught, pseudo__pairs="3000,1000"), tmp_path, "teachers")
    shutil.rmtree(origin)
    done = lrmt_jax.run(config("pseudo", folder, **QUICK, teachers=taught, pseudo__pairs="3000,1000"), tmp_path)
    real = [len(set(text(tmp_path, f"text/corpus/mono.{language}"))) for language in ("en", "fr")]
    backward, forward = done["synthetic_pairs"].values()
    assert backward >= real[0] and forward == round(backward / 3)
    targets, sources = (text(tmp_path, f"synthetic/teacher-1+teacher-2+to+en/train.{x}") for x in ("en", "fr"))
    assert set(targets[:backward]) <= set(text(folder, "mono.en")) and set(sources[backward:]) <= set(
        text(folder, "mono.fr")
    )
    # The second teacher has trained on the rest of the dev set.
    assert text(tmp_path, "text/dev.target") == text(folder, "dev.en")[:30] and "fine-tuning" in done["supervision"]
    assert Translator.load(tmp_path).translate(text(folder, "test.fr")) == text(tmp_path, "test.hyp")


def test_a_student_becomes_the_teacher(folder, whole, tmp_path):
    settings = QUICK | {"teachers": whole / "systems" / "usmt", "pseudo__rounds": 1}
    settings["decode__length_ratio"] = 0.1  # Or all that so weak a teacher writes may be dropped as too long.
    done = lrmt_jax.run(config("pseudo", only(folder, "mono.*", tmp_path / "mono"), **settings), tmp_path / "run")
    systems = tmp_path / "run" / "systems"
    for teacher, student, side in (("round-1", "round-1-reverse", "source"), ("round-1-reverse", "student", "source")):
        real = text(systems / student, "text/train.target")
        assert Translator.load(systems / teacher).translate(real, 1) == text(systems / student, f"text/train.{side}")
    assert done["dev"] is done["test"] is None


@pytest.mark.slow
def test_table_6_has_both_directions(folder, tmp_path, monkeypatch):
    table = lrmt_jax.run(config("nict_distant", folder, **QUICK), tmp_path)["systems"]
    assert [("lexicon" in row["supervision"], "100 training" in row["supervision"]) for row in table] == [
        *[(False, False), (True, False), (True, False), (False, True)]
    ]
    outputs = Translator.load(tmp_path, system=3, source="en").translate(text(folder, "test.en"))
    assert outputs == text(tmp_path, "systems/student-reverse/test.hyp")
    assert table[1]["supervision"] == "60 dev pairs for a lexicon; 30 dev pairs for tuning"
    assert table[2]["reverse"]["test"] == results(tmp_path / "systems" / "student-reverse")["test"]
    assert Translator.load(tmp_path, target="fr").description.source == "en"


@pytest.mark.parametrize(
    ("name", "kept", "settings", "message"),
    [
        ("nict", "[dt]e*", {}, "needs mono.fr and mono.en"),
        ("nict", "*", {"teachers": "usmt,unmt"}, "must be unmt and then usmt"),
        ("nict", "*", {"reranking__beams": "5,wide"}, "must be whole numbers"),
        ("nict", "*", {"model__width": 30}, "a multiple of model.heads"),
        ("nict", "*", {"train__metric": "loss"}, "bleu or chrf"),
        ("pseudo", "*", {"pseudo__pairs": "5"}, "for each of the 2 teachers"),
        ("pseudo", "*", {"teachers": "nowhere"}, "is not a run folder"),
        ("nict_distant", "mono.*", {}, "needs a dev set or --config.data.lexicon"),
        ("smt", "*", {"teachers": "usmt"}, "is for unmt, pseudo and nict"),
    ],
)
def test_mistakes_show_before_any_training(folder, tmp_path, name, kept, settings, message):
    with pytest.raises(UserError, match=message):
        lrmt_jax.run(config(name, only(folder, kept, tmp_path / "corpus"), **settings), tmp_path / "run")
    assert not (tmp_path / "run" / "config.json").exists()

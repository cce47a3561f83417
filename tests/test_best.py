import shutil

import pytest
from test_cli import lrmt  # noqa: F401
from test_runs import Killed, contents, kill_at
from test_smt_runs import config, only, results

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.pipelines import best, chain, recipe, sizing, supervised
from lrmt_jax.pipelines.likeness import likeness, shared_words
from lrmt_jax.pipelines.recipe import Text
from lrmt_jax.storage.files import read_json

SIZES = {"train": 150, "dev": 50, "test": 10, "mono": 400}
WHOLE = {"data__helper": "de", "train__steps": 8, "best__networks": 2, "best__ablations": True}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_sample(folder := tmp_path_factory.mktemp("fr-en"), "fr", "en", ["de"])
    for path in folder.rglob("*.*"):
        write_lines(path, list(read_lines(path))[: SIZES[path.stem]])
    write_lines(folder / "words.tsv", ["ornithorynque\tplatypus"])
    return folder


@pytest.fixture(scope="module")
def whole(folder, tmp_path_factory):
    lrmt_jax.run(
        config("best", folder, **WHOLE, data__lexicon=folder / "words.tsv"), run := tmp_path_factory.mktemp("best")
    )
    return run


def test_every_ingredient_is_used_and_weighed(folder, whole):
    done = results(whole)
    rows = {row["name"][3:]: row for row in done["systems"]}
    names = ["the helper pairs", "the back-translations", "word vectors"]
    assert list(rows) == ["Phrase-based", *(f"Network without {x}" for x in names), "Network", "Ensemble", "Reranked"]
    assert list(done["ingredients"]) == [*names, "ensembling", "reranking"]
    assert done["ingredients"]["ensembling"] == pytest.approx(
        rows["Ensemble"]["dev"]["bleu"] - rows["Network"]["dev"]["bleu"]
    )
    assert done["dev"]["bleu"] >= rows["Phrase-based"]["dev"]["bleu"] - best.TUNING_FLATTERY > 0
    helpers = {path.parent.name: read_json(path)["data"]["helper"] for path in whole.glob("systems/[nw]*/config.json")}
    assert (helpers["network-2"], helpers["without-helper"]) == ("de,back-translated", "back-translated")
    assert "platypus" in Translator.load(whole, system=1).translate(["ornithorynque"])[0].lower()
    assert Translator.load(whole).translate(read_lines(folder / "test.fr")) == list(read_lines(whole / "test.hyp"))
    assert "<h2>Plan</h2>" in (whole / "report.html").read_text("utf-8")


def test_nothing_trains_on_a_scored_sentence(folder, whole):
    scored = {line for part in ("dev", "test") for line in read_lines(folder / f"{part}.en")}
    trained = [path for path in whole.glob("systems/*/text/*.target") if path.stem not in ("dev", "test")]
    assert len(trained) > 10 and not any(
        scored.intersection(read_lines(path)) for path in trained if "reverse" not in path.parts[-3]
    )


def test_it_resumes_and_continues(folder, whole, tmp_path, monkeypatch):
    settings = WHOLE | {"data__lexicon": folder / "words.tsv"}
    run = shutil.copytree(whole, tmp_path / "run")
    for place in ("network-2", "row-6", "row-7"):
        shutil.rmtree(run / "systems" / place)
    (run / "results.json").unlink()
    kill_at(monkeypatch, best, "finish", 1)
    with pytest.raises(Killed):
        lrmt_jax.run(config("best", folder, **settings), run)
    assert lrmt_jax.run(config("best", folder, **settings), run) == results(whole)
    before = contents(run / "systems" / "phrase-based")
    lrmt_jax.run(config("best", folder, **settings | {"train__steps": 9}), run, "networks")
    assert chain.version(run / "systems/network-2")[0]["step"] == 9 and contents(run / "systems/phrase-based") == before


def test_a_parent_and_nothing_else(folder, whole, tmp_path):
    settings = {"init_from": whole, "train__steps": 2, "best__phrase_based": False}
    done = lrmt_jax.run(config("best", only(folder, "[dt][ers]*.*", tmp_path / "pairs"), **settings), tmp_path / "run")
    assert done["plan"][0] == "train a network, with the parent's weights" and len(done["systems"]) == 1


def test_without_pairs_it_is_unsupervised(folder, tmp_path):
    done = lrmt_jax.run(config("best", only(folder, "mono.*", tmp_path / "mono"), minutes=0.5), tmp_path / "run")
    assert done["supervision"] == "none" and Translator.load(tmp_path / "run").translate(["Le chien."]) != [""]
    with pytest.raises(UserError, match=r"has no train\.fr and train\.en"):
        lrmt_jax.run(config("best", only(folder, "dev.*", tmp_path / "none")), tmp_path / "other")


@pytest.mark.parametrize("winner", ["Induced", "Phrase-based"])
def test_few_pairs_of_two_domains(folder, tmp_path, monkeypatch, winner):
    corpus = only(folder, "[dmt][eors]*.*", tmp_path / "corpus")
    for language in ("fr", "en"):
        other = (f"{language}{i % 7} {language}{i % 11} {language}{i % 13} {language}x" for i in range(300))
        write_lines(corpus / f"train.{language}", [*other, *read_lines(folder / f"train.{language}")])
    monkeypatch.setattr(recipe, "FEWEST_INDUCING", 1000)
    monkeypatch.setattr(best, "TUNING_FLATTERY", 1000 if winner == "Induced" else -1000)
    settings = config("best", corpus, train__steps=8)
    done = lrmt_jax.run(settings, run := tmp_path / "run")
    rows = {row["name"][3:]: row for row in done["systems"]}
    assert list(rows) == ["Phrase-based", "Induced", "Network", "Adapted", "Reranked"]
    assert "dev" not in rows["Induced"]["supervision"]
    chosen = set(read_lines(run / "systems/network-1-fine-tuned/text/train.target"))
    signs = [
        chosen <= set(read_lines(folder / "train.en")),
        "choosing pairs" in rows["Reranked"]["supervision"],
        (run / "systems/phrase-based-reverse").exists(),
    ]
    assert len(chosen) > 100 and signs == [winner != "Induced"] * 3
    assert Translator.load(run).translate(read_lines(folder / "test.fr")) == list(read_lines(run / "test.hyp"))
    (run / "results.json").unlink()
    assert lrmt_jax.run(settings, run) == done


def test_text_of_one_kind_is_alike(folder):
    lines, dev = (list(read_lines(folder / f"{part}.en")) for part in ("mono", "dev"))
    assert (likeness(lines, dev, "en") > 0).mean() > recipe.MOST_ALIKE
    assert (likeness(lines[:30], dev, "en") > 0).mean() > recipe.MOST_ALIKE
    assert shared_words(["我们今天去学校"], ["我哋今日去学校"]) == 1
    assert shared_words(["Anna lives near 2024 trees"], ["Anna lives in 2024"]) == pytest.approx(1 / 3)


@pytest.fixture
def choose(monkeypatch):
    monkeypatch.setattr(sizing, "cpu_speed", lambda _: 1.0)

    def choose(minutes, pairs, further=0, width=None, **others):
        own = lrmt_jax.load_config("best")
        own.minutes, own.model.width = minutes, width
        texts = {"pairs": Text(pairs, 14 * pairs), "helpers": Text(0, 0), "targets": Text(further, 14 * further)}
        usual = {"monolingual": 0, "dev_pairs": 500, "alike": 0.9, "shared_words": {}}
        return recipe.choose(own, recipe.Data(**texts, **usual | others))

    return choose


def test_short_time_goes_to_the_pairs_and_to_related_helpers(choose):
    short, long = (choose(minutes, 50_000, 10**5, shared_words={"sk": 0.3, "fr": 0.01}) for minutes in (20, 2000))
    assert short.own_share > 0.5 > long.own_share and (short.left_out, long.left_out) == (["fr"], [])
    assert not choose(20, 50_000, shared_words={"fr": 0.01}).left_out
    assert [choose(20, 1000, alike=alike).adapted for alike in (0.0, 0.3, 0.9)] == [100, 300, 0]
    assert [choose(10, pairs, 10**5, monolingual=1e6).induced for pairs in (300, 30_000)] == [True, False]


def test_the_recipe_follows_the_data_and_the_time(choose):
    plans = [choose(minutes, 5000, 10**6) for minutes in (2, 10, 60, 600)]
    for key in ("networks", "back_translated", "size_limit"):
        values = [getattr(plan, key) for plan in plans]
        assert values == sorted(values) and values[0] < values[-1]
    assert choose(10, 5000).networks > choose(10, 5000, width=512).networks == 1
    assert choose(10, 5000).reranked and not choose(10, 5000).back_translated
    assert not choose(10, 10**6, 10**6).phrase_based and choose(10, 10**6).networks == 1


def test_helpers_give_way_to_the_least_share_of_the_pairs():
    sharing = lrmt_jax.load_config("best").sharing
    for sharing.own_share, expected in ((0.0, [1, 2, 4]), (0.1, [1, 2, 4]), (0.25, [1, 1, 2])):
        assert supervised._shares([100, 400, 1600], sharing) == pytest.approx(expected)

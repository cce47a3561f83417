"""SE's vectors, and the table of several systems."""

import json
import shutil

import numpy as np
import pytest

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.cli import main
from lrmt_jax.data.text import read_lines
from lrmt_jax.data.vocabulary import load_vocabulary
from lrmt_jax.models.sharing import is_shared
from lrmt_jax.pipelines import supervised

TABLE = {"table__systems": "baseline,sd", "table__seeds": 2, "train__steps": 4}


@pytest.fixture
def first_parts(monkeypatch, tmp_path):
    """Runs a config up to training, and returns the parameters that it would start from."""

    def start(config, name="run"):
        seen = []
        monkeypatch.setattr(supervised, "train", lambda *args: seen.append(args[3]))
        lrmt_jax.run(config, tmp_path / name, "train")
        return seen[0]

    return start


def nearest_helper_word(run, parts, word):
    own, helper = (load_vocabulary(run / "encode" / f"{task}-source") for task in ("train", "helper-0"))
    row = parts["train"]["source_embedding/table"][own.pieces.index(word)]
    return helper.pieces[np.argmax(parts["helper-0"]["source_embedding/table"] @ row)]


@pytest.mark.parametrize("architecture", ["lstm", "transformer"])
def test_se_puts_translations_side_by_side(tiny, first_parts, tmp_path, architecture):
    settings = {"model__architecture": architecture, "vocabulary__kind": "words"}
    parts = first_parts(tiny("se:tiny", **settings))
    assert {path.rsplit("/", path.count("/") - 1)[0] for path in parts["train"]} == {
        "source_embedding/table",
        "encoder/layer_0",
    }
    assert any(path.startswith("encoder/gate/") for path in parts["shared"])
    assert nearest_helper_word(tmp_path / "run", parts, "chó") == "chien"
    unmapped = first_parts(tiny("se_unmapped:tiny", **settings), "unmapped")
    assert nearest_helper_word(tmp_path / "unmapped", unmapped, "chó") != "chien"


def test_se_maps_the_targets_of_helpers_that_share_the_source(tiny, first_parts, tmp_path):
    parts = first_parts(tiny("se:tiny", data__source="en", data__target="vi"))
    assert set(parts["train"]) == {"target_embedding/table", "output/bias"}
    for task in ("train", "helper-0"):
        assert (parts[task]["target_embedding/table"] @ parts["shared"]["source_embedding/table"].T).max() > 0.9


def test_the_papers_se_maps_into_the_helpers_space(tiny, first_parts, tmp_path):
    parts = first_parts(tiny("se:paper", model__width=8, model__encoder_width=8, model__embedding_width=64))
    assert nearest_helper_word(tmp_path / "run", parts, "chó") == "chien"
    assert np.abs(parts["shared"]["target_embedding/table"]).max() <= 0.1  # It stays random.


def test_monolingual_text_and_the_lexicon_are_data_of_the_run(tiny, corpus, first_parts, tmp_path):
    folder = shutil.copytree(corpus, tmp_path / "corpus")
    (folder / "mono.en").write_bytes((corpus / "mono.en").read_bytes() + (corpus / "test.en").read_bytes().upper())
    (folder / "words.tsv").write_text("chó\tcat\n" * 500, "utf-8")
    config = tiny("se:tiny", data__dir=folder, data__lexicon=folder / "words.tsv", vocabulary__kind="words")
    assert nearest_helper_word(tmp_path / "run", first_parts(config), "chó") == "chat"
    counts = json.loads((tmp_path / "run" / "vectors" / "done.json").read_text())["result"]
    assert counts["en"] == {"kept": 16, "in dev or test": 16}
    (folder / "mono.vi").write_text("Khác.\n", "utf-8")
    with pytest.raises(UserError, match=r"the mono\.vi data has changed"):
        first_parts(config)


def test_the_matched_baseline_has_the_size_of_se_but_no_helper(tiny, first_parts):
    se, matched = (first_parts(tiny(name, vectors__kind="none"), name) for name in ("se", "baseline_matched"))
    assert set(matched) == {"shared", "train"}
    spec = ("*", "!*embedding/*", "!output/*", "!encoder/gate/*")
    shapes = [{k: v.shape for k, v in (p["shared"] | p["train"]).items() if is_shared(k, spec)} for p in (se, matched)]
    assert shapes[0] == shapes[1]


def test_a_table_is_ordinary_runs_and_translates_as_its_best(tiny, corpus, tmp_path, capsys):
    assert lrmt_jax.run(tiny("sharing_table:tiny", **TABLE), tmp_path, "encode") is None
    results = lrmt_jax.run(tiny("sharing_table:tiny", **TABLE), tmp_path)
    baseline, sd = results["systems"]
    assert sd["runs"] == ["systems/sd-1", "systems/sd-2"] and baseline["test"]["bleu_p"] is None
    scores = [json.loads((tmp_path / run / "results.json").read_text())["test"]["chrf"] for run in sd["runs"]]
    assert sd["test"]["chrf"] == pytest.approx(np.mean(scores)) and scores[0] != scores[1]
    assert Translator.load(tmp_path).translate(read_lines(corpus / "test.vi")) == list(
        read_lines(tmp_path / "test.hyp")
    )
    assert main(["evaluate", str(tmp_path), "--part", "dev", "--tokenized", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [baseline["dev"], sd["dev"]]
    with pytest.raises(UserError, match=r"table\.seeds was 2"):
        lrmt_jax.run(tiny("sharing_table:tiny", **TABLE | {"table__seeds": 3}), tmp_path)


def test_a_table_divides_its_minutes_and_passes_on_its_settings(tiny, tmp_path):
    config = tiny("sharing_table:tiny", **TABLE, minutes=10, model__dropout=0.35)
    lrmt_jax.run(config, tmp_path, "encode")
    saved = json.loads((tmp_path / "systems" / "sd-2" / "config.json").read_text())
    assert (saved["name"], saved["seed"], saved["minutes"], saved["model"]["dropout"]) == ("sd:tiny", 2, 2.5, 0.35)


@pytest.mark.parametrize(
    ("systems", "message"), [("sd,sd", "each once"), ("sharing_table", "itself"), ("x", "no config")]
)
def test_a_table_refuses_bad_systems(tiny, tmp_path, systems, message):
    with pytest.raises(UserError, match=message):
        lrmt_jax.run(tiny("sharing_table:tiny", table__systems=systems), tmp_path)


def test_a_tables_settings_leave_its_baseline_a_baseline(tiny, tmp_path):
    config = tiny("sharing_table:tiny", table__systems="baseline", vectors__kind="fasttext")
    config.name = "my_table:tiny"
    lrmt_jax.run(config, tmp_path, "encode")
    saved = json.loads((tmp_path / "systems" / "baseline-1" / "config.json").read_text())
    assert (saved["sharing"]["helper"], saved["vectors"]["kind"]) == ("ignored", "none")

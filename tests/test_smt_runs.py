"""Whole phrase-based runs, and the commands that use their folders."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest
from test_cli import lrmt  # noqa: F401
from test_runs import SAVED, Killed, contents, kill_at

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.pipelines import usmt
from lrmt_jax.pipelines.settings import override
from lrmt_jax.smt.moses import read_nbest
from lrmt_jax.smt.options import LM
from lrmt_jax.smt.system import System
from lrmt_jax.storage.journal import Journal

SIZES = {"train": 300, "dev": 200, "test": 30, "mono": 600}
TAUGHT = {"usmt__dev_lexicon": True, "usmt__mapping": "orthogonal", "vectors__epochs": 30, "usmt__rounds": 2}
TAUGHT |= {"usmt__contexts": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fr-en")
    write_sample(folder, "fr", "en", [])
    for path in folder.iterdir():
        leaked = [next(read_lines(folder / f"test{path.suffix}")).upper()] * (path.stem == "mono")
        write_lines(path, leaked + list(read_lines(path))[: SIZES[path.stem]])
    return folder


def config(name, folder, **settings):
    made = lrmt_jax.load_config(name if ":" in name else f"{name}:tiny")
    made.data.update(dir=str(folder), source="fr", target="en")
    for key, value in settings.items():
        override(made, key.replace("__", "."), str(value))
    return made


def only(folder, pattern, copy):
    copy.mkdir()
    for path in folder.glob(pattern):
        shutil.copy(path, copy)
    return copy


def results(run):
    return json.loads((run / "results.json").read_text())


@pytest.fixture(scope="module")
def supervised(folder, tmp_path_factory):
    run = tmp_path_factory.mktemp("smt")
    lrmt_jax.run(config("smt", folder), run)
    return run


@pytest.fixture(scope="module")
def unsupervised(folder, tmp_path_factory):
    run = tmp_path_factory.mktemp("usmt")
    lrmt_jax.run(config("usmt", folder, **TAUGHT), run)
    return run


def test_results_say_what_parallel_text_they_had(supervised, unsupervised):
    assert results(supervised)["supervision"] == "300 training pairs; 30 dev pairs for tuning"
    assert results(unsupervised)["supervision"] == "200 dev pairs for a lexicon; 30 dev pairs for tuning"
    assert results(supervised)["test"]["bleu"] > 60


def test_refinement_improves_on_the_induced_table(unsupervised):
    first, _, last = results(unsupervised)["rounds"]
    assert last["dev"] == results(unsupervised)["dev"] and last["dev"]["bleu"] > first["dev"]["bleu"] + 3
    assert [line["dev"]["bleu"] for line in Journal(unsupervised, 0).lines()][::2] == [
        row["dev"]["bleu"] for row in (first, last)
    ]


def test_no_test_sentence_stays_in_monolingual_text(folder, supervised, unsupervised):
    for run in (supervised, unsupervised):
        assert list(read_lines(run / "text" / "mono.target")) == list(read_lines(folder / "mono.en"))[1:]


@pytest.mark.parametrize("kind", ["supervised", "unsupervised"])
def test_a_moved_model_translates_as_it_did_its_test_set(lrmt, request, kind, folder, tmp_path):  # noqa: F811
    run, moved = request.getfixturevalue(kind), tmp_path / "moved"
    shutil.copytree(run, moved, ignore=shutil.ignore_patterns("train", "encode"))
    assert lrmt("translate", moved, "--input", folder / "test.fr")[1] == (run / "test.hyp").read_text("utf-8")
    scored = lrmt("evaluate", moved, "--json", "--input", folder / "test.fr", "--reference", folder / "test.en")[1]
    assert json.loads(scored)[0]["supervision"] == results(run)["supervision"]
    assert json.loads(scored)[0]["bleu"] == pytest.approx(results(run)["test"]["bleu"])


def test_a_model_of_format_1_still_translates():
    run = SAVED / "format-1-smt"
    assert Translator.load(run).translate(read_lines(run / "test.source")) == list(read_lines(run / "test.hyp"))


def test_translating_needs_no_jax(supervised, folder):
    script = "import sys, lrmt_jax.cli as cli; sys.exit(cli.main() or 'jax' in sys.modules)"
    command = [sys.executable, "-c", script, "translate", supervised]
    windows = b"\xef\xbb\xbf" + (folder / "test.fr").read_bytes().replace(b"\n", b"\r\n").rstrip()
    assert subprocess.check_output(command, input=windows) == (supervised / "test.hyp").read_bytes()


def test_the_papers_recipe_runs(folder, tmp_path):
    small = {"usmt__width": 16, "usmt__rounds": 1, "usmt__sentences": 100, "tuning__iterations": 0, "smt__lines": 200}
    first, last = lrmt_jax.run(config("usmt:paper", folder, **small), tmp_path)["rounds"]
    assert last["supervision"] == "none" and last["test"] != first["test"]


def test_an_unsupervised_run_translates_both_ways(unsupervised, folder):
    backward = Translator.load(unsupervised, target="fr")
    french = set(" ".join(read_lines(folder / "mono.fr")).split())
    words = " ".join(backward.translate(read_lines(folder / "test.en"))).split()
    assert backward.description == ("en", "fr") and sum(word in french for word in words) > 0.8 * len(words)


def test_resuming_equals_an_undisturbed_run(folder, unsupervised, tmp_path, monkeypatch):
    kill_at(monkeypatch, System, "save", 4)  # in round 1, between its two directions
    with pytest.raises(Killed):
        lrmt_jax.run(config("usmt", folder, **TAUGHT), tmp_path)
    assert lrmt_jax.run(config("usmt", folder, **TAUGHT), tmp_path) == results(unsupervised)
    assert sorted(contents(tmp_path / "model").values()) == sorted(contents(unsupervised / "model").values())
    assert [line["step"] for line in Journal(tmp_path, 0).lines()] == [0, 1, 2]


def test_a_finished_run_stays_and_a_larger_budget_buys_a_round(folder, unsupervised, tmp_path):
    run = shutil.copytree(unsupervised, tmp_path / "run")
    before = contents(run)
    assert lrmt_jax.run(config("usmt", folder, **TAUGHT), run) == results(unsupervised) and contents(run) == before
    with pytest.raises(UserError, match=r"--config\.smt\.order was 4"):
        lrmt_jax.run(config("usmt", folder, **TAUGHT, smt__order=3), run)
    *kept, added = lrmt_jax.run(config("usmt", folder, **TAUGHT, minutes=100), run)["rounds"]
    assert kept == results(unsupervised)["rounds"] and added["round"] == 3


def test_rounds_are_planned_to_fit_the_budget():
    settings = lrmt_jax.load_config("usmt")
    last = {"sentences": 1000, "making_seconds": 2.0, "other_seconds": 10.0}
    assert [usmt.plan_round(settings, number, 80_000, last, 0) for number in (1, 4)] == [10_000, 80_000]
    settings.minutes, now = 3.0, 40.0
    for number in range(1, 5):
        now += usmt.plan_round(settings, number, 80_000, last, now) * 0.002 + 10
    assert now + 10 == pytest.approx(180, abs=0.1)
    assert usmt.plan_round(settings, 5, 80_000, last | {"sentences": 30_000}, now) == 30_000


def test_monolingual_text_and_a_word_list_are_enough(folder, unsupervised, tmp_path):
    mono, lexicon = only(folder, "mono.*", tmp_path / "mono"), unsupervised / "map" / "lexicon.tsv"
    done = lrmt_jax.run(config("usmt", mono, usmt__mapping="orthogonal", data__lexicon=lexicon), tmp_path / "run")
    entries = len(list(read_lines(lexicon))) - 1
    assert (done["dev"], done["test"]) == (None, None)
    assert done["supervision"] == f"{entries} lexicon entries for the mapping"
    tuned, seen = (set(read_lines(tmp_path / "run" / "encode" / f"target.{kind}")) for kind in ("tuning", "tokens"))
    assert len(tuned) == 30 and not tuned & seen
    assert all(Translator.load(tmp_path / "run").translate(read_lines(folder / "test.fr")))


def test_counts_of_contexts_need_no_word_list(folder, tmp_path):
    done = lrmt_jax.run(config("usmt", folder, tuning__text="mono"), tmp_path)
    assert done["supervision"] == "none" and done["test"]["bleu"] > 8
    tuned = json.loads((tmp_path / "train" / "round-1" / "weights.json").read_text())[0]
    assert Translator.load(tmp_path).weights[LM] == pytest.approx(2 * tuned[LM])


def test_a_system_that_copies_does_not_report_success(lrmt, folder, tmp_path):  # noqa: F811
    same = only(folder, "mono.en", tmp_path / "same")
    shutil.copy(same / "mono.en", same / "mono.xx")
    flags = {"data.dir": same, "data.source": "xx", "data.target": "en", "usmt.rounds": 0, "usmt.mapping": "orthogonal"}
    flags |= {"vectors.epochs": 30, "tuning.iterations": 0}
    status, out, err = lrmt("train", "--config=usmt:tiny", *(f"--config.{k}={v}" for k, v in flags.items()))
    assert status == 1 and "the system copies" in err and "Parallel text used: none" in out


@pytest.mark.parametrize(
    ("name", "files", "settings", "message"),
    [
        ("usmt", "*.en", {}, "has no translation"),
        ("usmt", "[dt]e*", {}, "needs mono.fr and mono.en"),
        ("usmt", "mono.*", {"usmt__dev_lexicon": True}, "needs a dev set"),
        ("usmt", "*", {"usmt__mapping": "best"}, "must be one of"),
        ("usmt", "*", {"data__max_length": 1}, "under 10 usable lines"),
        ("smt", "mono.*", {}, "has no train.fr"),
        ("smt", "*", {"tuning__text": "mono"}, "is for usmt"),
    ],
)
def test_unsuitable_data_and_settings(folder, tmp_path, name, files, settings, message):
    with pytest.raises(UserError, match=message):
        lrmt_jax.run(config(name, only(folder, files, tmp_path / "corpus"), **settings), tmp_path / "run")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("score {run} {folder}/test.fr {folder}/test.en", "can't score"),
        ("translate {run} {run}", "an ensemble needs a neural model"),
        ("translate {run} --source en", "only from fr to en"),
        ("convert {run} --to moses --source en --output out", "only from fr to en"),
        ("translate {run} --input {folder}/test.fr --beam 0", "beam must be from 1"),
        ("convert {run} --to ctranslate2 --output out", "ctranslate2 needs a neural model"),
        ("convert {folder} --to moses --output out", "no phrase-based system"),
        ("convert {folder}/test.fr --from moses --output out", "is not a moses.ini"),
        ("train --config sd:tiny --config.init_from={run}", "init_from needs a neural model"),
    ],
)
def test_commands_that_cannot_use_it(lrmt, supervised, folder, tmp_path, args, message):  # noqa: F811
    status, out, err = lrmt(*(arg.format(run=supervised, folder=folder) for arg in args.split()))
    assert (status, out) == (1, "") and message in err and err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_to_moses_and_back(lrmt, supervised, folder, tmp_path):  # noqa: F811
    assert lrmt("convert", supervised, "--to", "moses", "--output", "moses")[0] == 0
    assert lrmt("convert", "moses", "--from", "moses", "--output", "back")[0] == 0
    for path in (tmp_path / "moses").glob("*.json"):
        path.unlink()
    assert "--source and --target" in lrmt("convert", "moses", "--from", "moses", "--output", "bare")[2]
    assert lrmt("convert", "moses/moses.ini", "--from=moses", "--output=bare", "--source=fr", "--target=en")[0] == 0
    assert lrmt("translate", "back", "--input", folder / "test.fr")[1] == (supervised / "test.hyp").read_text("utf-8")
    plain = replace(Translator.load(supervised), stand_ins=False).translate(read_lines(folder / "test.fr"))
    assert lrmt("translate", "bare", "--input", folder / "test.fr")[1].splitlines() == plain
    lrmt("translate", "back", "--input", folder / "test.fr", "--nbest", 3, "--moses", "--output", "nbest")
    sizes = Counter(entry.sentence for entry in read_nbest(tmp_path / "nbest"))
    assert list(sizes) == list(range(30)) and max(sizes.values()) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("OpSequenceModel path=osm", "line 4: OpSequenceModel is not supported"),
        ("KENLM path=other", "line 4: KENLM is not supported here"),
        ("LexicalReordering path=r type=hier-mslr-bidirectional-fe-allff", "line 4: the only type"),
        ("[weight]\nLM0= 0,5", "line 5: “0,5” is not a number"),
        ("[weight]\nTranslationModel0= 1 1", "line 5: expected 4"),
        ("[weight]\nLM1= 1", "line 5: LM1 is not one"),
    ],
)
def test_bad_moses_ini(lrmt, tmp_path, line, message):  # noqa: F811
    (tmp_path / "moses.ini").write_text(f"[feature]\nPhraseDictionaryMemory path=table\nKENLM path=lm\n{line}\n")
    assert message in lrmt("convert", ".", "--from", "moses", "--output", "run")[2]

import errno
import gzip
import json
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest

from lrmt_jax.cli import main


@pytest.fixture
def lrmt(capfd, tmp_path, monkeypatch):
    """Runs a command in an empty folder. Returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    return lambda *args: (main([str(arg) for arg in args]), *capfd.readouterr())


def test_the_sample_needs_no_flags(lrmt, tmp_path):
    status, out, err = lrmt("train", "--config", "transformer:tiny", "--config.seed", "3")
    assert status == 0 and "tokens/s" in err and "→" in err
    assert "test (synthetic sample): BLEU" in out and "lrmt translate runs/transformer-tiny-vi-en" in out
    assert "is finished" in lrmt("train", "--config", "transformer:tiny", "--config.seed=3")[2]


def test_a_moved_run_translates_a_pipe_as_it_did_its_test_set(trained, corpus, tmp_path):
    moved = shutil.copytree(trained, tmp_path / "moved")
    windows = b"\xef\xbb\xbf" + (corpus / "test.vi").read_bytes().replace(b"\n", b"\r\n").rstrip()
    command = [sys.executable, "-c", "import sys, lrmt_jax.cli as cli; sys.exit(cli.main())", "translate", moved]
    assert subprocess.check_output(command, input=windows) == (trained / "test.hyp").read_bytes()


def test_output_may_be_the_input_and_survives_a_failure(lrmt, trained, corpus, tmp_path):
    path = tmp_path / "text.gz"
    path.write_bytes(gzip.compress((corpus / "test.vi").read_bytes()))
    assert lrmt("translate", trained, "--input", path, "--output", path)[0] == 0
    (tmp_path / "bad").write_bytes(b"ok\n\xff\n")
    status, _, err = lrmt("translate", trained, "--input", "bad", "--output", path)
    assert status == 1 and "bad, line 2" in err and "--encoding" in err
    assert gzip.decompress(path.read_bytes()) == (trained / "test.hyp").read_bytes()


def test_nbest_scores_are_those_of_forced_scoring(lrmt, trained, corpus):
    out = lrmt("translate", trained, "--input", corpus / "test.vi", "--nbest", 2)[1]
    rows = [line.split("\t") for line in out.splitlines()]
    assert [int(row[0]) for row in rows] == [i // 2 for i in range(32)]
    scores = lrmt("score", trained, corpus / "test.vi", trained / "test.hyp", "--per-token")[1].split()
    # Search may spell a word in other pieces than the vocabulary would.
    assert sum(float(a) == pytest.approx(float(b[1]), abs=0.02) for a, b in zip(scores, rows[::2], strict=True)) >= 12


def test_evaluate_agrees_with_the_results(lrmt, trained, corpus):
    bleu = json.loads((trained / "results.json").read_text())["test"]["bleu"]
    run, perfect = json.loads(lrmt("evaluate", trained, corpus / "test.en", "--json")[1])
    assert (run["bleu"], perfect["bleu"]) == pytest.approx((bleu, 100)) and perfect["bleu_p"] < 0.05
    table = lrmt("evaluate", trained, "--input", corpus / "test.vi", "--reference", corpus / "test.en")[1]
    assert f"{bleu:.2f} ±" in table and "tok:13a" in table


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("train --config sdd", "no config 'sdd'"),
        ("train --config sd:huge", "no variant 'huge'"),
        ("train --config sd --config.data.sorce=cs", "did you mean --config.data.source"),
        ("train --config sd --config.minutes=ten", "must be a number"),
        ("train --config sd --config.minutes=nan", "must be more than 0"),
        ("train --config sd --config.minutes", "needs a value"),
        ("train --config sd --config.model.dropout=1", "less than 1"),
        ("train --config sd --config.optimizer.name=lion", "one of muon, adam, sgd"),
        ("train --config sd --until lunch", "--until must be one of"),
        ("train --config sd --config.data.dir={corpus} --config.data.source=vi --config.data.target=en", "data.helper"),
        ("train --config baseline --config.data.dir=no --config.data.source=a --config.data.target=b", "not a folder"),
        ("translate nowhere", "not a run folder"),
        ("translate {run} --input missing", "missing"),
        ("translate {run} --source en", "only from vi to en"),
        ("translate {run} --input {corpus}/test.vi --beam 2 --nbest 3", "n-best"),
        ("score {run} {corpus}/test.vi {corpus}/train.en", "has 16 lines but"),
        ("evaluate {corpus}/test.en", "--reference"),
        ("evaluate {run} --reference {corpus}/dev.en", "not tested on the same sentences"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(lrmt, trained, corpus, tmp_path, args, message):
    status, out, err = lrmt(*(arg.format(run=trained, corpus=corpus) for arg in args.split()))
    assert (status, out) == (1, "") and message in err and err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_help_needs_no_jax():
    script = "import sys, lrmt_jax.cli; sys.exit(bool({'jax', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("fault", "command", "advice"),
    [
        (MemoryError(), "train --config sd", "--config.train.batch_tokens"),
        (RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate"), "translate run", "--beam"),
        (OSError(errno.ENOSPC, "No space left on device"), "train --config sd", "--workdir"),
        (OSError(errno.EDQUOT, "Disk quota exceeded"), "translate run", "--output"),
    ],
)
def test_running_out_names_the_setting(lrmt, monkeypatch, fault, command, advice):
    monkeypatch.setattr(f"lrmt_jax.cli.{command.split()[0]}.main", Mock(side_effect=fault))
    status, _, err = lrmt(*command.split())
    assert status == 1 and advice in err and err.count("\n") == 1

"""Real processes on loopback, run folders at a URL, and the layout of arrays."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import fsspec
import numpy as np
import pytest
from test_runs import SHORT, Killed, command, kill_at, lines, outcome

import lrmt_jax
from lrmt_jax import Translator, UserError
from lrmt_jax.cluster import transfer
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.errors import Stopped
from lrmt_jax.storage import remote
from lrmt_jax.storage.journal import Journal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bash, and Gloo on loopback")
ROOT = Path(__file__).parents[1]
EXACT = SHORT | {"precision": "float32", "optimizer__name": "adam"}


def two_processes(*arguments, **options):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    return subprocess.Popen([ROOT / "launch" / "local.sh", "2", *arguments], env=environment, text=True, **options)


def member(launcher, number):
    for child in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split():
        if Path(f"/proc/{child}").exists() and f",{number},2\0".encode() in Path(f"/proc/{child}/environ").read_bytes():
            return int(child)


def wait_for(launcher, run, step):
    while not any(line["step"] >= step for line in lines(run)):
        assert launcher.poll() is None
        time.sleep(0.01)


def assert_same_losses(run, other):
    ours, theirs = ({line["step"]: line for line in lines(folder) if line["step"] % 4 == 0} for folder in (run, other))
    assert ours.keys() == theirs.keys() and ours
    for step, line in ours.items():
        assert line["target_tokens"] == theirs[step]["target_tokens"]
        assert line["loss"] == pytest.approx(theirs[step]["loss"], rel=1e-4)


@pytest.mark.slow
def test_a_job_outlives_a_notice_and_a_death_and_equals_one_process(tiny, corpus, tmp_path):
    settings = EXACT | {"train__steps": 160, "train__log_every": 1, "train__validate_every": 160}
    settings |= {"train__checkpoint_every": 20, "optimizer__learning_rate": 3e-4, "train__shard_above": 0}
    flags = {"data.dir": corpus, "data.source": "vi", "data.target": "en", "data.helper": "fr"} | settings
    run = tmp_path / "two"
    job = two_processes(*command("transformer:tiny", run, flags), stderr=subprocess.PIPE)
    wait_for(job, run, 3)
    os.kill(member(job, 1), signal.SIGTERM)
    assert f"saved after step {lines(run)[-1]['step'] if job.wait() else None}" in job.stderr.read()
    assert job.returncode == 143

    job = two_processes(*command("transformer:tiny", run, flags))
    wait_for(job, run, lines(run)[-1]["step"] + 25)
    os.kill(member(job, 1), signal.SIGKILL)
    assert job.wait(60) and not (run / "results.json").exists()

    lrmt_jax.run(tiny("transformer:tiny", **settings), run)  # on one device, from four
    lrmt_jax.run(tiny("transformer:tiny", **settings), tmp_path / "one")
    assert_same_losses(run, tmp_path / "one")


@pytest.mark.slow
def test_unsupervised_training_in_two_processes_equals_one(tmp_path):
    write_sample(folder := tmp_path / "corpus", "fr", "en", [])
    for path in folder.iterdir():
        short = [line for line in read_lines(path) if path.stem != "mono" or 24 < len(line) < 30]
        write_lines(path, short[: 100 if path.stem == "mono" else 4])
    flags = {"data.dir": folder, "data.source": "fr", "data.target": "en", "unmt.start": "masked_lm"} | EXACT
    flags |= {"pretraining.steps": 4, "train.steps": 8, "monolingual.denoising": 1, "train.batch_tokens": 128}
    job = two_processes(*command("unmt:tiny", tmp_path / "two", flags), stdout=subprocess.PIPE)
    assert job.stdout.read().count("Translate with") == 1 and job.wait() == 0
    subprocess.run(command("unmt:tiny", tmp_path / "one", flags), check=True)
    assert_same_losses(tmp_path / "two", tmp_path / "one")
    assert_same_losses(tmp_path / "two" / "pretrain", tmp_path / "one" / "pretrain")


def test_processes_share_the_lines_to_translate(trained, corpus):
    script = "import sys, lrmt_jax.cli as cli; sys.exit(cli.main())"
    with (corpus / "test.vi").open() as lines_in:
        job = two_processes(sys.executable, "-c", script, "translate", trained, stdin=lines_in, stdout=subprocess.PIPE)
        assert job.stdout.read() == (trained / "test.hyp").read_text("utf-8") and job.wait() == 0


@pytest.mark.parametrize("record", [["os", "system", {}], ["lrmt_jax.data.text", "write_lines", {}]])
def test_only_records_are_rebuilt(record, tmp_path):
    with pytest.raises(ValueError, match="not one of this package's records"):
        transfer.rebuild({"record": record}, tmp_path)


@pytest.fixture(scope="module")
def undisturbed(tiny, tmp_path_factory):
    lrmt_jax.run(tiny(**SHORT), run := tmp_path_factory.mktemp("undisturbed"))
    return run


def test_sigterm_saves_and_changes_nothing(tiny, undisturbed, tmp_path, monkeypatch):
    write = Journal.write
    monkeypatch.setattr(Journal, "write", lambda *a, **k: [write(*a, **k), a[1] == 4 and signal.raise_signal(15)])
    with pytest.raises(Stopped, match="after step 5"):
        lrmt_jax.run(tiny(**SHORT), tmp_path)
    lrmt_jax.run(tiny(**SHORT), tmp_path)
    assert outcome(tmp_path)[::2] == outcome(undisturbed)[::2] and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return f"memory://bucket/{tmp_path.name}"


@pytest.mark.parametrize("upload", [5, 70, 100])
def test_a_run_at_a_url_resumes_on_another_machine(tiny, corpus, undisturbed, bucket, tmp_path, monkeypatch, upload):
    kill_at(monkeypatch, remote.Mirror, "_put", upload)
    with pytest.raises(Killed):
        lrmt_jax.run(tiny(**SHORT), bucket)
    shutil.rmtree(tmp_path / "cache")
    results = lrmt_jax.run(tiny(**SHORT), bucket)
    assert json.loads(fsspec.filesystem("memory").cat(f"{bucket}/results.json")) == results
    assert outcome(remote.local_copy(bucket, whole=True)) == outcome(undisturbed)
    assert Translator.load(bucket).translate(read_lines(corpus / "test.vi")) == list(
        read_lines(undisturbed / "test.hyp")
    )


def test_a_cut_upload_of_a_continued_run_is_not_taken_for_its_end(tiny, undisturbed, bucket, tmp_path, monkeypatch):
    fsspec.filesystem("memory").put(str(undisturbed), bucket, recursive=True)
    longer, put = tiny(**SHORT | {"train__steps": 14}), remote.Mirror._put
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(
            remote.Mirror,
            "_put",
            lambda *a: [put(*a), a[1] == "config.json" and kill_at(patch, remote.Mirror, "_put", 1)],
        )
        lrmt_jax.run(longer, bucket)
    shutil.rmtree(tmp_path / "cache")
    lrmt_jax.run(longer, bucket)
    assert outcome(remote.local_copy(bucket, whole=True))[2]["step"] == 14


def test_an_outage_loses_no_work(bucket, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(UserError, match="offline"),
        remote.working_copy(bucket) as folder,
    ):
        patch.setattr(remote.Mirror, "_put", Mock(side_effect=OSError("offline")))
        (folder / "run.json").write_text("hours of work")
        remote.push()
    with remote.working_copy(bucket):
        pass
    assert fsspec.filesystem("memory").cat(f"{bucket}/run.json") == b"hours of work"
    shutil.rmtree(folder)
    with remote.working_copy(bucket):
        assert (folder / "run.json").read_text() == "hours of work"


def test_a_url_keeps_other_files_and_refuses_a_second_writer(tiny, bucket):
    store = fsspec.filesystem("memory")
    store.pipe(f"{bucket}/other/thesis.txt", b"mine")
    with pytest.raises(UserError, match="holds other files"):
        lrmt_jax.run(tiny(), f"{bucket}/other")
    assert list(store.find(f"{bucket}/other")) == [f"{bucket[8:]}/other/thesis.txt"]
    with pytest.raises(UserError, match="in use by another"), remote.working_copy(f"{bucket}/run") as folder:
        store.pipe(f"{bucket}/run/lrmt-files.json", b"{}")
        (folder / "run.json").write_text("{}")


@pytest.mark.slow
def test_the_papers_steps_lower_for_eight_devices():
    script = [sys.executable, ROOT / "benchmarks" / "scaling.py"]
    for row in json.loads(subprocess.check_output(script, env=os.environ | {"JAX_PLATFORMS": "cpu"})):
        assert row["devices"] == 8 and row["lowered"]
        np.testing.assert_allclose(row["state"] * (8 if row["sharded"] else 1), row["whole_state"], rtol=0.05)

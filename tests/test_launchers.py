"""Each launcher against stand-ins that carry out the command on this machine, as the real one would elsewhere."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs bash")
LAUNCH = Path(__file__).parents[1] / "launch"
AWKWARD = ["two words", "it's", '"$HOME"', "`touch hacked`", "a;b", "", "x\ny", "{b}\\", "*", "čeština", "&"]
STAND_INS = {
    "gcloud": 'for a; do case $a in --command=*) sh -c "${a#*=} wait";; esac; done',
    "xpk": 'for a; do case $a in --command=*) bash -c "(${a#*=})";; esac; done',
    "sbatch": 'for a; do case $a in --wrap=*) sh -c "${a#*=}";; esac; done',
    "srun": 'shift 2; exec "$@"',
    "report": f"exec {sys.executable} -c 'import json, os, sys; "
    """json.dump([os.environ["LRMT_CLUSTER"], *sys.argv[1:]], open("seen.json", "w"))' "$@\"""",
}
STARTS = [["tpu.sh", "run", "pod"], ["gke.sh", "job"], ["slurm.sh", "2", "4"], ["local.sh", "1"]]


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "lrmt-venv" / "bin").mkdir(parents=True)
    (tmp_path / "lrmt-venv" / "bin" / "activate").touch()
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    settings = {"ZONE": "z", "CLUSTER": "c", "TPU_TYPE": "t", "IMAGE": "i", "RUNTIME": "r"}
    environment = os.environ | settings | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    options = {"cwd": tmp_path, "env": environment, "text": True, "capture_output": True, "timeout": 60}
    return lambda name, *arguments: subprocess.run([LAUNCH / name, *arguments], check=False, **options)


@pytest.mark.parametrize("start", STARTS, ids=lambda start: start[0])
def test_arguments_arrive_unchanged_and_a_dry_run_prints_the_same(launch, tmp_path, start):
    seen, printed = tmp_path / "seen.json", launch(start[0], "--dry-run", *start[1:], "report", *AWKWARD).stdout
    assert not seen.exists() and launch(*start, "report", *AWKWARD).returncode == 0
    cluster, *arguments = json.loads(seen.read_text())
    assert arguments == AWKWARD and (cluster == "auto" or cluster.startswith("127.0.0.1:"))
    if start[0] != "gke.sh":  # Its comment spans lines.
        seen.unlink()
        subprocess.run(["sh", "-c", printed], cwd=tmp_path, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, check=True)
        assert json.loads(seen.read_text())[1:] == AWKWARD
    assert not (tmp_path / "hacked").exists()


def test_a_pod_is_created_and_deleted_as_a_queued_resource(launch):
    for action in ("create", "delete"):
        assert (
            f"gcloud compute tpus queued-resources {action} pod " in launch("tpu.sh", "--dry-run", action, "pod").stdout
        )
    assert launch("tpu.sh", "delete", "--quiet").returncode == 2 and "Usage" in launch("tpu.sh").stderr


def test_one_failure_ends_the_job(launch):
    done = launch("local.sh", "2", "sh", "-c", "case $LRMT_CLUSTER in *,0,2) exit 7;; *) exec sleep 600;; esac")
    assert done.returncode == 7

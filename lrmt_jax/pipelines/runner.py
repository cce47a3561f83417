"""What every pipeline needs first: a checked config, its data, and a run folder that is new or may be resumed."""

import copy
import hashlib
import importlib
import logging
import os
import time
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.cluster import team
from lrmt_jax.console import showing_log
from lrmt_jax.data.folder import CorpusFiles
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import preparation, resuming, teachers
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.settings import check, flatten, load_config
from lrmt_jax.report import write_report
from lrmt_jax.storage import remote
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.run_folder import claim, first_member, neural
from lrmt_jax.storage.saved_model import SavedModel, has_model, load_model

log = logging.getLogger(__name__)
SAMPLE_MINUTES = 1.5
SAMPLE_RUNS = {"unmt": 3, "pseudo": 4, "nict": 10, "nict_distant": 6, "best": 2}  # times those minutes
PARENT = "parent run's"


def with_sample_defaults(config: ConfigDict) -> ConfigDict:
    """A copy that, if it names no corpus, has the sample's languages and a short budget."""
    config = copy.deepcopy(config)
    if preparation.uses_sample(config):
        data = config.data
        data.source = data.source or ("vi" if data.target != "vi" else "en")
        data.target = data.target or ("en" if data.source != "en" else "vi")
        data.helper = data.helper or next(x for x in ("fr", "de", "cs") if x not in (data.source, data.target))
        if not (config.minutes or config.train.steps):
            runs = SAMPLE_RUNS.get(config.pipeline, len(config.table.systems) * config.table.seeds)
            config.minutes = SAMPLE_MINUTES * max(1, runs)
    return config


def default_workdir(config: ConfigDict) -> Path:
    data = with_sample_defaults(config).data
    return Path("runs") / "-".join([config.name.replace(":", "-"), data.source, data.target]).replace("/", "_")


def _parent(config: ConfigDict, run: Path) -> SavedModel | None:
    """Once a run has weights of its own, its parent may be deleted or trained further."""
    settled = has_model(run) and (run / "config.json").exists() and read_json(run / "config.json")["init_from"]
    wanted = config.init_from and config.init_from != settled
    parent = load_model(neural(first_member(Path(config.init_from)), "--config.init_from")) if wanted else None
    return parent and parent.facing(config.data.source, config.data.target)


def _teachers(config: ConfigDict, run: Path) -> dict[str, str]:
    """Their fingerprints. Once a run has begun, those of the same names may be deleted or trained further."""
    record = read_json(run / "run.json") if (run / "run.json").exists() and (run / "config.json").exists() else {}
    names = {f"teacher {i}'s": name for i, name in enumerate(config.teachers, 1)}
    if "request" in record and read_json(run / "config.json").get("teachers") == list(config.teachers):
        return {key: record["data"][key] for key in names}
    return {key: teachers.fingerprint(name) for key, name in names.items()}


def _fingerprints(corpus: CorpusFiles, parent: SavedModel | None) -> dict[str, str]:
    parts: dict[str, Any] = {"train": corpus.train, "dev": corpus.dev, "test": corpus.test, "lexicon": corpus.lexicon}
    parts |= {f"helper-{i}": files for i, files in enumerate(corpus.helpers)}
    parts |= {f"mono.{language}": file for language, file in corpus.mono.items()}
    data = {name: files.fingerprint() for name, files in parts.items() if files}
    if parent:
        data[PARENT] = hashlib.sha256(b"".join(x.tobytes() for x in parent.params.values())).hexdigest()
    return data


def _fetch(config: ConfigDict) -> None:
    """Puts local copies in the place of the folders that are named by URL."""
    config.init_from = os.path.expanduser(config.init_from)
    if remote.is_remote(config.init_from):
        config.init_from = str(remote.local_copy(config.init_from))
    if remote.is_remote(config.data.dir):
        config.data.dir = str(remote.local_copy(config.data.dir, whole=True))
    config.teachers = tuple(str(remote.local_copy(x)) if remote.is_remote(x) else x for x in config.teachers)


@showing_log()
def run(
    config: ConfigDict | str,
    workdir: str | os.PathLike | None = None,
    until: str = "evaluate",
    *,
    started: float | None = None,
) -> dict[str, Any] | None:
    """Trains, or resumes, and returns the contents of `results.json`: None if `until` names an earlier stage.

    `started` is when the `minutes` budget began, by `time.monotonic`. In a job of several processes, all call this.
    """
    started, own = started or time.monotonic(), load_config(config) if isinstance(config, str) else config

    def work() -> dict[str, Any] | None:
        check(own)  # before a folder is named after it
        with remote.working_copy(workdir or default_workdir(own)) as folder:
            return _run(own, folder, until, started, attention=True)

    return team.lead(work)


def _launch(config: ConfigDict, folder: Path, until: str) -> dict[str, Any] | None:
    check(config)
    return _run(config, folder, until, time.monotonic(), attention=False)


def _run(config: ConfigDict, folder: Path, until: str, started: float, attention: bool) -> dict[str, Any] | None:
    # Each has `STAGES`, which end with "evaluate", and a function `pipeline` from a `Run` to its results.
    pipeline = importlib.import_module(f"lrmt_jax.pipelines.{config.pipeline}")
    if until not in pipeline.STAGES:
        raise UserError(f"--until must be one of {', '.join(pipeline.STAGES)}, not {until!r}")
    config = with_sample_defaults(config)
    _fetch(config)
    parent, request = _parent(config, folder), resuming.request(config)
    # Before the claim, so that a mistyped path leaves no folder behind.
    corpus = None if preparation.uses_sample(config) else preparation.find_data(config, config.data.dir)
    taught = _teachers(config, folder)
    with claim(folder) as record:
        journal, begun = Journal(folder, started), "request" in record
        if begun:
            saved = read_json(folder / "config.json")
            config, request = resuming.resume(folder, config, record["request"], saved), record["request"]
        corpus = corpus or preparation.sample_data(config, folder)
        data = _fingerprints(corpus, parent) | taught
        if begun:
            if config.init_from and not parent:
                data[PARENT] = record["data"][PARENT]
            resuming.check_data(folder, data, record["data"])
            continued = any(flatten(config)[key] != flatten(saved)[key] for key in resuming.BUDGETS)
            if (folder / "results.json").exists() and not continued:
                log.info(f"{folder} is finished. A larger --config.minutes or --config.train.steps would continue it.")
                if not (folder / "report.html").exists() and (folder / "dev.hyp").exists():  # Cut short at the end.
                    write_report(folder, attention)
                return read_json(folder / "results.json")
        results = pipeline.pipeline(Run(config, folder, corpus, data, parent, request, begun, until, journal, _launch))
        if (folder / "results.json").exists() and results:
            write_report(folder, attention)
        return results

"""From a config to a finished run folder, in stages that resume."""

import copy
import hashlib
import logging
import os
import time
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.console import showing_log
from lrmt_jax.data.folder import CorpusFiles
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import preparation, resuming, sizing, supervised, validation
from lrmt_jax.pipelines.settings import check, flatten, load_config
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.run_folder import claim, stage, write_record
from lrmt_jax.storage.saved_model import SavedModel, has_model, load_model

log = logging.getLogger(__name__)
STAGES = ("text", "encode", "train", "evaluate")
SAMPLE_MINUTES = 1.5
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
            config.minutes = SAMPLE_MINUTES
    return config


def default_workdir(config: ConfigDict) -> Path:
    data = with_sample_defaults(config).data
    return Path("runs") / "-".join([config.name.replace(":", "-"), data.source, data.target]).replace("/", "_")


def _parent(config: ConfigDict, run: Path) -> SavedModel | None:
    """Once a run has weights of its own, its parent may be deleted or trained further."""
    settled = has_model(run) and (run / "run.json").exists() and read_json(run / "config.json")["init_from"]
    return load_model(Path(config.init_from)) if config.init_from and config.init_from != settled else None


def _fingerprints(corpus: CorpusFiles, tasks: preparation.Tasks, parent: SavedModel | None) -> dict[str, str]:
    parts = {**tasks.files, "dev": corpus.dev, "test": corpus.test}
    data = {name: files.fingerprint() for name, files in parts.items() if files}
    if parent:
        data[PARENT] = hashlib.sha256(b"".join(x.tobytes() for x in parent.params.values())).hexdigest()
    return data


@showing_log()
def run(
    config: ConfigDict | str,
    workdir: str | os.PathLike | None = None,
    until: str = STAGES[-1],
    *,
    started: float | None = None,
) -> dict[str, Any] | None:
    """Trains, or resumes, and returns the contents of `results.json`: None if `until` names an earlier stage.

    `started` is when the `minutes` budget began, by `time.monotonic`.
    """
    started = started or time.monotonic()
    config = load_config(config) if isinstance(config, str) else config
    check(config)
    if until not in STAGES:
        raise UserError(f"--until must be one of {', '.join(STAGES)}, not {until!r}")
    folder = Path(workdir or default_workdir(config)).expanduser()
    config = with_sample_defaults(config)
    config.init_from = os.path.expanduser(config.init_from)
    parent = _parent(config, folder)
    if not preparation.uses_sample(config):
        preparation.find_data(config, folder)  # A mistyped path should leave no folder behind.
    with claim(folder) as record:
        return _run(config, parent, folder, record, until, Journal(folder, started))


def _run(
    config: ConfigDict, parent: SavedModel | None, run: Path, record: dict[str, Any], until: str, journal: Journal
) -> dict[str, Any] | None:
    asked, begun = resuming.request(config), "request" in record
    if begun:
        saved = read_json(run / "config.json")
        config = resuming.resume(run, config, record["request"], saved)
    corpus = preparation.find_data(config, run)
    tasks = preparation.Tasks.of(corpus, config.sharing)
    data = _fingerprints(corpus, tasks, parent)
    if begun:
        if config.init_from and not parent:
            data[PARENT] = record["data"][PARENT]
        resuming.check_data(run, data, record["data"])
        continued = any(flatten(config)[key] != flatten(saved)[key] for key in resuming.BUDGETS)
        if (run / "results.json").exists() and not continued:
            log.info(f"{run} is finished. A larger --config.minutes or --config.train.steps would continue it.")
            return read_json(run / "results.json")

    text, text_inputs = run / "text", [data, config.data.limit, config.seed]
    counts = stage(text, text_inputs, partial(preparation.select, config, corpus))
    journal.mark_time()
    if until == "text":
        return None

    if parent and not begun:
        sizing.inherit(config.model, parent.description.network, asked)
    sizes = {part: (text / f"{part}.target").stat().st_size for part in (*tasks.files, "dev")}
    pairs = sum(counts[task]["kept"] for task in tasks.files)
    sizing.size_to_corpus(config, pairs, sizes["train"], sum(sizes[task] for task in tasks.files), sizes["dev"])
    inputs = [text_inputs, config.vocabulary.to_dict(), config.data.max_length, config.model.tie, tasks.spec]
    encoded = stage(run / "encode", inputs, partial(preparation.encode, config, tasks, parent, text))
    networks = supervised.networks(config, tasks, encoded["languages"], run)
    params = supervised.first_params(networks, tasks.spec, config.seed, parent)

    # Up to here, a mistake can be mended in the same folder. From here on, the folder belongs to this run.
    for stale in ("results.json", "test.hyp"):
        (run / stale).unlink(missing_ok=True)
    write_json(run / "config.json", config.to_dict())
    write_record(run, request=record.get("request", asked), data=data)
    journal.mark_time()
    if until == "encode":
        return None

    supervised.train(config, tasks, networks, params, encoded["row_shapes"], run, journal)
    return None if until == "train" else validation.evaluate(run)

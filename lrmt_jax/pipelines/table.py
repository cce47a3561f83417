"""Several systems on one corpus, each an ordinary run in a subfolder, and the table that compares them."""

import logging
import shutil
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import resuming, supervised
from lrmt_jax.pipelines.comparison import compare_systems
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.settings import check, flatten, load_config, update
from lrmt_jax.storage.files import write_json

log = logging.getLogger(__name__)
STAGES = supervised.STAGES


def _configs(run: Run) -> dict[str, dict[str, ConfigDict]]:
    """Each system's configs, by subfolder."""
    config, settings = run.config, flatten(run.config)
    names = [Path(system).name.replace(".py", "").replace(":", "-") for system in config.table.systems]
    if not names or len(set(names)) < len(names):
        raise UserError("--config.table.systems must name one or more configs, each once")
    if config.init_from:
        raise UserError("--config.init_from would give every system of a table the same network")
    _, colon, variant = config.name.partition(":")
    # A table under a name of the user's own has asked for all that the installed one sets, which is not for its rows.
    own = flatten(load_config("sharing_table" + colon + variant))
    changed = {key for key in run.request if settings[key] != own[key] and key != "sharing.helper"}
    changed |= resuming.request(config).keys() & resuming.FREE
    passed = {key: settings[key] for key in changed if key.split(".")[0] not in ("name", "pipeline", "table")}
    passed |= {"minutes": config.minutes and config.minutes / len(names) / config.table.seeds}
    if config.train.steps or config.minutes:
        passed |= {"train.steps": config.train.steps}
    systems: dict[str, dict[str, ConfigDict]] = {name: {} for name in names}
    for name, system in zip(names, config.table.systems, strict=True):
        for seed in range(config.seed, config.seed + config.table.seeds):
            child = load_config(system if ":" in system else system + colon + variant)
            barred = "vectors.kind" if child.vectors.kind == "none" else ""  # A baseline stays one.
            update(child, {key: value for key, value in passed.items() if key != barred} | {"seed": seed})
            check(child)
            if child.pipeline == config.pipeline:
                raise UserError(f"--config.table.systems names {system}, which is a table itself")
            systems[name][f"systems/{name}-{seed}"] = child
    return systems


def _adopt(system: Path, folder: Path) -> None:
    """Lets the table's own folder translate, and be a parent, as that system does."""
    shutil.rmtree(folder / "model", ignore_errors=True)
    shutil.copytree(system / "model", folder / "model")
    (folder / "text").mkdir(exist_ok=True)
    for name in ("dev.hyp", "test.hyp", "text/trained.npy"):
        shutil.copyfile(system / name, folder / name)


def pipeline(run: Run) -> dict[str, Any] | None:
    systems, results = _configs(run), {}
    # One seed of every system comes first, so that an unfinished table can already be compared.
    runs = [item for by_seed in zip(*(s.items() for s in systems.values()), strict=True) for item in by_seed]
    if run.until != "text":
        if not run.begun:  # Most mistakes show here, while they can still be mended in place.
            run.launch(runs[0][1], run.folder / runs[0][0], "encode")
        run.commit()
    for number, (place, config) in enumerate(runs, 1):
        log.info(f"Run {number} of {len(runs)}: {config.name}, seed {config.seed}")
        results[place] = run.launch(config, run.folder / place, run.until) or {}
    if run.until != STAGES[-1]:
        return None

    folders = {name: [run.folder / place for place in places] for name, places in systems.items()}
    rows: list[dict[str, Any]] = [{"name": name, "runs": list(places)} for name, places in systems.items()]
    for part in ("dev", "test"):
        scored = results[runs[0][0]][part]
        scores = compare_systems(folders, part=part, tokenized=True) if scored else [None] * len(rows)
        for row, score in zip(rows, scores, strict=True):
            row[part] = score
    best = max(results, key=lambda place: (results[place]["dev"] or {}).get("bleu", 0))
    _adopt(run.folder / best, run.folder)
    table = results[best] | {"best": best, "systems": rows}
    write_json(run.folder / "results.json", table)
    return table

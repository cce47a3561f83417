"""Several systems on one corpus, each an ordinary run in a subfolder, and the table that compares them."""

import logging
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import supervised
from lrmt_jax.pipelines.children import adopt, child_config, compared
from lrmt_jax.pipelines.context import Run
from lrmt_jax.storage.files import write_json

log = logging.getLogger(__name__)
STAGES = supervised.STAGES


def _configs(run: Run) -> dict[str, dict[str, ConfigDict]]:
    """Each system's configs, by subfolder."""
    config = run.config
    names = [Path(system).name.replace(".py", "").replace(":", "-") for system in config.table.systems]
    if not names or len(set(names)) < len(names):
        raise UserError("--config.table.systems must name one or more configs, each once")
    if config.init_from:
        raise UserError("--config.init_from would give every system of a table the same network")
    minutes = config.minutes and config.minutes / len(names) / config.table.seeds
    systems: dict[str, dict[str, ConfigDict]] = {name: {} for name in names}
    for name, system in zip(names, config.table.systems, strict=True):
        for seed in range(config.seed, config.seed + config.table.seeds):
            child = child_config(run, system, "sharing_table")
            child.update(seed=seed, minutes=minutes)
            if config.train.steps or minutes:
                child.train.steps = config.train.steps
            if child.pipeline == config.pipeline:
                raise UserError(f"--config.table.systems names {system}, which is a table itself")
            systems[name][f"systems/{name}-{seed}"] = child
    return systems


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

    rows = compared(run.folder, [{"name": name, "runs": list(places)} for name, places in systems.items()], True)
    best = max(results, key=lambda place: (results[place]["dev"] or {}).get("bleu", 0))
    adopt(run.folder / best, run.folder)
    table = results[best] | {"best": best, "systems": rows}
    write_json(run.folder / "results.json", table)
    return table

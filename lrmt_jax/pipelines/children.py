"""Runs within a run: the settings that they inherit, the table that compares them, and taking one's results."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.selection import trained_by
from lrmt_jax.pipelines import resuming
from lrmt_jax.pipelines.comparison import compare_systems
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.settings import check, flatten, load_config, update
from lrmt_jax.storage.files import read_json, replacing
from lrmt_jax.storage.run_folder import copy_model, is_combination, write_record

NOT_PASSED = ("name", "pipeline", "table", "teachers")


def child_config(run: Run, system: str, installed: str) -> ConfigDict:
    """`system`, in the run's variant, with the settings in which the run differs from the `installed` config."""
    settings, (_, colon, variant) = flatten(run.config), run.config.name.partition(":")
    # A config under a name of the user's own has asked for all that the installed one sets, which is not for children.
    own = flatten(load_config(installed + colon + variant))
    changed = {key for key in run.request if settings[key] != own[key] and key != "sharing.helper"}
    changed |= resuming.request(run.config).keys() & resuming.FREE
    child = load_config(system if ":" in system else system + colon + variant)
    changed -= {"vectors.kind"} if child.vectors.kind == "none" else set()  # A baseline stays one.
    update(child, {key: settings[key] for key in changed if key.split(".")[0] not in NOT_PASSED})
    check(child)
    return child


def compared(folder: Path, rows: Sequence[dict[str, Any]], tokenized: bool = False) -> list[dict[str, Any]]:
    """Adds `dev` and `test` to rows that have a `name`, and `runs` within `folder`."""
    systems = {row["name"]: [folder / place for place in row["runs"]] for row in rows}
    first, table = read_json(folder / rows[0]["runs"][0] / "results.json"), [dict(row) for row in rows]
    for part in ("dev", "test"):
        scores = compare_systems(systems, part=part, tokenized=tokenized) if first[part] else [None] * len(rows)
        for row, score in zip(table, scores, strict=True):
            row[part] = score
    return table


def copy_system(system: Path, folder: Path) -> None:
    if not (folder / "run.json").exists():
        write_record(folder)
    if is_combination(system):
        from lrmt_jax.reranking.combination import gather

        gather(system, folder)
    else:
        copy_model(system, folder)


def adopt(system: Path, folder: Path) -> None:
    """Lets `folder` translate, and be a parent or a teacher, as that system does."""
    copy_system(system, folder)
    for name in ("dev.hyp", "test.hyp"):
        shutil.copyfile(system / name, folder / name)
    (folder / "text").mkdir(exist_ok=True)
    note_trained(folder, [system])


def note_trained(folder: Path, systems: Sequence[Path]) -> None:
    """Adds the pairs that those trained on to the ones that no child of `folder` is tested on."""
    hashes = trained_by([folder, *systems])
    with replacing(folder / "text" / "trained.npy") as file:
        np.save(file, hashes)

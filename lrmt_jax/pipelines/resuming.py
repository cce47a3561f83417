"""What may change when a command is run again on its run folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.errors import UserError
from lrmt_jax.pipelines.settings import flatten, load_config, update

# Where the data is and how it is stored may change, because its content is compared instead.
FREE = (
    *("data.dir", "data.train", "data.dev", "data.test", "data.lexicon", "data.columns", "data.encoding"),
    *("init_from", "teachers", "precision", "train.log_every", "train.checkpoint_every"),
    *("train.checkpoints", "train.shard_above"),
)
BUDGETS = ("minutes", "train.steps")


def request(config: ConfigDict) -> dict[str, Any]:
    """How a config differs from the installed one of its name. Unlike the whole, this outlives a change of defaults."""
    try:
        defaults = flatten(load_config(config.name))
    except UserError:  # The user's own name or variant.
        defaults = flatten(load_config("base"))
    return {key: value for key, value in flatten(config).items() if key == "name" or value != defaults[key]}


def _refuse(run: Path, reasons: list[str]) -> None:
    if reasons:
        raise UserError(f"{run} holds another run: {'; '.join(reasons)}. Undo that, or use another --workdir")


def resume(run: Path, config: ConfigDict, first_request: Mapping[str, Any], saved: Mapping[str, Any]) -> ConfigDict:
    """The saved config, with the changes that are allowed. Any other is refused by name."""
    now, asked, saved = flatten(config), request(config), flatten(saved)
    budgets = {key: now[key] for key in BUDGETS if now[key] and (key in asked or key in first_request)}
    changed = [
        f"--config{'' if key == 'name' else '.' + key} was {saved.get(key)!r} and is now {now[key]!r}"
        for key in sorted({*asked, *first_request} - {*FREE, *BUDGETS})
        if now[key] not in (first_request.get(key, saved.get(key)), saved.get(key))
    ]
    shrunk = [f"--config.{k} was {saved[k]}, and may only grow" for k in budgets if budgets[k] < (saved[k] or 0)]
    _refuse(run, changed + shrunk)
    if any(value != saved[key] for key, value in budgets.items()):
        budgets = {key: now[key] for key in BUDGETS}  # A spent budget of the other kind must not hold the run back.
    resumed, values = load_config("base"), saved | {key: now[key] for key in FREE} | budgets
    update(resumed, values)
    return resumed


def check_data(run: Path, now: Mapping[str, str], then: Mapping[str, str]) -> None:
    """Compares the fingerprints of each part."""
    _refuse(run, [f"the {part} data has changed" for part in sorted({*now, *then}) if now.get(part) != then.get(part)])

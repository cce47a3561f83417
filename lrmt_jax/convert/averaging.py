"""The mean of the weights of one run's checkpoints, or of several runs."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from lrmt_jax.errors import UserError
from lrmt_jax.models.layers import Params
from lrmt_jax.storage.run_folder import neural
from lrmt_jax.storage.saved_model import SavedModel, load_model

log = logging.getLogger(__name__)
RELATED = 0.2  # the least cosine between two networks' matrices that shows a common start


def _checkpoints(run: Path, model: SavedModel) -> Iterator[Params]:
    """Each one's parameters as they were, and not their running average."""
    from lrmt_jax.storage.checkpoints import Checkpoints

    checkpoints = Checkpoints(run / "train", kept=None) if (run / "train").is_dir() else None
    if not checkpoints or len(checkpoints.numbers()) < 2:
        raise UserError(
            f"{run} has kept under two checkpoints: train with --config.train.checkpoints=5, or give more runs"
        )
    log.info(f"Averaging {len(checkpoints.numbers())} checkpoints")
    return (checkpoints.params(number, model.params, ("shared", "train")) for number in checkpoints.numbers())


def _of_runs(runs: Sequence[Path], first: SavedModel) -> Iterator[Params]:
    def layout(model: SavedModel) -> object:
        network = {key: value for key, value in model.description.network.items() if "dropout" not in key}
        return network, model.source_vocabulary, model.target_vocabulary

    def matrices(model: SavedModel) -> np.ndarray:
        flat = np.concatenate([model.params[path].ravel()[:10_000] for path in first.params if "kernel" in path])
        return flat / np.linalg.norm(flat)

    yield dict(first.params)
    for run in runs[1:]:
        model = load_model(neural(run, "averaging")).facing(first.description.source, first.description.target)
        if layout(model) != layout(first):
            raise UserError(f"{runs[0]} and {run} differ in their networks or vocabularies, so they can't be averaged")
        if matrices(model) @ matrices(first) < RELATED:
            log.warning(
                f"{run} seems unrelated to {runs[0]}, so their mean will be of no use. Translate with both instead."
            )
        yield dict(model.params)


def _mean(members: Iterable[Params]) -> Params:
    total: Params = {}
    for count, params in enumerate(members, 1):  # noqa: B007
        total = {path: total.get(path, 0) + x.astype(np.float64) for path, x in params.items()}
    return {path: np.asarray(x / count, np.float32) for path, x in total.items()}


def average(runs: Sequence[Path]) -> SavedModel:
    first = load_model(neural(runs[0], "averaging"))
    members = _of_runs(runs, first) if runs[1:] else _checkpoints(runs[0], first)
    return dataclasses.replace(first, params=_mean(members))

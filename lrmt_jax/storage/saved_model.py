"""A run's `model/` folder: all that translation needs, in files that load without Orbax or pickle."""

import dataclasses
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lrmt_jax.data.vocabulary import Vocabulary, load_vocabulary
from lrmt_jax.errors import UserError
from lrmt_jax.storage.files import read_json, replacing, write_json
from lrmt_jax.storage.run_folder import read_record


@dataclasses.dataclass(frozen=True)
class Description:
    source: str
    target: str
    language_ids: tuple[int, int]
    network: dict[str, Any]  # for `build_model`
    precision: str
    beam: int
    length_penalty: float
    length_ratio: float  # the limit of a translation's length, over its source's
    longest_source: int  # in tokens; longer input is cut into parts


@dataclasses.dataclass(frozen=True)
class SavedModel:
    description: Description
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    params: Mapping[str, Any]


def has_model(run: Path) -> bool:
    return (run / "model" / "weights.npz").exists()


def save_model(run: Path, model: SavedModel) -> None:
    """The weights come last. Once they are there, they are all that changes."""
    folder = run / "model"
    if not has_model(run):
        folder.mkdir(exist_ok=True)
        model.source_vocabulary.save(folder / "source")
        model.target_vocabulary.save(folder / "target")
        write_json(folder / "model.json", dataclasses.asdict(model.description))
    with replacing(folder / "weights.npz") as file:
        np.savez(file, **model.params)


def load_model(run: Path) -> SavedModel:
    read_record(run)
    folder = run / "model"
    if not has_model(run):
        raise UserError(f"{run} has no model yet: run its training command again")
    try:
        with np.load(folder / "weights.npz", allow_pickle=False) as arrays:
            params = dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise UserError(f"{folder / 'weights.npz'} is damaged: copy it again") from None
    vocabularies = (load_vocabulary(folder / side) for side in ("source", "target"))
    return SavedModel(Description(**read_json(folder / "model.json")), next(vocabularies), next(vocabularies), params)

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
from lrmt_jax.storage.run_folder import check_direction, read_record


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
    reversible: bool = False  # whether it has learned the opposite direction too, with the first two language ids
    careful: bool = False  # whether it splits paragraphs, and mends addresses, placeholders and numbers
    opening: bool = False  # whether a source starts with BOS, as those of XLM's translators do


@dataclasses.dataclass(frozen=True)
class SavedModel:
    description: Description
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    params: Mapping[str, Any]

    def reversed(self) -> "SavedModel":
        """Its language embeddings change places, so that it can be exported or trained on like any other model."""
        own = self.description
        params = {
            path: x[np.r_[1, 0, 2 : len(x)]] if path.endswith("language_table") else x
            for path, x in self.params.items()
        }
        description = dataclasses.replace(own, source=own.target, target=own.source)
        return SavedModel(description, self.target_vocabulary, self.source_vocabulary, params)

    def facing(self, source: str | None, target: str | None) -> "SavedModel":
        """Reversed, if it can be and either language asks for that."""
        own = self.description
        return self.reversed() if own.reversible and (source == own.target or target == own.source) else self


def write_weights(path: Path, params: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        np.savez(file, **params)


def read_weights(path: Path) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise UserError(f"{path} is damaged: copy it again") from None


def has_model(run: Path) -> bool:
    return (run / "model" / "weights.npz").exists()


def write_settings(folder: Path, model: SavedModel) -> None:
    """All but the weights."""
    model.source_vocabulary.save(folder / "source")
    model.target_vocabulary.save(folder / "target")
    write_json(folder / "model.json", dataclasses.asdict(model.description))


def read_model(folder: Path, params: Mapping[str, Any]) -> SavedModel:
    source, target = (load_vocabulary(folder / side) for side in ("source", "target"))
    return SavedModel(Description(**read_json(folder / "model.json")), source, target, params)


def save_model(run: Path, model: SavedModel) -> None:
    """The weights come last. Once they are there, they are all that changes."""
    folder = run / "model"
    if not has_model(run):
        folder.mkdir(exist_ok=True)
        write_settings(folder, model)
    write_weights(folder / "weights.npz", model.params)


def load_model(run: Path, source: str | None = None, target: str | None = None) -> SavedModel:
    """A language that is given picks the direction, and must be one that the model has."""
    read_record(run)
    folder = run / "model"
    if not has_model(run):
        raise UserError(f"{run} has no model yet: run its training command again")
    model = read_model(folder, read_weights(folder / "weights.npz")).facing(source, target)
    check_direction(
        run, (model.description.source, model.description.target), source, target, model.description.reversible
    )
    return model

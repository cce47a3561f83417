"""To and from plain safetensors: any network's parameters by their paths, with its settings and vocabularies."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from lrmt_jax.convert.folders import check_weights, filling, reading
from lrmt_jax.storage.saved_model import SavedModel, read_model, write_settings

WEIGHTS = "model.safetensors"


def to_safetensors(model: SavedModel, output: Path) -> None:
    with filling(output) as folder:
        write_settings(folder, model)
        save_file({path: np.array(x, order="C") for path, x in model.params.items()}, folder / WEIGHTS)


def from_safetensors(path: Path, source: str = "", target: str = "") -> SavedModel:
    """`path` is the folder, or the weights in it."""
    weights = path / WEIGHTS if path.is_dir() else path
    with reading(weights, "what `--to safetensors` writes"):
        model = read_model(weights.parent, {name: x.astype(np.float32) for name, x in load_file(weights).items()})
        check_weights(model)
    model = model.facing(source, target)
    labels: dict[str, Any] = {
        "source": source or model.description.source,
        "target": target or model.description.target,
    }
    return dataclasses.replace(model, description=dataclasses.replace(model.description, **labels))

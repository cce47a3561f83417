"""What every conversion does at its end: it fills a new folder."""

import dataclasses
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lrmt_jax.data.vocabulary import Vocabulary
from lrmt_jax.errors import UserError
from lrmt_jax.storage.run_folder import write_record
from lrmt_jax.storage.saved_model import Description, SavedModel, save_model

LONGEST_SOURCE = 150  # tokens; with its translation's limit, within the 512 positions that these models have


def check_new(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty: give a new folder in --output")


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """The files appear only when all are written, so a failure leaves nothing in the next attempt's way."""
    check_new(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        yield Path(draft)
        for path in list(Path(draft).iterdir()):
            path.rename(folder / path.name)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Another toolkit's files can be wrong in too many ways to name each."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else (str(error) or repr(error)).splitlines()[0]
        raise UserError(f"{path} can't be read as {kind}: {reason[:200]}") from error


def imported(
    languages: tuple[str, str],
    vocabularies: tuple[Vocabulary, Vocabulary],
    network: Mapping[str, Any],
    params: Mapping[str, np.ndarray],
    **settings: Any,
) -> SavedModel:
    """A Transformer whose `network` has only what differs from the defaults, and what has none."""
    from lrmt_jax.models import build_model

    sizes = {"source_size": len(vocabularies[0]), "target_size": len(vocabularies[1]), "architecture": "transformer"}
    whole = dataclasses.asdict(build_model({**network, **sizes}).config) | sizes
    del whole["precision"]
    description = Description(*languages, (0, 1), whole, "auto", 5, 1.0, 2.0, LONGEST_SOURCE, careful=True, **settings)
    return SavedModel(description, *vocabularies, {path: np.asarray(x, np.float32) for path, x in params.items()})


def check_weights(model: SavedModel) -> None:
    from lrmt_jax.models import build_model
    from lrmt_jax.models.layers import param_shapes

    network = model.description.network
    if (len(model.source_vocabulary), len(model.target_vocabulary)) != (network["source_size"], network["target_size"]):
        raise ValueError("its vocabularies have other sizes than its network")
    needed, found = param_shapes(build_model(network)), {path: x.shape for path, x in model.params.items()}
    for path in sorted(path for path in needed | found if needed.get(path) != found.get(path)):
        raise ValueError(f"{path} has the shape {found.get(path)}, where its settings need {needed.get(path)}")


def write_run(model: SavedModel, run: Path, origin: str, trained: np.ndarray | None = None) -> None:
    """`trained` has the hashes of the pairs that it has seen, if they are known."""
    with filling(run) as folder:
        save_model(folder, model)
        write_record(folder, converted=origin)
        if trained is not None:
            (folder / "text").mkdir()
            np.save(folder / "text" / "trained.npy", trained)

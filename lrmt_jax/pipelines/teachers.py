"""The runs that `config.teachers` names: two installed configs that are trained on the spot, or any run folders."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.errors import UserError
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.run_folder import read_record

TRAINED_HERE = ("usmt", "unmt")  # A folder of such a name is written ./usmt.


def given(config: ConfigDict) -> list[Path]:
    return [Path(name).expanduser() for name in config.teachers if name not in TRAINED_HERE]


def fingerprint(name: str) -> str:
    if name in TRAINED_HERE:
        return name
    digest, folder = hashlib.sha256(), Path(name).expanduser()
    read_record(folder)
    for path in sorted(path for path in (folder / "model").rglob("[!.]*") if path.is_file()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def translates(folder: Path, source: str, target: str) -> bool:
    from lrmt_jax.translator import Translator

    own = Translator.load(folder).description  # Any fault but the direction shows here.
    if {own.source, own.target} != {source, target}:
        raise UserError(f"the teacher {folder} translates from {own.source} to {own.target}, which is another pair")
    try:
        return own.source == source or bool(Translator.load(folder, source=source))
    except UserError:
        return False


def supervision_of(folder: Path) -> str:
    """The parallel text that any run has used."""
    results: dict[str, Any] = read_json(folder / "results.json") if (folder / "results.json").exists() else {}
    trained = folder / "text" / "trained.npy"
    pairs = f"{len(np.load(trained)):,}" if trained.exists() else "an unknown number of"
    return results.get("supervision", f"{pairs} training pairs of a teacher")


def together(labels: Sequence[str]) -> str:
    uses = dict.fromkeys(use for label in labels for use in label.split("; ") if use != "none")
    return "; ".join(uses) or "none"

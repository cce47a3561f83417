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
    # The translations tell apart rows of tables, whose models are elsewhere.
    for path in sorted(path for path in [*folder.glob("model/**/[!.]*"), folder / "test.hyp"] if path.is_file()):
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


def is_two_way(folder: Path, source: str, target: str) -> bool:
    return translates(folder, source, target) and translates(folder, target, source)


def _results(folder: Path) -> dict[str, Any]:
    return read_json(folder / "results.json") if (folder / "results.json").exists() else {}


def supervision_of(folder: Path) -> str:
    """The parallel text that any run has used. An unsupervised one says so itself, once it is finished."""
    results, trained = _results(folder), folder / "text" / "trained.npy"
    if results and trained.exists() and "supervision" not in results:
        return f"{len(np.load(trained)):,} training pairs of an earlier run"
    return results.get("supervision", "an unknown amount, in an earlier run")


def warnings(folders: Sequence[Path]) -> dict[str, Any]:
    """Any failed mapping, and in `weak_teachers` what else has gone wrong with them."""
    reports = {folder.name: _results(folder) for folder in folders}
    faults = [f"{name}: {own[key]}" for name, own in reports.items() for key in ("collapse", "failure") if key in own]
    faults += [fault for own in reports.values() for fault in own.get("weak_teachers", ())]
    failed = [own["mapping"] for own in reports.values() if own.get("mapping", {}).get("failed")]
    return ({"mapping": failed[0]} if failed else {}) | ({"weak_teachers": faults} if faults else {})


def together(labels: Sequence[str]) -> str:
    uses = dict.fromkeys(use for label in labels for use in label.split("; ") if use != "none")
    return "; ".join(uses) or "none"

"""A run folder: its format version, its lock, and its stages."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from lrmt_jax.errors import UserError
from lrmt_jax.storage import remote
from lrmt_jax.storage.files import read_json, write_json

FORMAT = 1
OWN_NAMES = {
    "clock.json",
    "config.json",
    "metrics.jsonl",
    "results.json",
    "report.html",
    "dev.hyp",
    "test.hyp",
    "sample",
    "text",
    "encode",
    "vectors",
    "systems",
    "map",
    "teacher",
    "pretrain",
    "synthetic",
    "warm-up",
    "start",
    "train",
    "model",
}
SYSTEM = "system.json"  # the last file of a phrase-based system to be written
COMBINATION = "combination.json"  # and of a run that translates through others


def read_record(run: Path) -> dict[str, Any]:
    """The contents of `run.json`: the format version, and what the run was asked to do."""
    if not (run / "run.json").is_file():
        raise UserError(f"{run} is not a run folder: it has no run.json")
    record = read_json(run / "run.json")
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise UserError(f"{run} is not a run folder: its run.json is another program's")
    if record["format"] > FORMAT:
        raise UserError(f"{run} has format {record['format']}, and this release reads up to {FORMAT}: upgrade lrmt_jax")
    return record


def is_phrase_based(run: Path) -> bool:
    return (run / "model" / SYSTEM).exists()


def is_combination(run: Path) -> bool:
    return (run / "model" / COMBINATION).exists()


def table_row(run: Path, number: int | None) -> Path:
    """The folder of a row of the run's table, or of its first seed. Without a number, the run itself."""
    if number is None:
        return run
    read_record(run)
    rows = read_json(run / "results.json").get("systems", ()) if (run / "results.json").exists() else ()
    places = {row.get("number", i): row["runs"][0] for i, row in enumerate(rows, 1)}
    places = places or {
        int(path.parent.name[4:]): path.parent.relative_to(run) for path in run.glob("systems/row-*/done.json")
    }
    if number not in places:
        has = f"the rows {', '.join(map(str, sorted(places)))}" if places else "no finished rows"
        raise UserError(f"--system {number} is not there: {run} has {has}")
    return run / places[number]


def copy_model(origin: Path, run: Path) -> None:
    """Makes `run` translate as `origin` does."""
    shutil.rmtree(run / "model", ignore_errors=True)
    shutil.copytree(origin / "model", run / "model")
    if not (run / "run.json").exists():
        write_record(run)


def first_member(run: Path) -> Path:
    """A combination's first network. Any other run is its own."""
    if not is_combination(run):
        return run
    member = Path(os.path.normpath(run / read_json(run / "model" / COMBINATION)["members"][0]))
    return next(run.glob("systems/network-1"), member) if is_phrase_based(member) else member


def neural(run: Path, purpose: str) -> Path:
    if is_combination(run):
        raise UserError(f"{run} combines several systems, and {purpose} needs one model: name {first_member(run)}")
    if is_phrase_based(run):
        raise UserError(f"{run} is a phrase-based system, and {purpose} needs a neural model")
    return run


def check_direction(run: Path, own: tuple[str, str], source: str | None, target: str | None, both: bool) -> None:
    if (source or own[0], target or own[1]) != own:
        raise UserError(f"{run} translates only from {own[0]} to {own[1]}" + ", and back" * both)


def write_record(run: Path, **fields: Any) -> None:
    write_json(run / "run.json", {"format": FORMAT, **fields})


@contextmanager
def claim(run: Path) -> Iterator[dict[str, Any]]:
    """Creates or opens a run folder for one writer, and yields its record. The lock dies with its process."""
    run.mkdir(parents=True, exist_ok=True)
    taken = OWN_NAMES & {path.name for path in run.iterdir()}
    if taken and not (run / "run.json").exists():
        raise UserError(f"{run} is not a run folder, and its {min(taken)} would be overwritten: use another --workdir")
    lock = filelock.FileLock(run / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"{run} is in use by another command: wait for it, or use another --workdir") from None
    try:
        if not (run / "run.json").exists():
            write_record(run)
        if "converted" in (record := read_record(run)):
            raise UserError(
                f"{run} holds a converted model: train on from it with --config.init_from, in a new --workdir"
            )
        yield record
    finally:
        lock.release()


def _fingerprint(inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def is_done(folder: Path, inputs: Any) -> bool:
    return (folder / "done.json").exists() and read_json(folder / "done.json")["fingerprint"] == _fingerprint(inputs)


def stage(folder: Path, inputs: Any, work: Callable[[Path], Any]) -> Any:
    """Runs `work` in an empty folder, unless it has finished there with the same inputs. Returns its JSON result."""
    marker = folder / "done.json"
    if not is_done(folder, inputs):
        marker.unlink(missing_ok=True)
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        write_json(marker, {"fingerprint": _fingerprint(inputs), "result": work(folder)})
        remote.push()
    return read_json(marker)["result"]

"""Scores runs and files of translations on one test set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lrmt_jax.data.text import read_aligned, read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.metrics import compare, over_seeds
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.remote import local_copy
from lrmt_jax.storage.run_folder import read_record


def find_systems(names: Sequence[str]) -> dict[str, list[Path]]:
    """Each system's runs, one for each seed, or its file. A table's folder stands for its systems."""
    systems: dict[str, list[Path]] = {}
    for name in names:
        path = local_copy(name)
        results = read_json(path / "results.json") if (path / "systems").is_dir() and _finished(path) else {}
        prefix = f"{name}: " if len(names) > 1 else ""
        rows = {prefix + row["name"]: [path / run for run in row["runs"]] for row in results.get("systems", ())}
        systems |= rows or {name: [path]}
    return systems


def _finished(run: Path) -> Path:
    read_record(run)
    if not (run / "results.json").exists():
        raise UserError(f"{run} is not finished: run its training command again")
    return run


def _held_out(run: Path, name: str) -> list[str]:
    return list(read_lines(_finished(run) / "text" / name))


def _translate(run: Path, lines: Sequence[str]) -> list[str]:
    from lrmt_jax.translator import Translator  # Scoring files needs no JAX.

    return Translator.load(run).translate(lines)


def _label(path: Path) -> dict[str, str]:
    """The parallel text that a run used, if it says."""
    results = read_json(path / "results.json") if (path / "results.json").exists() else {}
    return {"supervision": results["supervision"]} if "supervision" in results else {}


def compare_systems(
    systems: Mapping[str, Sequence[Path]],
    reference: str | None = None,
    source: str | None = None,
    language: str = "",
    encoding: str = "utf-8",
    *,
    part: str = "test",
    tokenized: bool = False,
) -> list[dict[str, Any]]:
    """The rows of `metrics.over_seeds`. A run translates `source` if given, and otherwise stands for its `part`."""
    runs = [path for paths in systems.values() for path in paths if path.is_dir()]
    if not reference and (source or not runs):
        raise UserError("give the right translations with --reference")
    if source and reference:
        pairs = list(read_aligned(source, reference, encoding, "--encoding"))
        sources, references = [s for s, _ in pairs], [r for _, r in pairs]
    elif reference:
        references = list(read_lines(reference, encoding, "--encoding"))
    else:
        references = _held_out(runs[0], f"{part}.target")

    def translations(path: Path) -> list[str]:
        if path not in runs:
            return list(read_lines(path, encoding, "--encoding"))
        if source:
            return _translate(path, sources)
        if _held_out(path, f"{part}.target") != references:
            raise UserError(
                f"{path} was not tested on the same sentences as {reference or runs[0]}: "
                "give a test set with both --input and --reference"
            )
        saved = path / f"{part}.hyp"  # Release 0.1 kept no dev.hyp.
        return list(read_lines(saved)) if saved.exists() else _translate(path, _held_out(path, f"{part}.source"))

    texts = {name: list(map(translations, paths)) for name, paths in systems.items()}
    if runs and not language:
        language = read_json(runs[0] / "config.json")["data"]["target"]
    # Each seed is tested against the first system's run in the same place, or its last.
    tests = [
        compare({name: own[min(i, len(own) - 1)] for name, own in texts.items()}, references, language, tokenized)
        for i in range(max(map(len, texts.values())))
    ]
    return [
        over_seeds([rows[i] for rows in tests[: len(paths)]]) | _label(paths[0])
        for i, paths in enumerate(systems.values())
    ]

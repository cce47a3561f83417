"""Scores runs and files of translations on one test set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lrmt_jax.data.text import read_aligned, read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.metrics import compare
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.run_folder import read_record


def _test_references(run: Path) -> list[str]:
    read_record(run)
    if not (run / "test.hyp").exists():
        raise UserError(f"{run} is not finished: run its training command again")
    return list(read_lines(run / "text" / "test.target"))


def compare_systems(
    names: Sequence[str],
    reference: str | None = None,
    source: str | None = None,
    language: str = "",
    encoding: str = "utf-8",
) -> list[dict[str, Any]]:
    """The rows of `metrics.compare`. A run translates `source` if given, and otherwise stands for its test set."""
    runs = [Path(name) for name in names if Path(name).is_dir()]
    if not reference and (source or not runs):
        raise UserError("give the right translations with --reference")
    if source and reference:
        pairs = list(read_aligned(source, reference, encoding, "--encoding"))
        sources, references = [s for s, _ in pairs], [r for _, r in pairs]
    else:
        references = list(read_lines(reference, encoding, "--encoding")) if reference else _test_references(runs[0])

    def translations(path: Path) -> list[str]:
        if path not in runs:
            return list(read_lines(path, encoding, "--encoding"))
        if source:
            from lrmt_jax.translator import Translator  # Scoring files needs no JAX.

            return Translator.load(path).translate(sources)
        if _test_references(path) != references:
            raise UserError(
                f"{path} was not tested on the same sentences as {reference or runs[0]}: "
                "give a test set with both --input and --reference"
            )
        return list(read_lines(path / "test.hyp"))

    systems = {name: translations(Path(name)) for name in names}
    if runs and not language:
        language = read_json(runs[0] / "config.json")["data"]["target"]
    return compare(systems, references, language)

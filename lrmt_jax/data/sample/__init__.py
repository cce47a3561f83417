"""The built-in sample: a synthetic corpus from a small grammar of five real languages."""

from collections.abc import Sequence
from pathlib import Path

from lrmt_jax.data.sample.corpus import RENDERERS, parts
from lrmt_jax.errors import UserError

__all__ = ["LANGUAGES", "write_sample"]

LANGUAGES = tuple(RENDERERS)


def write_sample(folder: Path, source: str, target: str, helpers: Sequence[str]) -> None:
    """Write a corpus folder: train, dev, test, monolingual text and, for any helpers, pairs with the target."""
    for language in (source, target, *helpers):
        if language not in LANGUAGES:
            raise UserError(
                f"The built-in sample has no language {language!r}: "
                f"choose from {', '.join(LANGUAGES)}, or give a corpus of your own."
            )
    files = [(part, part, language) for part in ("train", "dev", "test") for language in (source, target)]
    files += [("source mono", "mono", source), ("target mono", "mono", target)]
    if helpers:
        files += [("helper", "helper/train", language) for language in (*helpers, target)]
    for part, stem, language in files:
        path = folder / f"{stem}.{language}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{row[language]}\n" for row in parts()[part]), encoding="utf-8", newline="\n")

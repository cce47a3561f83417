"""Synthetic parallel text: a teacher's translations of real lines, in shards that outlive an interruption."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.text import read_aligned, write_lines
from lrmt_jax.pipelines.bulk import translating
from lrmt_jax.storage.run_folder import is_phrase_based, stage

log = logging.getLogger(__name__)
SHARD = 50_000  # lines


def teachers_beam(config: ConfigDict, teacher: Path) -> int:
    return config.usmt.beam if is_phrase_based(teacher) else config.pseudo.beam


def spread[Line](lines: Iterable[Line], total: int, count: int, shift: float = 0.0) -> Iterator[Line]:
    """`count` of `total` lines, or all, evenly spaced: a file's head may be of one source or topic.

    `shift` moves them all by that share of the space between two.
    """
    numbered = enumerate(lines, int(shift * total / max(count, 1)))
    return (line for i, line in numbered if (i + 1) * count // total > i * count // total)


def synthesise(
    folder: Path, lines: Iterable[str], teacher: Path, source: str, beam: int, inputs: Any
) -> Iterator[tuple[str, str]]:
    """Yields (translation, line). The teacher isn't opened if every shard is there."""
    lines, shards = iter(lines), []
    with ExitStack() as stack:
        load = cache(lambda: stack.enter_context(translating([teacher], source=source)))

        def write(block: list[str], shard: Path) -> None:
            log.info(f"Translating {len(block):,} lines for {folder.name}")
            write_lines(shard / "synthetic", load().translate(block, beam))
            write_lines(shard / "real", block)

        for number, block in enumerate(iter(lambda: list(islice(lines, SHARD)), [])):
            shards.append(folder / f"shard-{number}")
            stage(shards[-1], [inputs, beam, len(block)], partial(write, block))
    for shard in shards:
        yield from read_aligned(shard / "synthetic", shard / "real")

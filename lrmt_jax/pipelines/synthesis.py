"""Synthetic parallel text: a teacher's translations of real lines, in shards that outlive an interruption."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from lrmt_jax.data.text import read_aligned, write_lines
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)
SHARD = 50_000  # lines


def spread(lines: Iterable[str], total: int, count: int) -> Iterator[str]:
    """`count` of `total` lines, or all, evenly spaced: a file's head may be of one source or topic."""
    return (line for i, line in enumerate(lines) if (i + 1) * count // total > i * count // total)


def synthesise(
    folder: Path, lines: Iterable[str], load: Callable[[], Any], beam: int, inputs: Any
) -> Iterator[tuple[str, str]]:
    """Yields (translation, line). `load` gives the teacher, and is not called if every shard is there."""
    lines, load = iter(lines), cache(load)

    def write(block: list[str], shard: Path) -> None:
        log.info(f"Translating {len(block):,} lines for {folder.name}")
        write_lines(shard / "synthetic", load().translate(block, beam))
        write_lines(shard / "real", block)

    for number, block in enumerate(iter(lambda: list(islice(lines, SHARD)), [])):
        shard = folder / f"shard-{number}"
        stage(shard, [inputs, beam, len(block)], partial(write, block))
        yield from read_aligned(shard / "synthetic", shard / "real")

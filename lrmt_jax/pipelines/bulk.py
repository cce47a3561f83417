"""Translating with every process of a job, each of which takes its share of the lines."""

import dataclasses
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import jax

from lrmt_jax.cluster import team
from lrmt_jax.pipelines.children import copy_system
from lrmt_jax.translator import CHUNK, Translation, Translator


@dataclasses.dataclass
class Share:
    """What each process does."""

    runs: Sequence[Path]
    options: Mapping[str, Any]  # for `Translator.load`

    @cached_property
    def translator(self) -> Any:
        return Translator.load(*self.runs, **self.options)

    def nbest(self, lines: Sequence[str], n: int, beam: int | None) -> list[Any]:
        own = self.translator.nbest(lines[jax.process_index() :: team.size()], n, beam)
        shares = team.collect([[(t.text, t.score) for t in row] for row in own])
        return [shares[i % len(shares)][i // len(shares)] for i in range(len(lines))] if shares else []


@dataclasses.dataclass(frozen=True)
class Team:
    """It has the methods of a `Translator`. Those that it doesn't define use only the first process."""

    everywhere: Share
    own: Any

    def translate(self, lines: Iterable[str], beam: int | None = None) -> list[str]:
        return [best.text for (best,) in self.nbest(lines, 1, beam)]

    def nbest(self, lines: Iterable[str], n: int, beam: int | None = None, chunk: int = CHUNK) -> Iterator[list[Any]]:
        lines = iter(lines)
        list(self.own.nbest([""], n, beam))  # A mistake must show before the others are called.
        while block := list(islice(lines, chunk * team.size())):
            yield from ([Translation(*own) for own in row] for row in self.everywhere.nbest(block, n, beam))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.own, name)


@contextmanager
def translating(runs: Sequence[Path], **options: Any) -> Iterator[Any]:
    """A translator for finished runs."""
    own = Translator.load(*runs, **options)  # Any mistake shows here, in one process.
    if team.size() == 1:
        yield own
        return
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch) / str(number) for number in range(len(runs))]  # with no more than translating needs
        for run, copy in zip(runs, copies, strict=True):
            copy.mkdir()
            copy_system(run, copy)
        share = Share(copies, options)
        share.translator = own
        with team.everywhere(share) as everywhere:
            yield Team(everywhere, own)

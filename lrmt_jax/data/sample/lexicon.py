"""The sample's words, read from the tables beside this file. Each table's heading explains its forms."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import final

Forms = tuple[str, ...]


@final  # Tells mypy that a word is always true, as `word and word.en[0]` needs.
@dataclass(frozen=True, eq=False)  # Hashed by identity, which keeps the renderers' caches cheap.
class Word:
    """One concept, with its forms in every language."""

    rank: int
    kinds: Forms
    vi: Forms
    fr: Forms
    en: Forms
    de: Forms
    cs: Forms
    objects: Forms = ()


@cache
def words(table: str) -> tuple[Word, ...]:
    """The rows of `<table>.tsv`, commonest first."""
    lines = (files(__package__) / f"{table}.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return tuple(
        Word(rank, **{column: tuple(cell.split("/")) for column, cell in row.items()})
        for rank, row in enumerate(rows, start=1)
    )

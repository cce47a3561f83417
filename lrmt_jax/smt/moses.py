"""Moses' text formats for phrase tables and n-best lists. Their text is tokenised and escaped, as ours is."""

import array
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lrmt_jax.data.orthography import normalise
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.errors import UserError
from lrmt_jax.smt.arrays import Ragged, Tokens, number
from lrmt_jax.smt.options import FEATURES
from lrmt_jax.smt.phrase_table import FLOOR, PhraseTable, rows_of
from lrmt_jax.smt.system import Translation
from lrmt_jax.smt.trie import build_trie

OLD_PHRASE_PENALTY = 2.718  # a fifth, constant score in old tables
MOST_FIELDS = 8  # More means lines that have run together.
BLOCK = 1_000_000


class Entry(NamedTuple):
    sentence: int  # from 0
    tokens: Tokens
    features: dict[str, list[float]]
    score: float


def write_table(path: Path, table: PhraseTable, reordering: Path | None = None) -> None:
    """`reordering` gets the msd-bidirectional-fe table, if there is one."""
    write_lines(path, _table_lines(table, table.scores))
    if reordering and table.reordering.size:
        write_lines(reordering, _table_lines(table, table.reordering))


def _table_lines(table: PhraseTable, values: np.ndarray) -> Iterator[str]:
    for start in range(0, len(table), BLOCK):
        pairs = np.arange(start, min(start + BLOCK, len(table)))
        sources = table.sources.sequences(np.searchsorted(table.rows, pairs, "right") - 1).spell(table.source_words)
        targets = table.phrases.take(table.targets[pairs]).spell(table.target_words)
        for source, target, row in zip(sources, targets, np.exp(values[pairs], dtype=float).tolist(), strict=True):
            yield " ||| ".join(map(" ".join, (source, target, (f"{value:.6g}" for value in row))))


def read_table(path: str | Path, reordering: str | Path | None = None, encoding: str = "utf-8") -> PhraseTable:
    """Alignments and counts are ignored. A `reordering` table must list the same pairs in the same order."""
    words, phrases, scores = _read_pairs(path, encoding, 4)
    orientations = np.zeros((len(scores), 0), np.float32)
    if reordering:
        other_words, others, orientations = _read_pairs(reordering, encoding, 6)
        if other_words != words or not all(map(np.array_equal, phrases, others)):
            raise UserError(f"{reordering} must list the same phrase pairs as {path}, in the same order.")
    sources, nodes = build_trie(phrases.values, phrases.starts[::2], phrases.lengths[::2])
    target_nodes = build_trie(phrases.values, phrases.starts[1::2], phrases.lengths[1::2])[1]
    _, first, targets = np.unique(target_nodes, return_index=True, return_inverse=True)
    order = np.argsort(nodes, kind="stable")
    columns = targets[order].astype(np.int32), scores[order], orientations[order]
    return PhraseTable(words, words, sources, phrases.take(2 * first + 1), rows_of(sources, nodes), *columns)


def _read_pairs(path: str | Path, encoding: str, width: int) -> tuple[list[str], Ragged, np.ndarray]:
    """The words, source and target phrases in turn, and the logs of the scores."""
    values = array.array("d")

    def phrases() -> Iterator[Tokens]:
        for place, (source, target, scores, *_) in _records(path, encoding, "source ||| target ||| scores"):
            row = [finite_number(place, score) for score in scores]
            if source[-1:] == ["[X]"] or not (source and target):
                raise UserError(f"{place}: both phrases need words, and hierarchical rules are not supported.")
            if len(row) < width or row[width:] not in ([], [OLD_PHRASE_PENALTY]) or min(row) < 0:
                raise UserError(f"{place}: expected {width} probabilities, not “{' '.join(scores)}”.")
            values.extend(row[:width])
            yield from (source, target)

    words, rows = number(phrases())
    if not values:
        raise UserError(f"{path} holds no phrase pairs.")
    return words, rows, np.log(np.maximum(values, math.exp(FLOOR))).astype(np.float32).reshape(-1, width)


def named_values(values: Iterable[float], digits: int = 6) -> list[str]:
    """Feature values, or weights, as "Name0= v v"."""
    texts = (f"{value + 0:.{digits}g}" for value in values)
    return [" ".join([f"{name}=", *itertools.islice(texts, len(size))]) for name, size in FEATURES.items()]


def nbest_lines(lists: Iterable[Sequence[Translation]]) -> Iterator[str]:
    for sentence, translations in enumerate(lists):
        for _, score, features, tokens in translations:
            yield f"{sentence} ||| {' '.join(tokens)} ||| {' '.join(named_values(features))} ||| {score:.6g}"


def read_nbest(path: str | Path, encoding: str = "utf-8") -> Iterator[Entry]:
    """Feature names end in "=", or in ":" as in old lists."""
    form = "number ||| text ||| Name= values ||| total"
    for place, (sentence, tokens, fields, total, *_) in _records(path, encoding, form):
        if len(sentence) != 1 or not sentence[0].isdecimal() or len(total) != 1:
            raise UserError(f"{place}: expected {form}.")
        features: dict[str, list[float]] = {}
        name = ""
        for field in fields:
            if field.endswith(("=", ":")):
                name = field[:-1]
            else:
                features.setdefault(name, []).append(finite_number(place, field))
        yield Entry(int(sentence[0]), tokens, features, finite_number(place, total[0]))


def _records(path: str | Path, encoding: str, form: str) -> Iterator[tuple[str, list[list[str]]]]:
    for line_number, line in enumerate(read_lines(path, encoding, "--encoding"), 1):
        if line.strip():
            place, fields = f"{path}, line {line_number}", normalise(line).split("|||")
            if not form.count("|||") < len(fields) <= MOST_FIELDS:
                raise UserError(f"{place}: expected {form}.")
            yield place, [field.split() for field in fields]


def finite_number(place: str, text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise UserError(f"{place}: “{text}” is not a number.")

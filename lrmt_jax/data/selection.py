"""Turns the user's files into the text that a run trains, validates and tests on."""

import logging
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import IO

import numpy as np

from lrmt_jax.data.cleaning import collapse_whitespace, fault, preprocessing_signs, sentence_key
from lrmt_jax.data.drift import describe, find_drift
from lrmt_jax.data.pairs import CorpusFiles, PairFiles
from lrmt_jax.data.splitting import among, pair_hashes, split
from lrmt_jax.data.text import write_lines
from lrmt_jax.errors import UserError

logger = logging.getLogger(__name__)

KEPT = "kept"
SPLIT_OFF = "split off for dev or test"
OVERLAP = "shares a sentence with dev or test"
OVER_LIMIT = "beyond the limit"
PARENT_TRAINED = "trained on by the parent run"

_INSPECTED_PAIRS, _ALIGNED_PAIRS = 2000, 200_000
_KEY = np.dtype("<u8")  # Hashes are saved with the run, so their byte order is fixed.

Pair = tuple[str, str]


def select_text(
    corpus: CorpusFiles, folder: Path, *, limit: int | None, seed: int, parent_trained: np.ndarray | None
) -> dict[str, dict[str, int]]:
    """Cleans and splits a corpus into PART.source and PART.target in `folder`, and counts what became of each part.

    It also writes trained.npy, the sorted hashes of the pairs that this run or its ancestors train on,
    which a child run passes as `parent_trained`.
    """
    if limit is not None and limit < 1:
        raise UserError(f"--config.data.limit={limit} leaves nothing to train on; give a positive number of pairs.")
    folder.mkdir(parents=True, exist_ok=True)
    inherited = np.empty(0, _KEY) if parent_trained is None else np.sort(parent_trained)
    given = {name: files for name, files in (("dev", corpus.dev), ("test", corpus.test)) if files is not None}
    for files in (corpus.train, *corpus.helpers, *given.values()):
        _warn_if_preprocessed(files)

    held_out: dict[str, list[Pair]] = {}
    counts: dict[str, dict[str, int]] = {}
    for name, files in given.items():
        held_out[name], counts[name] = _read_references(files, inherited)

    with _cleaned(corpus.train, folder) as train:
        train.drop_overlap(held_out)
        if missing := [name for name in ("test", "dev") if name not in given]:
            held_out |= train.split_off(missing, inherited)
            train.drop_overlap(held_out)
        if limit is not None:
            train.sample(limit, seed)
        counts["train"] = train.write(folder / "train")
        trained = [inherited, train.kept_hashes()]
    helper_names = [f"helper-{index}" for index in range(len(corpus.helpers))]
    for name, files in zip(helper_names, corpus.helpers, strict=True):
        with _cleaned(files, folder) as helper:
            helper.drop_overlap(held_out)
            counts[name] = helper.write(folder / name)
            trained.append(helper.kept_hashes())

    for name, pairs in held_out.items():
        write_lines(folder / f"{name}.source", (source for source, _ in pairs))
        write_lines(folder / f"{name}.target", (target for _, target in pairs))
        counts.setdefault(name, {KEPT: len(pairs)})
    np.save(folder / "trained.npy", union(trained))
    return {name: counts[name] for name in ("train", *helper_names, "dev", "test")}


@dataclass
class _Cleaned:
    """Cleaned pairs on their way to training. The text waits on disk, and only its hashes are in memory."""

    files: PairFiles
    spool: IO[bytes]  # "source<TAB>target" lines: cleaning leaves no tabs.
    keys: np.ndarray  # [pairs, 2]
    kept: np.ndarray  # [pairs]
    dropped: Counter[str]

    def drop_overlap(self, held_out: dict[str, list[Pair]]) -> None:
        sentences = np.unique(_keys([pair for pairs in held_out.values() for pair in pairs]))
        self._drop(self.kept & among(self.keys, sentences).any(axis=1), OVERLAP)

    def split_off(self, names: Sequence[str], inherited: np.ndarray) -> dict[str, list[Pair]]:
        parts = split(self.keys, self.kept & ~among(pair_hashes(self.keys), inherited), len(names))
        rows = sorted(row for part in parts for row in part)
        chosen = np.zeros_like(self.kept)
        chosen[rows] = True
        self._drop(chosen, SPLIT_OFF)
        pairs = {row: (s.decode(), t.decode()) for row, (s, t) in zip(rows, self._read(chosen), strict=True)}
        return {name: [pairs[row] for row in part] for name, part in zip(names, parts, strict=True)}

    def sample(self, size: int, seed: int) -> None:
        """Keeps `size` pairs. With one seed, a smaller sample is part of a larger one."""
        rows = np.flatnonzero(self.kept)
        np.random.default_rng(seed).shuffle(rows)
        surplus = np.zeros_like(self.kept)
        surplus[rows[size:]] = True
        self._drop(surplus, OVER_LIMIT)

    def write(self, prefix: Path) -> dict[str, int]:
        """Writes the kept pairs, and returns the counts."""
        if self.files.paths and not self.kept.any():
            reasons = "; ".join(f"{reason}: {count}" for reason, count in self.dropped.items())
            raise UserError(f"Nothing to train on in {self.files} ({reasons or 'no lines'}).")
        with prefix.with_suffix(".source").open("wb") as sources, prefix.with_suffix(".target").open("wb") as targets:
            for source, target in self._read(self.kept):
                sources.write(source + b"\n")
                targets.write(target + b"\n")
        return {KEPT: int(self.kept.sum()), **self.dropped}

    def kept_hashes(self) -> np.ndarray:
        return pair_hashes(self.keys)[self.kept]

    def _drop(self, rows: np.ndarray, reason: str) -> None:
        if count := int(rows.sum()):
            self.kept &= ~rows
            self.dropped[reason] += count

    def _read(self, rows: np.ndarray) -> Iterator[list[bytes]]:
        self.spool.seek(0)
        return (line[:-1].split(b"\t") for line in compress(self.spool, rows.tobytes()))


@contextmanager
def _cleaned(files: PairFiles, folder: Path) -> Iterator[_Cleaned]:
    hashes, lengths = bytearray(), array("i")
    dropped: Counter[str] = Counter()
    with tempfile.TemporaryFile(dir=folder) as spool:  # The system's temporary folder may be in memory.
        for source, target in files:
            source, target = collapse_whitespace(source), collapse_whitespace(target)
            if len(lengths) < 2 * _ALIGNED_PAIRS:
                lengths.extend((len(source), len(target)))
            if reason := fault(source, target):
                dropped[reason] += 1
            else:
                spool.write(f"{source}\t{target}\n".encode())
                hashes += sentence_key(source) + sentence_key(target)
        for drift in find_drift(lengths[::2], lengths[1::2])[:1]:
            logger.warning("%s: %s. `lrmt check` says more.", files, describe(drift))
        keys = np.frombuffer(hashes, _KEY).reshape(-1, 2)
        yield _Cleaned(files, spool, keys, np.ones(len(keys), bool), dropped)


def _read_references(files: PairFiles, inherited: np.ndarray) -> tuple[list[Pair], dict[str, int]]:
    """A given dev or test set, untouched but for the pairs that a parent run trained on."""
    pairs = list(files)
    if not pairs:
        raise UserError(f"No pairs in {files}; fill or remove the part, which is then split off the training text.")
    unseen = list(compress(pairs, ~among(pair_hashes(_keys(pairs)), inherited)))
    seen = len(pairs) - len(unseen)
    return unseen, {KEPT: len(unseen), **({PARENT_TRAINED: seen} if seen else {})}


def _keys(pairs: Sequence[Pair]) -> np.ndarray:
    return np.frombuffer(b"".join(sentence_key(side) for pair in pairs for side in pair), _KEY).reshape(-1, 2)


def union(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """`np.unique` of them all, sorted in place: NumPy's own takes several times the memory."""
    hashes = np.concatenate(arrays)
    hashes.sort()
    return np.append(hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]])


def trained_by(runs: Sequence[Path]) -> np.ndarray:
    """The hashes of the pairs that any of them is known to have trained on."""
    return union([np.empty(0, _KEY), *(np.load(path) for run in runs for path in run.glob("text/trained.npy"))])


def _warn_if_preprocessed(files: PairFiles) -> None:
    sides = list(zip(*islice(files, _INSPECTED_PAIRS), strict=True))
    signs: dict[Path, list[str]] = {}
    for path, lines in zip((*files.paths[:1], *files.paths[-1:]), sides, strict=False):
        if len(lines) == 1 and "\r" in lines[0].strip():
            logger.warning("%s is read as one line: a lone CR ends none. Save it with LF or CRLF.", path)
        signs.setdefault(path, []).extend(preprocessing_signs(lines))
    for path, found in signs.items():
        if found:
            description = " and ".join(dict.fromkeys(found))
            logger.warning("%s looks %s; give raw text, or translations will look the same.", path, description)

"""From two languages' text or vectors to one space, a lexicon, and a verdict on both."""

import dataclasses
import logging
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from lrmt_jax.console import showing_log
from lrmt_jax.data.lexicon import LexiconFile
from lrmt_jax.data.orthography import writing_system
from lrmt_jax.data.text import format_suffix, read_lines, write_lines
from lrmt_jax.data.words import split_words
from lrmt_jax.embeddings.files import MOST_WORDS, read_vectors
from lrmt_jax.embeddings.lexicon import accuracy, identical_pairs, known_pairs
from lrmt_jax.embeddings.mapping import METHODS, WIDEST, map_spaces
from lrmt_jax.embeddings.quality import FAILED_BELOW, agreement
from lrmt_jax.embeddings.self_learning import NO_PAIRS
from lrmt_jax.embeddings.vectors import KINDS, Vectors, learn_vectors
from lrmt_jax.errors import UserError

log = logging.getLogger(__name__)
SEEDS = ("identical", "numerals", "none")
Name = str | os.PathLike


@dataclasses.dataclass(frozen=True)
class Mapped:
    source: Vectors
    target: Vectors
    report: dict[str, Any]


def text_vectors(path: Path, encoding: str = "utf-8", limit: int = MOST_WORDS, **options: Any) -> Vectors:
    """Vectors of the lower-cased words of raw text. `options` are those of `learn_vectors`."""
    head = list(islice(read_lines(path, encoding, "--encoding"), 2000))
    cells = " ".join(head[:5]).split()
    if sum(cell.lstrip("-")[:1].isdecimal() and "." in cell for cell in cells) > 0.6 * len(cells):
        raise UserError(f"{path} looks like vectors, not text: add --vectors, or end its name in .vec")
    chinese, lines = writing_system(head) == "chinese", read_lines(path, encoding, "--encoding")
    with tempfile.TemporaryDirectory() as folder:  # Split once, and not again in each epoch.
        tokens = Path(folder) / "tokens"
        write_lines(tokens, (" ".join(split_words(line.lower(), chinese)) for line in lines))
        try:
            vectors = learn_vectors(lambda: map(str.split, read_lines(tokens)), **options)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
    return Vectors(vectors.words[:limit], vectors.matrix[:limit])


@showing_log()
def map_words(
    source: Name | Vectors,
    target: Name | Vectors,
    *,
    method: str = "robust",
    seed_words: str | None = None,
    lexicon: Name | None = None,
    dictionary: Name | None = None,
    vectors: bool = False,
    kind: str = "word2vec",
    width: int = 100,
    limit: int = MOST_WORDS,
    encoding: str = "utf-8",
    seed: int = 1,
    guessed: np.ndarray = NO_PAIRS,
) -> Mapped:
    """The arguments are those of `lrmt map`. `guessed` has more seed pairs, as rows of the vectors."""
    for flag, value, known in (("method", method, METHODS), ("kind", kind, KINDS), ("seed-words", seed_words, SEEDS)):
        if value is not None and value not in known:
            raise UserError(f"--{flag} must be one of {', '.join(known)}, not {value!r}")
    if not (2 <= width <= WIDEST and limit >= 2 and 0 <= seed < 2**31):
        raise UserError(f"--width must be from 2 to {WIDEST}, --limit at least 2, and --seed from 0 to 2147483647")
    seed_words = seed_words or ("none" if lexicon else "identical")
    # Before the slow part, so that a fault in them shows at once.
    taught, tested = (
        list(LexiconFile(Path(name), encoding=encoding, option="--encoding")) if name else []
        for name in (lexicon, dictionary)
    )

    def load(given: Name | Vectors) -> Vectors:
        if isinstance(given, Vectors):
            return given
        if vectors or format_suffix(Path(given)) in (".vec", ".bin"):
            return read_vectors(Path(given), limit, encoding)
        log.info(f"Learning vectors from {given}")
        return text_vectors(Path(given), encoding, limit, kind=kind, width=width, seed=seed)

    with ThreadPoolExecutor() as pool:
        x, z = pool.map(load, (source, target))
    pairs = listed = known_pairs(x, z, taught)
    if lexicon and not len(listed):
        raise UserError(f"no entry of {lexicon} has vectors for both its words; the source's word comes first")
    if seed_words != "none":
        pairs = np.concatenate([listed, identical_pairs(x, z, numerals=seed_words == "numerals")])
    pairs = np.concatenate([pairs, guessed])
    if not len(pairs) and not METHODS[method].stages:
        raise UserError(f"--method {method} needs seed pairs, and there are none: give a word list in --lexicon")
    start = f"{len(pairs):,} seed pairs" if len(pairs) else "no seed pairs"
    log.info(f"Mapping {len(x):,} words onto {len(z):,}, from {start}")
    matrices = map_spaces(x.matrix, z.matrix, pairs if len(pairs) else None, METHODS[method], seed)
    x, z = Vectors(x.words, matrices[0]), Vectors(z.words, matrices[1])
    score = agreement(*matrices, listed)
    report = {"method": method, "seed_pairs": len(pairs), "agreement": score, "failed": score < FAILED_BELOW}
    if dictionary:
        report["dictionary"] = accuracy(x, z, tested, seen=listed[:, 0])
    return Mapped(x, z, report)

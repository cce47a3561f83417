"""Language models in the ARPA format, whose logarithms are to base 10."""

import array
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lrmt_jax.data.orthography import normalise
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.errors import UserError
from lrmt_jax.smt.arrays import number
from lrmt_jax.smt.language_model import SPECIALS, START, LanguageModel, blank_ngrams, longest_match
from lrmt_jax.smt.trie import build_trie

LN10 = math.log(10)
UNLISTED = -100.0  # for a word without a unigram, as KenLM has it
BLOCK = 1_000_000


def write_arpa(path: Path, model: LanguageModel) -> None:
    write_lines(path, _lines(model))


def _lines(model: LanguageModel) -> Iterator[str]:
    trie, _, probabilities, backoffs = model.ngrams
    levels = trie.levels()
    yield "\\data\\"
    yield from (f"ngram {order}={level.stop - level.start}" for order, level in enumerate(levels, 1))
    for order, level in enumerate(levels, 1):
        yield f"\n\\{order}-grams:"
        for start in range(level.start, level.stop, BLOCK):
            nodes = np.arange(start, min(start + BLOCK, level.stop))
            values = ((column[nodes] / LN10).tolist() for column in (probabilities, backoffs))
            for words, probability, backoff in zip(trie.sequences(nodes).spell(model.words), *values, strict=True):
                yield f"{probability:.7g}\t{' '.join(words)}" + f"\t{backoff:.7g}" * (order < len(levels))
    yield "\n\\end\\"


def read_arpa(path: str | Path, encoding: str = "utf-8") -> LanguageModel:
    values = array.array("f")
    words, rows = number(_entries(path, encoding, values), SPECIALS)
    every = np.arange(len(words), dtype=np.int32)
    starts, lengths = np.append(rows.starts, len(rows.values) + every), np.append(rows.lengths, np.ones_like(every))
    trie, nodes = build_trie(np.append(rows.values, every), starts, lengths)
    ngrams, listed = blank_ngrams(trie), nodes[: len(rows.starts)]
    ngrams.probabilities[1:] = np.nan
    ngrams.probabilities[1 : 1 + len(words)] = UNLISTED * LN10
    ngrams.probabilities[START] = 0
    ngrams.probabilities[listed], ngrams.backoffs[listed] = np.array(values).reshape(-1, 2).T * LN10
    # Pruning may have removed the context of a longer n-gram. The trie needs it, with the score that back-off gives.
    parents = trie.parents()
    for node in np.flatnonzero(np.isnan(ngrams.probabilities)).tolist():
        shorter, backoff = longest_match(ngrams, int(ngrams.suffixes[parents[node]]), int(trie.words[node]))
        ngrams.probabilities[node] = ngrams.backoffs[parents[node]] + backoff + ngrams.probabilities[shorter]
    return LanguageModel(words, ngrams)


def _entries(path: str | Path, encoding: str, values: array.array) -> Iterator[list[str]]:
    """Yields each n-gram, and appends its probability and back-off weight to `values`."""
    promised: dict[int, int] = {}
    found: dict[int, int] = {}
    order = 0
    for place, line in enumerate(read_lines(path, encoding, "--encoding"), 1):
        line = normalise(line)
        if line == "\\end\\":
            break
        if header := re.fullmatch(r"\\(\d+)-grams:", line):
            order = int(header[1])
        elif not order and (count := re.fullmatch(r"ngram\s+(\d+)\s*=\s*(\d+)", line)):
            promised[int(count[1])] = int(count[2])
        elif order and line:
            fields = line.split(" ")
            try:
                probability, backoff = map(float, [fields[0], *(fields[order + 1 :] or ["0"])])
            except ValueError:
                probability = backoff = math.nan
            if len(fields) <= order or not (probability <= 0 and backoff < math.inf):
                raise UserError(
                    f"{path}, line {place}: expected a log-probability, {order} word(s) and perhaps a back-off weight."
                )
            values.extend((max(probability, UNLISTED), max(backoff, UNLISTED)))
            found[order] = found.get(order, 0) + 1
            yield fields[1 : order + 1]
    if not found:
        raise UserError(f"{path} is not an ARPA file: it has no \\1-grams: section.")
    for order in sorted(promised | found):
        if promised.get(order, 0) != found.get(order, 0):
            raise UserError(
                f"{path} announces {promised.get(order, 0)} {order}-grams but holds {found.get(order, 0)}: "
                "it is truncated or was edited."
            )

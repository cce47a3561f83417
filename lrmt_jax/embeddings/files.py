"""Users' vector files: word2vec's text and binary formats, GloVe's, and fastText's models. Nothing is unpickled."""

import io
import logging
import struct
import unicodedata
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from lzma import LZMAError
from pathlib import Path

import numpy as np

from lrmt_jax.data.text import COMPRESSIONS, format_suffix, read_lines
from lrmt_jax.embeddings.vectors import Vectors
from lrmt_jax.errors import UserError

log = logging.getLogger(__name__)
MOST_WORDS = 200_000
FASTTEXT_MAGIC = struct.pack("<i", 793712314)


def read_vectors(path: Path, limit: int = MOST_WORDS, encoding: str = "utf-8") -> Vectors:
    """The first `limit` words, in NFC. A file whose name ends in .bin is binary. Of a word given twice, the first."""
    words, matrix = _binary(path, limit, encoding) if format_suffix(path) == ".bin" else _text(path, limit, encoding)
    first: dict[str, int] = {}
    for row, word in enumerate(words):
        first.setdefault(unicodedata.normalize("NFC", word), row)
    if not first or not matrix.size:
        raise UserError(f"{path} holds no vectors.")
    if len(first) < len(words):
        log.warning(f"{path}: {len(words) - len(first):,} repeated words are skipped.")
        matrix = matrix[list(first.values())]
    return Vectors(list(first), matrix)


def vector_lines(vectors: Vectors) -> Iterator[str]:
    """In word2vec's text format."""
    yield f"{len(vectors)} {vectors.matrix.shape[1]}"
    layout = " %.6g" * vectors.matrix.shape[1]
    for word, row in zip(vectors.words, vectors.matrix, strict=True):
        yield word + layout % tuple(row.tolist())


def _cells(line: str) -> list[str]:
    """Only spaces and tabs separate: a no-break space is part of its word."""
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _text(path: Path, limit: int, encoding: str) -> tuple[list[str], np.ndarray]:
    """gensim's reader names no line in its errors, and takes a row of one number for a whole vector."""
    numbered = enumerate(map(_cells, read_lines(path, encoding, "--encoding")), 1)
    rows: Iterator[tuple[int, list[str]]] = ((number, cells) for number, cells in numbered if cells)
    head = next(rows, (0, []))
    if len(head[1]) == 2 and all(map(str.isdecimal, head[1])):
        promised, width = map(int, head[1])
    else:
        promised, width, rows = None, len(head[1]) - 1, chain([head], rows)
    if width < 2:
        raise UserError(f"{path}, line {head[0] or 1}: expected a word and its numbers, with spaces between.")
    words, values = [], io.BytesIO()
    for number, cells in islice(rows, limit):
        word, place = cells[:-width], f"{path}, line {number}"
        if not word or (word[1:] and _is_number(word[-1])):  # GloVe has a few words with spaces in them.
            raise UserError(f"{place}: {len(cells) - 1} numbers where {width} were expected.")
        try:
            with np.errstate(over="ignore"):
                row = np.array(cells[-width:], np.float32)
        except ValueError as error:
            raise UserError(f"{place}: {error}.") from None
        if not np.isfinite(row).all():
            raise UserError(f"{place}: a number is NaN or infinite.")
        words.append(" ".join(word))
        values.write(row.tobytes())
    if promised is not None and len(words) < min(promised, limit):
        log.warning(f"{path} has {len(words):,} of the {promised:,} words that its header gives; was it cut short?")
    return words, np.frombuffer(values.getbuffer(), np.float32).reshape(-1, width)


def _binary(path: Path, limit: int, encoding: str) -> tuple[list[str], np.ndarray]:
    from fsspec.compression import compr
    from gensim.models import KeyedVectors, fasttext

    name = str(path.absolute())  # gensim would fetch a name that looks like an address.
    try:
        with path.open("rb") as file:
            head = compr[COMPRESSIONS.get(path.suffix.lower())](file, mode="rb").read(len(FASTTEXT_MAGIC))
        if head == FASTTEXT_MAGIC:
            model = fasttext.load_facebook_vectors(name, encoding)
        else:
            model = KeyedVectors.load_word2vec_format(name, binary=True, encoding=encoding, limit=limit)
    except UnicodeError:
        raise UserError(f"{path}: not word2vec's or fastText's binary format in {encoding}; see --encoding.") from None
    except (ValueError, EOFError, AssertionError, NotImplementedError, struct.error, zlib.error, LZMAError) as error:
        raise UserError(f"{path}: not a whole file in word2vec's or fastText's binary format ({error}).") from None
    words = [word for word in model.index_to_key[:limit] if word is not None]  # gensim pads for repeated words.
    matrix = model.vectors[: len(words)]
    if not np.isfinite(matrix).all():
        raise UserError(f"{path}: a number is NaN or infinite.")
    return words, matrix

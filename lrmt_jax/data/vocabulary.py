"""Learning and loading vocabularies of every kind."""

import json
import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from lrmt_jax.data.codes import Codes
from lrmt_jax.data.orthography import is_decomposed
from lrmt_jax.data.pieces import BOS, EOS, PAD, SPECIALS, UNK, Text, Vocabulary, suffixed
from lrmt_jax.data.subword_learning import extend_subwords, learn_subwords
from lrmt_jax.data.subwords import Subwords
from lrmt_jax.data.words import Words, learn_words
from lrmt_jax.errors import UserError

__all__ = ["BOS", "EOS", "KINDS", "PAD", "SPECIALS", "UNK", "Text", "Vocabulary", "learn_vocabulary", "load_vocabulary"]

logger = logging.getLogger(__name__)

KINDS = ("bpe", "unigram", "words")


def learn_vocabulary(
    texts: Sequence[Text], *, kind: str, size: int, min_count: int = 5, parent: Vocabulary | None = None
) -> Vocabulary:
    """A vocabulary for all of `texts`. The first is the user's own: it is weighted up, and decides NFC or NFD output.

    A parent's kind and ids are kept, and pieces that the texts need are appended.
    """
    if kind not in KINDS:
        raise UserError(f"Unknown vocabulary kind {kind!r}: choose one of {', '.join(KINDS)}.")
    if size <= len(SPECIALS):
        raise UserError(f"A vocabulary size of {size} leaves no room beside the {len(SPECIALS)} special ids: raise it.")
    if not any(line.strip() for text in texts for line in text()):
        raise UserError("There is no text to learn a vocabulary from: every training line is blank.")
    decomposed = is_decomposed(islice(texts[0](), 100_000), default=parent is not None and parent.decomposed)

    child: Vocabulary
    if isinstance(parent, Subwords):
        child = extend_subwords(parent, texts, size=size, min_count=min_count, decomposed=decomposed)
    elif isinstance(parent, Codes):
        child = parent.extended(texts, min_count)
    elif isinstance(parent, Words):
        child = learn_words(texts, size=size, min_count=min_count, decomposed=decomposed, parent=parent)
    elif kind == "words":
        return _learn_some_words(texts, size=size, min_count=min_count, decomposed=decomposed)
    else:
        return learn_subwords(texts, kind=kind, size=size, decomposed=decomposed)
    logger.info("The parent's %d pieces keep their ids, and %d are added.", len(parent), len(child) - len(parent))
    return child


def load_vocabulary(stem: Path) -> Vocabulary:
    """What `Vocabulary.save` wrote."""
    try:
        settings = json.loads(suffixed(stem, ".json").read_bytes())
        if settings["kind"] == "truecased":
            from lrmt_jax.data.truecased import Truecased  # sacremoses would slow every other run's start.

            return Truecased.load(stem, load_vocabulary)
        if settings["kind"] == "codes":
            return Codes(settings["pieces"], settings["merges"], settings["folds"])
        if settings["kind"] == "words":
            return Words(settings["pieces"], chinese=settings["chinese"], decomposed=settings["decomposed"])
        return Subwords(suffixed(stem, ".spm").read_bytes(), kind=settings["kind"], decomposed=settings["decomposed"])
    except FileNotFoundError as error:
        raise UserError(f"The vocabulary file {error.filename} is missing: copy the whole run folder.") from error
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise UserError(f"The vocabulary files {stem}.* are damaged: restore them from a copy of the run.") from error


def _learn_some_words(texts: Sequence[Text], *, size: int, min_count: int, decomposed: bool) -> Words:
    words = learn_words(texts, size=size, min_count=min_count, decomposed=decomposed)
    if len(words) == len(SPECIALS):
        raise UserError(f"No word occurs {min_count} times: lower vocabulary.min_count, or use vocabulary.kind=bpe.")
    if len(words) < size:
        logger.info("Only words seen %d times are kept: the vocabulary shrinks to %d.", min_count, len(words))
    return words

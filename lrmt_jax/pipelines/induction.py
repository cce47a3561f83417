"""From two languages' tokens to their first phrase tables: word vectors, their mapping, and induction."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.data.tokeniser import Tokeniser, tokenise_pairs
from lrmt_jax.embeddings.contexts import context_vectors, count_contexts, match_contexts, sure_pairs
from lrmt_jax.embeddings.lexicon import known_pairs
from lrmt_jax.embeddings.mapping import METHODS
from lrmt_jax.embeddings.vectors import Vectors, learn_vectors
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import phrase_based
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.preparation import SIDES, read_part
from lrmt_jax.pipelines.word_mapping import Mapped, map_words
from lrmt_jax.smt.arrays import Tokens, load_arrays, save_arrays
from lrmt_jax.smt.collection import Collection, collect_phrases
from lrmt_jax.smt.compiled import on_all_cores
from lrmt_jax.smt.induction import Induction, embed, induce_table
from lrmt_jax.smt.lexicon import extract_lexicon
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)


def check(config: ConfigDict, dev_pairs: int) -> None:
    if config.vectors.kind == "none":
        raise UserError(f"{config.name} needs word vectors: --config.vectors.kind must be word2vec or fasttext")
    for key in ("mapping", "supervised_mapping"):
        if config.usmt[key] not in METHODS:
            raise UserError(f"--config.usmt.{key} must be one of {', '.join(METHODS)}, not {config.usmt[key]!r}")
    if config.usmt.dev_lexicon and not dev_pairs:
        raise UserError("--config.usmt.dev_lexicon needs a dev set")


def _save(folder: Path, vectors: Vectors) -> None:
    save_arrays(folder, matrix=vectors.matrix)
    write_json(folder / "words.json", vectors.words)


def _load(folder: Path) -> Vectors:
    return Vectors(read_json(folder / "words.json"), *load_arrays(folder, "matrix"))


def _lowered(run: Run, side: str) -> Iterator[list[str]]:
    return (line.lower().split() for line in read_lines(run.folder / "encode" / f"{side}.tokens"))


def _learn(run: Run, options: dict[str, Any], folder: Path) -> None:
    def learn(side: str) -> None:
        try:
            vectors = learn_vectors(partial(_lowered, run, side), **options)
        except UserError as error:
            raise UserError(f"{run.corpus.mono[run.config.data[side]].path}: {error}") from None
        _save(folder / side, vectors)

    log.info("Learning word vectors")
    on_all_cores(learn, SIDES)


def map_pair(
    run: Run,
    sides: Sequence[Vectors],
    texts: Sequence[Iterable[Iterable[str]]],
    extracted: Sequence[tuple[str, str]],
    folder: Path,
) -> Mapped:
    """The seed has the user's lexicon too, and the report the number of its `entries`."""
    config, given, lexicon = run.config, list(run.corpus.lexicon or ()), folder / "lexicon.tsv"
    if run.corpus.lexicon and not given:
        raise UserError(f"{run.corpus.lexicon.path} has no entries")
    write_lines(lexicon, map("\t".join, [SIDES, *given, *extracted]))
    settings = {"method": config.usmt.mapping, "seed_words": config.usmt.seed_words, "seed": config.seed}
    (source, target), share = sides, config.usmt.contexts
    if share:
        counts = [count_contexts(text, side.index) for text, side in zip(texts, sides, strict=True)]
        plan = match_contexts(counts, known_pairs(source, target, [*given, *extracted]))
        settings["guessed"] = sure_pairs(plan)
    mapped = map_words(source, target, lexicon=lexicon if given or extracted else None, **settings)
    if share:
        source, target = (
            Vectors(side.words, np.hstack([(1 - share) ** 0.5 * side.matrix, share**0.5 * counted]))
            for side, counted in zip((mapped.source, mapped.target), context_vectors(counts, plan), strict=True)
        )
        mapped = Mapped(source, target, mapped.report)
    if mapped.report["failed"]:
        log.warning("The mapping seems to have failed: try more text, or --config.data.lexicon, in a new --workdir.")
    mapped.report["entries"] = len(given)
    return mapped


def _map(run: Run, folder: Path) -> dict[str, Any]:
    config, extracted = run.config, []
    if config.usmt.dev_lexicon:
        source, target = (Tokeniser.load(run.folder / "encode" / f"{side}.json") for side in SIDES)
        pairs = tokenise_pairs(read_part(run.folder, "dev"), source, target)
        extracted = list(extract_lexicon(pairs, phrase_based.extraction(config).aligner, config.seed))
    texts = [_lowered(run, side) for side in SIDES]
    mapped = map_pair(run, [_load(run.folder / "vectors" / side) for side in SIDES], texts, extracted, folder)
    _save(folder / "source", mapped.source)
    _save(folder / "target", mapped.target)
    return mapped.report


def map_vectors(run: Run, inputs: Any) -> dict[str, Any]:
    """Two stages. Returns the mapping's report, with the number of `entries` in the user's lexicon."""
    config = run.config
    options = {key: config.vectors[key] for key in ("kind", "window", "epochs")}
    options |= {"width": config.usmt.width, "min_count": config.vocabulary.min_count, "seed": config.seed}
    stage(run.folder / "vectors", [inputs, options], partial(_learn, run, options))
    run.journal.mark_time()
    # Settings that older runs lack are left out while they are off.
    settings = {k: v for k, v in config.usmt.items() if k != "supervised_mapping" and (v or k != "contexts")}
    return stage(run.folder / "map", [inputs, options, settings], partial(_map, run))


def induce_tables(run: Run, texts: Sequence[Sequence[Tokens]]) -> list[PhraseTable]:
    """Forward and backward."""
    settings, sides = run.config.usmt, []
    for side, text in zip(SIDES, texts, strict=True):
        inventory = collect_phrases(text, Collection(settings.phrases, settings.longest, threshold=settings.joining))
        vectors = _load(run.folder / "map" / side)
        sides.append(embed(inventory, vectors.words, vectors.matrix))
    source, target = sides
    log.info(f"Round 0: inducing tables of {len(source.phrase_vectors):,} and {len(target.phrase_vectors):,} phrases")
    induction = Induction(settings.targets, settings.sharpness)
    return [induce_table(source, target, induction), induce_table(target, source, induction)]

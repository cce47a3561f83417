"""From two languages' tokens to their first phrase tables: word vectors, their mapping, and induction."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.text import write_lines
from lrmt_jax.embeddings.mapping import METHODS
from lrmt_jax.embeddings.vectors import Vectors, learn_vectors
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import phrase_based
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.preparation import SIDES, read_part
from lrmt_jax.pipelines.word_mapping import map_words
from lrmt_jax.smt.arrays import Tokens, load_arrays, save_arrays
from lrmt_jax.smt.collection import Collection, collect_phrases
from lrmt_jax.smt.compiled import on_all_cores
from lrmt_jax.smt.induction import Induction, embed, induce_table
from lrmt_jax.smt.lexicon import extract_lexicon
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.smt.tokeniser import Tokeniser, tokenise_pairs
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)


def check(config: ConfigDict, dev_pairs: int) -> None:
    if config.vectors.kind == "none":
        raise UserError(f"{config.name} needs word vectors: --config.vectors.kind must be word2vec or fasttext")
    if config.usmt.mapping not in METHODS:
        raise UserError(f"--config.usmt.mapping must be one of {', '.join(METHODS)}, not {config.usmt.mapping!r}")
    if config.usmt.dev_lexicon and not dev_pairs:
        raise UserError("--config.usmt.dev_lexicon needs a dev set")


def _save(folder: Path, vectors: Vectors) -> None:
    save_arrays(folder, matrix=vectors.matrix)
    write_json(folder / "words.json", vectors.words)


def _load(folder: Path) -> Vectors:
    return Vectors(read_json(folder / "words.json"), *load_arrays(folder, "matrix"))


def _learn(run: Run, options: dict[str, Any], folder: Path) -> None:
    def learn(side: str) -> None:
        sentences = phrase_based.read_tokens(run.folder / "encode" / f"{side}.tokens")
        try:
            vectors = learn_vectors(lambda: ([word.lower() for word in words] for words in sentences), **options)
        except UserError as error:
            raise UserError(f"{run.corpus.mono[run.config.data[side]].path}: {error}") from None
        _save(folder / side, vectors)

    log.info("Learning word vectors")
    on_all_cores(learn, SIDES)


def _map(run: Run, folder: Path) -> dict[str, Any]:
    config, entries = run.config, list(run.corpus.lexicon or ())
    if run.corpus.lexicon and not entries:
        raise UserError(f"{run.corpus.lexicon.path} has no entries")
    given, lexicon = len(entries), folder / "lexicon.tsv"
    if config.usmt.dev_lexicon:
        source, target = (Tokeniser.load(run.folder / "encode" / f"{side}.json") for side in SIDES)
        pairs = tokenise_pairs(read_part(run.folder, "dev"), source, target)
        entries += extract_lexicon(pairs, phrase_based.extraction(config).aligner, config.seed)
    write_lines(lexicon, map("\t".join, [SIDES, *entries]))
    mapped = map_words(
        *(_load(run.folder / "vectors" / side) for side in SIDES),
        method=config.usmt.mapping,
        seed_words=config.usmt.seed_words,
        lexicon=lexicon if entries else None,
        seed=config.seed,
    )
    _save(folder / "source", mapped.source)
    _save(folder / "target", mapped.target)
    if mapped.report["failed"]:
        log.warning("The mapping seems to have failed: try more text, or --config.data.lexicon, in a new --workdir.")
    return mapped.report | {"entries": given}


def map_vectors(run: Run, inputs: Any) -> dict[str, Any]:
    """Two stages. Returns the mapping's report, with the number of `entries` in the user's lexicon."""
    config = run.config
    options = {key: config.vectors[key] for key in ("kind", "window", "epochs")}
    options |= {"width": config.usmt.width, "min_count": config.vocabulary.min_count, "seed": config.seed}
    stage(run.folder / "vectors", [inputs, options], partial(_learn, run, options))
    run.journal.mark_time()
    return stage(run.folder / "map", [inputs, options, config.usmt.to_dict()], partial(_map, run))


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

"""What the two phrase-based pipelines have in common: their settings, their text and their dev set."""

import dataclasses
import logging
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.data.tokeniser import Tokeniser, learn_tokeniser, tokenise_pairs
from lrmt_jax.errors import UserError
from lrmt_jax.metrics import score
from lrmt_jax.pipelines import preparation
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.preparation import SIDES, read_part
from lrmt_jax.pipelines.validation import validation_pairs
from lrmt_jax.smt.alignment import Aligner, Pair
from lrmt_jax.smt.arrays import Tokens
from lrmt_jax.smt.decoder import Search
from lrmt_jax.smt.language_model import LanguageModel
from lrmt_jax.smt.phrase_scoring import Extraction
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.smt.system import System
from lrmt_jax.smt.tuning import Tuning
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)
LINES_A_MINUTE, MOST_LINES = 20_000, 1_000_000
TUNED_A_MINUTE, MOST_TUNED = 100, 2000


def _settings(kind: Any, section: ConfigDict, **others: Any) -> Any:
    return kind(**{f.name: section[f.name] for f in dataclasses.fields(kind) if f.name not in others}, **others)


def extraction(config: ConfigDict) -> Extraction:
    return _settings(Extraction, config.smt, aligner=_settings(Aligner, config.smt, method=config.smt.aligner))


def tuning(config: ConfigDict) -> Tuning:
    return _settings(Tuning, config.tuning)


def size_to_budget(config: ConfigDict) -> None:
    minutes = config.minutes or np.inf
    config.smt.lines = config.smt.lines or int(np.clip(LINES_A_MINUTE * minutes, 5000, MOST_LINES))
    config.tuning.sentences = config.tuning.sentences or int(np.clip(TUNED_A_MINUTE * minutes, 100, MOST_TUNED))


def select(run: Run) -> tuple[Any, dict[str, dict[str, int]]]:
    """The text stage, with mono.SIDE for each side that has such text. Returns its inputs and its counts."""
    config = run.config
    if config.init_from:
        raise UserError(f"--config.init_from continues a neural model, and {config.name} trains none")
    size_to_budget(config)
    inputs = [run.data, config.data.limit, config.seed, config.smt.lines]
    counts = stage(run.folder / "text", inputs, partial(preparation.select, run, config.smt.lines))
    run.journal.mark_time()
    return inputs, counts


def make_tokeniser(config: ConfigDict, side: str, files: Sequence[Path], folder: Path) -> Tokeniser:
    lines = chain.from_iterable(map(read_lines, files))
    tokeniser = learn_tokeniser(lines, config.data[side], split_below=config.smt.split_below)
    tokeniser.save(folder / f"{side}.json")
    return tokeniser


def write_tokens(path: Path, sentences: Iterable[Tokens]) -> None:
    write_lines(path, map(" ".join, sentences))


def read_tokens(path: Path, limit: int | None = None) -> list[Tokens]:
    """Interned, so that a corpus in memory costs a pointer a token."""
    return [list(map(sys.intern, line.split())) for line in islice(read_lines(path), limit)]


def assemble(run: Run, table: PhraseTable, sides: Sequence[str] = SIDES) -> System:
    """An untuned system, from a table and what the encode stage has left."""
    folder, settings = run.folder / "encode", run.config.smt
    source, target = (Tokeniser.load(folder / f"{side}.json") for side in sides)
    model = LanguageModel.load(folder / f"{sides[1]}-model")
    options = {"stand_ins": settings.stand_ins, "careful": run.config.decode.careful}
    return System(source, target, table, model, search=_settings(Search, settings), **options)


def tuning_pairs(run: Run, system: System) -> Sequence[Pair]:
    """The head of the dev set, in tokens."""
    return tokenise_pairs(read_part(run.folder, "dev")[: run.config.tuning.sentences], system.source, system.target)


def dev_scores(run: Run, system: System) -> dict[str, float]:
    pairs = validation_pairs(run.folder)
    scores = scores_on(system, pairs) or {}
    return {name: scores[name] for name in ("bleu", "chrf") if scores}


def scores_on(system: System, pairs: Sequence[tuple[str, str]]) -> dict[str, Any] | None:
    sources, references = [source for source, _ in pairs], [reference for _, reference in pairs]
    return score(system.translate(sources), references, system.target.language) if pairs else None

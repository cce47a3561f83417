"""A phrase-based system from parallel text."""

import logging
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import phrase_based
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.phrase_based import read_tokens, write_tokens
from lrmt_jax.pipelines.preparation import SIDES
from lrmt_jax.pipelines.validation import evaluate, supervision
from lrmt_jax.smt.kneser_ney import estimate_language_model
from lrmt_jax.smt.phrase_scoring import learn_table
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.smt.tuning import tune
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)
STAGES = ("text", "encode", "train", "evaluate")
MOST_PAIRS = 3_000_000


def _encode(run: Run, folder: Path) -> None:
    text = run.folder / "text"
    for side in SIDES:
        mono = list(text.glob(f"mono.{side}"))
        tokeniser = phrase_based.make_tokeniser(run.config, side, [text / f"train.{side}", *mono], folder)
        write_tokens(folder / f"{side}.tokens", map(tokeniser.tokenise, read_lines(text / f"train.{side}")))
    others = (tokeniser.tokenise(line) for path in mono for line in read_lines(path))
    sentences = chain(read_tokens(folder / "target.tokens"), others)
    estimate_language_model(sentences, run.config.smt.order).save(folder / "target-model")


def _extract(run: Run, folder: Path) -> dict[str, Any]:
    pairs = list(zip(*(read_tokens(run.folder / "encode" / f"{side}.tokens") for side in SIDES), strict=True))
    longest = run.config.data.max_length
    short = [pair for pair in pairs if max(map(len, pair)) <= longest]
    if len(short) < len(pairs):
        log.info(f"train: {len(pairs) - len(short):,} pairs dropped for having over {longest} tokens")
    log.info(f"Aligning {len(short):,} pairs")
    table = learn_table(short, phrase_based.extraction(run.config), run.config.seed)
    log.info(f"Extracted {len(table):,} phrase pairs")
    table.save(folder)
    return {"too_long": {"train": len(pairs) - len(short)}}


def _tune(run: Run, folder: Path) -> int:
    """Returns the number of pairs that it tuned on."""
    system, settings = phrase_based.assemble(run, PhraseTable.load(folder.with_name("table"))), run.config.tuning
    pairs = phrase_based.tuning_pairs(run, system) if settings.iterations else []
    if pairs:
        system = tune(system, pairs, phrase_based.tuning(run.config), run.config.seed)
    system.save(run.folder / "model")
    return len(pairs)


def pipeline(run: Run) -> dict[str, Any] | None:
    config, folder = run.config, run.folder
    if config.tuning.text != "dev":
        raise UserError(f"--config.tuning.text={config.tuning.text} is for usmt; {config.name} tunes on the dev set")
    inputs, counts = phrase_based.select(run)
    if (pairs := counts["train"]["kept"]) > MOST_PAIRS:
        raise UserError(f"{config.name} takes up to {MOST_PAIRS:,} pairs, not {pairs:,}: set --config.data.limit")
    if run.until == "text":
        return None

    inputs = [inputs, config.smt.to_dict(), config.data.max_length]
    stage(folder / "encode", inputs, partial(_encode, run))
    if run.until == "encode":
        return None

    stage(folder / "train" / "table", inputs, partial(_extract, run))
    run.commit()
    tuned = stage(folder / "train" / "tuning", inputs, partial(_tune, run))
    run.journal.mark_time()
    if run.until == "train":
        return None
    return evaluate(folder, supervision=supervision(training_pairs=pairs, dev_pairs_for_tuning=tuned))

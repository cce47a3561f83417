"""A phrase-based system from monolingual text (Marie et al., 2019, section 3.2), in both directions.

Round 0 induces its tables from mapped word vectors. Each later round extracts them from the last one's translations.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import induction, phrase_based
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.phrase_based import read_tokens, write_tokens
from lrmt_jax.pipelines.preparation import SIDES, read_part
from lrmt_jax.pipelines.validation import evaluate, supervision
from lrmt_jax.smt.arrays import Tokens
from lrmt_jax.smt.kneser_ney import estimate_language_model
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.smt.refinement import copy_rate, draw, refine
from lrmt_jax.smt.system import REVERSE, System
from lrmt_jax.smt.tuning import more_fluent, tune, tune_without_pairs
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)
STAGES = ("text", "encode", "map", "induce", "train", "evaluate")
WAYS = {"forward": SIDES, "backward": SIDES[::-1]}
WATCHED = 500  # monolingual sentences whose translations give the copy rate
MOST_COPIED = 0.7
FEWEST_SENTENCES = 1000  # of a round, however little time is left
SECONDS_A_SENTENCE = 0.004  # a guess, until a round has been timed

Systems = Sequence[System]  # forward and backward


def _encode(run: Run, on_dev: bool, folder: Path) -> int:
    """Returns the larger side's number of sentences."""
    config, sizes = run.config, []
    for side in SIDES:
        text, longest = run.folder / "text" / f"mono.{side}", config.data.max_length
        sentences = list(map(phrase_based.make_tokeniser(config, side, [text], folder).tokenise, read_lines(text)))
        short = draw([tokens for tokens in sentences if 0 < len(tokens) <= longest], len(sentences), config.seed)
        if len(short) < 10:
            raise UserError(f"{run.corpus.mono[config.data[side]].path} has under 10 usable lines: give more text")
        if len(short) < len(sentences):
            log.info(f"{config.data[side]}: {len(sentences) - len(short):,} lines dropped for over {longest} tokens")
        # Tuning on sentences that the models have seen would trust them too much.
        held = 0 if on_dev or not config.tuning.iterations else min(config.tuning.sentences, len(short) // 10)
        write_tokens(folder / f"{side}.tuning", short[:held])
        write_tokens(folder / f"{side}.tokens", short[held:])
        estimate_language_model(short[held:], config.smt.order).save(folder / f"{side}-model")
        sizes.append(len(short) - held)
    return max(sizes)


def _texts(run: Run, kind: str) -> list[list[Tokens]]:
    return [read_tokens(run.folder / "encode" / f"{side}.{kind}") for side in SIDES]


def _place(run: Run, number: int) -> Path:
    return run.folder / "train" / f"round-{number}"


def load_round(run: Run, number: int) -> Systems:
    folder = _place(run, number)
    systems = (phrase_based.assemble(run, PhraseTable.load(folder / way), sides) for way, sides in WAYS.items())
    return [replace(s, weights=tuple(w)) for s, w in zip(systems, read_json(folder / "weights.json"), strict=True)]


def _induced(run: Run) -> Systems:
    tables = induction.induce_tables(run, _texts(run, "tokens"))
    return [phrase_based.assemble(run, table, sides) for table, sides in zip(tables, WAYS.values(), strict=True)]


def _refined(run: Run, number: int, size: int) -> Systems:
    config, (forward, backward) = run.config, load_round(run, number - 1)
    sources, targets = (draw(text, size, config.seed + number) for text in _texts(run, "tokens"))
    log.info(f"Round {number}: translating {len(sources):,} and {len(targets):,} sentences")
    settings = phrase_based.extraction(config)
    return refine(forward, backward, sources, targets, settings, config.seed + number, config.usmt.beam)


def _tuned(run: Run, systems: Systems, on_dev: bool) -> Systems:
    (forward, backward), settings, seed = systems, phrase_based.tuning(run.config), run.config.seed
    if not settings.iterations:
        return systems
    if not on_dev:
        sources, targets = _texts(run, "tuning")
        return tune_without_pairs(forward, backward, sources, targets, settings, seed)
    pairs = phrase_based.tuning_pairs(run, forward)
    return tune(forward, pairs, settings, seed), tune(backward, [pair[::-1] for pair in pairs], settings, seed)


def _for_use(run: Run, number: int, on_dev: bool) -> Systems:
    """The next round starts from the weights as they were tuned: a correction in each would compound."""
    factor = run.config.tuning.fluency if number and run.config.tuning.iterations and not on_dev else 1
    return [more_fluent(system, factor) for system in load_round(run, number)]


def _keep(run: Run, systems: Systems) -> None:
    systems[1].save(run.folder / "model" / REVERSE)
    systems[0].save(run.folder / "model")


def _round(run: Run, number: int, on_dev: bool, make: Callable[[], Systems], folder: Path) -> dict[str, Any]:
    """Leaves its systems in `model/` too, so that an unfinished run translates."""
    start = time.monotonic()
    systems, made = make(), time.monotonic()
    systems = _tuned(run, systems, on_dev)
    for way, system in zip(WAYS, systems, strict=True):
        system.table.save(folder / way)
    write_json(folder / "weights.json", [system.weights for system in systems])
    forward, _ = systems = _for_use(run, number, on_dev)
    _keep(run, systems)
    dev = phrase_based.dev_scores(run, forward)
    copied = copy_rate(forward, read_tokens(run.folder / "encode" / "source.tokens", WATCHED))
    figures = "".join(f"dev {name} {value:.2f}, " for name, value in dev.items())
    log.info(f"Round {number}: {figures}{copied:.0%} of words copied, {len(forward.table):,} phrase pairs")
    run.journal.rewind(number - 1)
    run.journal.write(number, dev=dev, copy_rate=copied)
    return {"copy_rate": copied, "making_seconds": made - start, "other_seconds": time.monotonic() - made}


def plan_round(config: ConfigDict, number: int, available: int, last: dict[str, Any], now: float) -> int:
    """How many sentences of each language a round translates. `last` is the round before, with its timings."""
    settings, to_go = config.usmt, max(config.usmt.rounds - number + 1, 1)
    shares, most = settings.growth ** -np.arange(to_go, dtype=float), min(settings.sentences, available)
    final = most
    if config.minutes:
        rate = last["making_seconds"] / last["sentences"] if last["sentences"] else SECONDS_A_SENTENCE
        # Evaluation costs about as much as a round's tuning.
        final = (60 * config.minutes - now - (to_go + 1) * last["other_seconds"]) / rate / shares.sum()
    # A table from less text than the last would undo its gains.
    return int(min(max(final * shares[-1], FEWEST_SENTENCES, last["sentences"]), most))


def _rounds(run: Run, inputs: Any, on_dev: bool, available: int) -> list[dict[str, Any]]:
    config, rounds = run.config, list[dict[str, Any]]()

    def plan(_: Path) -> dict[str, Any]:
        size = plan_round(config, len(rounds), available, rounds[-1], run.journal.seconds()) if rounds else 0
        return {"sentences": size, "minutes": config.minutes}

    # A budget that has grown since the last round was planned buys one more.
    while len(rounds) <= config.usmt.rounds or rounds[-1]["minutes"] != config.minutes:
        number = len(rounds)
        planned = stage(run.folder / "train" / f"plan-{number}", inputs, plan)
        make = partial(_refined, run, number, planned["sentences"]) if number else partial(_induced, run)
        rounds.append(planned | stage(_place(run, number), inputs, partial(_round, run, number, on_dev, make)))
        if run.until == "induce":
            break
    return rounds


def pipeline(run: Run) -> dict[str, Any] | None:
    config, folder = run.config, run.folder
    inputs, counts = phrase_based.select(run)
    dev = counts["dev"]["kept"]
    induction.check(config, dev)
    if run.until == "text":
        return None

    on_dev = config.tuning.text == "dev" and dev > 0
    tuning = {key: value for key, value in config.tuning.items() if key != "fluency"}  # Older runs have none.
    inputs = [inputs, config.smt.to_dict(), tuning, config.data.max_length]
    available = stage(folder / "encode", inputs, partial(_encode, run, on_dev))
    run.journal.mark_time()
    if run.until == "encode":
        return None

    mapping = induction.map_vectors(run, inputs)
    if run.until == "map":
        return None

    run.commit()
    rounds = _rounds(run, inputs, on_dev, available)
    if run.until != "evaluate":
        return None

    tuned = min(dev, config.tuning.sentences) * (on_dev and config.tuning.iterations > 0)
    used = supervision(
        lexicon_entries_for_the_mapping=mapping["entries"],
        dev_pairs_for_a_lexicon=dev * config.usmt.dev_lexicon,
        dev_pairs_for_tuning=tuned,
    )
    rows: list[dict[str, Any]] = [
        {"round": number, "sentences": made["sentences"], "copy_rate": made["copy_rate"], "supervision": used}
        | {
            part: phrase_based.scores_on(_for_use(run, number, on_dev)[0], read_part(folder, part))
            for part in ("dev", "test")
        }
        for number, made in enumerate(rounds)
    ]
    # Choosing by dev BLEU is supervision too, so only a run that was tuned on dev does it.
    kept = max(reversed(rows), key=lambda row: row["dev"]["bleu"]) if tuned else rows[-1]
    _keep(run, _for_use(run, kept["round"], on_dev))
    copied = kept["copy_rate"]
    failure = (
        {"failure": f"the system copies {copied:.0%} of its input: give more text"} if copied > MOST_COPIED else {}
    )
    return evaluate(folder, supervision=used, mapping=mapping, rounds=rows, kept_round=kept["round"], **failure)

"""Unsupervised neural translation (Marie et al., 2019, section 3.1): one network for both directions.

From one of several starts, it learns to undo noise, and to recover real sentences from its own translations of them.
"""

import dataclasses
import logging
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.batches import Stream
from lrmt_jax.data.corpus import Corpus
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.errors import UserError
from lrmt_jax.metrics import score
from lrmt_jax.metrics.collapse import language_evidence
from lrmt_jax.models.layers import Params
from lrmt_jax.models.sharing import SHARED, check_patterns
from lrmt_jax.pipelines import induction, joint_vectors, monolingual, networks, preparation, sizing, starts, teachers
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.preparation import read_part
from lrmt_jax.pipelines.synthesis import spread
from lrmt_jax.pipelines.two_way import SIGNS, Judge, advice, collapse
from lrmt_jax.pipelines.validation import evaluate, supervision, validation_pairs
from lrmt_jax.pipelines.vocabularies import SIDES, learn_vocabularies
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.run_folder import stage
from lrmt_jax.storage.saved_model import SavedModel, read_weights, save_model, write_weights
from lrmt_jax.training import loop
from lrmt_jax.translator import Translator

log = logging.getLogger(__name__)
STAGES = ("text", "encode", "start", "train", "evaluate")
FEWEST_LINES, HELD_OUT = 20, 500  # of each language
FEWEST_MINUTES = 2  # for back-translation, whose steps take up to one to compile
COUNTED = 5_000_000  # tokens of each language, for telling the two apart


def check(config: ConfigDict) -> None:
    chosen = starts.chosen(config)
    monolingual.check(config, "masked_lm" in chosen or config.monolingual.masked_lm > 0)
    if chosen & {"words", "phrases", "vectors"}:
        induction.check(config, dev_pairs=1)
    if not config.monolingual.back_translation:
        raise UserError(f"--config.monolingual.back_translation must be more than 0, or {config.name} can't translate")
    if config.train.metric == "loss":
        raise UserError(f"{config.name} needs --config.train.metric=bleu or chrf")


def _inheritance(run: Run) -> dict[str, Any]:
    """What the run must remember of a parent or a given teacher, which may be gone when it resumes."""
    config, given = run.config, teachers.given(run.config)
    usable = len(given) == len(config.teachers) == 1 and "phrases" in starts.chosen(config)
    if config.teachers and not (usable and teachers.is_two_way(given[0], config.data.source, config.data.target)):
        raise UserError("--config.teachers of unmt is one run that translates both ways, for unmt.start=phrases")
    earlier = [*given, *[Path(config.init_from)] * bool(config.init_from)]
    languages = max(2, run.parent.description.network["languages"] if run.parent else 0)
    return {"languages": languages, "supervision": teachers.together(list(map(teachers.supervision_of, earlier)))}


def _held_out(run: Run) -> list[list[str]]:
    return [list(read_lines(run.folder / "encode" / f"held-out.{side}")) for side in SIDES]


def _encode(run: Run, lines: Sequence[int], on_dev: bool, folder: Path) -> dict[str, Any]:
    config, text, places = run.config, run.folder / "text", [("mono", side) for side in SIDES[::-1]]
    languages = {place: config.data[place[1]] for place in places}
    vocabularies = learn_vocabularies(config.vocabulary, [places], languages, run.parent, text)
    for side, total in zip(SIDES, lines, strict=True):
        vocabularies["mono", side].save(folder / f"mono-{side}")
        count = 0 if on_dev else min(HELD_OUT, total // 10)
        write_lines(folder / f"held-out.{side}", spread(read_lines(text / f"mono.{side}"), total, count))
    held_out = {line for lines in _held_out(run) for line in lines}
    return monolingual.encode(config, {side: vocabularies["mono", side] for side in SIDES}, text, folder, held_out)


def _scores(run: Run, judge: Judge, model: SavedModel) -> dict[str, Any]:
    """Dev and test scores with the signs of collapse, from default search. `reverse` has the other direction's."""
    ways: list[dict[str, Any]] = []
    for way, own in enumerate((model, model.reversed())):
        translator = Translator([own])
        ways.append(dict.fromkeys(("dev", "test")))
        for part in ways[-1]:
            if pairs := read_part(run.folder, part):
                inputs, references = ([pair[side] for pair in pairs] for side in (way, 1 - way))
                outputs = translator.translate(inputs)
                scores = score(outputs, references, own.description.target)
                ways[-1][part] = scores | judge.signs(own, way, inputs, outputs)
    return ways[0] | {"reverse": ways[1]}


def _back_translate(run: Run, job: loop.Job, start_score: float, optional: bool) -> Params:
    """Returns the weights that are kept. If it is `optional`, it is left out when there is too little time for it."""
    folder, minutes = run.folder, run.config.minutes
    start, checkpoints = folder / "start" / "weights.npz", Checkpoints(folder / "train", run.config.train.checkpoints)
    left = stage(folder / "start" / "left", minutes, lambda _: minutes and minutes - run.journal.seconds() / 60)
    if optional and minutes and left < FEWEST_MINUTES and not checkpoints.progress():
        log.warning("The warm-up has used the time. A larger --config.minutes will go on to back-translation.")
        shutil.copyfile(folder / "warm-up" / "metrics.jsonl", folder / "metrics.jsonl")
    else:
        log.info("Denoising and back-translating")
        weights, progress = loop.train(job, {SHARED: read_weights(start), "train": {}}, checkpoints, run.journal)
        if progress.best_score is None or progress.best_score >= start_score:
            return weights
        log.warning("No validation was as good as the start, so its weights are kept.")
    job.keep(weights := read_weights(start))
    return weights


def _train(run: Run, encoded: dict[str, Any], on_dev: bool, inputs: Any) -> dict[str, Any] | None:
    config, folder, chosen = run.config, run.folder, starts.chosen(run.config)
    texts = Corpus(*(monolingual.corpus(folder / "encode", side).target for side in SIDES))
    network = networks.network(config, folder / "encode" / "mono", encoded["languages"])
    blank = networks.blank_model(config, network, folder / "encode" / "mono", texts)
    params = networks.first_params({"train": network}, config.seed, run.parent)["train"]
    check_patterns(config.optimizer.frozen, params, "frozen")
    run.commit()
    if run.until == "encode":
        return None

    size, held_out = len(blank.target_vocabulary), _held_out(run)
    evidence = language_evidence(texts.target.tokens[:COUNTED], texts.source.tokens[:COUNTED], size)
    probes = list(zip(*validation_pairs(folder), strict=True)) if on_dev else held_out
    judge = Judge(probes, on_dev, config.train.metric, evidence, advice(chosen, bool(config.teachers)))
    translation = networks.translation(config, network)
    validated = sum(map(len, probes)) * (1 if on_dev else 2)
    evaluated = 3 * sum(len(read_part(folder, part)) for part in ("dev", "test"))

    def saved(weights: Params) -> SavedModel:
        return dataclasses.replace(blank, params=weights)

    def make_job(config: ConfigDict, streams: Sequence[Stream]) -> loop.Job:
        return networks.make_job(
            config,
            monolingual.objectives(config, translation, blank.target_vocabulary),
            streams,
            validate=lambda weights: judge(saved(weights)),
            keep=lambda weights: save_model(folder, saved(weights)),
            validated_tokens=validated * len(texts.target.tokens) / len(texts.target.offsets),
            evaluated=evaluated / validated,
        )

    count = sum(x.size for x in params.values())
    log.info(f"{config.model.architecture} with {count:,} parameters, in {translation.model.config.precision}")
    notes: dict[str, Any] = {}
    warming = bool(chosen & {"words", "phrases"})
    if warming and not config.teachers:
        notes["teacher"] = starts.train_teacher(run, "words" in chosen)
        notes["mapping"] = notes["teacher"]["mapping"]
    if "vectors" in chosen:
        notes["mapping"] = joint_vectors.start_from_vectors(run, inputs, params)
    if "masked_lm" in chosen:
        params = starts.pretrain(run, params, encoded, make_job)
    if warming:
        params = starts.warm_up(run, params, blank, {line for lines in held_out for line in lines}, make_job)

    def measure(place: Path) -> dict[str, Any]:
        write_weights(place / "weights.npz", params)
        return {"score": judge(saved(params))[0], "scores": _scores(run, judge, saved(params))}

    start = stage(folder / "start", [inputs, run.journal.within(folder / "warm-up").lines()[-1:]], measure)
    run.journal.mark_time()
    if run.until == "start":
        return None

    job = make_job(config, monolingual.streams(config, encoded, folder / "encode", size))
    weights = _back_translate(run, job, start["score"], optional=warming)
    if run.until == "train":
        return None

    if fault := collapse(judge(saved(weights))[1]):
        # Any very short run repeats itself, but a copy could pass for a translation, so that alone is an error.
        notes["failure" if SIGNS["copy_rate"] in fault else "collapse"] = f"{fault}; {judge.advice}"
    used = [encoded["supervision"], notes.get("teacher", {}).get("supervision", "none")]
    used += [supervision(dev_pairs_for_choosing_the_weights=len(probes[0]) * on_dev)]
    if "mapping" in notes and "teacher" not in notes:
        used += [supervision(lexicon_entries_for_the_mapping=notes["mapping"]["entries"])]
    notes["supervision"] = teachers.together(used)
    return evaluate(folder, **_scores(run, judge, saved(weights)), start=start["scores"], **notes)


def pipeline(run: Run) -> dict[str, Any] | None:
    config, text = run.config, run.folder / "text"
    check(config)
    sizing.size_to_budget(config)
    inputs = [run.data, config.data.limit, config.seed, config.monolingual.lines]
    counts = stage(text, inputs, partial(preparation.select, run, config.monolingual.lines))
    run.journal.mark_time()
    lines = [counts[f"mono.{side}"]["kept"] for side in SIDES]
    if min(lines) < FEWEST_LINES:
        file = run.corpus.mono[config.data[SIDES[lines.index(min(lines))]]]
        raise UserError(f"{file.path} has under {FEWEST_LINES} usable lines: give more text")
    if run.until == "text":
        return None

    if run.parent and not run.begun:
        sizing.inherit(config.model, run.parent.description.network, run.request)
    small, large = sorted((text / f"mono.{side}").stat().st_size for side in SIDES)
    sizing.size_to_corpus(config, sum(lines), small, large, 2 * (text / "dev.target").stat().st_size)
    on_dev = config.unmt.selection == "dev" and counts["dev"]["kept"] > 0
    inputs = [inputs, preparation.encoding_inputs(config), config.data.max_length, on_dev]
    encoded = stage(run.folder / "encode", inputs, lambda new: _inheritance(run) | _encode(run, lines, on_dev, new))
    return _train(run, encoded, on_dev, inputs)

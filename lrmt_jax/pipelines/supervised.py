"""Training on parallel text: one model for each pair, with the parameters of the sharing spec in common."""

import dataclasses
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.batches import Stream, make_streams
from lrmt_jax.data.corpus import Corpus, open_corpus
from lrmt_jax.data.rows import Shape, open_rows
from lrmt_jax.data.vocabulary import load_vocabulary
from lrmt_jax.models import build_model, sharing
from lrmt_jax.models.layers import Params, init_params
from lrmt_jax.models.precision import choose_precision
from lrmt_jax.pipelines import preparation, pretrained, sizing
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.preparation import SIDES, Tasks, read_part
from lrmt_jax.pipelines.validation import evaluate, validate, validation_pairs
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.run_folder import stage
from lrmt_jax.storage.saved_model import Description, SavedModel, save_model
from lrmt_jax.training import loop
from lrmt_jax.training.objectives import Translation
from lrmt_jax.training.optimizers import OptimizerConfig
from lrmt_jax.training.schedules import Schedule
from lrmt_jax.translator import Translator

log = logging.getLogger(__name__)
STAGES = ("text", "encode", "train", "evaluate")
# Measured on a CPU: validating on a token over training on one, and each hypothesis of a beam over greedy search.
VALIDATION_COST, BEAM_COST = 1.0, 0.4


def networks(config: ConfigDict, tasks: Tasks, languages: int, run: Path) -> dict[str, dict[str, Any]]:
    """Each task's settings for `build_model`."""
    return {
        task: config.model.to_dict()
        | {f"{side}_size": len(load_vocabulary(run / "encode" / f"{task}-{side}")) for side in SIDES}
        | {"languages": languages}
        for task in tasks.files
    }


def first_params(networks: dict[str, dict[str, Any]], seed: int, parent: SavedModel | None) -> dict[str, Params]:
    """Each task's fresh parameters. A parent's replace them, but for the rows of new tokens."""
    params = {task: init_params(build_model(network), [seed, i]) for i, (task, network) in enumerate(networks.items())}
    for path, known in (parent.params if parent else {}).items():
        for fresh in params.values():
            fresh[path][tuple(map(slice, known.shape))] = known
    return params


def _streams(config: ConfigDict, tasks: Tasks, run: Path, row_shapes: Sequence[Shape]) -> list[Stream]:
    streams = []
    for task, files in tasks.files.items():
        corpus = open_corpus(run / "encode" / task)
        streams += make_streams(
            task,
            corpus,
            open_rows(run / "encode" / task, row_shapes),
            (tasks.languages.index(files.source), tasks.languages.index(files.target)),
            tokens=config.train.batch_tokens,
            accumulate=config.train.accumulate,
            share=len(corpus.target.tokens) ** config.sharing.mix_power,
        )
    return streams


def _describe(config: ConfigDict, network: dict[str, Any], corpus: Corpus) -> Description:
    lengths = corpus.source.lengths(0, 1_000_000)
    return Description(
        source=config.data.source,
        target=config.data.target,
        language_ids=(0, 1),
        network=network,
        precision=config.precision,
        beam=config.decode.beam,
        length_penalty=config.decode.length_penalty,
        # A target language that takes more tokens than the source gets that much more room.
        length_ratio=config.decode.length_ratio * max(1, len(corpus.target.tokens) / len(corpus.source.tokens)),
        longest_source=int(max(31, min(lengths.max(), 1.5 * np.percentile(lengths, 99)))),
    )


def train(
    config: ConfigDict,
    tasks: Tasks,
    networks: dict[str, dict[str, Any]],
    params: dict[str, Params],
    row_shapes: Sequence[Shape],
    run: Path,
    journal: Journal,
) -> None:
    precision, settings, optimizer = choose_precision(config.precision, training=True), config.train, config.optimizer
    streams, dev = _streams(config, tasks, run, row_shapes), validation_pairs(run)
    source, target = (load_vocabulary(run / "encode" / f"train-{side}") for side in SIDES)
    blank = SavedModel(_describe(config, networks["train"], streams[0].corpus), source, target, {})

    def saved(weights: Params) -> SavedModel:
        return dataclasses.replace(blank, params=weights)

    dev_tokens = sum(len(ids) + 1 for ids in target.encode([reference for _, reference in dev]))
    job = loop.Job(
        objectives={
            task: Translation(
                build_model(network | {"precision": precision}), settings.label_smoothing, settings.per_sentence
            )
            for task, network in networks.items()
        },
        streams=streams,
        optimizer=OptimizerConfig(**{f.name: optimizer[f.name] for f in dataclasses.fields(OptimizerConfig)}),
        schedule=Schedule(
            name=optimizer.schedule, learning_rate=optimizer.learning_rate, warmup=optimizer.warmup, hold=optimizer.hold
        ),
        seed=config.seed,
        steps=settings.steps,
        minutes=config.minutes,
        patience=settings.patience,
        validate=lambda weights: validate(Translator([saved(weights)]), dev, settings.metric),
        keep=lambda weights: save_model(run, saved(weights)),
        validate_every=settings.validate_every,
        checkpoint_every=settings.checkpoint_every,
        log_every=settings.log_every,
        validation_cost=VALIDATION_COST * dev_tokens / settings.batch_tokens / settings.accumulate,
        closing_cost=BEAM_COST
        * config.decode.beam
        * (len(read_part(run, "dev")) + len(read_part(run, "test")))
        / max(1, len(dev)),
    )
    sizes = {part: sum(x.size for x in params[part].values()) for part in (sharing.SHARED, "train")}
    shared = f", {sizes[sharing.SHARED]:,} of them shared" if len(networks) > 1 else ""
    log.info(f"{config.model.architecture} with {sum(sizes.values()):,} parameters{shared}, in {precision}")
    progress = loop.train(job, params, Checkpoints(run / "train"), journal)
    log.info(f"Trained for {progress.step:,} steps, and kept the weights of step {progress.best_step:,}.")


def pipeline(run: Run) -> dict[str, Any] | None:
    config, folder, parent = run.config, run.folder, run.parent
    tasks = Tasks.of(run.corpus, config.sharing)
    text, inputs = folder / "text", [run.data, config.data.limit, config.seed]
    counts = stage(text, inputs, partial(preparation.select, config, run.corpus))
    run.journal.mark_time()
    if run.until == "text":
        return None

    if parent and not run.begun:
        sizing.inherit(config.model, parent.description.network, run.request)
    sizes = {part: (text / f"{part}.target").stat().st_size for part in counts}
    measured = sum(size for part, size in sizes.items() if part not in ("dev", "test"))
    pairs = sum(counts[task]["kept"] for task in tasks.files)
    sizing.size_to_corpus(config, pairs, sizes["train"], measured, sizes["dev"])
    inputs = [inputs, config.vocabulary.to_dict(), config.data.max_length, config.model.tie, tasks.spec]
    encoded = stage(folder / "encode", inputs, partial(preparation.encode, config, tasks, parent, text))
    shapes = networks(config, tasks, encoded["languages"], folder)
    params = first_params(shapes, config.seed, parent)
    parts = sharing.split(params, tasks.spec)
    sharing.check_patterns(config.optimizer.frozen, params["train"], "frozen")
    if config.vectors.kind != "none" and not config.init_from:
        pretrained.start_from_vectors(run, tasks, inputs, params)
    run.commit()
    if run.until == "encode":
        return None

    train(config, tasks, shapes, parts, encoded["row_shapes"], folder, run.journal)
    return None if run.until == "train" else evaluate(folder)

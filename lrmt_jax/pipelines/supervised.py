"""Training on parallel text: one model for each pair, with the parameters of the sharing spec in common."""

import dataclasses
import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.batches import Stream, make_streams
from lrmt_jax.data.corpus import Corpus, open_corpus
from lrmt_jax.data.rows import open_rows
from lrmt_jax.models import sharing
from lrmt_jax.models.layers import Params
from lrmt_jax.pipelines import monolingual, networks, preparation, pretrained, sizing
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.networks import Network
from lrmt_jax.pipelines.preparation import Tasks, read_part
from lrmt_jax.pipelines.validation import evaluate, validate, validation_pairs
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.run_folder import stage
from lrmt_jax.storage.saved_model import SavedModel, save_model
from lrmt_jax.training import loop
from lrmt_jax.translator import Translator

log = logging.getLogger(__name__)
STAGES = ("text", "encode", "train", "evaluate")


def _shares(tokens: Sequence[int], settings: ConfigDict) -> list[float]:
    """Each pair's steps for one of the first's."""
    helpers = [(size / tokens[0]) ** settings.mix_power for size in tokens[1:]]
    most = 1 / settings.own_share - 1 if settings.own_share else math.inf
    return [1.0, *(share * min(1, most / sum(helpers)) for share in helpers)]


def _streams(config: ConfigDict, tasks: Tasks, folder: Path, encoded: Mapping[str, Any]) -> list[Stream]:
    """An iteration has one step on the user's own pair."""
    streams, corpora = [], {task: open_corpus(folder / task) for task in tasks.files}
    shares = _shares([len(corpus.target.tokens) for corpus in corpora.values()], config.sharing)
    for (task, files), share in zip(tasks.files.items(), shares, strict=True):
        corpus, rows = corpora[task], open_rows(folder / task, encoded["row_shapes"])
        languages = tasks.languages.index(files.source), tasks.languages.index(files.target)
        make = partial(make_streams, task, tokens=config.train.batch_tokens, accumulate=config.train.accumulate)
        streams += make(corpus, rows, languages, share=share)
        if task == "train" and config.monolingual.back_translation:  # It needs the opposite direction.
            streams += make(Corpus(*corpus[::-1]), [r._replace(shape=r.shape[::-1]) for r in rows], languages[::-1])
    return streams


def train(
    run: Run, tasks: Tasks, shapes: Mapping[str, Network], params: dict[str, Params], encoded: Mapping[str, Any]
) -> None:
    config, folder, dev = run.config, run.folder / "encode", validation_pairs(run.folder)
    streams, corpus = _streams(config, tasks, folder, encoded), open_corpus(folder / "train")
    ratio = len(corpus.target.tokens) / len(corpus.source.tokens)
    blank = networks.blank_model(config, shapes["train"], folder / "train", corpus, ratio)
    translations = {task: networks.translation(config, network) for task, network in shapes.items()}
    objectives = monolingual.objectives(config, translations["train"], blank.target_vocabulary)
    if monolingual.is_used(config):
        streams += monolingual.streams(config, encoded["mono"], folder, len(blank.target_vocabulary))

    def saved(weights: Params) -> SavedModel:
        return dataclasses.replace(blank, params=weights)

    job = networks.make_job(
        config,
        objectives | {(task, "translation"): objective for task, objective in translations.items()},
        streams,
        validate=lambda weights: validate(Translator([saved(weights)]), dev, config.train.metric),
        keep=lambda weights: save_model(run.folder, saved(weights)),
        validated_tokens=sum(len(ids) + 1 for ids in blank.target_vocabulary.encode([line for _, line in dev])),
        evaluated=sum(len(read_part(run.folder, part)) for part in ("dev", "test")) / max(1, len(dev)),
    )
    sizes = {part: sum(x.size for x in params[part].values()) for part in (sharing.SHARED, "train")}
    shared = f", {sizes[sharing.SHARED]:,} of them shared" if len(shapes) > 1 else ""
    precision = translations["train"].model.config.precision
    log.info(f"{config.model.architecture} with {sum(sizes.values()):,} parameters{shared}, in {precision}")
    loop.train(job, params, Checkpoints(run.folder / "train", config.train.checkpoints), run.journal)


def pipeline(run: Run) -> dict[str, Any] | None:
    config, folder, parent = run.config, run.folder, run.parent
    tasks, mixed = Tasks.of(run.corpus, config.sharing), monolingual.is_used(config)
    monolingual.check(config, config.monolingual.masked_lm > 0)
    sizing.size_to_budget(config)
    text, inputs = folder / "text", [run.data, config.data.limit, config.seed, *[config.monolingual.lines] * mixed]
    counts = stage(text, inputs, partial(preparation.select, run, config.monolingual.lines if mixed else 0))
    run.journal.mark_time()
    if run.until == "text":
        return None

    if parent and not run.begun:
        sizing.inherit(config.model, parent.description.network, run.request)
    sizes = {part: (text / f"{part}.target").stat().st_size for part in counts if not part.startswith("mono.")}
    mono = max((path.stat().st_size for path in text.glob("mono.*")), default=0)
    measured = mono + sum(size for part, size in sizes.items() if part not in ("dev", "test"))
    pairs = sum(counts[task]["kept"] for task in tasks.files)
    if config.model.architecture == "transformer" and not (run.begun or config.size_limit):
        config.size_limit = sizing.affordable_size(config, config.minutes)
    sizing.size_to_corpus(config, pairs, sizes["train"], measured, sizes["dev"])
    inputs = [inputs, preparation.encoding_inputs(config), config.data.max_length, config.model.tie, tasks.spec]
    encoded = stage(folder / "encode", inputs, partial(preparation.encode, config, tasks, parent, text))
    shapes = {task: networks.network(config, folder / "encode" / task, encoded["languages"]) for task in tasks.files}
    params = networks.first_params(shapes, config.seed, parent)
    parts = sharing.split(params, tasks.spec)
    sharing.check_patterns(config.optimizer.frozen, params["train"], "frozen")
    if config.vectors.kind != "none" and not config.init_from:
        pretrained.start_from_vectors(run, tasks, inputs, params)
    run.commit()
    if run.until == "encode":
        return None

    train(run, tasks, shapes, parts, encoded)
    return None if run.until == "train" else evaluate(folder)

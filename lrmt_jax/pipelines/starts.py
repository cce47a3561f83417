"""The weights that unsupervised translation starts from: mapped vectors, a masked language model, and a warm-up."""

import copy
import dataclasses
import logging
import math
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.batches import Stream, make_streams
from lrmt_jax.data.corpus import open_corpus, write_corpus
from lrmt_jax.data.rows import choose_shapes, open_rows, write_rows
from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.models.layers import Params
from lrmt_jax.models.sharing import SHARED
from lrmt_jax.models.transformer import from_encoder, is_decoder
from lrmt_jax.pipelines import monolingual, teachers, usmt
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.synthesis import spread, synthesise, teachers_beam
from lrmt_jax.pipelines.vocabularies import SIDES
from lrmt_jax.storage.checkpoints import Checkpoints
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.saved_model import SavedModel, read_weights, write_weights
from lrmt_jax.training import loop

log = logging.getLogger(__name__)
STARTS = ("vectors", "masked_lm", "words", "phrases")
PRETRAINING_EPOCHS = 20  # when there is no budget
WARM_UP_EPOCHS, WARM_UP_STEPS = 1.5, 1500  # After the larger, the network is about as good as its teacher.
WORD_BY_WORD = {"usmt.rounds": 0, "usmt.longest": 1, "smt.distortion": 0, "tuning.iterations": 0}
MakeJob = Callable[..., loop.Job]  # from a config and streams


def chosen(config: ConfigDict) -> set[str]:
    starts = set(config.unmt.start)
    if not starts <= set(STARTS) or {"words", "phrases"} <= starts:
        wanted = "any of vectors, masked_lm, and either words or phrases"
        raise UserError(f"--config.unmt.start must name {wanted}, not {','.join(config.unmt.start)!r}")
    return set() if config.init_from else starts


def _phase_config(run: Run, name: str, settings: ConfigDict, steps: int | None) -> ConfigDict:
    """The run's config, with a phase's own rate and length. `steps` is the default of that."""
    config = copy.deepcopy(run.config)
    config.minutes, config.train.steps = run.deadline(name, settings.share), settings.steps or steps
    config.optimizer.learning_rate = settings.learning_rate
    return config


def _train(run: Run, name: str, params: Params, make_job: Callable[[], loop.Job]) -> Params:
    """Once a phase is over, only its weights are kept. A warm-up is not over while it could use a larger budget."""
    folder = run.folder / name
    begun = (run.folder / "train").exists() and Checkpoints(run.folder / "train").progress()
    if not (folder / "weights.npz").exists() or (name == "warm-up" and (folder / "train").exists() and not begun):
        job, checkpoints = make_job(), Checkpoints(folder / "train")
        weights, progress = loop.train(job, {SHARED: params, "train": {}}, checkpoints, run.journal.within(folder))
        write_weights(folder / "weights.npz", weights)
        if name != "warm-up" or progress.step == job.steps:
            shutil.rmtree(folder / "train")
    return read_weights(folder / "weights.npz")


def pretrain(run: Run, params: Params, encoded: Mapping[str, Any], make_job: MakeJob) -> Params:
    """Trains the encoder as a masked language model, and copies it into the decoder."""

    def job() -> loop.Job:
        log.info("Pre-training a masked language model")
        settings, steps = run.config.pretraining, run.config.train.steps
        steps = steps and max(1, round(steps * settings.share / (1 - settings.share)))
        config = _phase_config(run, "pretrain", settings, steps)
        config.monolingual.update(masked_lm=1.0, denoising=0.0, back_translation=0.0)
        config.train.update(batch_tokens=settings.batch_tokens, accumulate=settings.accumulate, patience=0)
        tokens = sum(len(monolingual.corpus(run.folder / "encode", side).target.tokens) for side in SIDES)
        if not (config.train.steps or config.minutes):
            config.train.steps = -(-PRETRAINING_EPOCHS * tokens // settings.batch_tokens // settings.accumulate)
        config.optimizer.update({key: settings[key] for key in ("schedule", "warmup", "beta2")})
        streams = monolingual.streams(config, encoded, run.folder / "encode", len(params["output/bias"]))
        # It can't translate yet, so there is nothing to validate: the last weights are kept.
        judged = make_job(config, streams)
        return dataclasses.replace(judged, validate=lambda _: (0.0, {}), keep=lambda _: None, validation_cost=0)

    encoder = {path: x for path, x in params.items() if not is_decoder(path)}
    return from_encoder(params | _train(run, "pretrain", encoder, job))


def _teacher(run: Run) -> Path:
    return next(iter(teachers.given(run.config)), run.folder / "teacher")


def train_teacher(run: Run, word_by_word: bool) -> dict[str, Any]:
    """A phrase-based run in `teacher/`, tuned without parallel text. Returns its results."""
    if not (run.folder / "teacher" / "results.json").exists():
        log.info("Training the phrase-based teacher")
        config = copy.deepcopy(run.config)
        config.update(name="usmt", pipeline="usmt", minutes=run.deadline("teacher", config.unmt.teacher_share))
        config.update_from_flattened_dict(WORD_BY_WORD if word_by_word else {})
        usmt.pipeline(run.within("teacher", config))
    return read_json(run.folder / "teacher" / "results.json")


def _synthetic_streams(run: Run, config: ConfigDict, blank: SavedModel, held_out: set[str]) -> list[Stream]:
    """Each language's real lines as targets, with the teacher's translations as their sources."""
    folder, corpora = run.folder / "synthetic", {}
    for side, model in zip(SIDES[::-1], (blank, blank.reversed()), strict=True):
        total = monolingual.corpus(run.folder / "encode", side).pairs
        lines = (line for line in read_lines(run.folder / "text" / f"mono.{side}") if line not in held_out)
        count, beam = config.warm_up.sentences, teachers_beam(config, _teacher(run))
        pairs = synthesise(folder / side, spread(lines, total, count), _teacher(run), config.data[side], beam, count)
        folder.mkdir(exist_ok=True)
        vocabularies = model.source_vocabulary, model.target_vocabulary
        if not write_corpus(folder / side, pairs, *vocabularies, config.data.max_length)[0]:
            raise UserError(f"all of the teacher's lines exceed --config.data.max_length={config.data.max_length}")
        corpora[side] = open_corpus(folder / side)
    shapes, streams = choose_shapes(list(corpora.values())), []
    for (side, corpus), languages in zip(corpora.items(), ((0, 1), (1, 0)), strict=True):
        write_rows(folder / side, corpus, shapes)
        sizes = {"tokens": config.train.batch_tokens, "accumulate": config.train.accumulate}
        streams += make_streams("train", corpus, open_rows(folder / side, shapes), languages, **sizes)
    return streams


def warm_up(run: Run, params: Params, blank: SavedModel, held_out: set[str], make_job: MakeJob) -> Params:
    """Trains both directions on the teacher's back-translations."""

    def job() -> loop.Job:
        streams = _synthetic_streams(run, run.config, blank, held_out)
        log.info("Warming up on the teacher's translations")
        epoch = sum(stream.rows.size / math.prod(stream.shape) for stream in streams)
        steps = max(round(WARM_UP_EPOCHS * epoch), WARM_UP_STEPS)
        steps = min(steps, run.config.train.steps or steps)
        return make_job(_phase_config(run, "warm-up", run.config.warm_up, steps), streams)

    return _train(run, "warm-up", params, job)

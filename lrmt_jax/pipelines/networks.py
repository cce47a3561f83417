"""What the pipelines that train a network have in common: from a config to its parameters, and to the loop's job."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.batches import Stream
from lrmt_jax.data.corpus import Corpus
from lrmt_jax.data.vocabulary import load_vocabulary
from lrmt_jax.models import build_model
from lrmt_jax.models.layers import Params, init_params
from lrmt_jax.models.precision import choose_precision
from lrmt_jax.pipelines.vocabularies import SIDES
from lrmt_jax.storage.saved_model import Description, SavedModel
from lrmt_jax.training.loop import Job
from lrmt_jax.training.objectives import Objective, Translation
from lrmt_jax.training.optimizers import OptimizerConfig
from lrmt_jax.training.schedules import Schedule

Network = dict[str, Any]  # the settings for `build_model`
# Measured on a CPU: validating on a token over training on one, and each hypothesis of a beam over greedy search.
VALIDATION_COST, BEAM_COST = 1.0, 0.4


def network(config: ConfigDict, stem: Path, languages: int) -> Network:
    """For the vocabularies STEM-source and STEM-target."""
    sizes = {f"{side}_size": len(load_vocabulary(Path(f"{stem}-{side}"))) for side in SIDES}
    return config.model.to_dict() | sizes | {"languages": languages}


def first_params(networks: Mapping[str, Network], seed: int, parent: SavedModel | None) -> dict[str, Params]:
    """Each task's fresh parameters. A parent's replace them, but for the rows of new tokens."""
    params = {task: init_params(build_model(network), [seed, i]) for i, (task, network) in enumerate(networks.items())}
    for path, known in (parent.params if parent else {}).items():
        for fresh in params.values():
            fresh[path][tuple(map(slice, known.shape))] = known
    return params


def blank_model(config: ConfigDict, network: Network, stem: Path, corpus: Corpus, ratio: float = 1.0) -> SavedModel:
    """All of a saved model but its weights. `ratio` is the target's tokens for each of the source's, if known."""
    reversible = bool(config.monolingual.back_translation)
    lengths = np.concatenate([side.lengths(0, 1_000_000) for side in corpus[: 1 + reversible]])
    description = Description(
        source=config.data.source,
        target=config.data.target,
        language_ids=(0, 1),
        network=network,
        precision=config.precision,
        beam=config.decode.beam,
        length_penalty=config.decode.length_penalty,
        # A language that takes more tokens than the other gets that much more room.
        length_ratio=config.decode.length_ratio * max(ratio, 1 / ratio if reversible else 1),
        longest_source=int(max(31, min(lengths.max(), 1.5 * np.percentile(lengths, 99)))),
        reversible=reversible,
        careful=config.decode.careful,
    )
    source, target = (load_vocabulary(Path(f"{stem}-{side}")) for side in SIDES)
    return SavedModel(description, source, target, {})


def translation(config: ConfigDict, network: Network) -> Translation:
    model = build_model(network | {"precision": choose_precision(config.precision, training=True)})
    return Translation(model, config.train.label_smoothing, config.train.per_sentence)


def optimizer(config: ConfigDict) -> OptimizerConfig:
    return OptimizerConfig(**{f.name: config.optimizer[f.name] for f in dataclasses.fields(OptimizerConfig)})


def make_job(
    config: ConfigDict,
    objectives: Mapping[tuple[str, str], Objective],
    streams: Sequence[Stream],
    *,
    validate: Callable[[Params], tuple[float, dict[str, Any]]],
    keep: Callable[[Params], None],
    validated_tokens: float,
    evaluated: float,
) -> Job:
    """`evaluated` is the number of lines that are translated after training, for each that a validation does."""
    settings, rates = config.train, config.optimizer
    return Job(
        objectives=objectives,
        streams=streams,
        optimizer=optimizer(config),
        schedule=Schedule(name=rates.schedule, learning_rate=rates.learning_rate, warmup=rates.warmup, hold=rates.hold),
        seed=config.seed,
        steps=settings.steps,
        minutes=config.minutes,
        patience=settings.patience,
        validate=validate,
        keep=keep,
        validate_every=settings.validate_every,
        checkpoint_every=settings.checkpoint_every,
        log_every=settings.log_every,
        shard_above=settings.shard_above,
        validation_cost=VALIDATION_COST * validated_tokens / settings.batch_tokens / settings.accumulate,
        closing_cost=BEAM_COST * config.decode.beam * evaluated,
    )

"""Fills in the settings that a config leaves unset, from the size of the corpus."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.errors import UserError
from lrmt_jax.machine import CORES
from lrmt_jax.models.precision import choose_precision
from lrmt_jax.pipelines.settings import load_config

BYTES_PER_TOKEN = 4.5
TOKENS_A_MINUTE = 1.1e6  # that one core trains the smallest Transformer on
OWN_PASSES, MOST_OWN_SHARE = 30, 0.75  # Other text gets the steps that so many passes of the user's pairs leave.
CORE_SPEEDS = {"int8": 1.0, "int16": 0.7, "bfloat16": 0.7}
SLOW_CORE, ACCELERATOR = 0.3, 30.0  # The second is a guess.


def _fill(section: ConfigDict, **values: Any) -> None:
    section.update({key: value for key, value in values.items() if section[key] is None})


def by_size(size: float, values: Mapping[float, float], unit: float) -> Any:
    """Interpolates between the values at a few sizes, on a log scale, and rounds to a multiple of `unit`."""
    return round(round(np.interp(np.log(size), np.log(list(values)), list(values.values())) / unit) * unit, 6)


def inherit(model: ConfigDict, parent: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    """Takes a parent's architecture. Dropout stays the child's own."""
    defaults = load_config("base").model
    for key in (key for key in model if "dropout" not in key and key != "uniform_init"):
        value = parent.get(key, defaults[key])  # A parent may be older than a setting.
        if asked.get(f"model.{key}", value) != value:
            raise UserError(f"--config.model.{key} can't differ from the parent run's, which is {value}")
        model[key] = value


def cpu_speed(config: ConfigDict) -> float:
    """In cores that train in int8. Small networks gain less than their share from further cores."""
    return CORE_SPEEDS.get(choose_precision(config.precision, training=True), SLOW_CORE) * CORES**0.6


def machine_speed(config: ConfigDict) -> float:
    return cpu_speed(config) if jax.default_backend() == "cpu" else ACCELERATOR * jax.device_count()


def affordable_size(config: ConfigDict, minutes: float | None) -> float | None:
    """The largest corpus whose Transformer would see about ten tokens for each parameter in that time."""
    sizes = {8.0: 3e5, 40: 8e5, 150: 1.1e6, 300: 2e6, 3000: 2e7, 20_000: 1e8}
    return by_size(minutes * machine_speed(config), sizes, 1e5) if minutes else None


def cost_of(model: ConfigDict) -> float:
    """Of training on a token, against the smallest Transformer. The output layer grows only with the width."""
    width = model.width / 128
    return (width + width**2 * (model.encoder_layers + model.decoder_layers) / 5) / 2


def tokens_a_minute(config: ConfigDict, model: ConfigDict) -> float:
    return TOKENS_A_MINUTE * machine_speed(config) / cost_of(model)


def own_share(config: ConfigDict, model: ConfigDict, tokens: float) -> float:
    """The least share of the steps for pairs of so many tokens."""
    if config.sharing.own_share is not None or not config.minutes:
        return config.sharing.own_share or 0.0
    return round(min(MOST_OWN_SHARE, OWN_PASSES * tokens / tokens_a_minute(config, model) / config.minutes), 2)


def dropout(pairs: int) -> float:
    return by_size(pairs, {5e3: 0.25, 1.2e4: 0.15, 5e4: 0.1}, 0.05)


def size_to_budget(config: ConfigDict) -> None:
    """How much monolingual text a run has the time for."""
    minutes = config.minutes or np.inf
    _fill(config.monolingual, lines=int(np.clip(50_000 * minutes, 20_000, 50_000_000)))
    _fill(config.warm_up, sentences=int(np.clip(4000 * minutes, 5000, 1_000_000)))


def size_to_corpus(config: ConfigDict, pairs: int, own_bytes: int, all_bytes: int, dev_bytes: int) -> None:
    """`pairs` counts helpers too. The bytes are of target text: the user's own, that with the helpers', and dev."""
    own, tokens, dev = (size / BYTES_PER_TOKEN for size in (own_bytes, all_bytes, dev_bytes))
    # Helper text supports a larger model, though less than the pair's own would.
    size, model = min((own * tokens) ** 0.5, config.size_limit or np.inf), config.model
    pieces = by_size(size, {1e4: 1000, 1e5: 2000, 1e6: 6000, 1e7: 16000, 1e8: 32000}, 500)
    _fill(config.vocabulary, source_size=pieces, target_size=pieces)
    _fill(model, dropout=dropout(pairs))
    if model.architecture == "lstm":
        _fill(model, word_dropout=by_size(pairs, {5e3: 0.15, 1.2e4: 0.1, 2e4: 0.05, 5e4: 0.0}, 0.05))
        _fill(model, width=by_size(size, {2e4: 128, 1e5: 192, 1e6: 256, 1e7: 512}, 64))
        layers, split = 1 if size < 3e6 else 2, "!encoder/layer_0/*" in config.sharing.shared
        _fill(model, encoder_layers=2 if split else layers, decoder_layers=layers)  # one private, and one to share
    else:
        _fill(model, word_dropout=0.05)
        _fill(model, width=by_size(size, {3e5: 128, 2e6: 256, 2e7: 512}, 64))
        _fill(model, encoder_layers=by_size(size, {2e6: 3, 2e7: 6}, 1))
        _fill(model, decoder_layers=by_size(size, {3e5: 2, 2e6: 3, 2e7: 6}, 1))
        if model.width % model.heads or model.width % 2:
            raise UserError(f"--config.model.width ({model.width}) must be even, and a multiple of model.heads")
    _fill(model, feed_forward=4 * model.width, embedding_width=model.width, encoder_width=-(-model.width // 2))
    _fill(config.sharing, own_share=own_share(config, model, own))

    # Vectors should take a small part of a short run, and gain little from more text than this.
    _fill(config.vectors, lines=int(np.clip(10_000 * (config.minutes or 100), 5000, 1_000_000)))
    if config.pipeline != "unmt":  # There, all depends on the vectors, which then choose their own epochs.
        _fill(config.vectors, epochs=5)

    muon_rate = round(0.008 * min(1, 192 / model.width) ** 0.5, 4)
    rate = {"muon": muon_rate, "adam": muon_rate / 4, "sgd": 1.0}[config.optimizer.name]
    _fill(config.optimizer, learning_rate=rate / 2 if config.pipeline == "unmt" else rate)
    _fill(config.warm_up, learning_rate=rate)
    _fill(config.train, batch_tokens=by_size(size, {2e4: 512, 1.5e5: 1536, 3e6: 2048, 1e8: 8192}, 256))
    # Often enough to stop in time, but with at most a twentieth of the work spent on the dev set.
    update = config.train.batch_tokens * config.train.accumulate
    _fill(config.pretraining, learning_rate=rate, batch_tokens=2 * config.train.batch_tokens)
    if config.monolingual.denoising:  # It fades over about two epochs.
        _fill(config.monolingual, lambda_ae=f"0:1,{max(100, round(2 * tokens / update))}:0.1")
    between = min(5000, max(100, 30 * dev / update, tokens / update / 2))
    _fill(config.train, validate_every=round(between / 50) * 50, patience=0 if config.train.steps else 4)

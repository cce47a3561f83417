"""Monolingual text in the training of a network: its encoding, its streams of batches, and their objectives."""

import logging
from collections.abc import Collection, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.batches import Stream, make_streams
from lrmt_jax.data.corpus import Corpus, open_side, write_sides
from lrmt_jax.data.noise import Masking, Noise
from lrmt_jax.data.rows import choose_lengths, choose_shapes, open_rows, windows, write_rows
from lrmt_jax.data.text import read_lines
from lrmt_jax.data.vocabulary import Vocabulary
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines.vocabularies import SIDES
from lrmt_jax.training.objectives import BackTranslation, MaskedLanguageModel, Objective, Translation

log = logging.getLogger(__name__)
OBJECTIVES = ("masked_lm", "denoising", "back_translation")


def is_used(config: ConfigDict) -> bool:
    return any(config.monolingual[name] for name in OBJECTIVES)


def parse_schedule(text: str) -> list[tuple[float, float]]:
    """XLM's form: "0:1,100000:0.1,300000:0" for iterations and their weights, or one constant weight."""
    try:
        points = np.array([point.split(":") for point in (text if ":" in text else f"0:{text}").split(",")], float)
        pairs = [(iteration, weight) for iteration, weight in points.tolist()]
    except ValueError:
        pairs = []
    if not pairs or not all(0 <= x < np.inf for x in points.flat) or any(a[0] >= b[0] for a, b in pairwise(pairs)):
        raise UserError(f"--config.monolingual.lambda_ae must be like 0:1,1000:0.1, in rising order, not {text!r}")
    return pairs


def check(config: ConfigDict, masking: bool) -> None:
    """`masking` is whether any stage trains the masked language model."""
    parse_schedule(config.monolingual.lambda_ae or "1")
    if masking and config.model.architecture != "transformer":
        raise UserError("the masked language model needs --config.model.architecture=transformer")
    if config.monolingual.stream_length < 2:
        raise UserError("--config.monolingual.stream_length must be at least 2")


def corpus(folder: Path, side: str) -> Corpus:
    """Each sentence paired with itself."""
    text = open_side(folder / "mono", side)
    return Corpus(text, text)


def encode(
    config: ConfigDict, vocabularies: Mapping[str, Vocabulary], text: Path, folder: Path, held_out: Collection[str] = ()
) -> dict[str, Any]:
    """Writes the tokens of each side that has a vocabulary here, in packed rows and in rows of one sentence."""
    longest, most_words = config.data.max_length, config.monolingual.max_words
    limit = f"{longest} tokens" + f" or {most_words} words" * bool(most_words)
    for side, vocabulary in vocabularies.items():

        def fits(ids: list[int], starts_word: Any = vocabulary.starts_word) -> bool:
            return len(ids) <= longest and not (most_words and sum(map(starts_word, ids)) > most_words)

        lines = ((line,) for line in read_lines(text / f"mono.{side}") if line not in held_out)
        kept, dropped = write_sides(folder / "mono", lines, {side: vocabulary}, fits)
        if not kept:
            raise UserError(f"mono.{config.data[side]} has no line of at most {limit} to train on")
        if dropped:
            log.info(f"mono.{config.data[side]}: {dropped:,} lines dropped for having over {limit}")
    corpora = {side: corpus(folder, side) for side in vocabularies}
    packed = choose_shapes(list(corpora.values()))
    alone = [(length, length) for length in choose_lengths([own.target for own in corpora.values()])]
    for side, own in corpora.items():
        write_rows(folder / f"packed-{side}", own, packed)
        write_rows(folder / f"alone-{side}", own, alone, packed=False)
    return {"sides": list(corpora), "packed": packed, "alone": alone}


def streams(config: ConfigDict, encoded: Mapping[str, Any], folder: Path, vocabulary_size: int) -> list[Stream]:
    """In the order of XLM's iteration. The source's language is number 0, and the target's 1."""
    settings, found = config.monolingual, []
    for objective in (name for name in OBJECTIVES if settings[name]):
        for side in encoded["sides"]:
            own, language = corpus(folder, side), SIDES.index(side)
            fields: dict[str, Any] = {"languages": (language, language)}
            if objective == "masked_lm":
                text, cut = windows(own.target, settings.stream_length)
                own, rows, fields["noise"] = Corpus(text, text), [cut], Masking(vocabulary_size)
            elif objective == "denoising":
                rows = open_rows(folder / f"packed-{side}", encoded["packed"])
                fields["noise"] = Noise(shuffle=settings.shuffle, drop=settings.drop, blank=settings.blank)
                fields["weights"] = parse_schedule(settings.lambda_ae)
            else:
                rows = open_rows(folder / f"alone-{side}", encoded["alone"])
                fields["languages"] = 1 - language, language
            sizes = {"tokens": config.train.batch_tokens, "accumulate": config.train.accumulate}
            found += make_streams("train", own, rows, share=settings[objective], objective=objective, **sizes, **fields)
    return found


def objectives(
    config: ConfigDict, translation: Translation, vocabulary: Vocabulary
) -> dict[tuple[str, str], Objective]:
    rules = tuple(vocabulary.barred), tuple(vocabulary.blank)
    return {
        ("train", "translation"): translation,
        ("train", "denoising"): translation,
        ("train", "back_translation"): BackTranslation(translation, *rules, config.monolingual.temperature),
        ("train", "masked_lm"): MaskedLanguageModel(translation.model),
    }

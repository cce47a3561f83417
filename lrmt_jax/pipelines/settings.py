"""Loading, overriding and checking configs."""

import difflib
import inspect
import runpy
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.errors import UserError

CHAINS = ("pseudo", "nict", "nict_distant")
SCHEDULES = ("linear", "halving", "inverse_sqrt", "constant")
CHOICES = {
    "pipeline": ("supervised", "table", "smt", "usmt", "unmt", "best", *CHAINS),
    "precision": ("auto", "float32", "bfloat16", "int16", "int8"),
    "vocabulary.kind": ("bpe", "unigram", "words"),
    "vectors.kind": ("none", "word2vec", "fasttext"),
    "vectors.mapping": ("none", "orthogonal", "self_learning"),
    "vectors.space": ("common", "helper"),
    "model.architecture": ("lstm", "transformer"),
    "model.tie": ("none", "target", "all"),
    "model.activation": ("relu", "swish", "gelu"),
    "model.positions": ("sinusoidal", "marian", "learned"),
    "sharing.helper": ("ignored", "optional", "required", "measured"),
    "optimizer.name": ("muon", "adam", "sgd"),
    "optimizer.schedule": SCHEDULES,
    "pretraining.schedule": SCHEDULES,
    "unmt.selection": ("dev", "round_trip"),
    "train.metric": ("chrf", "bleu", "loss"),
    "smt.aligner": ("eflomal", "ibm4"),
    "tuning.text": ("dev", "mono"),
    "usmt.seed_words": ("identical", "numerals", "none"),
}
# Numbers are positive, but for those whose names end like these.
FRACTIONS = ("dropout", "label_smoothing", "hold", "beta1", "beta2", "average", ".drop", "blank", "share", "contexts")
MAY_BE_ZERO = (
    *("seed", "uniform_init", "mix_power", "warmup", "weight_decay", "clip_norm", "patience", "length_penalty"),
    *("split_below", "stem", "distortion", "iterations", "joining", "rounds", "back_translated", "shard_above"),
    *("masked_lm", "denoising", "back_translation", "shuffle", "temperature"),
)
MAXIMA = {
    "data.max_length": 1023,
    "decode.beam": 256,
    "decode.length_ratio": 20,
    "sharing.mix_power": 4,
    "table.seeds": 100,
    "pseudo.beam": 256,
    **dict.fromkeys(("pseudo.rounds", "pseudo.students", "best.networks"), 100),
    "monolingual.stream_length": 1024,
    **dict.fromkeys(("monolingual.masked_lm", "monolingual.denoising", "monolingual.back_translation"), 100),
    **dict.fromkeys(("smt.order", "smt.longest", "usmt.longest"), 20),
    **dict.fromkeys(("smt.stack", "smt.options", "tuning.nbest", "usmt.beam", "usmt.targets"), 1000),
    "reranking.phrase_based": 1000,
    "smt.pops": 100_000,
    "smt.lines": 50_000_000,
    "usmt.width": 4096,
    "usmt.rounds": 100,
    "usmt.sharpness": 50,
    "usmt.sentences": 1_500_000,
}


def installed_configs() -> dict[str, Path]:
    files = (Path(str(file)) for file in resources.files("lrmt_jax.configs").iterdir())
    return {file.stem: file for file in sorted(files) if file.suffix == ".py" and file.stem != "__init__"}


def load_config(spec: str) -> ConfigDict:
    """An installed config or a file, with an optional variant: `sd`, `sd:paper` or `configs/sd.py:tiny`."""
    name, _, variant = spec.rpartition(":") if ":" in spec and not spec.endswith(".py") else (spec, "", "")
    path = installed_configs().get(name, Path(name))
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"there is no config {name!r}: give a .py file, or one of {', '.join(installed_configs())}")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise UserError(f"{path} defines no get_config()")
    if variant and not inspect.signature(get_config).parameters:
        raise UserError(f"{path} has no variants: its get_config() takes no argument")
    return get_config(variant) if variant else get_config()


def flatten(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Settings by dotted name, as JSON would give them back."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict | Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = list(value) if isinstance(value, tuple) else value
    return flat


def update(config: ConfigDict, flat: Mapping[str, Any]) -> None:
    """Sets what `flatten` gave."""
    config.update_from_flattened_dict({key: tuple(v) if isinstance(v, list) else v for key, v in flat.items()})


def _unknown(key: str, known: Mapping[str, Any]) -> UserError:
    near = difflib.get_close_matches(key, known, 1) or [name for name in known if name.endswith(f".{key}")]
    return UserError(f"unknown setting --config.{key}" + (f"; did you mean --config.{near[0]}?" if near else ""))


def override(config: ConfigDict, key: str, text: str) -> None:
    """Sets one value from the text of its flag."""
    if key == "name" or key not in flatten(config):
        raise _unknown(key, flatten(config))
    *sections, name = key.split(".")
    section = config[sections[0]] if sections else config
    kind = section.get_type(name)
    parsers = {
        bool: lambda text: {"true": True, "false": False, "1": True, "0": False}[text.lower()],
        tuple: lambda text: tuple(item.strip() for item in text.split(",") if item.strip()),
    }
    try:
        section[name] = parsers.get(kind, kind)(text)
    except (ValueError, KeyError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise UserError(f"--config.{key} must be {wanted}, not {text!r}") from None


def check(config: ConfigDict) -> None:
    known = flatten(load_config("base"))
    if config.get("teachers") and config.pipeline not in ("unmt", "pseudo", "nict"):
        raise UserError(f"--config.teachers is for unmt, pseudo and nict, not for {config.name}")
    for key, value in flatten(config).items():
        if key not in known:
            raise _unknown(key, known)
        if key in CHOICES and value not in CHOICES[key]:
            raise UserError(f"--config.{key} must be one of {', '.join(CHOICES[key])}, not {value!r}")
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        most = MAXIMA.get(key, 2**31 - 1)
        if key.endswith(FRACTIONS):
            allowed, wanted = 0 <= value < 1, "at least 0 and less than 1"
        elif key.endswith(MAY_BE_ZERO):
            allowed, wanted = 0 <= value <= most, f"from 0 to {most}"
        else:
            allowed, wanted = 0 < value <= most, f"more than 0 and at most {most}"
        if not allowed:
            raise UserError(f"--config.{key} must be {wanted}, not {value}")

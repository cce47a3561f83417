"""Pairs from TensorFlow Datasets, named as tfds:NAME or tfds:NAME@SPLIT."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

from lrmt_jax.data.pairs import PairFiles
from lrmt_jax.data.table import OPTION, parse_columns
from lrmt_jax.errors import UserError

PREFIX = "tfds:"
SPLITS = {"train": "train", "dev": "validation", "test": "test"}
TOKENISED = ("ted_multi_translate", "ted_hrlr_translate")  # Qi et al. (2018) ran Moses on these.
BLOCK = 4096  # records that are read together


@cache
def _builder(name: str) -> Any:
    """A prepared data set. `name` may be its folder."""
    try:
        import tensorflow_datasets as tfds
    except ImportError:
        raise UserError(
            f"{PREFIX}{name} needs the tfds extra: pip install tensorflow-datasets importlib-resources"
        ) from None
    try:
        if name.startswith(("/", ".")) or "://" in name:
            return tfds.builder_from_directory(name)
        builder = tfds.builder(name, file_format="array_record")
        if not builder.is_prepared():
            if not find_spec("tensorflow"):
                raise UserError(
                    f"{PREFIX}{name} is not yet in {builder.data_dir_root}, and preparing it needs the "
                    "tfds-prepare extra: pip install tensorflow"
                )
            builder.download_and_prepare()
        return builder
    except UserError:
        raise
    except Exception as error:  # Each data set fails in ways of its own.
        advice = "; it was prepared in another format, so set another TFDS_DATA_DIR" * ("File format" in str(error))
        raise UserError(f"{PREFIX}{name}: {' '.join(str(error).split())[:300]}{advice}") from error


def _texts(record: Mapping[str, Any]) -> dict[str, Any]:
    """By language, from either of the features that TFDS has for translations."""
    if "translations" in record:
        record = dict(zip(*(record["translations"][key] for key in ("language", "translation")), strict=True))
    return {(key.decode() if isinstance(key, bytes) else key).casefold(): text for key, text in record.items()}


@dataclass(frozen=True)
class DataSet(PairFiles):
    """Its one path is only a name. `columns` names the languages, if the data set has other labels for them."""

    name: str = ""
    split: str = ""

    def __iter__(self) -> Iterator[tuple[str, str]]:
        keys = parse_columns(self.columns) or (self.source.casefold(), self.target.casefold())
        try:
            records = _builder(self.name).as_data_source(split=self.split)
        except (ValueError, KeyError, AssertionError, NotImplementedError, ImportError) as error:
            raise UserError(f"{self}: {' '.join(str(error).split())[:300]}") from None
        seen, found, moses = set[str](), False, _builder(self.name).name in TOKENISED
        for start in range(0, len(records), BLOCK):
            for texts in map(_texts, records.__getitems__(list(range(start, min(start + BLOCK, len(records)))))):
                seen.update(texts)
                if all(isinstance(texts.get(key), bytes | str) for key in keys):  # A talk has only some languages.
                    found = True
                    source, target = (_line(texts[key]) for key in keys)
                    yield (_detokenised(source, keys[0]), _detokenised(target, keys[1])) if moses else (source, target)
        if not found:
            raise UserError(
                f"{self} has no pairs of {' and '.join(keys)}; name two of {', '.join(sorted(seen))} in {OPTION}."
            )


def _line(text: bytes | str) -> str:
    return " ".join((text.decode(errors="replace") if isinstance(text, bytes) else text).replace("\0", "").splitlines())


@cache
def _detokeniser(language: str) -> Any:
    from sacremoses import MosesDetokenizer

    return MosesDetokenizer(language.partition("-")[0])


def _detokenised(line: str, language: str) -> str:
    return _detokeniser(language).detokenize(line.split())


def has_split(name: str, part: str) -> bool:
    return SPLITS[part] in _builder(name).info.splits

"""The stages before training: choosing the text, and encoding it."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.corpus import open_corpus, write_corpus
from lrmt_jax.data.folder import CorpusFiles, PairFiles, find_corpus, find_lexicon, find_mono
from lrmt_jax.data.monolingual import select_mono
from lrmt_jax.data.rows import choose_shapes, write_rows
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.selection import select_text, trained_by
from lrmt_jax.data.text import read_aligned
from lrmt_jax.errors import UserError
from lrmt_jax.models.sharing import is_shared
from lrmt_jax.pipelines import monolingual, teachers
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.settings import CHAINS
from lrmt_jax.pipelines.vocabularies import SIDES, by_table, learn_vocabularies, with_monolingual
from lrmt_jax.storage.run_folder import stage
from lrmt_jax.storage.saved_model import SavedModel

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Tasks:
    """The pairs that a run trains on, and what they share."""

    files: dict[str, PairFiles]  # "train", then "helper-0" and so on
    spec: tuple[str, ...]
    common: str  # the side whose language they have in common

    @classmethod
    def of(cls, corpus: CorpusFiles, sharing: ConfigDict) -> "Tasks":
        helpers = () if sharing.helper == "measured" else corpus.helpers
        files = {"train": corpus.train} | {f"helper-{i}": helper for i, helper in enumerate(helpers)}
        if helpers and all(helper.target != corpus.train.target for helper in helpers):
            return cls(files, tuple(sharing.mirrored), "source")
        return cls(files, tuple(sharing.shared), "target")

    @property
    def languages(self) -> list[str]:
        """In the order of their ids."""
        return list(dict.fromkeys(label for files in self.files.values() for label in (files.source, files.target)))


def _helpers(config: ConfigDict) -> dict[str, str]:
    """Each label, and where its pairs are if it is written LABEL=PLACE."""
    entries = [entry.partition("=") for entry in config.data.helper.split(",") if entry.strip()]
    if len(places := {label.strip(): place.strip() for label, _, place in entries}) < len(entries):
        raise UserError("--config.data.helper names a language twice")
    return places


def helper_labels(config: ConfigDict) -> list[str]:
    labels = list(_helpers(config))
    if config.sharing.helper in ("required", "measured") and not labels:
        raise UserError(
            f"{config.name} needs a high-resource pair: name its language with --config.data.helper, "
            "or use --config transformer or baseline"
        )
    return [] if config.sharing.helper == "ignored" else labels


def uses_sample(config: ConfigDict) -> bool:
    return not (config.data.dir or config.data.train)


def find_data(config: ConfigDict, folder: str) -> CorpusFiles:
    """The files in `folder`, or named by flags, that this config has a use for."""
    data, helpers = config.data, helper_labels(config)
    parts = data.train, data.dev, data.test
    parallel = config.pipeline not in ("usmt", "unmt", "best", *CHAINS)
    optional = config.pipeline in ("nict_distant", "best")
    corpus = find_corpus(
        folder,
        data.source,
        data.target,
        helpers,
        *parts,
        data.columns,
        data.encoding,
        parallel=parallel,
        optional=optional,
        places=_helpers(config),
    )
    if config.pipeline == "smt":
        return dataclasses.replace(corpus, mono=find_mono(folder, [data.target] * config.smt.mono, data.encoding))
    if config.vectors.kind == "none" and config.pipeline == "supervised" and not monolingual.is_used(config):
        return corpus
    taught = config.pipeline == "pseudo" and len(teachers.given(config)) == len(config.teachers)
    needed = not (parallel or taught or (config.pipeline == "best" and corpus.train.paths))
    if needed and config.pipeline == "best" and not find_mono(folder, [data.source, data.target]):
        find_corpus(folder, data.source, data.target)  # Its message is about pairs, which are likelier to be meant.
    languages = [data.source, data.target, *helpers * (config.pipeline != "best")]
    mono = find_mono(folder, languages, data.encoding, required=needed)
    if parallel and monolingual.is_used(config) and not mono.keys() & {data.source, data.target}:
        raise UserError(f"--config.monolingual needs mono.{data.source} or mono.{data.target} in --config.data.dir")
    return dataclasses.replace(
        corpus, mono=mono, lexicon=find_lexicon(data.lexicon, data.source, data.target, data.encoding)
    )


def sample_data(config: ConfigDict, run: Path) -> CorpusFiles:
    log.info("No corpus was given, so this run uses the built-in synthetic sample.")
    languages = config.data.source, config.data.target, helper_labels(config)
    stage(run / "sample", languages, lambda folder: write_sample(folder, *languages))
    return find_data(config, str(run / "sample"))


def select(run: Run, mono_lines: int, folder: Path) -> dict[str, dict[str, int]]:
    """The text stage. It has up to `mono_lines` in mono.SIDE, for each side that has such text."""
    config, corpus = run.config, run.corpus
    seen = trained_by([*teachers.given(config), *[Path(config.init_from)] * bool(config.init_from)])
    counts = select_text(corpus, folder, limit=config.data.limit, seed=config.seed, parent_trained=seen)
    for part, reasons in counts.items():
        if part == "train" and not corpus.train.paths:
            continue
        dropped = "".join(f"; {reason}: {count:,}" for reason, count in reasons.items() if reason != "kept")
        log.info(f"{part}: {reasons['kept']:,} pairs{dropped}")
    held_out = [line for part in ("dev", "test") for pair in read_part(run.folder, part) for line in pair]
    for side in SIDES if mono_lines else ():
        if file := corpus.mono.get(config.data[side]):
            counts[f"mono.{side}"] = fates = select_mono(file, held_out, folder / f"mono.{side}", mono_lines)
            cut = " (the most that this run reads)" * (fates["kept"] == mono_lines)
            log.info(f"{file.path.name}{cut}: " + "; ".join(f"{fate}: {count:,}" for fate, count in fates.items()))
    return counts


def read_part(run: Path, part: str) -> list[tuple[str, str]]:
    """The pairs of "dev" or "test"."""
    return list(read_aligned(run / "text" / f"{part}.source", run / "text" / f"{part}.target"))


def encoding_inputs(config: ConfigDict) -> dict[str, Any]:
    """The settings that the vocabularies and tokens depend on. Those that are off are left out, as older runs did."""
    optional = {"truecase": config.vocabulary.truecase, "tagged": config.sharing.tagged}
    if monolingual.is_used(config):
        optional |= {"max_words": config.monolingual.max_words, "monolingual": True}
    settings = {key: value for key, value in config.vocabulary.items() if key not in optional}
    return settings | {key: value for key, value in optional.items() if value}


def encode(config: ConfigDict, tasks: Tasks, parent: SavedModel | None, text: Path, folder: Path) -> dict[str, Any]:
    """Learns the vocabularies, and writes each task's tokens and rows."""
    groups = by_table(list(tasks.files), tasks.spec, joint=config.model.tie == "all")
    mono = [side for side in SIDES if (text / f"mono.{side}").exists()]
    pairs = tasks.files | {"mono": tasks.files["train"]}
    languages = {(task, side): getattr(files, side) for task, files in pairs.items() for side in SIDES}
    groups = with_monolingual(groups, mono) if mono else groups
    vocabularies = learn_vocabularies(config.vocabulary, groups, languages, parent, text)
    too_long = {}
    for task, files in tasks.files.items():
        for side in SIDES:
            vocabularies[task, side].save(folder / f"{task}-{side}")
        lines = read_aligned(text / f"{task}.source", text / f"{task}.target")
        source, target = (vocabularies[task, side] for side in SIDES)
        kept, too_long[task] = write_corpus(folder / task, lines, source, target, config.data.max_length)
        if not kept:
            raise UserError(f"every pair in {files} is longer than --config.data.max_length={config.data.max_length}")
        if too_long[task]:
            log.info(f"{task}: {too_long[task]:,} pairs dropped for having over {config.data.max_length} tokens")
    corpora = {task: open_corpus(folder / task) for task in tasks.files}
    shapes = choose_shapes(list(corpora.values()))
    for task, corpus in corpora.items():
        write_rows(folder / task, corpus, shapes)
    # Without language embeddings, nothing would tell a shared decoder which language to write.
    told = len({files.target for files in tasks.files.values()}) > 1 and is_shared("output/bias", tasks.spec)
    inherited = parent.description.network["languages"] if parent else 0
    count = max(len(tasks.languages) * bool(told or config.sharing.tagged or mono or inherited), inherited)
    encoded = {"row_shapes": shapes, "too_long": too_long, "languages": count}
    if mono:
        encoded["mono"] = monolingual.encode(config, {side: vocabularies["mono", side] for side in mono}, text, folder)
    return encoded

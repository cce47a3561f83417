"""The stages before training: choosing the text, and encoding it."""

import dataclasses
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.data.corpus import open_corpus, write_corpus
from lrmt_jax.data.folder import CorpusFiles, PairFiles, find_corpus, find_lexicon, find_mono
from lrmt_jax.data.rows import choose_shapes, write_rows
from lrmt_jax.data.sample import write_sample
from lrmt_jax.data.selection import select_text
from lrmt_jax.data.text import read_aligned, read_lines
from lrmt_jax.data.vocabulary import learn_vocabulary, load_vocabulary
from lrmt_jax.errors import UserError
from lrmt_jax.models.sharing import is_shared
from lrmt_jax.storage.run_folder import stage
from lrmt_jax.storage.saved_model import SavedModel

log = logging.getLogger(__name__)
SIDES = ("source", "target")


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


def helper_labels(config: ConfigDict) -> list[str]:
    labels = [label.strip() for label in config.data.helper.split(",") if label.strip()]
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
    parallel = config.pipeline != "usmt"
    corpus = find_corpus(
        folder, data.source, data.target, helpers, *parts, data.columns, data.encoding, parallel=parallel
    )
    if config.pipeline == "smt":
        return dataclasses.replace(corpus, mono=find_mono(folder, [data.target] * config.smt.mono, data.encoding))
    if config.vectors.kind == "none" and config.pipeline == "supervised":
        return corpus
    mono = find_mono(folder, [data.source, data.target, *helpers], data.encoding, required=not parallel)
    return dataclasses.replace(
        corpus, mono=mono, lexicon=find_lexicon(data.lexicon, data.source, data.target, data.encoding)
    )


def sample_data(config: ConfigDict, run: Path) -> CorpusFiles:
    log.info("No corpus was given, so this run uses the built-in synthetic sample.")
    languages = config.data.source, config.data.target, helper_labels(config)
    stage(run / "sample", languages, lambda folder: write_sample(folder, *languages))
    return find_data(config, str(run / "sample"))


def select(config: ConfigDict, corpus: CorpusFiles, folder: Path) -> dict[str, dict[str, int]]:
    seen = np.load(Path(config.init_from) / "text" / "trained.npy") if config.init_from else None
    counts = select_text(corpus, folder, limit=config.data.limit, seed=config.seed, parent_trained=seen)
    for part, reasons in counts.items():
        if part == "train" and not corpus.train.paths:
            continue
        dropped = "".join(f"; {reason}: {count:,}" for reason, count in reasons.items() if reason != "kept")
        log.info(f"{part}: {reasons['kept']:,} pairs{dropped}")
    return counts


def read_part(run: Path, part: str) -> list[tuple[str, str]]:
    """The pairs of "dev" or "test"."""
    return list(read_aligned(run / "text" / f"{part}.source", run / "text" / f"{part}.target"))


def vocabulary_groups(tasks: Tasks, joint: bool) -> list[Sequence[tuple[str, str]]]:
    """The (task, side) texts that each vocabulary serves: there is one for each embedding table."""
    groups: list[Sequence[tuple[str, str]]] = []
    for table, sides in ({"embedding": SIDES[::-1]} if joint else {f"{s}_embedding": (s,) for s in SIDES}).items():
        own = [[(task, side) for side in sides] for task in tasks.files]
        indexed = [f"{table}/table", *["output/bias", "output/table"] * ("target" in sides)]
        shared = any(is_shared(path, tasks.spec) for path in indexed)
        groups += [[text for texts in own for text in texts]] if shared else own
    return groups


def encode(config: ConfigDict, tasks: Tasks, parent: SavedModel | None, text: Path, folder: Path) -> dict[str, Any]:
    """Learns the vocabularies, and writes each task's tokens and rows."""
    settings = config.vocabulary
    for group in vocabulary_groups(tasks, joint=config.model.tie == "all"):
        side = group[0][1]
        # As in the first paper, a language of the user's own pair has the words of that pair's text.
        own = {getattr(tasks.files[task], side) for task, side in group if task == "train" and settings.kind == "words"}
        counted = [(t, s) for t, s in group if t == "train" or getattr(tasks.files[t], s) not in own]
        vocabulary = learn_vocabulary(
            [partial(read_lines, text / f"{task}.{side}") for task, side in counted],
            kind=settings.kind,
            size=settings[f"{side}_size"],
            min_count=settings.min_count,
            parent=getattr(parent, f"{side}_vocabulary") if parent else None,
        )
        for task, side in group:
            vocabulary.save(folder / f"{task}-{side}")
    too_long = {}
    for task, files in tasks.files.items():
        pairs = read_aligned(text / f"{task}.source", text / f"{task}.target")
        source, target = (load_vocabulary(folder / f"{task}-{side}") for side in SIDES)
        kept, too_long[task] = write_corpus(folder / task, pairs, source, target, config.data.max_length)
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
    languages = max(len(tasks.languages) * told, parent.description.network["languages"] if parent else 0)
    return {"row_shapes": shapes, "too_long": too_long, "languages": languages}

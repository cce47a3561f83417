"""A pipeline whose stages are whole runs, in `systems/`, on one text and under one budget."""

import copy
import dataclasses
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.text import read_aligned, write_lines
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import preparation, sizing
from lrmt_jax.pipelines.children import child_config
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.settings import update
from lrmt_jax.pipelines.vocabularies import SIDES
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)
LEAST_MINUTES = 0.5  # of a stage, however late it begins


def _write_corpus(run: Run, held_out: Callable[[int], int], folder: Path) -> dict[str, int]:
    """The text stage, and from it a corpus folder for the stages. Returns the number of lines in each part."""
    config, corpus = run.config, folder / "corpus"
    kept = {part: fates["kept"] for part, fates in preparation.select(run, config.monolingual.lines, folder).items()}
    dev, counts = preparation.read_part(run.folder, "dev"), {}
    corpus.mkdir()
    held = held_out(len(dev))
    parts = {"dev": dev[:held], "fine-tuning": dev[held:], "test": preparation.read_part(run.folder, "test")}
    for i, side in enumerate(SIDES):
        language = config.data[side]
        for part in (part for part, pairs in parts.items() if pairs):
            write_lines(corpus / f"{part}.{language}", (pair[i] for pair in parts[part]))
        # Under the name "train", a stage would split its own dev set off these.
        (folder / f"train.{side}").rename(corpus / f"pairs.{language}")
        if f"mono.{side}" in kept:
            (folder / f"mono.{side}").rename(corpus / f"mono.{language}")
        counts[f"mono.{language}"] = kept.get(f"mono.{side}", 0)
    if run.corpus.lexicon:
        write_lines(corpus / "lexicon.tsv", map("\t".join, [SIDES, *run.corpus.lexicon]))
    return counts | {part: len(pairs) for part, pairs in parts.items()} | {"pairs": kept["train"]}


def select(run: Run, held_out: Callable[[int], int] = lambda pairs: pairs) -> dict[str, int]:
    """Of the dev set's pairs, the first `held_out` are the stages' dev set, and the rest are for fine-tuning."""
    config = run.config
    if config.init_from:
        raise UserError(f"{config.name} trains several networks, so it takes --config.teachers, not init_from")
    if config.model.width:  # Or a misfit with the heads would show only after the teachers' hours.
        sizing.size_to_corpus(copy.deepcopy(config), 1, 1, 1, 1)
    sizing.size_to_budget(config)
    inputs = [run.data, config.data.limit, config.seed, config.monolingual.lines, config.reranking.pairs]
    counts = stage(run.folder / "text", inputs, partial(_write_corpus, run, held_out))
    run.journal.mark_time()
    return counts


@dataclasses.dataclass(frozen=True)
class Chain:
    run: Run
    counts: Mapping[str, int]  # from `select`
    costs: Mapping[str, float]  # the stages in their order, and their shares of the time

    @property
    def corpus(self) -> Path:
        return self.run.folder / "text" / "corpus"

    @property
    def languages(self) -> tuple[str, str]:
        return self.run.config.data.source, self.run.config.data.target

    def pairs(self, part: str) -> list[tuple[str, str]]:
        source, target = (self.corpus / f"{part}.{language}" for language in self.languages)
        return list(read_aligned(source, target)) if self.counts[part] else []

    def config(self, system: str, reverse: bool = False) -> ConfigDict:
        """An installed config, with the user's changes, on the chain's own text."""
        config = child_config(self.run, system, self.run.config.pipeline)
        source, target = self.languages[::-1] if reverse else self.languages
        lexicon = str(self.corpus / "lexicon.tsv") * bool(self.run.corpus.lexicon)
        config.data.update(dir=str(self.corpus), source=source, target=target, helper="", lexicon=lexicon)
        config.data.update(train="", dev="", test="", columns="", encoding="utf-8", limit=None)
        return config

    def launch(self, name: str, config: ConfigDict, timed: bool = True) -> Path:
        """Runs a stage unless it has finished. Its budget is a share of what is left when it begins, decided once."""
        run, folder = self.run, self.run.folder / "systems" / name

        def plan(_: Path) -> dict[str, Any]:
            now, minutes = run.journal.seconds(), None
            if run.config.minutes and timed:
                later = list(self.costs.values())[list(self.costs).index(name) :]
                minutes = max(LEAST_MINUTES, (run.config.minutes - now / 60) * later[0] / sum(later))
            return {"begun": now, "budget": {"minutes": minutes, "train.steps": config.train.steps}}

        planned = stage(run.folder / "systems" / "plans" / name, None, plan)
        if not (folder / "results.json").exists():
            log.info(f"Stage {name}")
            run.journal.mark_time()
            update(config, planned["budget"])
            run.launch(config, folder, "evaluate")
        run.journal.catch_up(planned["begun"] + Journal(folder, time.monotonic()).seconds())
        return folder


def results_of(folder: Path) -> dict[str, Any]:
    return read_json(folder / "results.json")

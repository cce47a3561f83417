"""A pipeline whose stages are whole runs, in `systems/`, on one text and under one budget."""

import copy
import dataclasses
import itertools
import logging
import shutil
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.cleaning import sentence_key
from lrmt_jax.data.text import read_aligned, write_lines
from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import preparation, resuming, sizing
from lrmt_jax.pipelines.children import child_config
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.settings import flatten, update
from lrmt_jax.pipelines.vocabularies import SIDES
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.run_folder import stage
from lrmt_jax.translator import MAX_BEAM

log = logging.getLogger(__name__)
LEAST_MINUTES = 0.5  # of a stage, however late it begins
FEWEST_PAIRS = 15  # in a dev set that is divided


def held_out(most: int, pairs: int) -> int:
    """How many of a dev set's first pairs no model trains on."""
    return pairs if pairs < FEWEST_PAIRS else most if pairs >= 2 * most else pairs // 3


def check_beams(config: ConfigDict) -> None:
    beams = config.reranking.beams
    if not (beams and all(str(beam).isdecimal() and 0 < int(beam) <= MAX_BEAM for beam in beams)):
        raise UserError(f"--config.reranking.beams must be whole numbers from 1 to {MAX_BEAM}, with commas between")


def helper_folder(corpus: Path, label: str) -> Path:
    return corpus / "helper" / label


def _write_corpus(run: Run, divided: bool, folder: Path) -> dict[str, int]:
    """The text stage, and from it a corpus folder for the stages. Returns the number of lines in each part."""
    config, corpus = run.config, folder / "corpus"
    fates = preparation.select(run, config.monolingual.lines, folder)
    write_json(folder / "fates.json", fates)
    kept = {part: own["kept"] for part, own in fates.items()}
    dev, counts = preparation.read_part(run.folder, "dev"), {}
    corpus.mkdir()
    held = held_out(config.reranking.pairs, len(dev)) if divided else len(dev)
    parts = {"dev": dev[:held], "test": preparation.read_part(run.folder, "test")}
    scored = {sentence_key(line) for pairs in parts.values() for pair in pairs for line in pair}
    parts["fine-tuning"] = [pair for pair in dev[held:] if scored.isdisjoint(map(sentence_key, pair))]
    for i, side in enumerate(SIDES):
        language = config.data[side]
        for part in (part for part, pairs in parts.items() if pairs):
            write_lines(corpus / f"{part}.{language}", (pair[i] for pair in parts[part]))
        # Under the name "train", a stage would split its own dev set off these.
        (folder / f"train.{side}").rename(corpus / f"pairs.{language}")
        if f"mono.{side}" in kept:
            (folder / f"mono.{side}").rename(corpus / f"mono.{language}")
        counts[f"mono.{language}"] = kept.get(f"mono.{side}", 0)
    for i, (name, files) in enumerate(zip(preparation.helper_labels(config), run.corpus.helpers, strict=True)):
        helper_folder(corpus, name).mkdir(parents=True)
        for side in SIDES:
            (folder / f"helper-{i}.{side}").rename(helper_folder(corpus, name) / f"train.{getattr(files, side)}")
    if run.corpus.lexicon:
        write_lines(corpus / "lexicon.tsv", map("\t".join, [SIDES, *run.corpus.lexicon]))
    return counts | {part: len(pairs) for part, pairs in parts.items()} | {"pairs": kept["train"]}


def select(run: Run, divided: bool = False) -> dict[str, int]:
    """If the dev set is `divided`, its head is the stages' dev set, and the rest may be trained on."""
    config = run.config
    if config.init_from and config.pipeline != "best":
        raise UserError(f"{config.name} trains several networks, so it takes --config.teachers, not init_from")
    if config.model.width:  # Or a misfit with the heads would show only after the teachers' hours.
        sizing.size_to_corpus(copy.deepcopy(config), 1, 1, 1, 1)
    sizing.size_to_budget(config)
    inputs = [run.data, config.data.limit, config.seed, config.monolingual.lines, config.reranking.pairs]
    counts = stage(run.folder / "text", inputs, partial(_write_corpus, run, divided))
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

    def size_limit(self, name: str) -> float | None:
        """For a stage's share of the first budget. It is stored, since an ensemble's members must all have one size."""
        config = self.run.config
        minutes = config.minutes and config.minutes * self.costs[name] / sum(self.costs.values())
        systems, kind = self.run.folder / "systems", name.partition("-")[0]
        # Release 0.3 stored none, and its networks have no limit.
        limit = None if any(systems.glob(f"{kind}*/config.json")) else sizing.affordable_size(config, minutes)
        return config.size_limit or stage(systems / "plans" / f"{kind}-size", None, lambda _: limit)

    def minutes_left(self) -> float:
        return (self.run.config.minutes or 0) - self.run.journal.seconds() / 60

    def _share(self, name: str) -> float | None:
        later = [self.costs[stage] for stage in itertools.dropwhile(name.__ne__, self.costs)]
        return self.minutes_left() * later[0] / sum(later) if later else None

    def launch(self, name: str, config: ConfigDict, continues: bool = False, minutes: float | None = None) -> Path:
        """Runs a stage unless it has finished. Its budget is `minutes`, or its cost's share of what is left.

        That is decided once, unless the stage `continues` under a larger budget. One that has neither is not timed.
        """
        run, folder = self.run, self.run.folder / "systems" / name

        def spent() -> float:
            return Journal(folder, time.monotonic()).seconds()

        def plan(_: Path) -> dict[str, Any]:
            share, total = self._share(name) if minutes is None else minutes, None
            if run.config.minutes and share is not None:
                before = read_json(folder / "config.json")["minutes"] if (folder / "config.json").exists() else 0
                total = max(spent() / 60 + max(LEAST_MINUTES, share), before or 0)
            begun = run.journal.seconds() - spent()
            return {"begun": begun, "budget": {"minutes": total, "train.steps": config.train.steps}}

        budget = [run.config.minutes, run.config.train.steps] if continues else None
        planned = stage(run.folder / "systems" / "plans" / name, budget, plan)
        update(config, planned["budget"])
        if not (folder / "results.json").exists() or _budget(folder) != planned["budget"]:
            log.info(f"Stage {name}")
            run.journal.mark_time()
            run.launch(config, folder, "evaluate")
        run.journal.catch_up(planned["begun"] + spent())
        return folder

    def forget(self, name: str) -> None:
        for folder in (self.run.folder / "systems", self.run.folder / "systems" / "plans"):
            shutil.rmtree(folder / name, ignore_errors=True)


def _budget(folder: Path) -> dict[str, Any]:
    saved = flatten(read_json(folder / "config.json"))
    return {key: saved[key] for key in resuming.BUDGETS}


def version(folder: Path) -> Any:
    """It changes when a stage trains on."""
    return Journal(folder, 0).lines()[-1:]


def results_of(folder: Path) -> dict[str, Any]:
    return read_json(folder / "results.json")

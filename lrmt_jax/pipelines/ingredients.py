"""What `best` makes before its networks: phrase-based systems, and their back-translations."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.pipelines import sizing
from lrmt_jax.pipelines.chain import Chain, helper_folder
from lrmt_jax.pipelines.preparation import helper_labels
from lrmt_jax.pipelines.recipe import Recipe, Text
from lrmt_jax.pipelines.synthesis import spread, synthesise
from lrmt_jax.storage.run_folder import stage

SYNTHETIC = "back-translated"  # the label under which those pairs are a helper
TUNED = {False: 500, True: 300}  # dev pairs, by whether it is the opposite direction


def _lines(paths: Sequence[Path]) -> Iterator[str]:
    return itertools.chain.from_iterable(map(read_lines, paths))


def measure(paths: Sequence[Path]) -> Text:
    return Text(sum(1 for _ in _lines(paths)), sum(path.stat().st_size for path in paths) / sizing.BYTES_PER_TOKEN)


def helper_text(chain: Chain, *languages: str) -> list[Path]:
    folders = [helper_folder(chain.corpus, label) for label in helper_labels(chain.run.config)]
    return list(filter(Path.exists, (folder / f"train.{language}" for folder in folders for language in languages)))


def further_text(chain: Chain, language: str) -> list[Path]:
    """All of one language, but for the pairs' own."""
    return [*filter(Path.exists, [chain.corpus / f"mono.{language}"]), *helper_text(chain, language)]


def train_phrase_based(chain: Chain, plan: Recipe, reverse: bool = False) -> Path:
    """Its corpus has the word list among the pairs, and all further text as mono."""
    config, folder = chain.config("smt", reverse), chain.run.folder / "synthetic" / "phrase-based"

    def write(_: Path) -> None:
        for i, language in enumerate(chain.languages):
            pairs, entries = read_lines(chain.corpus / f"pairs.{language}"), chain.run.corpus.lexicon or ()
            write_lines(folder / f"train.{language}", itertools.chain(pairs, (entry[i] for entry in entries)))
            if files := further_text(chain, language):
                write_lines(folder / f"mono.{language}", _lines(files))

    stage(folder, None, write)
    config.data.update({part: str(chain.corpus / part) for part in ("dev", "test") if chain.counts[part]})
    config.data.dir, config.init_from = str(folder), ""
    config.smt.lines = config.smt.lines or plan.modelled
    config.tuning.sentences = config.tuning.sentences or TUNED[reverse]
    return chain.launch("phrase-based" + "-reverse" * reverse, config)


def back_translate(chain: Chain, plan: Recipe) -> None:
    teacher, target, count = train_phrase_based(chain, plan, reverse=True), chain.languages[1], plan.back_translated
    files, shards = further_text(chain, target), chain.run.folder / "synthetic" / "back-translations"

    def write(folder: Path) -> None:
        total = measure(files).lines
        for i, label in enumerate((SYNTHETIC, target)):
            lines = spread(_lines(files), total, count)
            pairs = synthesise(shards, lines, teacher, target, chain.run.config.usmt.beam, count)
            write_lines(folder / f"train.{label}", (pair[i] for pair in pairs))

    stage(helper_folder(chain.corpus, SYNTHETIC), count, write)
    chain.run.journal.mark_time()

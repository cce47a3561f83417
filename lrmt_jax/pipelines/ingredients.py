"""What `best` measures and makes beside its networks: phrase-based systems, back-translations and chosen pairs."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lrmt_jax.data.text import read_aligned, read_lines, write_lines
from lrmt_jax.pipelines import sizing
from lrmt_jax.pipelines.chain import Chain, helper_folder, results_of
from lrmt_jax.pipelines.distilling import label
from lrmt_jax.pipelines.likeness import likeness, shared_words
from lrmt_jax.pipelines.preparation import helper_labels
from lrmt_jax.pipelines.recipe import FEWEST_DEV_PAIRS, INDUCING_SHARE, MOST_COMPARED, Data, Recipe, Text
from lrmt_jax.pipelines.synthesis import spread, synthesise
from lrmt_jax.pipelines.validation import supervision
from lrmt_jax.storage.run_folder import stage

SYNTHETIC = "back-translated"  # the label under which those pairs are a helper
SURVEYED = 20_000  # lines of a language, for its words
LONGEST_SENTENCE = 300  # characters: `usmt` has no use for paragraphs
OPEN_SENTENCES = 50_000  # in a round of `usmt`, without a budget
TUNED = {False: 500, True: 300}  # dev pairs, by whether it is the opposite direction


def _lines(paths: Sequence[Path]) -> Iterator[str]:
    return itertools.chain.from_iterable(map(read_lines, paths))


def measure(paths: Sequence[Path]) -> Text:
    return Text(sum(1 for _ in _lines(paths)), sum(path.stat().st_size for path in paths) / sizing.BYTES_PER_TOKEN)


def helper_text(chain: Chain, *languages: str) -> list[Path]:
    folders = [helper_folder(chain.corpus, label) for label in helper_labels(chain.run.config)]
    return list(filter(Path.exists, (folder / f"train.{language}" for folder in folders for language in languages)))


def _mono(chain: Chain, language: str) -> list[Path]:
    return list(filter(Path.exists, [chain.corpus / f"mono.{language}"]))


def further_text(chain: Chain, language: str) -> list[Path]:
    """All of one language, but for the pairs' own."""
    return [*_mono(chain, language), *helper_text(chain, language)]


def _compared(chain: Chain) -> tuple[list[tuple[str, str]], np.ndarray]:
    """Pairs, and how like the dev set each is."""
    source, target = (chain.corpus / f"pairs.{language}" for language in chain.languages)
    pairs = list(spread(read_aligned(source, target), chain.counts["pairs"], MOST_COMPARED))
    return pairs, likeness([line for _, line in pairs], [line for _, line in chain.pairs("dev")], chain.languages[1])


def survey(chain: Chain) -> Data:
    source, target = chain.languages

    def head(path: Path) -> list[str]:
        return list(itertools.islice(read_lines(path), SURVEYED))

    def sentences(language: str) -> float:
        lines = (line for line in _lines(_mono(chain, language)) if len(line) <= LONGEST_SENTENCE)
        return sum(len(line.encode()) for line in lines) / sizing.BYTES_PER_TOKEN

    helpers = {x: helper_folder(chain.corpus, x) for x in helper_labels(chain.run.config)}
    sources = {x: folder / f"train.{x}" for x, folder in helpers.items() if (folder / f"train.{target}").exists()}
    return Data(
        pairs=measure([chain.corpus / f"pairs.{target}"]),
        helpers=measure(helper_text(chain, source, target)),
        targets=measure(further_text(chain, target)),
        monolingual=min(map(sentences, chain.languages)),
        dev_pairs=chain.counts["dev"],
        alike=float(np.mean(_compared(chain)[1] > 0)) if chain.counts["dev"] >= FEWEST_DEV_PAIRS else 1.0,
        shared_words={x: shared_words(head(chain.corpus / f"pairs.{source}"), head(own)) for x, own in sources.items()},
    )


def alike_pairs(chain: Chain, plan: Recipe) -> Path:
    """The prefix of the files of the pairs that are most like the dev set."""

    def write(folder: Path) -> None:
        pairs, scores = _compared(chain)
        chosen = np.sort(np.argsort(-scores, kind="stable")[: plan.adapted])
        for i, language in enumerate(chain.languages):
            write_lines(folder / f"pairs.{language}", (pairs[n][i] for n in chosen))

    stage(folder := chain.run.folder / "synthetic" / "alike", plan.adapted, write)
    return folder / "pairs"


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


def induce(chain: Chain, plan: Recipe) -> Path:
    """`usmt`, in both directions. The pairs stand as its dev set, so they seed its mapping and tune its weights."""
    config = chain.config("usmt")
    config.data.dev, config.usmt.dev_lexicon, config.init_from = str(chain.corpus / "pairs"), True, ""
    config.tuning.sentences = config.tuning.sentences or TUNED[True]
    if not chain.run.config.minutes:
        config.smt.lines = config.smt.lines or plan.modelled
        config.usmt.sentences = min(config.usmt.sentences, OPEN_SENTENCES)
    folder = chain.launch("induced", config, minutes=INDUCING_SHARE * (chain.run.config.minutes or 0))
    entries = results_of(folder)["mapping"]["entries"]
    return label(folder, [supervision(training_pairs=chain.counts["pairs"], lexicon_entries_for_the_mapping=entries)])


def back_translate(chain: Chain, plan: Recipe, teacher: Path) -> None:
    target, count = chain.languages[1], plan.back_translated
    files, shards = further_text(chain, target), chain.run.folder / "synthetic" / "back-translations"

    def write(folder: Path) -> None:
        total = measure(files).lines
        for i, language in enumerate((SYNTHETIC, target)):
            lines = spread(_lines(files), total, count)
            pairs = synthesise(shards, lines, teacher, target, chain.run.config.usmt.beam, count)
            write_lines(folder / f"train.{language}", (pair[i] for pair in pairs))

    stage(helper_folder(chain.corpus, SYNTHETIC), count, write)
    chain.run.journal.mark_time()

"""Trains, tunes and times a supervised phrase-based system on a corpus folder's pairs alone.

With --thot, sil-thot's decoder translates the same test set in the same run. That needs `pip install sil-machine`.
"""

import argparse
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from sacrebleu import corpus_bleu
from tabulate import tabulate

from lrmt_jax.data.text import read_lines
from lrmt_jax.smt.alignment import Pair
from lrmt_jax.smt.kneser_ney import estimate_language_model
from lrmt_jax.smt.phrase_scoring import Extraction, learn_table
from lrmt_jax.smt.system import System
from lrmt_jax.smt.tokeniser import learn_tokeniser, tokenise_pairs
from lrmt_jax.smt.tuning import Tuning, tune


def thot_translator(folder: Path, pairs: Sequence[Pair], ours: System) -> Callable[[list[str]], list[str]]:
    """Its default model and search, on our tokens. Its weights are not tuned, so only its speed is comparable."""
    from machine.corpora import ParallelTextCorpus, ParallelTextRow
    from machine.translation.thot import ThotSmtModelTrainer, ThotSmtParameters, ThotWordAlignmentModelType
    from machine.translation.thot.thot_utils import load_smt_decoder, load_smt_model

    parameters = ThotSmtParameters(str(folder / "tm" / "table"), str(folder / "lm" / "model"))
    parameters.model_weights = [1.0] * 7 + [0.0]
    if not (folder / "tm").exists():
        folder.mkdir(exist_ok=True)
        rows = [ParallelTextRow("train", [i], [i], *pair) for i, pair in enumerate(pairs)]
        with ThotSmtModelTrainer("hmm", ParallelTextCorpus.from_parallel_rows(rows), parameters) as trainer:
            trainer._tune_translation_model = trainer._tune_language_model = lambda *_: None
            trainer.train()
            trainer.save()
    model = load_smt_model(ThotWordAlignmentModelType.HMM, parameters)

    def translate(lines: list[str]) -> list[str]:
        sentences = [" ".join(ours.source.tokenise(line)) for line in lines]
        return [
            ours.target.detokenise(t.target) for t in load_smt_decoder(model, parameters).translate_batch(sentences)
        ]

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("languages", nargs=2)
    parser.add_argument("--thot", type=Path, help="where sil-thot's model is kept; it is trained if it is not there")
    flags, start = parser.parse_args(), time.perf_counter()
    train, dev, test = (
        [list(read_lines(next(flags.corpus.glob(f"{part}.{language}*")))) for language in flags.languages]
        for part in ("train", "dev", "test")
    )
    tokenisers = list(map(learn_tokeniser, train, flags.languages))
    pairs, dev_pairs = (tokenise_pairs(zip(*part, strict=True), *tokenisers) for part in (train, dev))
    system = System(*tokenisers, learn_table(pairs, Extraction(), 1), estimate_language_model(e for _, e in pairs))
    system = tune(system, dev_pairs, Tuning(), 1)
    print(f"Trained and tuned in {time.perf_counter() - start:.0f} s")
    translators, rows = {"lrmt_jax": system.translate}, []
    if flags.thot:
        translators["sil-thot, untuned"] = thot_translator(flags.thot, pairs, system)
    for name, translate in translators.items():
        output = translate(test[0])
        speed = len(output) / timeit.timeit(partial(translate, test[0]), number=1)
        rows.append([name, speed, *(corpus_bleu(output, [test[1]], lowercase=lower).score for lower in (False, True))])
    print(tabulate(rows, ["", "lines/s", "BLEU", "lower-cased"], floatfmt=".1f"))


if __name__ == "__main__":
    main()

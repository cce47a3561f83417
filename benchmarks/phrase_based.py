"""Trains, tunes and times a supervised phrase-based system on a corpus folder's pairs alone.

With --thot, sil-thot's decoder translates the same test set in the same run. That needs `pip install sil-machine`.
"""

import argparse
import dataclasses
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sacrebleu import corpus_bleu
from tabulate import tabulate

from lrmt_jax.pipelines.preparation import read_part
from lrmt_jax.smt.system import System, load_system
from lrmt_jax.storage.files import read_json, write_json


def thot_translator(folder: Path, run: Path, ours: System) -> Callable[[list[str]], list[str]]:
    """Its default model, tuning and search, on our tokens in lower case."""
    from machine.corpora import ParallelTextCorpus, ParallelTextRow
    from machine.translation.thot import ThotSmtModelTrainer, ThotSmtParameters, ThotWordAlignmentModelType
    from machine.translation.thot.thot_utils import load_smt_decoder, load_smt_model

    parameters = ThotSmtParameters(str(folder / "tm" / "table"), str(folder / "lm" / "model"))
    if not (folder / "weights.json").exists():
        folder.mkdir(exist_ok=True)
        pairs = [(ours.source.tokenise(f), ours.target.tokenise(e)) for f, e in read_part(run, "train")]
        rows = [ParallelTextRow("train", [i], [i], *pair) for i, pair in enumerate(pairs)]
        corpus = ParallelTextCorpus.from_parallel_rows(rows)
        with ThotSmtModelTrainer("hmm", corpus, parameters, lowercase_source=True, lowercase_target=True) as trainer:
            trainer.train()
            trainer.save()
            write_json(folder / "weights.json", list(map(float, trainer.parameters.model_weights)))
    parameters = dataclasses.replace(parameters, model_weights=read_json(folder / "weights.json"))
    model = load_smt_model(ThotWordAlignmentModelType.HMM, parameters)

    def translate(lines: list[str]) -> list[str]:
        sentences = [" ".join(ours.source.tokenise(line)).lower() for line in lines]
        found = load_smt_decoder(model, parameters).translate_batch(sentences)
        return [ours.target.detokenise(translation.target) for translation in found]

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--thot", type=Path, help="where sil-thot's model is kept; it is trained if it is not there")
    flags = parser.parse_args()
    data = {"dir": flags.corpus, "source": flags.source, "target": flags.target}
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "lrmt_jax.main",
            "--config=smt",
            "--config.smt.mono=false",
            "--workdir",
            folder,
        ]
        start = time.perf_counter()
        subprocess.run([*command, *(f"--config.data.{key}={value}" for key, value in data.items())], check=True)
        print(f"Trained, tuned and scored in {time.perf_counter() - start:.0f} s")
        system, rows = load_system(Path(folder)), []
        sources, references = map(list, zip(*read_part(Path(folder), "test"), strict=True))
        translators = {"lrmt_jax": system.translate}
        if flags.thot:
            translators["sil-thot"] = thot_translator(flags.thot, Path(folder), system)
        for name, translate in translators.items():
            output = translate(sources)
            speed = len(output) / timeit.timeit(partial(translate, sources), number=1)
            rows.append([name, speed, *(corpus_bleu(output, [references], lowercase=x).score for x in (False, True))])
    print(tabulate(rows, ["", "lines/s", "BLEU", "lower-cased"], floatfmt=".1f"))


if __name__ == "__main__":
    main()

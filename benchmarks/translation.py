"""Times lrmt_jax and CTranslate2 in turn on a run's test set: the same weights, text in and text out, warmed up."""

import argparse
import os
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tabulate import tabulate

from lrmt_jax.cli.process import prepare_process


def ctranslate2_translator(folder: Path, compute_type: str) -> Callable[[list[str], int], list[str]]:
    import ctranslate2

    from lrmt_jax.data.vocabulary import load_vocabulary

    # One batch on each core is its fastest setting for many lines.
    model = ctranslate2.Translator(
        str(folder), compute_type=compute_type, inter_threads=os.cpu_count(), intra_threads=1
    )
    source, target = load_vocabulary(folder / "source"), load_vocabulary(folder / "target")
    numbers = {piece: i for i, piece in enumerate(target.pieces)}

    def translate(lines: list[str], beam: int) -> list[str]:
        pieces = [[source.pieces[i] for i in ids] for ids in source.encode(lines)]
        results = model.translate_batch(pieces, beam_size=beam, max_batch_size=64 if beam == 1 else 32)
        return target.decode([[numbers[piece] for piece in result.hypotheses[0]] for result in results])

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    prepare_process()

    from lrmt_jax.convert.to_ctranslate2 import to_ctranslate2
    from lrmt_jax.data.text import read_lines
    from lrmt_jax.metrics import score
    from lrmt_jax.storage.saved_model import load_model
    from lrmt_jax.translator import Translator

    model, rows = load_model(run), []
    sources, references = (list(read_lines(run / "text" / f"test.{side}")) for side in ("source", "target"))
    systems: dict[str, Callable] = {"lrmt_jax": Translator([model]).translate}
    if model.description.network["architecture"] == "transformer":
        with tempfile.TemporaryDirectory() as folder:
            to_ctranslate2(model, Path(folder))
            systems |= {
                f"CTranslate2, {kind}": ctranslate2_translator(Path(folder), kind) for kind in ("float32", "int8")
            }
    for beam in (1, 5):
        seconds = {}
        for name, translate in systems.items():
            bleu = score(translate(sources, beam), references, model.description.target)["bleu"]
            seconds[name] = min(timeit.repeat(partial(translate, sources, beam), number=1, repeat=3))
            rows.append([beam, name, round(len(sources) / seconds[name]), seconds[name] / seconds["lrmt_jax"], bleu])
    print(tabulate(rows, ["beam", "", "lines/s", "ours over this", "BLEU"], floatfmt=".2f"))


if __name__ == "__main__":
    main()

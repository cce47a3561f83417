"""Times lrmt_jax and CTranslate2 in turn on a run's test set: the same weights, text in and text out, warmed up."""

import argparse
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tabulate import tabulate

from lrmt_jax.cli.process import prepare_process
from lrmt_jax.machine import CORES

Translate = Callable[[list[str], int], list[str]]


def ctranslate2_translator(folder: Path, compute_type: str, batch: int, longest: int) -> Translate:
    import ctranslate2

    from lrmt_jax.data.vocabulary import load_vocabulary

    # One batch on each core is its fastest setting for many lines.
    model = ctranslate2.Translator(str(folder), compute_type=compute_type, inter_threads=CORES, intra_threads=1)
    source, target = load_vocabulary(folder / "source"), load_vocabulary(folder / "target")
    numbers = {piece: i for i, piece in enumerate(target.pieces)}

    def translate(lines: list[str], beam: int) -> list[str]:
        pieces = [[source.pieces[i] for i in ids] for ids in source.encode(lines)]
        results = model.translate_batch(pieces, beam_size=beam, max_batch_size=batch, max_decoding_length=longest)
        return target.decode([[numbers[piece] for piece in result.hypotheses[0]] for result in results])

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--precisions", nargs="+", default=["auto", "int8", "float32"], help="ours")
    parser.add_argument("--batches", nargs="+", type=int, default=[32, 64], help="CTranslate2's; the best one counts")
    parser.add_argument("--lines", type=int, help="only the first so many")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    prepare_process()

    from lrmt_jax.convert.to_ctranslate2 import to_ctranslate2
    from lrmt_jax.data.text import read_lines
    from lrmt_jax.metrics import score
    from lrmt_jax.storage.saved_model import load_model
    from lrmt_jax.translator import Translator

    model, rows = load_model(args.run), []
    sources, references = (
        list(read_lines(args.run / "text" / f"test.{side}"))[: args.lines] for side in ("source", "target")
    )
    systems = {f"lrmt_jax, {name}": [Translator([model], name).translate] for name in args.precisions}
    if model.description.network["architecture"] == "transformer":
        # It has one limit for all lines. Its default of 256 would let a repeating output cost it time and BLEU.
        longest = max(map(len, model.target_vocabulary.encode(references))) + 10
        with tempfile.TemporaryDirectory() as folder:
            to_ctranslate2(model, Path(folder))
            for kind in ("float32", "int8"):
                settings = [ctranslate2_translator(Path(folder), kind, batch, longest) for batch in args.batches]
                systems[f"CTranslate2, {kind}"] = settings
    for beam in (1, 5):
        outputs = {name: settings[0](sources, beam) for name, settings in systems.items()}
        seconds = dict.fromkeys(systems, float("inf"))
        for _ in range(args.repeats):  # In turns, so that a slow spell falls on all.
            for name, settings in systems.items():
                times = (timeit.timeit(partial(translate, sources, beam), number=1) for translate in settings)
                seconds[name] = min(seconds[name], *times)
        for name, taken in seconds.items():
            bleu = score(outputs[name], references, model.description.target)["bleu"]
            rows.append([beam, name, round(len(sources) / taken), taken / next(iter(seconds.values())), bleu])
    print(tabulate(rows, ["beam", "", "lines/s", "the first over this", "BLEU"], floatfmt=".2f"))


if __name__ == "__main__":
    main()

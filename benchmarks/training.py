"""Times lrmt_jax and Eole in turn on one corpus folder, in real target tokens a second. Use an idle machine."""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

from commands import corpus_parser, lrmt, measure, metrics, train_arguments
from tabulate import tabulate

from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.data.vocabulary import learn_vocabulary

CONFIGS = {"transformer": "transformer:bench", "lstm": "baseline:bench"}
# What the `lrmt` command sets for itself.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "MALLOC_TOP_PAD_": str(2**26),
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


def ours(args: argparse.Namespace, shape: str, python: str, precision: str, run: Path) -> tuple[float, float]:
    settings = {"train.steps": args.steps + 1, "precision": precision}
    peak = measure([lrmt(python), *train_arguments(args, CONFIGS[shape], run, settings), "--until", "train"]).peak
    # The first report includes start-up, as Eole's does, and the last one a validation.
    pairs = itertools.pairwise(metrics(run)[1:-1])
    rates = ((b["target_tokens"] - a["target_tokens"]) / (b["seconds"] - a["seconds"]) for a, b in pairs)
    return statistics.median(rates), peak


def write_pieces(run: Path, folder: Path) -> None:
    """The run's training text in 8,000 joint subwords, for Eole."""
    texts = {side: list(read_lines(run / "text" / f"train.{side}")) for side in ("target", "source")}
    vocabulary = learn_vocabulary([lambda lines=lines: lines for lines in texts.values()], kind="bpe", size=8000)
    for side, lines in texts.items():
        write_lines(folder / side, (" ".join(vocabulary.pieces[i] for i in ids) for ids in vocabulary.encode(lines)))


def limit(run: Path) -> float:
    """The tokens a second if a step were only its weights' products, each as fast as one large product."""
    import jax
    import numpy as np

    from lrmt_jax.models.precision import DENSE, choose_precision, product, weight_gradient
    from lrmt_jax.storage.saved_model import load_model

    model, precision = load_model(run), choose_precision(training=True)
    x = jax.device_put(np.ones((3000, 3000), np.float32))

    def seconds(multiply: Callable) -> float:  # for one multiplication and addition
        function = jax.jit(lambda x: multiply(DENSE, x, x, precision))
        return min(timeit.repeat(lambda: function(x).block_until_ready(), number=1, repeat=8)) / len(x) ** 3

    network = model.description.network
    weights = sum(x.size for path, x in model.params.items() if "kernel" in path)
    return 1 / (2 * seconds(product) + seconds(weight_gradient)) / (weights + network["target_size"] * network["width"])


def compare(args: argparse.Namespace, shape: str, folder: Path) -> Iterator[list]:
    results, run = {}, folder / "run-0"
    variants = [(sys.executable, "auto"), *((python, "auto") for python in args.pythons)]
    for i, (python, precision) in enumerate([*variants, *((sys.executable, name) for name in args.precisions)]):
        version = measure([python, "-c", "import jax; print(jax.__version__)"]).output.strip()
        results[f"lrmt_jax, {precision}, JAX {version}"] = ours(args, shape, python, precision, folder / f"run-{i}")
    if args.eole:
        write_pieces(run, folder)
        command = [args.eole, Path(__file__).with_name("eole_training.py"), folder, shape, args.dtype, str(args.steps)]
        for name, variables in {"": {}, ", tuned allocator": TUNED_ALLOCATOR}.items():
            rate, *_, peak = measure(command, env=os.environ | variables)
            results[f"Eole, {args.dtype}{name}"] = float(rate), peak
    most, (first, _) = limit(run), next(iter(results.values()))
    for system, (rate, peak) in results.items():
        yield [shape, system, round(rate), f"{first / rate:.2f}", f"{rate / most:.0%}", f"{peak:.1f}"]


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--shapes", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    parser.add_argument("--eole", metavar="PYTHON", help="the Python of an environment that has Eole")
    parser.add_argument("--dtype", choices=("bf16", "fp32"), default="bf16", help="Eole's; emulated bf16 is very slow")
    parser.add_argument("--pythons", nargs="+", default=[], help="of other environments that have lrmt_jax")
    parser.add_argument("--precisions", nargs="+", default=[], help="ours, besides auto")
    parser.add_argument("--steps", type=int, default=60, help="a multiple of 15, from 30 up")
    args, rows = parser.parse_args(), []
    for shape in args.shapes:
        with tempfile.TemporaryDirectory() as folder:
            rows += compare(args, shape, Path(folder))
    headers = ["", "", "tokens/s", "the first over this", "of the product limit", "peak GB"]
    print(tabulate(rows, headers, disable_numparse=True))


if __name__ == "__main__":
    main()

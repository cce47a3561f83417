"""Times lrmt_jax and Eole in turn on one corpus folder, in real target tokens a second. Use an idle machine."""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from tabulate import tabulate

from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.data.vocabulary import learn_vocabulary

CONFIGS = {"transformer": "transformer:bench", "lstm": "baseline:bench"}


def measure(command: list) -> tuple[str, float]:
    """A command's output, and its peak memory in GB (on Linux)."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return output, usage.ru_maxrss / 2**20


def ours(args: argparse.Namespace, run: Path) -> tuple[float, float]:
    flags = {"data.dir": args.corpus, "data.source": args.source, "data.target": args.target, "train.steps": args.steps}
    command = [sys.executable, "-m", "lrmt_jax.main", "--config", CONFIGS[args.shape], "--until", "train"]
    _, memory = measure([*command, "--workdir", run, *(f"--config.{key}={value}" for key, value in flags.items())])
    # The first lines include start-up, and the last one a validation.
    lines = [json.loads(line) for line in read_lines(run / "metrics.jsonl")][1:-1]
    rates = (
        (b["target_tokens"] - a["target_tokens"]) / (b["seconds"] - a["seconds"]) for a, b in itertools.pairwise(lines)
    )
    return statistics.median(rates), memory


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

    from lrmt_jax.models.precision import choose_precision, matmul
    from lrmt_jax.storage.saved_model import load_model

    model, precision, x = load_model(run), choose_precision(), jax.device_put(np.ones((2048, 2048), np.float32))
    product = jax.jit(lambda x: matmul(x, x, precision))
    speed = 2 * 2048**3 / min(timeit.repeat(lambda: product(x).block_until_ready(), number=1, repeat=10))
    network = model.description.network
    weights = sum(x.size for path, x in model.params.items() if "kernel" in path)
    return speed / (6 * (weights + network["target_size"] * network["width"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--shape", choices=CONFIGS, default="transformer")
    parser.add_argument("--eole", metavar="PYTHON", help="the Python of an environment that has Eole")
    parser.add_argument("--dtypes", nargs="+", choices=("bf16", "fp32"), default=["bf16", "fp32"], help="Eole's")
    parser.add_argument("--steps", type=int, default=75, help="at least 45")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, run = Path(name), Path(name) / "run"
        results = {"lrmt_jax": ours(args, run)}
        write_pieces(run, folder)
        for dtype in args.dtypes if args.eole else ():
            script = Path(__file__).with_name("eole_training.py")
            rate, memory = measure([args.eole, script, folder, args.shape, dtype, str(args.steps - 15)])
            results[f"Eole, {dtype}"] = float(rate), memory
        most = limit(run)
    rows = [
        [system, round(rate), f"{results['lrmt_jax'][0] / rate:.2f}", f"{rate / most:.0%}", f"{memory:.1f}"]
        for system, (rate, memory) in results.items()
    ]
    print(tabulate(rows, ["", "tokens/s", "ours over this", "of the product limit", "peak GB"]))


if __name__ == "__main__":
    main()

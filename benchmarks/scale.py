"""Prepares millions of pairs, made by joining a corpus's sentences in twos, and translates a million lines."""

import argparse
import itertools
import random
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from commands import corpus_parser, lrmt, measure, resident, train_arguments

from lrmt_jax.data.text import read_lines, write_lines


def joined(lines: list[str], count: int) -> Iterator[str]:
    """Every call makes the same choices, so two sides stay aligned."""
    choices = random.Random(0)
    return (" ".join(choices.choices(lines, k=2)) for _ in range(count))


def prepare(args: argparse.Namespace, pairs: int, folder: Path) -> None:
    for language in (args.source, args.target):
        lines = list(read_lines(next(Path(args.corpus).glob(f"train.{language}*"))))
        write_lines(folder / f"train.{language}", joined(lines, pairs))
    arguments = train_arguments(args, "transformer", folder / "run", {"data.dir": folder})
    *_, seconds, peak = measure([lrmt(), *arguments, "--until", "encode"])
    print(f"preparing {pairs:,} pairs: {seconds:.0f} s of processor time, {peak:.2f} GB", flush=True)


def translate(run: Path, count: int) -> None:
    lines = list(read_lines(run / "text" / "train.source"))
    command = [lrmt(), "translate", run, "--beam", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:

        def feed() -> None:
            process.stdin.writelines(f"{line}\n" for line in itertools.islice(itertools.cycle(lines), count))
            process.stdin.close()

        threading.Thread(target=feed).start()
        memory = [resident(process) for i, _ in enumerate(process.stdout) if i % (count // 10) == 0]
    print(f"translating {count:,} lines, GB at each tenth:", *(f"{x:.2f}" for x in memory))


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--pairs", nargs="*", type=int, default=[200_000, 2_000_000])
    parser.add_argument("--run", type=Path, help="a finished run, whose training text goes through a pipe")
    parser.add_argument("--lines", type=int, default=1_000_000)
    args = parser.parse_args()
    for pairs in args.pairs:
        with tempfile.TemporaryDirectory() as folder:
            prepare(args, pairs, Path(folder))
    if args.run:
        translate(args.run, args.lines)


if __name__ == "__main__":
    main()

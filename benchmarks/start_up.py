"""Times how long each command takes to get going. The first of three tries warms the caches."""

import tempfile
from pathlib import Path

from commands import corpus_parser, lrmt, measure, metrics, train_arguments

from lrmt_jax.data.text import read_lines


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("run", type=Path, help="a finished run, to translate with")
    args = parser.parse_args()

    def sentence(folder: Path) -> float:
        (folder / "line").write_text(next(iter(read_lines(args.run / "text" / "test.source"))), "utf-8")
        return measure([lrmt(), "translate", args.run, "--input", folder / "line"]).seconds

    def first_step(folder: Path) -> float:
        measure([lrmt(), *train_arguments(args, "transformer", folder, {"train.steps": 2}), "--until", "train"])
        return metrics(folder)[0]["seconds"]

    timers = {
        "--help": lambda _: measure([lrmt(), "--help"]).seconds,
        "one sentence": sentence,
        "first step": first_step,
    }
    for name, timer in timers.items():
        seconds = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(f"{timer(Path(folder)):.2f} s")
        print(f"{name}:", *seconds)


if __name__ == "__main__":
    main()

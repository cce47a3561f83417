"""Trains for a time, and prints its memory along the way and the share of the time spent in steps."""

import itertools
import statistics
import subprocess
import time
from pathlib import Path

from commands import corpus_parser, lrmt, metrics, resident, train_arguments


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("run", type=Path, help="a new run folder")
    parser.add_argument("--config", default="transformer")
    parser.add_argument("--helper", default="")
    parser.add_argument("--minutes", type=float, default=10)
    args, memory, started = parser.parse_args(), [], time.monotonic()
    settings = {"minutes": args.minutes, "data.helper": args.helper}
    with subprocess.Popen([lrmt(), *train_arguments(args, args.config, args.run, settings)]) as process:
        while process.poll() is None:
            memory.append(resident(process))
            time.sleep(0.5)
    seconds, lines = time.monotonic() - started, metrics(args.run)
    # A validation comes before its line, and its checkpoint after.
    plain = [(a, b) for a, b in itertools.pairwise(lines) if "dev" not in a and "dev" not in b]
    step = statistics.median((b["seconds"] - a["seconds"]) / (b["step"] - a["step"]) for a, b in plain)
    print(f"{seconds:.0f} s, {step * lines[-1]['step'] / seconds:.0%} of them in steps")
    tenths = (memory[i * len(memory) // 10 : (i + 1) * len(memory) // 10] for i in range(10))
    print("peak GB in each tenth:", *(f"{max(tenth):.2f}" for tenth in tenths))


if __name__ == "__main__":
    main()

"""Export a run's model to another toolkit."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--to", required=True, choices=("ctranslate2",))
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="a new or empty folder")


def main(args: argparse.Namespace) -> None:
    from lrmt_jax.convert.to_ctranslate2 import to_ctranslate2
    from lrmt_jax.storage.saved_model import load_model

    to_ctranslate2(load_model(args.run), args.output)
    print(f"Wrote {args.output}")

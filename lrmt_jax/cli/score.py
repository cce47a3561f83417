"""Print the log-probability that a run gives each pair's target."""

import argparse

from lrmt_jax.cli.streams import add_file_arguments, add_model_arguments, load_translator, write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run folder; several form an ensemble")
    parser.add_argument("sources", metavar="SOURCE", help="a file of sentences")
    parser.add_argument("targets", metavar="TARGET", help="their translations, line for line")
    parser.add_argument("--per-token", action="store_true", help="divide by the number of tokens")
    add_file_arguments(parser)
    add_model_arguments(parser)


def main(args: argparse.Namespace) -> None:
    from lrmt_jax.data.text import read_aligned

    scores = load_translator(args).score(read_aligned(args.sources, args.targets, args.encoding, "--encoding"))
    write_output(args.output, (f"{total / (tokens if args.per_token else 1):.4f}" for total, tokens in scores))

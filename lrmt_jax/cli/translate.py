"""Translate raw text, line for line."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from lrmt_jax.cli.streams import add_model_arguments, write_output
from lrmt_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run folder; several form an ensemble")
    parser.add_argument("--input", default="-", metavar="FILE", help="(default: standard input)")
    parser.add_argument("--beam", type=int, help="1 is greedy search (default: the run's own)")
    parser.add_argument(
        "--nbest", type=int, metavar="N", help="print N translations a line, as: line from 0, tab, score, tab, text"
    )
    parser.add_argument("--moses", action="store_true", help="print a phrase-based n-best list as Moses does")
    for side in ("source", "target"):
        parser.add_argument(f"--{side}", metavar="LANGUAGE", help=f"refuse a run that can't have this {side}")
    add_model_arguments(parser)


def main(args: argparse.Namespace) -> None:
    from lrmt_jax.data.text import read_lines
    from lrmt_jax.translator import CHUNK, Translator

    translator = Translator.load(*args.runs, precision=args.precision, source=args.source, target=args.target)
    source, target = translator.description.source, translator.description.target
    if (args.source or source, args.target or target) != (source, target):
        raise UserError(f"{args.runs[0]} translates only from {source} to {target}")
    typed = args.input == "-" and sys.stdin.isatty()
    lines = read_lines(args.input, args.encoding, "--encoding")
    request = lines, 1 if args.nbest is None else args.nbest, args.beam, 1 if typed else CHUNK
    if args.moses:
        if isinstance(translator, Translator):
            raise UserError(f"--moses lists the features of a phrase-based system, and {args.runs[0]} is neural")
        from lrmt_jax.smt.moses import nbest_lines

        write_output(args.output, nbest_lines(translator.nbest(*request)))
    elif args.nbest is None:
        write_output(args.output, (best.text for (best,) in translator.nbest(*request)))
    else:
        found: Iterator[tuple[int, Any]] = enumerate(translator.nbest(*request))
        write_output(args.output, (f"{i}\t{t.score:.4f}\t{t.text}" for i, row in found for t in row))

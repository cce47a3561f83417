"""Translate raw text, line for line."""

import argparse
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from lrmt_jax.cli.streams import add_file_arguments, add_model_arguments, load_translator, write_output
from lrmt_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run folder; several form an ensemble")
    parser.add_argument("--input", default="-", metavar="FILE", help="(default: standard input)")
    parser.add_argument("--beam", type=int, help="1 is greedy search (default: the run's own)")
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--confidence", action="store_true", help="print: a confidence from 0 to 1, tab, flags, tab, text"
    )
    form.add_argument(
        "--nbest", type=int, metavar="N", help="print N translations a line, as: line from 0, tab, score, tab, text"
    )
    parser.add_argument("--moses", action="store_true", help="print a phrase-based n-best list as Moses does")
    add_file_arguments(parser)
    add_model_arguments(parser)


def _load(args: argparse.Namespace) -> Any:
    from lrmt_jax.storage.run_folder import is_phrase_based

    run = Path(args.runs[0]).expanduser()
    if len(args.runs) == 1 and args.system is None and is_phrase_based(run):
        from lrmt_jax.smt.system import load_system  # As `Translator.load` would, but without waiting for JAX.

        return load_system(run, args.source, args.target)
    if args.moses:
        raise UserError("--moses lists the features of one phrase-based run, and no other has them")
    return load_translator(args)


def _assessed(translator: Any, lines: Iterator[str], beam: int | None, chunk: int = 8192) -> Iterator[str]:
    from lrmt_jax.metrics.confidence import assess

    while block := list(islice(lines, chunk)):
        texts = translator.translate(block, beam)
        for text, (confidence, flags) in zip(texts, assess(translator, block, texts), strict=True):
            yield f"{'' if confidence is None else f'{confidence:.3f}'}\t{','.join(flags)}\t{text}"


def main(args: argparse.Namespace) -> None:
    from lrmt_jax.data.text import read_lines

    translator = _load(args)
    typed = {"chunk": 1} if args.input == "-" and sys.stdin.isatty() else {}
    lines = read_lines(args.input, args.encoding, "--encoding")
    found = translator.nbest(lines, 1 if args.nbest is None else args.nbest, args.beam, **typed)
    if args.confidence:
        write_output(args.output, _assessed(translator, lines, args.beam, **typed))
    elif args.moses:
        from lrmt_jax.smt.moses import nbest_lines

        write_output(args.output, nbest_lines(found))
    elif args.nbest is None:
        write_output(args.output, (best.text for (best,) in found))
    else:
        write_output(args.output, (f"{i}\t{t.score:.4f}\t{t.text}" for i, row in enumerate(found) for t in row))

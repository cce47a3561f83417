"""Translate raw text, line for line, or fill a column of a spreadsheet."""

import argparse
import os
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from lrmt_jax.cli.streams import add_file_arguments, add_model_arguments, load_translator, opening_output, write_output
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
    form.add_argument(
        "--columns",
        metavar="SOURCE,TARGET",
        help="of an xlsx, CSV or TSV --input, by name or number: fills the second's empty cells",
    )
    parser.add_argument("--moses", action="store_true", help="print a phrase-based n-best list as Moses does")
    add_file_arguments(parser)
    add_model_arguments(parser)


def _load(args: argparse.Namespace) -> Any:
    from lrmt_jax.storage.remote import local_copy
    from lrmt_jax.storage.run_folder import is_phrase_based

    run = local_copy(args.runs[0])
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


def _fill(args: argparse.Namespace, translator: Any) -> None:
    from lrmt_jax.data.filling import fill_column
    from lrmt_jax.data.text import format_suffix

    table, output, own = Path(args.input), Path(args.output), translator.description
    if not table.is_file():
        raise UserError(f"--columns needs a table in --input, and {table} is not a file")
    if args.confidence or args.nbest:
        raise UserError("--confidence and --nbest are for lines of text, not for a workbook")
    if format_suffix(table) == ".xlsx":  # Saving drops what the library can't read, such as charts.
        if output.suffix.lower() != ".xlsx" or (output.exists() and output.samefile(table)):
            raise UserError(f"the filled copy of {table} needs a name of its own, as in --output translated.xlsx")
    elif format_suffix(output) == ".xlsx":
        raise UserError(f"the filled table has the format of {table}, so --output can't be a workbook")
    columns = args.columns or ""
    columns += f"{own.source},{own.target}" * (columns[-1:] in ("", "!"))
    with opening_output(args.output) as file:
        file.write(fill_column(table, columns, args.encoding, partial(translator.translate, beam=args.beam)))


def _translate(args: argparse.Namespace, translator: Any) -> None:
    from lrmt_jax.data.text import read_lines

    if args.moses and (args.columns or args.confidence):
        raise UserError("--moses prints an n-best list, so it goes with neither --columns nor --confidence")
    if args.columns or args.input.lower().endswith(".xlsx"):
        return _fill(args, translator)
    if args.output.lower().endswith(".xlsx"):
        raise UserError("only a workbook in --input gives one in --output")
    typed = {"chunk": 1} if args.input == "-" and sys.stdin.isatty() else {}
    lines = read_lines(args.input, args.encoding, "--encoding")
    found = translator.nbest(lines, 1 if args.nbest is None else args.nbest, args.beam, **typed)
    if args.confidence:
        output = _assessed(translator, lines, args.beam, **typed)
    elif args.moses:
        from lrmt_jax.smt.moses import nbest_lines

        output = nbest_lines(found)
    elif args.nbest is None:
        output = (best.text for (best,) in found)
    else:
        output = (f"{i}\t{t.score:.4f}\t{t.text}" for i, row in enumerate(found) for t in row)
    return write_output(args.output, output)


def _translate_in_a_team(args: argparse.Namespace) -> None:
    from lrmt_jax.pipelines.bulk import translating
    from lrmt_jax.storage.remote import local_copy
    from lrmt_jax.storage.run_folder import table_row

    if args.moses:
        raise UserError("--moses takes only one process")
    runs = [table_row(local_copy(name), args.system) for name in args.runs]
    with translating(runs, precision=args.precision, source=args.source, target=args.target) as translator:
        _translate(args, translator)


def main(args: argparse.Namespace) -> None:
    if os.environ.get("LRMT_CLUSTER"):
        from lrmt_jax.cluster.team import lead

        lead(partial(_translate_in_a_team, args))
    else:
        _translate(args, _load(args))

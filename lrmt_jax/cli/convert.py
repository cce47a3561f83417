"""Export a run's model to another toolkit, import one, or average weights."""

import argparse
from pathlib import Path

from lrmt_jax.cli.streams import add_encoding
from lrmt_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a run folder; with --from, a model's folder or file")
    way = parser.add_mutually_exclusive_group(required=True)
    way.add_argument("--to", choices=("ctranslate2", "huggingface", "safetensors", "moses"), help="the format to write")
    way.add_argument(
        "--from", dest="origin", choices=("huggingface", "marian", "xlm", "safetensors", "moses"), help="or to read"
    )
    way.add_argument("--average", action="store_true", help="the weights of several runs, or one run's checkpoints")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    for side in ("source", "target"):
        parser.add_argument(
            f"--{side}", default="", metavar="LANGUAGE", help="of an imported system; of a run, picks the direction"
        )
    parser.add_argument(
        "--vocabulary", nargs="+", type=Path, default=[], metavar="FILE", help="Marian's: one, or source and target"
    )
    parser.add_argument("--codes", type=Path, metavar="FILE", help="the BPE merges of an XLM or a Marian model")
    add_encoding(parser)


def _import(args: argparse.Namespace, path: Path) -> None:
    from lrmt_jax.convert.folders import write_run

    languages = args.source, args.target
    if args.origin == "moses":
        from lrmt_jax.convert.moses import from_moses

        return from_moses(path, args.output, *languages, args.encoding)
    from lrmt_jax.convert import huggingface, marian, plain, xlm

    readers = {
        "huggingface": lambda: huggingface.from_huggingface(path, *languages),
        "marian": lambda: marian.from_marian(path, *languages, args.vocabulary, args.codes),
        "xlm": lambda: xlm.from_xlm(path, *languages, args.codes),
        "safetensors": lambda: plain.from_safetensors(path, *languages),
    }
    return write_run(readers[args.origin](), args.output, args.origin)


def _export(args: argparse.Namespace, run: Path) -> None:
    from lrmt_jax.storage.run_folder import is_phrase_based, neural

    if args.to == "moses":
        from lrmt_jax.convert.moses import to_moses
        from lrmt_jax.smt.system import load_system

        if not is_phrase_based(run):
            raise UserError(f"{run} holds no phrase-based system, and Moses takes no other kind")
        return to_moses(load_system(run, args.source, args.target), args.output)
    from lrmt_jax.convert.huggingface import to_huggingface
    from lrmt_jax.convert.plain import to_safetensors
    from lrmt_jax.convert.to_ctranslate2 import to_ctranslate2
    from lrmt_jax.storage.saved_model import load_model

    writer = {"ctranslate2": to_ctranslate2, "huggingface": to_huggingface, "safetensors": to_safetensors}[args.to]
    return writer(load_model(neural(run, f"--to {args.to}"), args.source, args.target), args.output)


def main(args: argparse.Namespace) -> None:
    from lrmt_jax.console import showing_log
    from lrmt_jax.convert.folders import check_new, write_run
    from lrmt_jax.storage.remote import local_copy

    if len(args.paths) > 1 and not args.average:
        raise UserError("only --average takes several paths")
    if args.output.parts[:1] and args.output.parts[0].endswith(":"):
        raise UserError("--output must be a local folder, not a URL")
    check_new(args.output)
    paths = [local_copy(name, whole=args.average) for name in args.paths]
    with showing_log():
        if args.average:
            from lrmt_jax.convert.averaging import average
            from lrmt_jax.data.selection import trained_by

            write_run(average(paths), args.output, "average", trained_by(paths))
        else:
            (_import if args.origin else _export)(args, paths[0])
    print(f"Wrote {args.output}")

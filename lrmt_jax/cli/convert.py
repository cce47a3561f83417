"""Export a run's model to another toolkit, or import one."""

import argparse
from pathlib import Path

from lrmt_jax.cli.streams import add_encoding
from lrmt_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a run folder; with --from, a moses.ini")
    way = parser.add_mutually_exclusive_group(required=True)
    way.add_argument("--to", choices=("ctranslate2", "moses"), help="for a Transformer, or a phrase-based system")
    way.add_argument("--from", dest="origin", choices=("moses",))
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    for side in ("source", "target"):
        parser.add_argument(
            f"--{side}", default="", metavar="LANGUAGE", help="of an imported system; of a run, picks the direction"
        )
    add_encoding(parser)


def main(args: argparse.Namespace) -> None:
    from lrmt_jax.storage.run_folder import is_phrase_based, neural

    if args.origin:
        from lrmt_jax.convert.moses import from_moses

        from_moses(args.path, args.output, args.source, args.target, args.encoding)
    elif args.to == "moses":
        from lrmt_jax.convert.moses import to_moses
        from lrmt_jax.smt.system import load_system

        if not is_phrase_based(args.path):
            raise UserError(f"{args.path} holds no phrase-based system, and Moses takes no other kind")
        to_moses(load_system(args.path, args.source, args.target), args.output)
    else:
        from lrmt_jax.convert.to_ctranslate2 import to_ctranslate2
        from lrmt_jax.storage.saved_model import load_model

        to_ctranslate2(load_model(neural(args.path, "CTranslate2"), args.source, args.target), args.output)
    print(f"Wrote {args.output}")

"""Score runs or files of translations with BLEU and chrF++. Several are tested against the first."""

import argparse
import json

from lrmt_jax.cli.streams import add_encoding
from lrmt_jax.cli.tables import print_comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("systems", nargs="+", metavar="RUN_OR_FILE", help="a table's folder stands for its systems")
    parser.add_argument("--reference", metavar="FILE", help="(default: the runs' test set)")
    parser.add_argument("--input", metavar="FILE", help="the sources of --reference, for the runs to translate")
    parser.add_argument("--target", default="", metavar="LANGUAGE", help="picks BLEU's tokenizer (default: the runs')")
    parser.add_argument("--part", default="test", choices=("dev", "test"), help="the runs' set (default: test)")
    parser.add_argument(
        "--tokenized", "--tokenised", action="store_true", help="add BLEU on Moses tokens, as in older papers"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_encoding(parser)


def main(args: argparse.Namespace) -> None:
    from lrmt_jax.pipelines.comparison import compare_systems, find_systems

    texts = args.reference, args.input, args.target, args.encoding
    rows = compare_systems(find_systems(args.systems), *texts, part=args.part, tokenized=args.tokenized)
    if args.json:
        print(json.dumps(rows, indent=2))
    else:
        print_comparison(rows)

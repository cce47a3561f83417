"""Score runs or files of translations with BLEU and chrF++. Several are tested against the first."""

import argparse
import json
from typing import Any

from lrmt_jax.cli.streams import add_encoding

METRICS = {"bleu": "BLEU", "chrf": "chrF++"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("systems", nargs="+", metavar="RUN_OR_FILE")
    parser.add_argument("--reference", metavar="FILE", help="(default: the runs' test set)")
    parser.add_argument("--input", metavar="FILE", help="the sources of --reference, for the runs to translate")
    parser.add_argument("--target", default="", metavar="LANGUAGE", help="picks BLEU's tokenizer (default: the runs')")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_encoding(parser)


def _cell(row: dict[str, Any], key: str) -> str:
    p = row[f"{key}_p"]
    return f"{row[key]:.2f} ± {row[f'{key}_ci']:.2f}" + ("" if p is None else f" (p = {p:.3f})")


def main(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from lrmt_jax.pipelines.comparison import compare_systems

    rows = compare_systems(args.systems, args.reference, args.input, args.target, args.encoding)
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    table = [[row["name"], *(_cell(row, key) for key in METRICS)] for row in rows]
    print(tabulate(table, ["System", *METRICS.values()], disable_numparse=True))
    print("\n± is half the 95% interval" + ("; p is from a paired bootstrap against the first row" * (len(rows) > 1)))
    for key, name in METRICS.items():
        print(f"{name}: {rows[0][f'{key}_signature']}")

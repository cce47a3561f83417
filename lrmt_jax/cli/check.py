"""Say what is wrong with a corpus, before any training."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from lrmt_jax.cli.streams import add_encoding
from lrmt_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="DIR_OR_FILE", help="a corpus folder, a table, or SOURCE_FILE,TARGET_FILE")
    for side in ("source", "target"):
        parser.add_argument(f"--{side}", default="", metavar="LANGUAGE", help="(default: from the names of the files)")
    parser.add_argument("--helper", default="", metavar="LANGUAGES", help="also check these helper pairs")
    parser.add_argument("--columns", default="", metavar="SOURCE,TARGET", help="of a table, as names or numbers")
    add_encoding(parser)


def _labels(args: argparse.Namespace) -> tuple[str, str]:
    """Those that are not given come from a folder's files, or in their order from the columns, suffixes or header."""
    from lrmt_jax.data.folder import labels_in
    from lrmt_jax.data.table import LANGUAGE_TAG, read_rows
    from lrmt_jax.data.text import format_suffix

    path, names = Path(args.path).expanduser(), args.columns.rpartition("!")[2].split(",")
    if not path.is_dir():
        if not path.is_file():
            names = [format_suffix(Path(name))[1:] for name in args.path.split(",") if name]
        elif not args.columns and format_suffix(path) in (".tsv", ".csv", ".xlsx"):
            names = next(iter(read_rows(path, args.encoding)), (0, []))[1]
        tagged = len(set(names)) == len(names) == 2 and all(map(LANGUAGE_TAG.fullmatch, names))
        names = names if tagged and not (args.source or args.target) else ["source", "target"]
        return args.source or names[0], args.target or names[1]
    others = [label for label in labels_in(path) if label not in (args.source, args.target)]
    if len(others) > (not args.source) + (not args.target) > 0:
        raise UserError(f"{args.path} has the languages {', '.join(others)}: choose with --source and --target")
    others.sort(key=lambda label: label == "en")
    return args.source or (others.pop(0) if others else "source"), args.target or (others.pop() if others else "target")


def _check(args: argparse.Namespace) -> tuple[list[dict[str, Any]], list[Any], list[str]]:
    """The sizes, the findings, and the flags that would train on it."""
    from lrmt_jax.data.diagnosis import diagnose
    from lrmt_jax.data.folder import find_corpus, find_mono

    (source, target), helpers = _labels(args), [label.strip() for label in args.helper.split(",") if label.strip()]
    folder, train = (args.path, "") if Path(args.path).is_dir() else ("", args.path)
    mono = find_mono(folder, [source, target], args.encoding)
    corpus = find_corpus(
        folder,
        source,
        target,
        helpers,
        train,
        "",
        "",
        args.columns,
        args.encoding,
        parallel=len(mono) < 2,
        optional=True,
    )
    parts = {"train": corpus.train, "dev": corpus.dev, "test": corpus.test}
    parts |= {f"helper {label}": files for label, files in zip(helpers, corpus.helpers, strict=True)}
    sizes, findings = diagnose({part: files for part, files in parts.items() if files and files.paths})
    for language, file in mono.items():
        lines = words = longest = 0
        for line in file:
            lines, words, longest = lines + 1, words + len(line.split()), max(longest, len(line))
        sizes.append({"part": "mono", "language": language, "lines": lines, "words": words, "longest": longest})
    data = {"dir": folder, "train": train, "source": source, "target": target, "helper": args.helper}
    data |= {"columns": args.columns, "encoding": args.encoding * (args.encoding != "utf-8")}
    flags = [f"--config.data.{key}={value}" for key, value in data.items() if value]
    return sizes, findings, ["--config", "best", *flags]


def main(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    try:
        sizes, findings, flags = _check(args)
    except UserError as error:  # The readers name the flags of training.
        text = str(error).replace("--config.data.train=", "").replace("--config.data.train", "DIR_OR_FILE")
        raise UserError(text.replace("--config.data.", "--")) from None
    print(
        tabulate([row.values() for row in sizes], ["Part", "Language", "Lines", "Words", "Longest"], intfmt=","), "\n"
    )
    for finding in findings:
        print(f"{'MEND' if finding.serious else 'note'}  {finding.part}: {finding.text}. {finding.advice}".rstrip())
    if any(finding.serious for finding in findings):
        raise UserError("mend what is marked MEND, and check again")
    print(f"Nothing needs mending. Next: lrmt train {shlex.join(flags)} --config.minutes=10")

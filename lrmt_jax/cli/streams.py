"""The flags and the output that the commands for trained runs have in common."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lrmt_jax.errors import UserError
from lrmt_jax.storage.files import replacing


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of the input files (default: utf-8)")


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    add_encoding(parser)
    parser.add_argument("--output", default="-", metavar="FILE", help="always UTF-8 (default: standard output)")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--system", type=int, metavar="N", help="a row of the run's table, from 1")
    for side in ("source", "target"):
        parser.add_argument(f"--{side}", metavar="LANGUAGE", help="picks the direction of a run that has both")
    parser.add_argument(
        "--precision",
        choices=("auto", "float32", "bfloat16", "int16", "int8"),
        help="of the matrix products (default: the run's own)",
    )


def load_translator(args: argparse.Namespace) -> Any:
    from lrmt_jax.translator import Translator

    return Translator.load(
        *args.runs, **{key: getattr(args, key) for key in ("precision", "source", "target", "system")}
    )


@contextmanager
def opening_output(name: str) -> Iterator[BinaryIO]:
    """An existing file is replaced only once all is written, so it may also be the input."""
    from fsspec.compression import compr

    from lrmt_jax.data.text import COMPRESSIONS

    path = Path(name)
    with ExitStack() as stack:
        if name == "-":
            file = sys.stdout.buffer
        elif not path.parent.is_dir():
            raise UserError(f"--output can't be written: there is no folder {path.parent}")
        else:
            device = name.startswith("/dev/") or (path.exists() and not path.is_file())
            file = stack.enter_context(path.open("ab") if device else replacing(Path(os.path.realpath(path))))
        if compression := COMPRESSIONS.get(path.suffix.lower()):
            file = stack.enter_context(compr[compression](file, mode="wb"))
        yield file


def write_output(name: str, lines: Iterable[str]) -> None:
    with opening_output(name) as file:
        for line in lines:
            file.write(f"{line}\n".encode())
            if name == "-":
                file.flush()

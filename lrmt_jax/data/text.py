"""The one text reader, and a writer whose files it reads back exactly."""

import codecs
import io
import lzma
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO

from fsspec.compression import compr

from lrmt_jax.errors import UserError

ENCODING_OPTION = "--config.data.encoding"
COMPRESSIONS = {".gz": "gzip", ".xz": "xz", ".bz2": "bz2"}
MAX_LINE_CHARACTERS = 1_000_000
BOM = "\ufeff"

# The decoder works a block ahead, so its own exception can't name the line. It marks bad bytes instead,
# with a lone surrogate, which valid text never holds.
_INVALID = "\udfff"
codecs.register_error("lrmt_jax.mark", lambda error: (_INVALID, error.end))  # type: ignore[attr-defined]


def read_lines(path: str | Path, encoding: str = "utf-8", option: str = ENCODING_OPTION) -> Iterator[str]:
    """Streams the lines of a file, or of standard input for "-". Only LF and CRLF end a line.

    `option` is the flag that sets `encoding`, for error messages.
    """
    name = _name(path)
    advice = f"name the file's encoding with {option}, such as utf-16 or cp1250"
    number = 0
    try:
        with _open_text(path, encoding, option) as stream:
            # The three spare characters are for a byte-order mark and CRLF.
            while line := stream.readline(MAX_LINE_CHARACTERS + 3):
                number += 1
                if line[-1] == "\n":
                    line = line[:-1].removesuffix("\r")
                elif number == 1 and line == BOM:
                    return
                if number == 1:
                    line = line.removeprefix(BOM)
                if _INVALID in line:
                    raise UserError(f"{name}, line {number}: not valid {encoding}; {advice}.")
                if "\0" in line:
                    raise UserError(f"{name}, line {number}: holds NUL bytes, so it is not {encoding} text; {advice}.")
                if len(line) > MAX_LINE_CHARACTERS:
                    raise UserError(
                        f"{name}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters; "
                        "put one sentence on a line, ended by LF or CRLF."
                    )
                yield line
    except UnicodeError as error:  # Such as UTF-16 without its byte-order mark.
        raise UserError(f"{name}, line {number + 1}: not valid {encoding} ({error}); {advice}.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise UserError(f"Can't read {name}: {error.strerror}.") from None
        raise UserError(f"{name}, line {number + 1}: the file is truncated or corrupt ({error}).") from None


def read_aligned(
    first: str | Path, second: str | Path, encoding: str = "utf-8", option: str = ENCODING_OPTION
) -> Iterator[tuple[str, str]]:
    """Streams two files side by side. They must have the same number of lines."""
    if str(first) == str(second) == "-":
        raise UserError("Only one of two aligned files can be standard input.")
    pairs = zip_longest(read_lines(first, encoding, option), read_lines(second, encoding, option))
    for shorter, (left, right) in enumerate(pairs):
        if left is None or right is None:
            longer = shorter + 1 + sum(1 for _ in pairs)
            counts = (shorter, longer) if left is None else (longer, shorter)
            raise UserError(
                f"{_name(first)} has {counts[0]} lines but {_name(second)} has {counts[1]}; "
                "aligned files must match line for line."
            )
        yield left, right


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Writes UTF-8 with LF, so that `read_lines` gives back the same lines."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, line in enumerate(lines):
            # The reader takes one leading mark and one CR before LF, so text that has its own gets a spare.
            if number == 0 and line.startswith(BOM):
                file.write(BOM)
            file.write(line + ("\r\n" if line.endswith("\r") else "\n"))


def format_suffix(path: Path) -> str:
    """The suffix beneath any compression: ".tsv" for "train.TSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def _name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def _open_bytes(path: str | Path) -> Iterator[BinaryIO]:
    with ExitStack() as stack:
        # fsspec.open would take "[" in a name for a pattern, and can't read a pipe.
        binary = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
        if compression := COMPRESSIONS.get(Path(path).suffix.lower()):
            binary = stack.enter_context(compr[compression](binary, mode="rb"))
        yield binary


@contextmanager
def open_binary(path: Path) -> Iterator[BinaryIO]:
    """For a format that names its own encoding."""
    try:
        with _open_bytes(path) as binary:
            yield binary
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"Can't read {path}: {getattr(error, 'strerror', None) or error}.") from None


@contextmanager
def _open_text(path: str | Path, encoding: str, option: str) -> Iterator[io.TextIOWrapper]:
    with ExitStack() as stack:
        binary = stack.enter_context(_open_bytes(path))
        try:
            stream = io.TextIOWrapper(binary, encoding, errors="lrmt_jax.mark", newline="\n")
        except LookupError:
            raise UserError(f"{option}={encoding} is not a known encoding; try utf-8, utf-16 or cp1250.") from None
        stack.callback(stream.detach)  # Or it would close standard input.
        yield stream

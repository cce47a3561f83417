"""Sentence pairs from WMT's SGML or IWSLT's XML, which have a file for each language."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError

SUFFIXES = (".sgm", ".sgml", ".xml")
# Neither is reliably well-formed: a bare & or < is common in their text.
_PART = re.compile(
    r"""<doc\s[^>]*?docid=["']?([^"'>]*)|<seg\s+id=["']?([^"'>/\s]*)[^>]*?(?:/>|>(.*?)</seg>)""", re.I | re.S
)
_ENTITY = re.compile(r"&#?\w+;")


def _segments(path: Path, encoding: str) -> dict[tuple[str, str], str]:
    """By document and number. Of several references, the first."""
    found, document = dict[tuple[str, str], str](), ""
    for name, number, text in _PART.findall(" ".join(read_lines(path, encoding))):
        if number:
            found.setdefault(
                (document, number), _ENTITY.sub(lambda m: html.unescape(m[0]), text).replace("\n", " ").strip()
            )
        document = name or document
    if not found:
        raise UserError(f"{path} has no <seg id=…> elements, so it is neither WMT's SGML nor IWSLT's XML.")
    return found


def read_segments(first: Path, second: Path, encoding: str) -> Iterator[tuple[str, str]]:
    sources, targets = _segments(first, encoding), _segments(second, encoding)
    for document, number in sorted(sources.keys() ^ targets.keys()):
        lacking, other = (second, first) if (document, number) in sources else (first, second)
        raise UserError(f"{lacking} lacks segment {number} of document {document}, which {other} has.")
    return ((source, targets[key]) for key, source in sources.items())

"""Double quotation marks in a language's own convention."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import regex

CZECH_LABELS = {"cs", "ces", "cze", "czech"}
LINES, FEWEST = 200_000, 3  # read, and quotations that make a convention
_MARKS = '"“”„«»「」'
_OPENING = regex.compile(rf"(?<=^|[\s(\[{{：])(?:[{_MARKS}]|,,|''|``)(?=[^\s,.?!:;)\]{_MARKS}]|\.\.)")
_CLOSING = regex.compile(rf"(?<=[^\s(\[{{{_MARKS}])(?:[{_MARKS}]|'')(?=$|[\s)\]}},.?!:;…。，？！])")
_QUOTATION = regex.compile(rf"(?<!\w)([{_MARKS}]\s?)\w[^{_MARKS}]*?(\s?[{_MARKS}])(?!\w)")


class Quotes(NamedTuple):
    opening: str  # with any space that goes inside it
    closing: str

    def fix(self, text: str) -> str:
        """A mark's neighbours say whether it opens or closes. One that has spaces on both sides stays."""
        return _CLOSING.sub(lambda _: self.closing, _OPENING.sub(lambda _: self.opening, text))


def learn_quotes(lines: Iterable[str], language: str) -> Quotes | None:
    """Czech has NICT's. Any other language has the commonest pair of its text, if that has quotations."""
    if regex.split("[-_]", language.lower())[0] in CZECH_LABELS:
        return Quotes("„", "“")
    counts = Counter(pair for line in islice(lines, LINES) for pair in _QUOTATION.findall(line))
    return next((Quotes(*pair) for pair, count in counts.most_common(1) if count >= FEWEST), None)

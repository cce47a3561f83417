"""Addresses, placeholders and numbers, which a translation must have just as its source does."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from lrmt_jax.data.orthography import normalise, writing_system

_LETTER = r"(?![a-zA-Z])[^\W\d_\u0e00-\u10ff\u1780-\u17ff\u2e80-\uffef]"  # beyond ASCII, in a script with spaces
_KINDS = {
    "address": rf"(?:(?:https?|ftp)://|www\.)(?:[!#-'*-;=?-Z_a-z~]|{_LETTER}|\(\w*\))*(?:[A-Za-z0-9/=#]|{_LETTER}|\(\w*\))"
    r"|(?<![.+A-Za-z0-9_-])(?a:[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)",
    "placeholder": r"(?<!\d)(?a:%(?:\(\w+\)|\d\$)?[-+#0]?\d*(?:\.\d+)?l{0,2}[sdifux@](?![a-z])"
    r"|%[A-Z_]{2,}\d*%?|%\d(?!\d))"
    r"|(?a:\{\{ ?[\w.]+ ?\}\}|\$?\{[\w.:]*\}|\$\(\w+\)|\$[A-Za-z_]\w+\$?|</?[A-Za-z]\w*(?: [\w-]+=[^<>]{1,300})?/?>)",
    "number": r"(?<![A-Za-z\d])\d+(?:[.,:]\d+|[ \u00a0\u202f]\d{3}(?!\d))*",
}
_SPAN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_SIGN = re.compile(r"[\d%{$<@]|://|www\.")  # Most lines have none, and this is quicker to search for.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]{0,100}[^\s\u3040-\u9fff.,;:!?，。]|\S")
MOST_COMPARED = 300  # words
SMALL = {"", *map(str, range(1, 13))}  # Such a number may rightly become a word, an article or a month.
SCALES, SCALE_SIGNS = ("000", "0000", "000000", "000000000"), ("千", "万", "萬", "亿", "億")
Span = re.Match[str]
Search = Callable[[Sequence[str], int], list[list[Any]]]


def find_spans(line: str) -> list[Span]:
    return list(_SPAN.finditer(line)) if _SIGN.search(line) else []


def _key(span: Span) -> str:
    """A number may be in any script's digits, and have any separators."""
    if span.lastgroup != "number":
        return re.sub(r"^%\d\$", "%", span[0])  # A translation may number its arguments, to reorder them.
    return "".join(str(unicodedata.decimal(c)) for c in span[0] if c.isdecimal()).lstrip("0")


def unmatched(spans: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    spare = Counter(map(_key, others))
    return [span for span in spans if spare.subtract([_key(span)]) or spare[_key(span)] < 0]


def _splice(text: str, changes: Sequence[tuple[int, int, str]]) -> str:
    parts, done = list[str](), 0
    for start, end, new in sorted(changes, key=lambda change: change[0]):
        parts += text[done:start], new
        done = end
    return normalise("".join(parts) + text[done:], decomposed=not unicodedata.is_normalized("NFC", text))


def _is_small(span: Span) -> bool:
    return span[0].isdecimal() and _key(span) in SMALL


def _is_rescaled(span: Span, other: Span) -> bool:
    """As 60,000 is in "60 thousand", and 3 million in 300万."""
    short, long = sorted((_key(span), _key(other)), key=len)
    signed = any(own.string.startswith(SCALE_SIGNS, own.end()) for own in (span, other))
    numbers = span.lastgroup == other.lastgroup == "number" and short.rstrip("0") == long.rstrip("0")
    return numbers and (signed or long[len(short) :] in SCALES)


def _differences(spans: Sequence[Span], text: str, spells: bool) -> tuple[list[Span], list[Span]]:
    """The spans that `text` has lost, and its own that are wrong. Each is in the order of their kinds."""
    found = find_spans(text)
    lost, wrong = unmatched(spans, found), unmatched(found, spans)
    parts = {_key(span) for span in wrong}
    for span in lost[:MOST_COMPARED]:
        groups = {group.lstrip("0") for group in re.split("[.:]", span[0])}  # 12:30 may be "12 h 30".
        near = wrong[:MOST_COMPARED]
        rescaled = [own for own in near if _is_rescaled(span, own)][:1]
        if partners := rescaled or [own for own in near if _key(own) in groups <= parts]:
            lost, wrong = [own for own in lost if own is not span], [own for own in wrong if own not in partners]
    if spells and sum(map(_is_small, lost)) > sum(map(_is_small, wrong)):
        lost, wrong = ([span for span in own if not _is_small(span)] for own in (lost, wrong))
    return sorted(lost, key=lambda span: span.lastgroup or ""), sorted(wrong, key=lambda span: span.lastgroup or "")


def _corrected(spans: Sequence[Span], text: str, spells: bool) -> str | None:
    """If each lost span has a wrong one of its kind in its place. Otherwise None."""
    lost, wrong = _differences(spans, text, spells)
    if not lost:
        return text
    if [span.lastgroup for span in lost] != [span.lastgroup for span in wrong]:
        return None
    mended = _splice(text, [(*old.span(), new[0]) for old, new in zip(wrong, lost, strict=True)])
    return None if _differences(spans, mended, spells)[0] else mended


def _restored(spans: Sequence[Span], text: str, bare: str) -> str:
    """`bare` translates the line without its spans. What `text` has beyond it is what the model made of them."""
    words, bare_words = list(_WORD.finditer(text)), list(_WORD.finditer(bare))
    folded = [[word[0].casefold() for word in own[:MOST_COMPARED]] for own in (words, bare_words)]
    edits = difflib.SequenceMatcher(None, folded[0], folded[1]).get_opcodes()
    extra = [(words[i].start(), words[j - 1].end()) for edit, i, j, _, _ in edits if edit == "delete"]
    if len(extra) == len(spans):
        mended = _splice(text, [(*place, span[0]) for place, span in zip(extra, spans, strict=True)])
        if not unmatched(spans, find_spans(mended)):
            return mended
    # Each goes as far into the translation as it stood in the source.
    places, changes, removed = [word.start() for word in bare_words if not _is_stop(word[0])], [], 0
    places.append(next((word.end() for word in reversed(bare_words) if not _is_stop(word[0])), 0))
    rest = max(1, len(spans[0].string.rstrip(".!?。 ")) - sum(len(span[0]) for span in spans))
    space = " " * (writing_system([bare]) != "chinese")
    for span in spans:
        place = places[round(min(1, (span.start() - removed) / rest) * (len(places) - 1))]
        changes.append((place, place, f"{space}{span[0]}{space * (place != places[-1])}"))
        removed += len(span[0])
    if unmatched(spans, find_spans(mended := _splice(bare, changes))):  # Neighbours have run together, as 5 and 100 do.
        return _splice(bare, [(start, end, f" [{new.strip()}] ") for start, end, new in changes])
    return mended


def _is_stop(word: str) -> bool:
    return not any(map(str.isalnum, word))


def keeping_spans(search: Search, lines: Sequence[str], n: int, spells: bool) -> list[list[Any]]:
    """`search` gives up to n translations of each line. One that loses spans is searched again without them.

    `spells` is whether the model has seen digits, so that it may have learned to write small numbers as words.
    """
    rows, spans = search(lines, n), {i: own for i, line in enumerate(lines) if (own := find_spans(normalise(line)))}
    texts = {i: [_corrected(own, translation.text, spells) for translation in rows[i]] for i, own in spans.items()}
    taken = {
        i: [s for s in own if not (spells and _is_small(s))] or own for i, own in spans.items() if None in texts[i]
    }
    rests = {i: _splice(own[0].string, [(*span.span(), " ") for span in own]) for i, own in taken.items()}
    worded = [i for i, rest in rests.items() if any(map(str.isalpha, rest))]
    bare = dict(zip(worded, search([rests[i] for i in worded], 1), strict=True)) if worded else {}
    for i, own in spans.items():
        for k, (translation, text) in enumerate(zip(rows[i], texts[i], strict=True)):
            if text is None:
                text = _restored(taken[i], translation.text, bare[i][0].text) if i in bare else own[0].string
            rows[i][k] = translation._replace(text=text)
    return rows

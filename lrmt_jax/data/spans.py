"""Addresses, placeholders and numbers, which a translation must have just as its source does."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from lrmt_jax.data.orthography import normalise, writing_system

_KINDS = {
    "address": r"(?:(?:https?|ftp)://|www\.)[!#-;=?-Z_a-z~]*[A-Za-z0-9/=#]"
    r"|(?<![.+A-Za-z0-9_-])(?a:[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)",
    "placeholder": r"(?<!\d)(?a:%(?:\(\w+\)|\d\$)?[-+#0]?\d*(?:\.\d+)?l{0,2}[sdifux@](?![a-z])"
    r"|%[A-Z_]{2,}\d*%?|%\d(?!\d))"
    r"|(?a:\{\{ ?[\w.]+ ?\}\}|\$?\{[\w.:]*\}|\$\(\w+\)|\$[A-Za-z_]\w+\$?|</?[A-Za-z]\w*(?: [\w-]+=[^<>]{1,300})?/?>)",
    "number": r"(?<![A-Za-z\d])\d+(?:[.,:]\d+|[ \u00a0\u202f]\d{3}(?!\d))*",
}
_SPAN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_SIGN = re.compile(r"[\d%{$<@]|://|www\.")  # Most lines have none, and this is quicker to search for.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]*[^\s\u3040-\u9fff.,;:!?，。]|\S")
MOST_COMPARED = 300  # words
Span = re.Match[str]


def find_spans(line: str) -> list[Span]:
    return list(_SPAN.finditer(line)) if _SIGN.search(line) else []


def _key(span: Span) -> str:
    """A number may be in any script's digits, and have any separators."""
    if span.lastgroup != "number":
        return span[0]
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


def _corrected(spans: Sequence[Span], text: str) -> str | None:
    """If each lost span has a wrong one of its kind in its place. Otherwise None."""
    found = find_spans(text)
    lost, wrong = (
        sorted(own, key=lambda s: s.lastgroup or "") for own in (unmatched(spans, found), unmatched(found, spans))
    )
    if not lost:
        return text
    if [span.lastgroup for span in lost] != [span.lastgroup for span in wrong]:
        return None
    mended = _splice(text, [(*old.span(), new[0]) for old, new in zip(wrong, lost, strict=True)])
    return None if unmatched(spans, find_spans(mended)) else mended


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


def keeping_spans(
    search: Callable[[Sequence[str], int], list[list[Any]]], lines: Sequence[str], n: int
) -> list[list[Any]]:
    """`search` gives up to n translations of each line. One that loses spans is searched again without them."""
    rows, spans = search(lines, n), {i: own for i, line in enumerate(lines) if (own := find_spans(normalise(line)))}
    texts = {i: [_corrected(own, translation.text) for translation in rows[i]] for i, own in spans.items()}
    rests = {
        i: _splice(own[0].string, [(*span.span(), " ") for span in own]) for i, own in spans.items() if None in texts[i]
    }
    worded = [i for i, rest in rests.items() if any(map(str.isalpha, rest))]
    bare = dict(zip(worded, search([rests[i] for i in worded], 1), strict=True)) if worded else {}
    for i, own in spans.items():
        for k, (translation, text) in enumerate(zip(rows[i], texts[i], strict=True)):
            if text is None:
                text = _restored(own, translation.text, bare[i][0].text) if i in bare else own[0].string
            rows[i][k] = translation._replace(text=text)
    return rows

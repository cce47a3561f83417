"""Splits a paragraph where a sentence surely ends, in any language. In doubt, it doesn't."""

import regex

_END = regex.compile(
    r"(?<!\S)(?P<word>\S+?)(?<![.!?…؟।॥۔။።։])(?P<stop>[.!?…؟।॥۔။።։]++)[\"'”“’»«)\]]*+\s+"
    r"(?=[\"'„“‘«»¿¡(]?[\p{Lu}\p{Lt}\p{Lo}])"
    r"|(?<![。！？])[。！？]++[”’』）]*+\s*(?=[^\s」])"
)
_SIGN = regex.compile(r"[.!?…؟।॥۔။።։]\S{0,3}\s+\S|[。！？].")
# Initials, titles, ordinal numbers, "e.g", and words without a vowel, such as "bzw".
_ABBREVIATION = regex.compile(
    r"\W*(?:\p{Lu}\p{Ll}{0,2}|\p{Lu}{2,3}|[Pp]rof|\p{L}\p{M}*|\d{1,2}|[IVX]+|(?:\p{L}{1,2}\.)+\p{L}{1,2}|[b-df-hj-np-tv-xz]+)"
)


def split_sentences(line: str) -> list[str]:
    if not _SIGN.search(line):
        return [line]
    ends = [m.end() for m in _END.finditer(line) if not (m["stop"] == "." and _ABBREVIATION.fullmatch(m["word"]))]
    return [line[start:end] for start, end in zip([0, *ends], [*ends, len(line)], strict=True)]

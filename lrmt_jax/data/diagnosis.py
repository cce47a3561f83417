"""What is wrong with a corpus, before any training."""

import functools
import math
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from lrmt_jax.data.cleaning import BLANK, LOPSIDED, collapse_whitespace, fault, preprocessing_signs, sentence_key
from lrmt_jax.data.drift import describe, find_drift
from lrmt_jax.data.pairs import PairFiles
from lrmt_jax.data.text import read_lines

SAMPLE = 20_000  # pairs that show what each language looks like
SWAP_ODDS = 6.0  # in nats, on each side
SHOWN = 3
UNTRANSLATED, REPEATED = "that are the same on both sides", "that repeat earlier ones"
SWAPPED, SCRIPT = "with their sides swapped", "with a side in another script"
ADVICE = {
    BLANK: "Training drops them.",
    LOPSIDED: "Training drops them.",
    UNTRANSLATED: "Remove any that are not names or codes: they teach the model to copy.",
    REPEATED: "They are kept, and count more.",
    SWAPPED: "Swap them back.",
    SCRIPT: "Remove any that are in the wrong language.",
}


class Finding(NamedTuple):
    part: str
    text: str
    advice: str
    serious: bool = False  # whether to mend it before training


@functools.cache
def _script(character: str) -> str:
    return unicodedata.name(character, "?").split()[0] if character.isalpha() else ""


class Languages:
    """What the two sides of a sample look like: their scripts, and the words that tell them apart."""

    def __init__(self, pairs: Sequence[Sequence[str]]) -> None:
        texts = [" ".join(pair[side] for pair in pairs) for side in (0, 1)]
        self.scripts = []
        for text in texts:
            counts = Counter[str]()
            for character, count in Counter(text).items():
                counts[_script(character)] += count
            del counts[""]
            self.scripts.append({script for script, count in counts.items() if count > 0.05 * counts.total()})
        source, target = (Counter(text.lower().split()) for text in texts)
        ratio = (source.total() + 1) / (target.total() + 1)
        common = (word for word, count in (source + target).items() if count >= 5)
        self.odds = {word: math.log((source[word] + 0.5) / (target[word] + 0.5) / ratio) for word in common}

    def _like_source(self, line: str) -> float:
        return sum(filter(None, map(self.odds.get, line.lower().split())))

    def fault(self, source: str, target: str) -> str | None:
        if self._like_source(source) < -SWAP_ODDS and self._like_source(target) > SWAP_ODDS:
            return SWAPPED
        for line, scripts in zip((source, target), self.scripts, strict=True):
            if scripts.isdisjoint(map(_script, line)) and sum(map(str.isalpha, line)) > 12:
                return SCRIPT
        return None


@dataclass
class Survey:
    """One pass over a part."""

    lengths: tuple[array, array] = field(default_factory=lambda: (array("i"), array("i")))
    words: list[int] = field(default_factory=lambda: [0, 0])
    keys: bytearray = field(default_factory=bytearray)
    lines: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # by what is wrong with them
    forms: Counter[tuple[int, bool]] = field(default_factory=Counter)  # accented lines, by side and whether in NFC

    @property
    def hashes(self) -> np.ndarray:
        return np.frombuffer(self.keys, np.uint64).reshape(-1, 2)


def _rows(files: PairFiles) -> Iterator[Sequence[Any]]:
    """Where one of two plain files has ended, it has None."""
    return zip_longest(*(read_lines(path, files.encoding) for path in files.paths)) if files.is_plain else iter(files)


def _survey(files: PairFiles, languages: Languages) -> Survey:
    survey = Survey()
    for number, row in enumerate(_rows(files), 1):
        for side, line in enumerate(row):
            if line is not None:
                survey.lengths[side].append(len(line))
                survey.words[side] += len(line.split())
                if not line.isascii() and unicodedata.is_normalized("NFC", line) != unicodedata.is_normalized(
                    "NFD", line
                ):
                    survey.forms[side, unicodedata.is_normalized("NFC", line)] += 1
        if None in row:
            continue
        source, target = map(collapse_whitespace, row)
        keys = sentence_key(source), sentence_key(target)
        survey.keys += b"".join(keys)
        same = UNTRANSLATED if keys[0] == keys[1] else None
        if reason := fault(source, target) or same or languages.fault(source, target):
            survey.lines[reason].append(number)
    hashes = survey.hashes[:, 0] * np.uint64(3) + survey.hashes[:, 1]
    first = np.unique(hashes, return_index=True)[1]
    survey.lines[REPEATED] = (np.delete(np.arange(len(hashes)), first) + 1).tolist()
    return survey


def _counted(numbers: Sequence[int], files: PairFiles, what: str) -> str:
    places = ", ".join(f"{number:,}" for number in numbers[:SHOWN]) + ", …" * (len(numbers) > SHOWN)
    return f"pairs {what}: {len(numbers):,} ({'line' if files.is_plain else 'pair'} {places})"


def _findings(part: str, files: PairFiles, survey: Survey) -> Iterator[Finding]:
    sizes, drifts = [len(side) for side in survey.lengths], find_drift(*survey.lengths)
    if sizes[0] != sizes[1]:
        counts = " but ".join(f"{path.name} has {size:,} lines" for path, size in zip(files.paths, sizes, strict=True))
        yield Finding(part, counts, "Mend the place below." if drifts else "Look at their last lines first.", True)
    for drift in drifts[:10]:
        yield Finding(part, describe(drift), "Add or remove lines there." * (drift.offset != 0), True)
    if not min(sizes):
        yield Finding(part, "it has no pairs", "Fill it or remove it.", True)
    if drifts:  # Much else would only follow from those.
        return
    for reason, numbers in survey.lines.items():
        if numbers:
            what = {BLANK: "with a blank side", LOPSIDED: "of very unequal lengths"}.get(reason, reason)
            advice = "They are scored as they are." if part in ("dev", "test") and reason != SWAPPED else ADVICE[reason]
            yield Finding(
                part, _counted(numbers, files, what), advice, reason == SWAPPED and len(numbers) > sizes[0] / 100
            )
    head = list(islice(_rows(files), 2000))
    for side, language in enumerate((files.source, files.target)):
        if survey.forms[side, True] and survey.forms[side, False]:
            text = f"{language} has {survey.forms[side, True]:,} lines in NFC and {survey.forms[side, False]:,} in NFD"
            yield Finding(part, text, "Training reads both alike, but scores compare with references as they are.")
        for sign in preprocessing_signs([row[side] for row in head if row[side] is not None]):
            yield Finding(part, f"{language} looks {sign}", "Give raw text, or translations will look the same.", True)


def diagnose(parts: Mapping[str, PairFiles]) -> tuple[list[dict[str, Any]], list[Finding]]:
    """Each part's sizes, and the findings. The first part of a pair of languages shows what they look like."""
    languages, surveys, findings = dict[tuple[str, str], Languages](), {}, list[Finding]()
    for part, files in parts.items():
        if (pair := (files.source, files.target)) not in languages:
            languages[pair] = Languages([row for row in islice(_rows(files), SAMPLE) if None not in row])
        surveys[part] = _survey(files, languages[pair])
        findings += _findings(part, files, surveys[part])
    for part, scored in combinations(sorted(parts, key=lambda part: part in ("dev", "test")), 2):
        leaked = np.flatnonzero(np.isin(surveys[part].hashes, surveys[scored].hashes).any(axis=1)) + 1
        if scored in ("dev", "test") and len(leaked):
            advice = "Remove them from one." if part == "dev" else "Training drops them."
            findings.append(
                Finding(part, _counted(leaked.tolist(), parts[part], f"sharing a sentence with {scored}"), advice)
            )
    sizes = [
        {"part": part, "language": language, "lines": len(lengths), "words": words, "longest": max(lengths, default=0)}
        for part, own in surveys.items()
        for language, lengths, words in zip(
            (parts[part].source, parts[part].target), own.lengths, own.words, strict=True
        )
    ]
    return sizes, findings

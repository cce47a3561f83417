"""Splits words into words that are commoner (Koehn and Knight, 2003), and finds stand-ins for unknown words."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping

MIN_PART, MAX_LENGTH = 3, 60
MIN_PART_COUNT = 5
MIN_STEM, MAX_ENDING = 4, 3
NOUN_SHARE = 0.35


def _splits(word: str, known: Mapping[str, str]) -> list[list[str]]:
    """Ways to read `word` as two known words. Failing that, a hyphen or a linking letter may stand between."""
    lower = word.lower()
    for filler in (0, 1) if len(lower) <= MAX_LENGTH else ():
        halves = ((lower[:i], lower[i + filler :]) for i in range(MIN_PART, len(lower) - filler - MIN_PART + 1))
        if splits := [[known[first], known[second]] for first, second in halves if first in known and second in known]:
            return splits
    return []


def find_compounds(counts: Counter[str], below: int) -> dict[str, list[str]]:
    """Words rarer than `below`, and than the geometric mean of their parts. The commonest come first."""
    ranked = counts.most_common()
    known = {word.lower(): word for word, count in reversed(ranked) if count >= MIN_PART_COUNT}
    compounds = {}
    for word, count in ranked:
        if count < below:
            product, parts = max(((counts[a] * counts[b], [a, b]) for a, b in _splits(word, known)), default=(0, []))
            if product > count**2:
                compounds[word] = parts
    return compounds


class StandIns:
    """Replaces an unknown word by another form of it, or else by its two parts."""

    def __init__(self, words: Iterable[str]) -> None:
        """`words` are the known ones, best first."""
        self.ranks = {word: rank for rank, word in enumerate(words)}
        self.known = {word.lower(): word for word in reversed(self.ranks)}
        self.sorted = sorted(self.known)
        # In German, most words have a capital. Elsewhere one marks a name.
        self.capitals_are_names = sum(word[:1].isupper() for word in self.ranks) < NOUN_SHARE * len(self.ranks)

    def __call__(self, word: str) -> list[str]:
        if word in self.ranks or any(map(str.isdigit, word)) or (self.capitals_are_names and word[:1].isupper()):
            return [word]
        if form := self._other_form(word.lower()):
            return [form]
        return min(_splits(word, self.known), key=lambda parts: max(map(self.ranks.__getitem__, parts)), default=[word])

    def _other_form(self, word: str) -> str | None:
        if word in self.known:
            return self.known[word]
        stem = word[: max(MIN_STEM, len(word) - MAX_ENDING)]
        low, high = (bisect.bisect_left(self.sorted, bound) for bound in (stem, stem + "\U0010ffff"))
        forms = []
        for form in self.sorted[low:high]:
            shared = sum(itertools.takewhile(bool, map(str.__eq__, word, form)))
            if shared >= max(MIN_STEM, len(form) - MAX_ENDING):
                forms.append((-shared, self.ranks[self.known[form]], self.known[form]))
        return min(forms)[2] if forms else None

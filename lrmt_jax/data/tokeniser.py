"""Raw text to truecased tokens, and back. Tokens are escaped as in Moses, so none holds `|`, `<` or a space."""

import functools
import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import regex
from sacremoses import MosesDetokenizer, MosesDetruecaser, MosesTokenizer, MosesTruecaser

from lrmt_jax.data.compounds import find_compounds
from lrmt_jax.data.orthography import is_decomposed, normalise, writing_system
from lrmt_jax.data.words import split_words
from lrmt_jax.storage.files import read_json, write_json

SAMPLE = 2000  # lines that decide how a language is written
LEARNING_LINES = 1_000_000
RIVAL_SPELLING = 0.5  # Less common than this, beside the commonest, a spelling is taken for carelessness.
CHUNK = 200  # words given to sacremoses at once: some of its steps are quadratic
SPACE = "&#32;"  # In a script without spaces, a space is a token.
_UNSPACED = regex.compile(r"(?P<han>\p{Han}+)|[\p{Latin}\p{Cyrillic}\p{Greek}\d]+|\s|\X")
# Moses's own rules cut words at combining marks, joiners and apostrophes, and take times, tags and URLs apart.
_SYMBOL = regex.compile(
    r"https?://[\w./~%?=&#:+-]*[\w/]|</?\w+>|(?!(?<=[\p{L}\p{M}])[’·]\p{L}|(?<=\d):\d)"
    r"([^\p{L}\p{M}\p{N}\u200c\u200d\s.'`,-])\1*"
)
_QUOTE = regex.compile(r"(?<![\p{L}\p{M}])'|'(?!\p{L})")
_MARK = regex.compile(r"/|(?![\x00-\x7f])\p{P}")  # Where Moses doesn't know the spacing, or guesses it, it is learned.
_CASING = MosesDetruecaser()


class _Moses(MosesTokenizer):
    """sacremoses builds a set of all letters for each of these calls."""

    def islower(self, text: str) -> bool:
        return text.islower()

    def isanyalpha(self, text: str) -> bool:
        return any(map(str.isalpha, text))


@functools.cache
def _moses(language: str) -> tuple[MosesTokenizer, MosesDetokenizer]:
    code = regex.split("[-_]", language.lower())[0]
    tokenizer = _Moses(code)
    tokenizer.PAD_NOT_ISALNUM, tokenizer.NON_SPECIFIC_APOSTROPHE = (_SYMBOL, r" \g<0> "), (_QUOTE, " ' ")
    return tokenizer, MosesDetokenizer(code)


@dataclass(frozen=True)
class Tokeniser:
    language: str  # any label; Moses has special rules for some two-letter codes
    writing: str = "spaced"  # as `writing_system` names it
    decomposed: bool = False  # whether output is in NFD
    capitalised: bool = False  # whether output sentences start with a capital
    spellings: dict[str, list[str]] = field(default_factory=dict)  # of each lower-cased word, commonest first
    compounds: dict[str, list[str]] = field(default_factory=dict)  # their parts
    joined: list[str] = field(default_factory=list)  # the compounds that are seen more often than their parts in a row
    closing: str = ""  # marks that have no space before them
    opening: str = ""  # and none after them

    def tokenise(self, line: str) -> list[str]:
        words = self._truecase(self._split(line))
        # Interned, so that a corpus in memory costs a pointer a token.
        return [sys.intern(part) for word in words for part in self.compounds.get(word, [word])]

    def detokenise(self, tokens: Sequence[str]) -> str:
        detokenizer, words = _moses(self.language)[1], self._join_compounds(tokens)
        if self.writing != "spaced":
            text = detokenizer.unescape_xml("".join(words).replace(SPACE, " "))
        else:
            text = detokenizer.detokenize(_CASING.detruecase(" ".join(words)) if self.capitalised else words)
            text = regex.sub(
                "(?<=(.)) (?=(.))", lambda m: "" if m[1] in self.opening or m[2] in self.closing else " ", text
            )
        return normalise(text, decomposed=self.decomposed)

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Tokeniser":
        return cls(**read_json(path))

    def _split(self, line: str) -> list[str]:
        tokenizer, line = _moses(self.language)[0], normalise(line)
        if self.writing == "spaced":
            words = line.split()
            chunks = (" ".join(words[i : i + CHUNK]) for i in range(0, len(words), CHUNK))
            return [token for chunk in chunks for token in tokenizer.tokenize(chunk)]
        tokens: list[str] = []
        for match in _UNSPACED.finditer(line):
            tokens += split_words(match[0], True) if match.lastgroup and self.writing == "chinese" else [match[0]]
        return [SPACE if token.isspace() else tokenizer.escape_xml(token) for token in tokens]

    def _truecase(self, tokens: Sequence[str]) -> Iterator[str]:
        """The rule of sacremoses' `truecase`, which parses XML in time that is quadratic in the line's length."""
        starts = True
        for token in tokens:
            known = self.spellings.get(token.lower(), [token])
            yield token if token in known and not starts else known[0]
            starts = token in _CASING.SENT_END or (starts and token in _CASING.DELAYED_SENT_START)

    @functools.cached_property
    def _wholes(self) -> dict[tuple[str, ...], str]:
        return {tuple(self.compounds[word]): word for word in reversed(self.joined)}

    def _join_compounds(self, tokens: Sequence[str]) -> list[str]:
        words: list[str] = []
        for token in tokens:
            words.append(token)
            if whole := self._wholes.get(tuple(words[-2:])):
                words[-2:] = [whole]
        return words


def learn_tokeniser(lines: Iterable[str], language: str, *, split_below: int = 0) -> Tokeniser:
    """Learns from the first million lines. Compounds seen fewer than `split_below` times will be split in two."""
    lines = itertools.islice(lines, LEARNING_LINES)
    sample = list(itertools.islice(lines, SAMPLE))
    capitals = sum(line.lstrip()[:1].isupper() - line.lstrip()[:1].islower() for line in sample)
    plain = Tokeniser(language, writing_system(sample), is_decomposed(sample), capitals > 0)
    counts: Counter[str] = Counter()
    bigrams: Counter[tuple[str, ...]] = Counter()
    tight: Counter[tuple[str, int]] = Counter()  # by mark and side, how much oftener a space is missing than there
    if plain.writing == "spaced":
        weigh = MosesTruecaser().learn_truecase_weights
        for line in itertools.chain(sample, lines):
            words = [word for _, word, _ in weigh(plain._split(line))]  # those that don't start a sentence
            counts.update(words)
            bigrams.update(itertools.pairwise(words) if split_below else ())
            for mark, side in itertools.product(_MARK.finditer(line), (-1, 1)):
                if 0 <= mark.start() + side < len(line):
                    tight[mark[0], side] += -1 if line[mark.start() + side].isspace() else 1
    compounds = find_compounds(counts, split_below)
    joined = [word for word, parts in compounds.items() if counts[word] > bigrams[tuple(parts)]]
    closing, opening = ("".join(mark for mark, own in +tight if own == side) for side in (-1, 1))
    spellings = _spellings(counts)
    return replace(plain, spellings=spellings, compounds=compounds, joined=joined, closing=closing, opening=opening)


def tokeniser_of_words(words: Sequence[str], language: str) -> Tokeniser:
    """For another toolkit's system, of which only the vocabulary is known."""
    spellings = _spellings(Counter(sorted(words, reverse=True)))  # Lower case comes first.
    return Tokeniser(language, writing_system(words), capitalised=True, spellings=spellings)


def _spellings(counts: Counter[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for word, count in counts.most_common():
        known = spellings.setdefault(word.lower(), [word])
        if word not in known and count >= RIVAL_SPELLING * counts[known[0]]:
            known.append(word)
    return spellings


def tokenise_pairs(
    pairs: Iterable[tuple[str, str]], source: Tokeniser, target: Tokeniser
) -> Sequence[tuple[Sequence[str], Sequence[str]]]:
    return [(source.tokenise(left), target.tokenise(right)) for left, right in pairs]

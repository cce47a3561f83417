"""A phrase-based system: raw text in, raw text out."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from lrmt_jax.data.compounds import StandIns
from lrmt_jax.data.spans import keeping_spans
from lrmt_jax.data.tokeniser import Tokeniser
from lrmt_jax.errors import UserError
from lrmt_jax.smt.arrays import Tokens
from lrmt_jax.smt.decoder import Hypothesis, Search, decode
from lrmt_jax.smt.language_model import LanguageModel
from lrmt_jax.smt.options import DEFAULT_WEIGHTS, Lookup
from lrmt_jax.smt.phrase_table import PhraseTable
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.run_folder import SYSTEM, check_direction, read_record

CHUNK = 4096  # lines that are read ahead
REVERSE = "reverse"  # the subfolder of a run's `model/` that holds the opposite direction, if it has one


class Languages(NamedTuple):
    source: str
    target: str


class Translation(NamedTuple):
    text: str
    score: float  # the weighted sum of the features
    features: np.ndarray  # unweighted, in the order of `options.FEATURES`
    tokens: Tokens


@dataclass(frozen=True)
class System:
    source: Tokeniser
    target: Tokeniser
    table: PhraseTable
    language_model: LanguageModel
    weights: tuple[float, ...] = DEFAULT_WEIGHTS
    search: Search = field(default_factory=Search)
    stand_ins: bool = True  # whether an unknown word may be read as a known form of it, or as two known words
    careful: bool = False  # whether it mends addresses, placeholders and numbers

    @property
    def description(self) -> Languages:
        return Languages(self.source.language, self.target.language)

    def translate(self, lines: Iterable[str], beam: int | None = None) -> list[str]:
        """One translation for each line. Blank lines stay blank."""
        return [best.text for (best,) in self.nbest(lines, 1, beam)]

    def nbest(
        self, lines: Iterable[str], n: int, beam: int | None = None, chunk: int = CHUNK
    ) -> Iterator[list[Translation]]:
        """Yields up to `n` distinct translations of each line, best first. `beam` is the size of a stack."""
        if isinstance(lines, str):
            raise TypeError("expected a list of lines, not one string")
        lines, search = iter(lines), partial(self._search, beam=beam)
        while block := list(itertools.islice(lines, chunk)):
            yield from keeping_spans(search, block, n, spells=True) if self.careful else search(block, n)

    def _search(self, lines: Sequence[str], n: int, beam: int | None) -> list[list[Translation]]:
        rows, weights = [], np.array(self.weights)
        for hypotheses in self.decode([self.source.tokenise(line) for line in lines], n, beam):
            distinct: dict[str, Translation] = {}
            for tokens, features in hypotheses:
                text = self.target.detokenise(tokens)
                distinct.setdefault(text, Translation(text, float(features @ weights), features, tokens))
            rows.append(list(distinct.values()))
        return rows

    def score(self, pairs: Iterable[tuple[str, str]]) -> NoReturn:
        raise UserError("a phrase-based system can't score given translations: that needs a neural model")

    def decode(self, sentences: Sequence[Tokens], n: int = 1, beam: int | None = None) -> list[list[Hypothesis]]:
        """As `nbest`, from tokens to tokens."""
        if self.stand_ins:
            known = {word: self._stand_in(word) for word in set(itertools.chain.from_iterable(sentences))}
            sentences = [[token for word in sentence for token in known[word]] for sentence in sentences]
        return decode(sentences, self._lookup, np.array(self.weights, float), self.search.with_beam(beam), n)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.table, self.language_model)

    @cached_property
    def _stand_in(self) -> StandIns:
        return StandIns(self.table.translatable_words())

    def save(self, folder: Path) -> None:
        (folder / SYSTEM).unlink(missing_ok=True)
        self.table.save(folder / "table")
        self.language_model.save(folder / "language-model")
        self.source.save(folder / "source.json")
        self.target.save(folder / "target.json")
        settings = {"weights": self.weights, "search": asdict(self.search), "stand_ins": self.stand_ins}
        write_json(folder / SYSTEM, settings | {"careful": self.careful})

    @classmethod
    def load(cls, folder: Path) -> "System":
        if not (folder / SYSTEM).is_file():
            raise UserError(f"{folder} holds no phrase-based system: {SYSTEM} is missing.")
        settings = read_json(folder / SYSTEM)
        return cls(
            Tokeniser.load(folder / "source.json"),
            Tokeniser.load(folder / "target.json"),
            PhraseTable.load(folder / "table"),
            LanguageModel.load(folder / "language-model"),
            tuple(settings["weights"]),
            Search(**settings["search"]),
            settings["stand_ins"],
            settings.get("careful", False),
        )


def load_system(run: Path, source: str | None = None, target: str | None = None) -> System:
    """A run's system; or its reverse, if it has one and either language asks for that."""
    read_record(run)
    system, reverse = System.load(run / "model"), run / "model" / REVERSE
    backward = source == system.target.language or target == system.source.language
    system = System.load(reverse) if backward and reverse.exists() else system
    check_direction(run, (system.source.language, system.target.language), source, target, reverse.exists())
    return system

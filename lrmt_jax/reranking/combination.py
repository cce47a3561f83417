"""A run that translates through other runs: as one or as their ensemble, perhaps reranked and with quotes fixed."""

import dataclasses
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lrmt_jax.data.quotes import Quotes
from lrmt_jax.reranking.features import WordFeatures
from lrmt_jax.reranking.reranker import CHUNK, Reranker
from lrmt_jax.smt.language_model import LanguageModel
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.run_folder import COMBINATION, check_direction, copy_model, read_record

DEV_MODEL = "dev-language-model"
Load = Callable[..., Any]  # `Translator.load`


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """The contents of `model/combination.json`. Runs are named by their paths from this one."""

    source: str
    target: str
    members: Sequence[str]
    reverse: Sequence[str] = ()  # for the opposite direction
    quotes: Sequence[str] = ()
    phrase_based: Sequence[str] = ()  # one, if it reranks
    beams: Sequence[int] = ()
    phrase_based_list: int = 0
    weights: Sequence[float] = ()
    each: bool = True
    blend: bool = False

    def save(self, run: Path) -> None:
        (run / "model").mkdir(exist_ok=True)
        write_json(run / "model" / COMBINATION, dataclasses.asdict(self))

    @classmethod
    def of(cls, run: Path) -> "Recipe":
        read_record(run)
        return cls(**read_json(run / "model" / COMBINATION))

    def system(self, run: Path, load: Load, names: Sequence[str]) -> Any:
        return load(*(run / name for name in names), source=self.source, target=self.target)

    def reranker(self, run: Path, load: Load) -> Reranker:
        words = WordFeatures(self.system(run, load, self.phrase_based), LanguageModel.load(run / "model" / DEV_MODEL))
        ensemble, *members = (self.system(run, load, names) for names in (self.members, *zip(self.members)))
        lists = self.beams, self.phrase_based_list
        return Reranker(ensemble, members, words, *lists, self.weights, self.each, self.blend)


@dataclasses.dataclass(frozen=True)
class Combination:
    """It has the methods of a `Translator`."""

    system: Any
    reranker: Reranker | None
    quotes: Quotes | None

    @property
    def description(self) -> Any:
        return self.system.description

    def translate(self, lines: Iterable[str], beam: int | None = None) -> list[str]:
        return [best.text for (best,) in self.nbest(lines, 1, beam)]

    def nbest(self, lines: Iterable[str], n: int, beam: int | None = None, chunk: int = CHUNK) -> Iterator[list[Any]]:
        for row in (self.reranker or self.system).nbest(lines, n, beam, chunk):
            yield [t._replace(text=self.quotes.fix(t.text)) for t in row] if self.quotes else row

    def score(self, pairs: Iterable[tuple[str, str]]) -> Iterator[Any]:
        return self.system.score(pairs)

    def can_score(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return self.system.can_score(pairs)


def load_combination(run: Path, load: Load, source: str | None, target: str | None) -> Any:
    recipe = Recipe.of(run)
    both = bool(recipe.reverse)
    if both and (source == recipe.target or target == recipe.source):
        recipe = Recipe(source=recipe.target, target=recipe.source, members=recipe.reverse)
    check_direction(run, (recipe.source, recipe.target), source, target, both)
    reranker = recipe.reranker(run, load) if recipe.phrase_based else None
    system = reranker.ensemble if reranker else recipe.system(run, load, recipe.members)
    quotes = Quotes(*recipe.quotes) if recipe.quotes else None
    return Combination(system, reranker, quotes) if reranker or quotes else system


def gather(origin: Path, run: Path) -> None:
    """Makes `run` translate as the combination `origin` does, with all that it needs inside its `model/`."""
    recipe = Recipe.of(origin)
    shutil.rmtree(run / "model", ignore_errors=True)
    shutil.copytree(origin / "model", run / "model", ignore=shutil.ignore_patterns(COMBINATION))
    places = {name: f"model/{Path(name).name}" for name in (*recipe.members, *recipe.reverse, *recipe.phrase_based)}
    for name, place in places.items():
        copy_model(origin / name, run / place)
    moved: dict[str, Any] = {
        key: [places[name] for name in getattr(recipe, key)] for key in ("members", "reverse", "phrase_based")
    }
    dataclasses.replace(recipe, **moved).save(run)

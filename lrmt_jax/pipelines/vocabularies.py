"""Which texts have one vocabulary, and learning it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.orthography import is_decomposed
from lrmt_jax.data.text import read_lines
from lrmt_jax.data.vocabulary import Text, Vocabulary, learn_vocabulary
from lrmt_jax.errors import UserError
from lrmt_jax.models.sharing import is_shared
from lrmt_jax.storage.saved_model import SavedModel

SIDES = ("source", "target")
Place = tuple[str, str]  # a task, or "mono", and a side: the name of a file of the text stage
Group = Sequence[Place]


def by_table(tasks: Sequence[str], spec: Sequence[str], joint: bool) -> list[Group]:
    """The texts that each embedding table serves."""
    groups: list[Group] = []
    for table, sides in ({"embedding": SIDES[::-1]} if joint else {f"{s}_embedding": (s,) for s in SIDES}).items():
        own = [[(task, side) for side in sides] for task in tasks]
        indexed = [f"{table}/table", *["output/bias", "output/table"] * ("target" in sides)]
        shared = any(is_shared(path, spec) for path in indexed)
        groups += [[text for texts in own for text in texts]] if shared else own
    return groups


def with_monolingual(groups: Sequence[Group], sides: Sequence[str]) -> list[Group]:
    """Gives both of the pair's languages one vocabulary, since either may now be read or written."""
    own = [group for group in groups[::-1] if any(task == "train" for task, _ in group)]
    return [[*chain(*own), *(("mono", side) for side in sides)], *(group for group in groups if group not in own)]


def _learn_group(
    settings: ConfigDict, texts: Mapping[Place, Text], languages: Mapping[Place, str], parent: SavedModel | None
) -> Vocabulary:
    # As in the first paper, a language of the user's own pair has the words of that pair's text.
    own = {languages[place] for place in texts if place[0] == "train" and settings.kind == "words"}
    counted = [text for place, text in texts.items() if place[0] in ("train", "mono") or languages[place] not in own]
    known = [getattr(parent, f"{side}_vocabulary") for _, side in texts if parent]
    inherited = {getattr(vocabulary, "inner", vocabulary) for vocabulary in known}
    if len(inherited) > 1:
        raise UserError("monolingual objectives need one vocabulary for both languages, and the parent run has two")
    size, start = settings[f"{next(iter(texts))[1]}_size"], next(iter(inherited), None)
    return learn_vocabulary(counted, kind=settings.kind, size=size, min_count=settings.min_count, parent=start)


def _truecasing(
    raw: Mapping[Place, Text], languages: Mapping[Place, str], parent: SavedModel | None
) -> tuple[dict[Place, Text], Callable[[Place, Vocabulary], Vocabulary]]:
    """The texts as tokens, and a function that puts a text's tokeniser in front of its vocabulary."""
    from lrmt_jax.data.tokeniser import learn_tokeniser
    from lrmt_jax.data.truecased import Truecased, tokenised

    inherited: dict[str, Any] = {
        getattr(parent.description, side): getattr(parent, f"{side}_vocabulary") for side in SIDES if parent
    }

    @cache
    def tokeniser(language: str) -> Any:
        lines = chain.from_iterable(text() for place, text in raw.items() if languages[place] == language)
        return inherited[language].tokeniser if language in inherited else learn_tokeniser(lines, language)

    texts: dict[Place, Text] = {p: partial(tokenised, tokeniser(languages[p]), text) for p, text in raw.items()}
    return texts, lambda place, inner: Truecased(inner, tokeniser(languages[place]))


def learn_vocabularies(
    settings: ConfigDict,
    groups: Sequence[Group],
    languages: Mapping[Place, str],
    parent: SavedModel | None,
    folder: Path,
) -> dict[Place, Vocabulary]:
    """One for each text in `folder`. The first of a group is weighted up, and its side gives the size."""
    raw: dict[Place, Text] = {place: partial(read_lines, folder / ".".join(place)) for place in chain(*groups)}
    truecase = parent.target_vocabulary.kind == "truecased" if parent else settings.truecase
    texts, wrap = _truecasing(raw, languages, parent) if truecase else (raw, lambda _, vocabulary: vocabulary)
    vocabularies = {}
    for group in groups:
        shared = _learn_group(settings, {place: texts[place] for place in group}, languages, parent)
        for place in group:
            vocabulary = copy.copy(shared)
            if place[1] != group[0][1]:  # Each language is written in its own Unicode form.
                vocabulary.decomposed = is_decomposed(islice(raw[place](), 100_000), default=shared.decomposed)
            vocabularies[place] = wrap(place, vocabulary)
    return vocabularies

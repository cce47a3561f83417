"""The sample's sentences in all five languages, divided into the parts of a corpus."""

from functools import cache
from itertools import islice
from random import Random

from lrmt_jax.data.sample import cs, de, en, fr, vi
from lrmt_jax.data.sample.meaning import draw

RENDERERS = {"vi": vi.render, "fr": fr.render, "en": en.render, "de": de.render, "cs": cs.render}
SIZES = {"train": 2000, "dev": 200, "test": 200, "helper": 8000, "source mono": 4000, "target mono": 4000}
MIN_WORDS, MAX_WORDS = 4, 12

Translations = dict[str, str]


@cache
def parts() -> dict[str, list[Translations]]:
    """Every part's sentences. They are the same whichever languages are written, and none occurs twice."""
    rng = Random(1)
    total = sum(SIZES.values())
    rows: list[Translations] = []
    seen: set[str] = set()
    while len(rows) < total:
        meaning = draw(rng)
        row = {}
        for language, render in RENDERERS.items():
            row[language] = text = render(meaning)
            # Comparing text also drops the few meanings that one language merges: Czech "muže" is "man" or "men".
            if text in seen or not MIN_WORDS <= text.count(" ") + 1 <= MAX_WORDS:
                break
        else:
            rows.append(row)
            seen.update(row.values())
    # Likely sentences are drawn early, so without a shuffle the first part would be the easiest.
    shuffled = iter(sorted(rows, key=lambda _: rng.random()))
    return {part: list(islice(shuffled, size)) for part, size in SIZES.items()}

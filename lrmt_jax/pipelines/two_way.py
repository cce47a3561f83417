"""Judges a model that has seen no parallel text, in both directions: by dev scores or round trips, and for collapse."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from lrmt_jax.metrics import score
from lrmt_jax.metrics.collapse import copy_rate, repeat_rate, wrong_language_rate
from lrmt_jax.pipelines.validation import show_examples
from lrmt_jax.storage.saved_model import SavedModel
from lrmt_jax.translator import Translator

log = logging.getLogger(__name__)
COLLAPSED = 0.5  # of the outputs
SIGNS = {
    "copy_rate": "copy their input",
    "wrong_language": "are in the wrong language",
    "repeat_rate": "repeat another input's translation",
}


def advice(start: Collection[str], taught: bool) -> str:
    first = "a word list in --config.data.lexicon" if "phrases" in start else "--config.unmt.start=phrases"
    return f"in a new --workdir, try {'a better teacher' if taught else first}, more text, or a larger --config.minutes"


def collapse(figures: Mapping[str, Any]) -> str:
    """What is wrong in either direction, if anything is."""
    rates = {sign: max(figures[sign], figures["reverse"][sign]) for sign in SIGNS}
    return " and ".join(f"{rate:.0%} of outputs {SIGNS[sign]}" for sign, rate in rates.items() if rate > COLLAPSED)


@dataclasses.dataclass(frozen=True)
class Judge:
    texts: Sequence[Sequence[str]]  # held-out lines of the source's language, and of the target's
    parallel: bool  # whether they translate each other
    metric: str  # of parallel ones, bleu or chrf
    evidence: np.ndarray  # for the target's language
    advice: str

    def signs(self, model: SavedModel, way: int, inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, float]:
        """`way` is 1 if `model` is reversed."""
        wrong = wrong_language_rate(outputs, model.target_vocabulary, -self.evidence if way else self.evidence)
        rates = copy_rate(inputs, outputs), wrong, repeat_rate(inputs, outputs)
        return dict(zip(SIGNS, rates, strict=True))

    def __call__(self, model: SavedModel) -> tuple[float, dict[str, Any]]:
        """The mean of both directions' scores, from greedy search, and all the figures."""
        models = model, model.reversed()
        translators, ways, total = [Translator([own]) for own in models], [], 0.0
        for way, (own, inputs) in enumerate(zip(models, self.texts, strict=True)):
            outputs = translators[way].translate(inputs, beam=1)
            signs, languages = self.signs(own, way, inputs, outputs), own.description
            if self.parallel:
                scores = score(outputs, self.texts[1 - way], languages.target)
                figures = {name: scores[name] for name in ("bleu", "chrf")}
                total += figures[self.metric]
            else:
                back = translators[1 - way].translate(outputs, beam=1)
                figures = {"round_trip_bleu": score(back, inputs, languages.source)["bleu"]}
                total += figures["round_trip_bleu"] * (1 - max(signs.values()))  # Copying makes a perfect round trip.
            ways.append(figures | signs)
            shown = [f"{name} {value:.2f}" for name, value in figures.items()]
            shown += [f"{name} {value:.1%}" for name, value in signs.items()]
            log.info(f"{languages.source} to {languages.target} (greedy): " + "  ".join(shown))
            show_examples(inputs, outputs, 1)
        both = ways[0] | {"reverse": ways[1]}
        if fault := collapse(both):
            log.warning(f"The model has collapsed: {fault}. If that lasts, {self.advice}.")
        return total / 2, both

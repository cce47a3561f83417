"""Scoring on held-out text: the dev set while training, and both sets at the end."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lrmt_jax.data.text import read_lines
from lrmt_jax.decoding.scoring import MAX_SCORED_TOKENS
from lrmt_jax.metrics import score
from lrmt_jax.pipelines.preparation import read_part
from lrmt_jax.storage.files import write_json, write_text
from lrmt_jax.translator import Translator

log = logging.getLogger(__name__)
MOST_PAIRS = 2000  # of the dev set, in each validation
SHOWN = 3


def validation_pairs(run: Path) -> list[tuple[str, str]]:
    pairs = read_part(run, "dev")
    return pairs[:: -(-len(pairs) // MOST_PAIRS) or 1]


def show_examples(sources: Sequence[str], hypotheses: Sequence[str], count: int) -> None:
    for i in range(0, len(sources), -(-len(sources) // count)):
        log.info(f"  {sources[i][:200]}\n    → {hypotheses[i][:200]}")


def validate(translator: Translator, pairs: Sequence[tuple[str, str]], metric: str) -> tuple[float, dict[str, float]]:
    """A score to maximise, and all the figures, from greedy search."""
    if not pairs:
        return 0.0, {}
    sources, references = zip(*pairs, strict=True)
    hypotheses = translator.translate(sources, beam=1)
    scores = score(hypotheses, references, translator.description.target)
    figures = {name: scores[name] for name in ("bleu", "chrf")}
    if metric == "loss":
        # A token is at least a byte, and a space comes before the first.
        forced = list(translator.score(p for p in pairs if max(len(side.encode()) for side in p) < MAX_SCORED_TOKENS))
        figures["loss"] = -sum(s.log_probability for s in forced) / max(1, sum(s.tokens for s in forced))
    log.info("dev (greedy): " + "  ".join(f"{name} {value:.2f}" for name, value in figures.items()))
    show_examples(sources, hypotheses, SHOWN)
    return -figures["loss"] if metric == "loss" else figures[metric], figures


def supervision(**uses: int) -> str:
    """Says what parallel text a result had. Each keyword is a use, such as `dev_pairs_for_tuning`."""
    return "; ".join(f"{count:,} {use.replace('_', ' ')}" for use, count in uses.items() if count) or "none"


def evaluate(run: Path, known: Path | None = None, /, **notes: Any) -> dict[str, Any]:
    """Writes `PART.hyp` and `results.json`, from just what `lrmt translate` would do. An empty set scores None.

    A `known` run translates just as this one does, so its translations of the same sets are taken over.
    """
    translator, results = Translator.load(run), {}
    for part in ("dev", "test"):
        pairs = read_part(run, part)
        if known and (known / f"{part}.hyp").exists() and read_part(known, part) == pairs:
            hypotheses = list(read_lines(known / f"{part}.hyp"))
        else:
            hypotheses = translator.translate([source for source, _ in pairs])
        references = [reference for _, reference in pairs]
        results[part] = score(hypotheses, references, translator.description.target) if pairs else None
        write_text(run / f"{part}.hyp", "".join(f"{line}\n" for line in hypotheses))
    write_json(run / "results.json", results | notes)
    return results | notes

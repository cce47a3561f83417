"""Gathers what a run folder holds into the report. Examples come from the dev set, which it does no harm to read."""

import html
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from lrmt_jax.data.text import read_lines
from lrmt_jax.metrics import compare, score
from lrmt_jax.report.attention import pictures
from lrmt_jax.report.templates import template
from lrmt_jax.storage.files import read_json, write_text
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.remote import local_copy
from lrmt_jax.translator import Translator

EXAMPLES, PICTURES, BANDS, MOST_LINES, MOST_POINTS = 5, 3, 4, 2000, 500
Triple = tuple[str, str, str]  # a source, its reference and its translation


def _triples(run: Path, part: str) -> list[Triple]:
    files = run / "text" / f"{part}.source", run / "text" / f"{part}.target", run / f"{part}.hyp"
    return list(zip(*map(read_lines, files), strict=True))  # type: ignore[arg-type]


def _curves(lines: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each with its points in a box of 100 by 100."""
    series = {"Training loss": [(line["step"], line["loss"]) for line in lines if "loss" in line]}
    for key, name in (("bleu", "Dev BLEU"), ("chrf", "Dev chrF++"), ("round_trip_bleu", "Round-trip BLEU")):
        series[name] = [(line["step"], line["dev"][key]) for line in lines if key in line.get("dev", {})]
    for name, values in series.items():
        if len(values) > 1:
            points = np.array(values)[np.linspace(0, len(values) - 1, min(len(values), MOST_POINTS)).astype(int)]
            low, high = points.min(axis=0), points.max(axis=0)
            scaled = 100 * (points - low) / np.maximum(high - low, 1e-9)
            yield {
                "name": name,
                "low": low,
                "high": high,
                "points": " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in scaled),
            }


def _bands(triples: Sequence[Triple], language: str) -> Iterator[dict[str, Any]]:
    """Scores of equally many sentences, from the shortest sources to the longest."""
    ordered = sorted(triples, key=lambda triple: len(triple[0]))
    for numbers in filter(len, np.array_split(np.arange(len(ordered)), BANDS)):
        sources, references, translations = zip(*(ordered[i] for i in numbers), strict=True)
        sizes = {"shortest": len(sources[0]), "longest": len(sources[-1]), "lines": len(sources)}
        yield sizes | score(translations, references, language)


def embedded(run: str | Path) -> str:
    """For a notebook: a finished run's report in a frame, so that its styles stay its own."""
    page = (local_copy(run) / "report.html").read_text("utf-8")
    return f'<div><iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 45rem"></iframe></div>'


def write_report(run: Path, attention: bool = True) -> None:
    """The pictures of `attention` take a compilation."""
    config, results = read_json(run / "config.json"), read_json(run / "results.json")
    language, systems = config["data"]["target"], results.get("systems", [])
    # A table's own folder has the translations of one of its rows.
    scored = run / (results.get("best") or systems[-1]["runs"][0]) if systems else run
    parts = {part: _triples(scored, part) for part in ("dev", "test") if results[part]}
    scores = {}
    for part, triples in parts.items():
        _, references, translations = zip(*triples, strict=True)
        scores[part] = compare({part: translations}, references, language)[0] | {"lines": len(triples)}
    dev, chrf = parts.get("dev", []), CHRF(word_order=2)
    dev = dev[:: -(-len(dev) // MOST_LINES) or 1]
    ranked = sorted(
        ((chrf.sentence_score(text, [line]).score, source, line, text) for source, line, text in dev), reverse=True
    )
    marker = next(path for path in (run / "text" / "done.json", scored / "text" / "done.json") if path.exists())
    fates = marker.with_name("fates.json")  # A chain's.
    counts = read_json(fates) if fates.exists() else read_json(marker)["result"]
    stages = (
        read_json(path)["result"] for place in ("encode", "train/table") for path in run.glob(f"{place}/done.json")
    )
    too_long: dict[str, int] = next(
        (own["too_long"] for own in stages if isinstance(own, dict) and "too_long" in own), {}
    )
    shown = [(source, text) for source, _, text in dev if len(source) > 30] or [
        (source, text) for source, _, text in dev
    ]
    page = template("page.html").render(
        config=config,
        results=results,
        scores=scores,
        curves=list(_curves(Journal(run, 0).lines() or Journal(scored, 0).lines())),
        bands=list(_bands(dev, language)),
        examples={"Best": ranked[:EXAMPLES], "Worst": ranked[EXAMPLES:][: -EXAMPLES - 1 : -1]},
        counts={part: own if isinstance(own, dict) else {"kept": own} for part, own in counts.items()},
        too_long=too_long,
        pictures=pictures(Translator.load(run), shown[:50], PICTURES) if attention and dev else [],
    )
    write_text(run / "report.html", page)

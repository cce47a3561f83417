"""The rows of a chain's table. Each is a run folder that translates through the chain's stages."""

import dataclasses
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lrmt_jax.data.quotes import Quotes
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.metrics import score
from lrmt_jax.pipelines.chain import Chain, results_of, version
from lrmt_jax.pipelines.children import adopt, compared, note_trained
from lrmt_jax.pipelines.teachers import supervision_of, together
from lrmt_jax.pipelines.validation import evaluate, supervision
from lrmt_jax.pipelines.vocabularies import SIDES
from lrmt_jax.reranking.combination import DEV_MODEL, Recipe
from lrmt_jax.reranking.reranker import CHUNK, tune
from lrmt_jax.smt.kneser_ney import estimate_language_model
from lrmt_jax.storage.files import write_json
from lrmt_jax.storage.run_folder import stage, write_record
from lrmt_jax.translator import Translator

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    members: Sequence[Path]  # several form an ensemble
    reverse: Sequence[Path] = ()  # for the opposite direction
    phrase_based: Sequence[Path] = ()  # one, to rerank with
    quotes: Quotes | None = None
    domain: Path | None = None  # target text for the reranker's small language model


def _reranking(chain: Chain, recipe: Recipe, domain: Path | None, folder: Path) -> tuple[Recipe, dict[str, Any]]:
    """Tunes on the held-out dev pairs. The small language model has the `domain`, the rest, or the training pairs."""
    config = chain.run.config
    sources, references = zip(*chain.pairs("dev")[: config.reranking.pairs], strict=True)
    tokeniser = recipe.system(folder, Translator.load, recipe.phrase_based).target
    part = "fine-tuning" if chain.counts["fine-tuning"] else "pairs"
    rest = map(tokeniser.tokenise, read_lines(domain or chain.corpus / f"{part}.{recipe.target}"))
    estimate_language_model(rest, config.smt.order).save(folder / "model" / DEV_MODEL)
    settings = config.reranking
    beams = [int(beam) for beam in settings.beams]
    lengths = {"beams": beams, "phrase_based_list": settings.phrase_based}
    recipe = dataclasses.replace(recipe, each=settings.each, blend=settings.blend, **lengths)
    reranker = recipe.reranker(folder, Translator.load)
    lists = [own for i in range(0, len(sources), CHUNK) for own in reranker.candidates(sources[i : i + CHUNK])]
    fix = Quotes(*recipe.quotes).fix if recipe.quotes else str
    fixed = [own._replace(texts=list(map(fix, own.texts))) for own in lists]
    weights, report = tune(fixed, references, recipe.target, config.seed, len(recipe.members))
    log.info(
        f"Reranking: BLEU {report['start']:.1f} at the start, {report['fitted']:.1f} fitted, "
        f"{report['cross_validated']:.1f} cross-validated: {'kept' if report['kept'] else 'not kept'}"
    )
    names = [*(Path(member).name for member in recipe.members), *reranker.names]
    report["weights"] = dict(zip(names, weights, strict=True))
    return dataclasses.replace(
        recipe, weights=weights, phrase_based=recipe.phrase_based if report["kept"] else ()
    ), report


def _reverse_scores(chain: Chain, folder: Path) -> dict[str, Any]:
    translator, scores = Translator.load(folder, source=chain.languages[1]), dict.fromkeys(("dev", "test"))
    for part in (part for part in scores if chain.counts[part]):
        references, inputs = zip(*chain.pairs(part), strict=True)
        scores[part] = score(translator.translate(inputs), references, chain.languages[0])
    return scores


def _write(chain: Chain, row: Row, folder: Path) -> None:
    (folder / "text").mkdir()
    for part in ("dev", "test"):
        for i, side in enumerate(SIDES):
            write_lines(folder / "text" / f"{part}.{side}", (pair[i] for pair in chain.pairs(part)))
    shutil.copyfile(chain.run.folder / "text" / "trained.npy", folder / "text" / "trained.npy")
    shutil.copyfile(chain.run.folder / "config.json", folder / "config.json")
    write_record(folder)
    parts = {"members": row.members, "reverse": row.reverse, "phrase_based": row.phrase_based}
    named: dict[str, Any] = {key: [f"../{run.name}" for run in runs] for key, runs in parts.items()}
    recipe = Recipe(source=chain.languages[0], target=chain.languages[1], quotes=row.quotes or (), **named)
    used, notes = [run for runs in parts.values() for run in runs], dict[str, Any]()
    labels = list(map(supervision_of, used))
    note_trained(folder, used)
    if row.phrase_based:
        recipe, notes["reranking"] = _reranking(chain, recipe, row.domain, folder)
        tuned = min(chain.counts["dev"], chain.run.config.reranking.pairs)
        rest = chain.counts["fine-tuning"] * notes["reranking"]["kept"]
        labels.append(supervision(dev_pairs_for_reranking=tuned, other_dev_targets_in_a_language_model=rest))
        labels.append(supervision(dev_targets_for_choosing_pairs=chain.counts["dev"] * bool(row.domain)))
    recipe.save(folder)
    notes |= {"reverse": _reverse_scores(chain, folder)} if row.reverse else {}
    plain = len(row.members) == 1 and not (recipe.phrase_based or recipe.quotes)
    evaluate(folder, row.members[0] if plain else None, supervision=together(labels), **notes)


def add_row(chain: Chain, number: int, row: Row) -> dict[str, Any]:
    """Scores it as soon as it can be, so that an unfinished chain shows how far it has come."""
    place = f"systems/row-{number}"
    stage(
        chain.run.folder / place,
        [version(run) for run in (*row.members, *row.reverse)],
        lambda folder: _write(chain, row, folder),
    )
    chain.run.journal.mark_time()
    results = results_of(chain.run.folder / place)
    log.info(f"Row {number}, {row.name}" + (f": dev BLEU {results['dev']['bleu']:.1f}" if results["dev"] else ""))
    return {"number": number, "name": f"{number}. {row.name}", "runs": [place]} | results


def finish(chain: Chain, rows: Sequence[dict[str, Any]], final: dict[str, Any], **notes: Any) -> dict[str, Any]:
    """The chain's own folder translates as `final`."""
    folder, (place,) = chain.run.folder, final["runs"]
    adopt(folder / place, folder)
    table = results_of(folder / place) | notes | {"systems": compared(folder, sorted(rows, key=lambda r: r["number"]))}
    write_json(folder / "results.json", table)
    return table

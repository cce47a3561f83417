"""`best`: from whatever data there is, the strongest translator that the time allows."""

import copy
import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.errors import UserError
from lrmt_jax.pipelines import recipe, sizing
from lrmt_jax.pipelines.chain import Chain, check_beams, results_of, select
from lrmt_jax.pipelines.children import adopt, child_config
from lrmt_jax.pipelines.context import Run
from lrmt_jax.pipelines.distilling import label
from lrmt_jax.pipelines.fine_tuning import fine_tune
from lrmt_jax.pipelines.ingredients import (
    SYNTHETIC,
    alike_pairs,
    back_translate,
    induce,
    measure,
    survey,
    train_phrase_based,
)
from lrmt_jax.pipelines.preparation import helper_labels
from lrmt_jax.pipelines.recipe import Recipe
from lrmt_jax.pipelines.rows import Row, add_row, finish
from lrmt_jax.pipelines.teachers import supervision_of
from lrmt_jax.pipelines.validation import supervision
from lrmt_jax.storage.files import write_json
from lrmt_jax.storage.run_folder import stage

log = logging.getLogger(__name__)
STAGES = ("text", "networks", "evaluate")
TUNING_FLATTERY = 1.0  # BLEU, by which a phrase-based system must win on the dev set
FEWEST_CHAIN_MINUTES = 30  # of one core: with less, no network reaches its phrase-based teacher


def _plan(chain: Chain, name: str, **known: Any) -> tuple[Recipe, list[str]]:
    """Made once, and printed with its steps. What is `known` overrides what is measured of the data."""
    config, parent = copy.deepcopy(chain.run.config), chain.run.parent

    def choose(_: Path) -> dict[str, Any]:
        if parent:
            sizing.inherit(config.model, parent.description.network, {})
        return dataclasses.asdict(recipe.choose(config, dataclasses.replace(survey(chain), **known)))

    plan = Recipe(**stage(chain.run.folder / "systems" / "plans" / name, None, choose))
    steps = list(plan.steps(_ingredients(config, plan).values()))
    log.info("The plan:" + "".join(f"\n  {number}. {step}" for number, step in enumerate(steps, 1)))
    return plan, steps


def _helpers(config: ConfigDict, plan: Recipe) -> list[str]:
    return [label for label in helper_labels(config) if label not in plan.left_out]


def _ingredients(config: ConfigDict, plan: Recipe) -> dict[str, str]:
    """What goes into a network beside the pairs, and the name of each."""
    offered = {
        "parent": ("the parent's weights", config.init_from),
        "helper": ("the helper pairs", _helpers(config, plan)),
        SYNTHETIC: ("the back-translations", plan.back_translated),
        "vectors": ("word vectors", config.vectors.kind != "none" and not config.init_from),
    }
    return {key: name for key, (name, used) in offered.items() if used}


def _network_config(chain: Chain, plan: Recipe, used: Collection[str]) -> ConfigDict:
    config, own = chain.config("best"), chain.run.config
    helpers = [*_helpers(own, plan) * ("helper" in used), *[SYNTHETIC] * (SYNTHETIC in used)]
    config.update(pipeline="supervised", size_limit=plan.size_limit, init_from=own.init_from * ("parent" in used))
    config.data.update(train=str(chain.corpus / "pairs"), helper=",".join(helpers))
    config.model.dropout, config.train.patience = plan.dropout, plan.patience
    config.sharing.own_share = plan.own_share
    config.sharing.tagged = own.sharing.tagged and bool(helpers) and not (config.init_from or plan.induced)
    config.vectors.kind = own.vectors.kind if "vectors" in used else "none"
    config.vectors.lines = own.vectors.lines or min(own.monolingual.lines // 20 + 5000, 100_000)
    return config


def _networks(chain: Chain, plan: Recipe, names: Mapping[str, tuple[Collection[str], int]]) -> list[Path]:
    """Trains each, on those ingredients and with that further seed. They share what the closing rows leave."""
    config, counts, trained = chain.run.config, chain.counts, list[Path]()
    rest = plan.closing_minutes(config, measure(list((chain.run.folder / "text").glob("*.target"))))
    used = supervision(training_pairs=counts["pairs"], dev_pairs_for_choosing_the_weights=counts["dev"])
    for later, (name, (ingredients, seed)) in zip(range(len(names), 0, -1), names.items(), strict=True):
        own, minutes = _network_config(chain, plan, ingredients), (chain.minutes_left() - rest) / later
        own.seed += seed
        trained.append(label(chain.launch(name, own, continues=True, minutes=minutes), [used]))
    return trained


def _adapt(chain: Chain, plan: Recipe, network: Path, alike: Path | None) -> Path:
    adapted = fine_tune(chain, _network_config(chain, plan, ()), network, alike or chain.corpus / "pairs")
    choice = supervision(dev_targets_for_choosing_pairs=chain.counts["dev"] * bool(alike))
    return label(adapted, [supervision_of(network), choice])


def _dev_bleu(row: Mapping[str, Any]) -> float:
    """Less what tuning on those very lines has added."""
    fit = row.get("reranking", {})
    flattery = fit["fitted"] - fit["cross_validated"] if fit.get("kept") else 0
    flattery += TUNING_FLATTERY * row["name"].endswith("Phrase-based")
    return (row["dev"] or {}).get("bleu", 0) - max(0, flattery)


def _gains(rows: Mapping[str, Mapping[str, Any]], ingredients: Sequence[str]) -> dict[str, float]:
    """Of each row over the one that lacks its last ingredient."""
    pairs = {name: ("Network", f"Network without {name}") for name in ingredients}
    single = max(("Network", *rows.keys() & {"Adapted"}), key=lambda name: _dev_bleu(rows[name]))
    pairs |= {"adapting": ("Adapted", "Network"), "ensembling": ("Ensemble", single)}
    pairs["reranking"] = "Reranked", "Ensemble" if "Ensemble" in rows else single
    known = {name: own for name, own in pairs.items() if all(key in rows and rows[key]["dev"] for key in own)}
    return {name: _dev_bleu(rows[full]) - _dev_bleu(rows[less]) for name, (full, less) in known.items()}


def _supervised(chain: Chain) -> dict[str, Any] | None:
    run, config, rows = chain.run, chain.run.config, dict[str, dict[str, Any]]()
    plan, steps = _plan(chain, "recipe")

    def add(row: Row) -> None:
        rows[row.name] = add_row(chain, len(rows) + 1, row)

    if plan.phrase_based:
        add(Row("Phrase-based", [phrases := train_phrase_based(chain, plan)]))
    teacher = None
    if plan.induced:
        add(Row("Induced", [induced := induce(chain, plan)]))
        if _dev_bleu(rows["Induced"]) > _dev_bleu(rows["Phrase-based"]):
            phrases = teacher = induced
        else:
            plan, steps = _plan(chain, "recipe-from-pairs", monolingual=0)
    if plan.back_translated:
        back_translate(chain, plan, teacher or train_phrase_based(chain, plan, reverse=True))
    ingredients = _ingredients(config, plan)
    ablated = [key for key in ingredients if config.best.ablations]
    names: dict[str, Any] = {f"without-{key}": (ingredients.keys() - {key}, 0) for key in ablated}
    names |= {f"network-{seed + 1}": (ingredients, seed) for seed in range(plan.networks)}
    trained = _networks(chain, plan, names)
    for key, network in zip(ablated, trained, strict=False):
        add(Row(f"Network without {ingredients[key]}", [network]))
    members = trained[len(ablated) :]
    add(Row("Network", members[:1]))
    if run.until == "networks":
        return None

    alike = alike_pairs(chain, plan) if plan.adapted and not plan.induced else None
    if plan.adapted:
        add(Row("Adapted", [_adapt(chain, plan, members[0], alike)]))
        if _dev_bleu(rows["Adapted"]) > _dev_bleu(rows["Network"]):
            members = [_adapt(chain, plan, member, alike) for member in members]
    if len(members) > 1:
        add(Row("Ensemble", members))
    if plan.reranked:
        domain = Path(f"{alike}.{chain.languages[1]}") if alike else None
        add(Row("Reranked", members, phrase_based=[phrases], domain=domain))
    best, gains = max(reversed(rows.values()), key=_dev_bleu), _gains(rows, list(ingredients.values()))
    return finish(chain, list(rows.values()), best, best=best["runs"][0], plan=steps, ingredients=gains)


def _unsupervised(run: Run) -> dict[str, Any]:
    config = run.config
    short = config.minutes and config.minutes * sizing.machine_speed(config) < FEWEST_CHAIN_MINUTES
    name = "usmt" if short else "nict"
    if (run.folder / "systems" / "nict").exists():  # On a slower machine, it still resumes.
        name = "nict"
    log.info(f"The plan: {(step := f'run {name}, since there is no parallel text to train on')}")
    child, place = child_config(run, name, "best"), f"systems/{name}"
    child.data.helper = ""
    Chain(run, {}, {name: 1.0}).launch(name, child, continues=True)
    adopt(run.folder / place, run.folder)
    results: dict[str, Any] = results_of(run.folder / place) | {"plan": [step]}
    for row in results.get("systems", ()):
        row["runs"] = [f"{place}/{own}" for own in row["runs"]]
    write_json(run.folder / "results.json", results)
    return results


def pipeline(run: Run) -> dict[str, Any] | None:
    config = run.config
    check_beams(config)
    if SYNTHETIC in (config.data.source, config.data.target, *helper_labels(config)):
        raise UserError(f"{config.name} has its own use for the label {SYNTHETIC}: choose another")
    if run.parent and not run.begun:  # Or a clash would show only after the phrase-based systems.
        sizing.inherit(ConfigDict(config.model.to_dict()), run.parent.description.network, run.request)
    if config.init_from and not run.corpus.train.paths:
        raise UserError("a parent needs parallel text here: without any, give --config.init_from to --config unmt")
    counts = select(run)
    if run.until == "text":
        return None

    run.commit()
    return _supervised(Chain(run, counts, {})) if counts["pairs"] else _unsupervised(run)

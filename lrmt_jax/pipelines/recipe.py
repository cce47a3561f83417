"""What `best` does with parallel text, from the sizes of the data, the budget and the machine."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.pipelines import sizing
from lrmt_jax.pipelines.fine_tuning import SHARE

OPEN_MINUTES = 20  # what a run without a budget is planned for
SIDE_WORK = 0.1  # The phrase-based systems, and then back-translating, each get this share of a network's tokens.
MODELLED = 2  # times that share, in a language model
MOST_PHRASE_BASED = 2e7  # tokens
FEWEST_SYNTHETIC, MOST_SYNTHETIC = 0.2, 20  # times the pairs' own tokens
FEWEST_DEV_PAIRS = 50  # to rerank or adapt by
MOST_COMPARED = 200_000  # pairs, with the dev set
EPOCHS, MOST_NETWORKS = 60, 6  # After so many passes, the time goes to a further network.
RELATED = 0.1  # of the source's words, in a helper that is worth steps when they are short
MOST_ALIKE, FEWEST_ALIKE = 0.5, 0.1  # shares of the pairs: with more like the dev set, no network is adapted to them
MOST_OUTDONE, FEWEST_INDUCING = 4e4, 2e5  # tokens: pairs that so much text in each language may outdo
INDUCING_SHARE, FEWEST_INDUCING_MINUTES = 0.4, 2.0  # of the budget, and of one core
DROPOUTS = {15.0: 0.1, 60.0: 0.2, 150.0: 0.3}  # by passes


@dataclasses.dataclass(frozen=True)
class Text:
    lines: int
    tokens: float  # estimated


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    pairs: Text
    helpers: Text
    targets: Text  # that could be back-translated
    monolingual: float  # tokens in sentences, in the language that has fewer
    dev_pairs: int
    alike: float  # the share of the pairs that are like the dev set
    shared_words: Mapping[str, float]  # the share of the source's words in each helper that has the same target


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    phrase_based: bool
    modelled: int  # lines of further text in each of its language models, at most
    back_translated: int  # lines
    networks: int
    size_limit: float | None
    cost: float  # of a network's token, against the smallest's
    dropout: float
    patience: int | None
    reranked: bool
    own_share: float = 0.0
    left_out: Sequence[str] = ()  # helpers that serve only through back-translation
    induced: bool = False  # whether a second phrase-based system learns from the monolingual text
    adapted: int = 0  # pairs on which each network ends
    adapting: float = 0.0  # minutes for each network, if the budget doesn't cut them

    def steps(self, ingredients: Iterable[str]) -> Iterator[str]:
        if self.phrase_based:
            yield "train a phrase-based system"
        if self.induced:
            yield "induce another from the monolingual text, with the pairs as a guide, and go on with the better"
        if self.back_translated:
            yield f"back-translate {self.back_translated:,} lines with one of the opposite direction"
        if self.left_out:
            yield f"leave out the helper pairs ({', '.join(self.left_out)}): time is short, and they share few words"
        networks, named = "a network" if self.networks == 1 else f"{self.networks} networks", ", ".join(ingredients)
        yield f"train {networks}" + f", with {named}" * bool(named)
        if self.adapted:
            yield f"adapt to the {self.adapted:,} pairs" + " that are most like the dev set" * (not self.induced)
        if self.reranked:
            yield "rerank with the phrase-based system and its language model"
        yield "keep what scores best on the dev set"

    def closing_minutes(self, config: ConfigDict, scored: Text) -> float:
        """For the rows after the networks, on dev and test sets of that text. The seconds were measured on one core."""
        tokens = scored.tokens * max(1, scored.tokens / max(1, scored.lines) / 15) ** 0.5  # Long lines cost more.
        neural = 2.5e-4 * tokens * self.cost * self.networks / sizing.machine_speed(config)
        ensemble, reranking = neural + 3, 1.5 * neural + 5e-4 * tokens + 8
        minutes = min(self.adapting * self.networks, (config.minutes or 0) * SHARE / (1 + SHARE))
        adapting = 60 * minutes + 15 * self.networks + 2 * neural
        return (5 + ensemble * (self.networks > 1) + reranking * self.reranked + adapting * bool(self.adapted)) / 60


def _sized(config: ConfigDict, limit: float | None, own: float, others: float) -> ConfigDict:
    """The model for so many tokens."""
    sized = copy.deepcopy(config)
    sized.size_limit = limit
    own_bytes, all_bytes = (round(x * sizing.BYTES_PER_TOKEN) for x in (own, own + others))
    sizing.size_to_corpus(sized, 1, own_bytes, all_bytes, 1)
    return sized.model


def choose(config: ConfigDict, data: Data) -> Recipe:
    """`config` has any parent's architecture."""
    own, helpers, targets = data.pairs, data.helpers, data.targets
    asked, minutes = config.best, config.minutes or OPEN_MINUTES
    side = SIDE_WORK * sizing.TOKENS_A_MINUTE * minutes * sizing.cpu_speed(config)  # An accelerator is no help there.
    # With more pairs, it takes longer and adds less.
    phrase_based = asked.phrase_based and (own.tokens < min(side, MOST_PHRASE_BASED) or bool(asked.back_translated))

    def target_lines(tokens: float) -> int:
        return round(targets.lines * min(1, tokens / max(1, targets.tokens)))

    outdone = own.tokens < MOST_OUTDONE and data.monolingual > FEWEST_INDUCING and data.dev_pairs > 0
    affordable = INDUCING_SHARE * minutes * sizing.cpu_speed(config) > FEWEST_INDUCING_MINUTES
    induced = phrase_based and outdone and affordable and config.vectors.kind != "none"
    most = side if induced else min(side, MOST_SYNTHETIC * own.tokens)
    lines = target_lines(most) * (targets.tokens > FEWEST_SYNTHETIC * own.tokens)
    lines = phrase_based * (lines if asked.back_translated is None else min(asked.back_translated, targets.lines))
    others = helpers.tokens + targets.tokens * lines / max(1, targets.lines)
    limit = config.size_limit or sizing.affordable_size(config, config.minutes)
    model = _sized(config, limit, own.tokens, others)
    speed, own_share = sizing.tokens_a_minute(config, model), sizing.own_share(config, model, own.tokens)
    epochs = speed * minutes / (own.tokens + others / 4)  # The pairs come oftener than the other text.
    unrelated = [label for label, shared in data.shared_words.items() if shared < RELATED]
    adapted = round(max(data.alike, FEWEST_ALIKE) * min(own.lines, MOST_COMPARED)) * (data.alike < MOST_ALIKE)
    adapted = own.lines if induced else adapted  # Such a network has seen little else than back-translations.
    if not config.minutes:  # Then the steps or the dev score end each network, and nothing is left over.
        epochs = min(DROPOUTS)
    networks = asked.networks or int(np.clip(epochs / EPOCHS + 0.5, 1, MOST_NETWORKS))
    dropout = max(sizing.by_size(epochs / networks, DROPOUTS, 0.05), sizing.dropout(own.lines + helpers.lines + lines))
    return Recipe(
        phrase_based=phrase_based,
        modelled=max(5000, target_lines(MODELLED * side)),
        back_translated=lines,
        networks=networks,
        size_limit=limit,
        cost=sizing.cost_of(model),
        dropout=dropout if config.model.dropout is None else config.model.dropout,
        # Under a budget, the plan has fitted the networks to the time.
        patience=0 if config.minutes and config.train.patience is None else config.train.patience,
        reranked=phrase_based and data.dev_pairs >= FEWEST_DEV_PAIRS,
        own_share=own_share,
        left_out=unrelated if own_share > 0.5 and lines else [],
        induced=induced,
        adapted=adapted,
        adapting=config.fine_tuning.epochs * adapted * own.tokens / own.lines / speed,
    )

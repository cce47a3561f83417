"""What `best` does with parallel text, from the sizes of the data, the budget and the machine."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.pipelines import sizing

OPEN_MINUTES = 20  # what a run without a budget is planned for
TOKENS_A_MINUTE = 1.1e6  # that one core trains the smallest Transformer on
SIDE_WORK = 0.1  # The phrase-based systems, and then back-translating, each get this share of a network's tokens.
MOST_PHRASE_BASED = 2e7  # tokens
FEWEST_SYNTHETIC, MOST_SYNTHETIC = 0.2, 20  # times the pairs' own tokens
FEWEST_RERANKED = 50  # dev pairs
EPOCHS, MOST_NETWORKS = 60, 6  # After so many passes, the time goes to a further network.
DROPOUTS = {15.0: 0.1, 60.0: 0.2, 150.0: 0.3}  # by passes


@dataclasses.dataclass(frozen=True)
class Text:
    lines: int
    tokens: float  # estimated


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    phrase_based: bool
    back_translated: int  # lines
    networks: int
    size_limit: float | None
    cost: float  # of a network's token, against the smallest's
    dropout: float
    reranked: bool

    def steps(self, ingredients: Iterable[str]) -> Iterator[str]:
        if self.phrase_based:
            yield "train a phrase-based system"
        if self.back_translated:
            yield f"back-translate {self.back_translated:,} lines with one of the opposite direction"
        networks, named = "a network" if self.networks == 1 else f"{self.networks} networks", ", ".join(ingredients)
        yield f"train {networks}" + f", with {named}" * bool(named)
        if self.reranked:
            yield "rerank with the phrase-based system and its language model"
        yield "keep what scores best on the dev set"

    def closing_minutes(self, config: ConfigDict, scored: Text) -> float:
        """For the rows after the networks, on dev and test sets of that text. The seconds were measured on one core."""
        tokens = scored.tokens * max(1, scored.tokens / max(1, scored.lines) / 15) ** 0.5  # Long lines cost more.
        neural = 2.5e-4 * tokens * self.cost * self.networks / sizing.machine_speed(config)
        return (5 + (neural + 3) * (self.networks > 1) + (3 * neural + 5e-4 * tokens + 8) * self.reranked) / 60


def choose(config: ConfigDict, own: Text, helpers: Text, targets: Text, dev_pairs: int) -> Recipe:
    """`targets` is the text that could be back-translated."""
    asked, work = config.best, TOKENS_A_MINUTE * (config.minutes or OPEN_MINUTES) * sizing.machine_speed(config)
    # With more pairs, it takes longer and adds less.
    phrase_based = asked.phrase_based and own.tokens < min(SIDE_WORK * work, MOST_PHRASE_BASED)
    share = min(1, min(SIDE_WORK * work, MOST_SYNTHETIC * own.tokens) / max(1, targets.tokens))
    lines = round(targets.lines * share) * (targets.tokens > FEWEST_SYNTHETIC * own.tokens)
    lines = phrase_based * (lines if asked.back_translated is None else min(asked.back_translated, targets.lines))
    others = helpers.tokens + targets.tokens * lines / max(1, targets.lines)
    limit = config.size_limit or sizing.affordable_size(config, config.minutes)
    cost = sizing.cost_of_size(min((own.tokens * (own.tokens + others)) ** 0.5, limit or np.inf))
    epochs = work / cost / (own.tokens + others / 4)  # The pairs come oftener than the other text.
    if not config.minutes:  # Then the steps or the dev score end each network, and nothing is left over.
        epochs = min(DROPOUTS)
    networks = asked.networks or int(np.clip(epochs / EPOCHS + 0.5, 1, MOST_NETWORKS))
    dropout = max(sizing.by_size(epochs / networks, DROPOUTS, 0.05), sizing.dropout(own.lines + helpers.lines + lines))
    return Recipe(
        phrase_based=phrase_based,
        back_translated=lines,
        networks=networks,
        size_limit=limit,
        cost=cost,
        dropout=dropout if config.model.dropout is None else config.model.dropout,
        reranked=phrase_based and dev_pairs >= FEWEST_RERANKED,
    )

"""What `best` does with parallel text, from the sizes of the data, the budget and the machine."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
from ml_collections import ConfigDict

from lrmt_jax.pipelines import sizing

OPEN_MINUTES = 20  # what a run without a budget is planned for
TOKENS_A_MINUTE = 1.1e6  # that one core trains the smallest Transformer on
SIDE_WORK = 0.1  # The phrase-based systems, and then back-translating, each get this share of a network's tokens.
MODELLED = 2  # times that share, in a language model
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
    modelled: int  # lines of further text in each of its language models, at most
    back_translated: int  # lines
    networks: int
    size_limit: float | None
    cost: float  # of a network's token, against the smallest's
    dropout: float
    patience: int | None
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
        return (5 + (neural + 3) * (self.networks > 1) + (1.5 * neural + 5e-4 * tokens + 8) * self.reranked) / 60


def choose(config: ConfigDict, own: Text, helpers: Text, targets: Text, dev_pairs: int) -> Recipe:
    """`targets` is the text that could be back-translated. `config` has any parent's architecture."""
    asked, minutes = config.best, config.minutes or OPEN_MINUTES
    side = SIDE_WORK * TOKENS_A_MINUTE * minutes * sizing.cpu_speed(config)  # An accelerator is no help there.
    # With more pairs, it takes longer and adds less.
    phrase_based = asked.phrase_based and (own.tokens < min(side, MOST_PHRASE_BASED) or bool(asked.back_translated))

    def target_lines(tokens: float) -> int:
        return round(targets.lines * min(1, tokens / max(1, targets.tokens)))

    lines = target_lines(min(side, MOST_SYNTHETIC * own.tokens)) * (targets.tokens > FEWEST_SYNTHETIC * own.tokens)
    lines = phrase_based * (lines if asked.back_translated is None else min(asked.back_translated, targets.lines))
    others, sized = helpers.tokens + targets.tokens * lines / max(1, targets.lines), copy.deepcopy(config)
    sized.size_limit = limit = config.size_limit or sizing.affordable_size(config, config.minutes)
    own_bytes, all_bytes = (round(x * sizing.BYTES_PER_TOKEN) for x in (own.tokens, own.tokens + others))
    sizing.size_to_corpus(sized, 1, own_bytes, all_bytes, 1)
    work, cost = TOKENS_A_MINUTE * minutes * sizing.machine_speed(config), sizing.cost_of(sized.model)
    epochs = work / cost / (own.tokens + others / 4)  # The pairs come oftener than the other text.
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
        cost=cost,
        dropout=dropout if config.model.dropout is None else config.model.dropout,
        # Under a budget, the plan has fitted the networks to the time.
        patience=0 if config.minutes and config.train.patience is None else config.train.patience,
        reranked=phrase_based and dev_pairs >= FEWEST_RERANKED,
    )

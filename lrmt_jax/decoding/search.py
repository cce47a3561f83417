"""Beam search for any model or ensemble, as one compiled loop."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.data.vocabulary import BOS, EOS, PAD
from lrmt_jax.decoding.candidates import best_tokens, top_k
from lrmt_jax.models.layers import Params, Seq2Seq, bind
from lrmt_jax.models.output import LOGITS, logits
from lrmt_jax.models.precision import DENSE, Prepared, prepare


class Rules(NamedTuple):
    barred: Array  # [vocabulary]: never emitted
    blank: Array  # [vocabulary]: shows no text, so it must be followed by a token that does; BOS is one
    length_penalty: float  # hypotheses are ranked by log-probability / length ** this

    @classmethod
    def of(cls, size: int, barred: Sequence[int], blank: Sequence[int], length_penalty: float) -> "Rules":
        masks = (jax.device_put(np.isin(np.arange(size), ids)) for ids in (barred, [BOS, *blank]))
        return cls(next(masks), next(masks), length_penalty)


class Hypotheses(NamedTuple):
    """Best first. A slot that found no hypothesis scores -inf."""

    tokens: Array  # [rows, beam, length], each closed by EOS
    log_probabilities: Array  # [rows, beam]
    scores: Array


class _State(NamedTuple):
    position: Array
    tokens: Array
    last: Array
    totals: Array
    finished: Array
    caches: list[Any]


class Weights(NamedTuple):
    """A model's parameters, with each layer's matrix converted once instead of for every product."""

    params: Params
    output: tuple[Prepared, Array]


def for_search(model: Seq2Seq, params: Params) -> Weights:
    kernels = {path: x for path, x in params.items() if path.endswith("/kernel")}
    table, bias = bind(model, params).output_layer()
    kernels, table = _convert(kernels, table, model.config.precision)
    return Weights(params | kernels, (table, bias))


@partial(jax.jit, static_argnums=2)
def _convert(kernels: Params, table: Array, precision: str) -> tuple[Params, Prepared]:
    def one_way(spec: str, w: Array) -> Prepared:
        return prepare(spec, w, precision)._replace(backward=None)

    return {path: one_way(DENSE, x) for path, x in kernels.items()}, one_way(LOGITS, table)


def search(
    models: Sequence[Seq2Seq],
    weights: Sequence[Weights],
    languages: Sequence[Array],
    source: Array,
    limits: Array,
    rules: Rules,
    *,
    beam: int,
    length: int,
    noise: Array | None = None,
) -> Hypotheses:
    """Translates one sentence a row, into at most `limits[row]` ≤ `length` tokens, EOS included.

    A finished hypothesis keeps its slot, so the beam shrinks, as Marian's does, and a beam of 1 is greedy search.
    An ensemble averages its members' log-probabilities.
    `noise`, [rows, length, k], is added to the scores of each position's k best tokens: Gumbel's makes a sample.
    """
    members = [bind(model, own.params) for model, own in zip(models, weights, strict=True)]
    memories, caches = zip(
        *(m.start(source, ids, beam, length) for m, ids in zip(members, languages, strict=True)), strict=True
    )
    rows, size, precision = len(source), len(rules.barred), models[0].config.precision
    is_end = jnp.arange(size) == EOS
    # What can't follow a token that shows, a blank one, and the last one that the limit allows.
    penalties = jnp.where(jnp.stack([rules.barred, rules.barred | rules.blank | is_end, ~is_end]), -jnp.inf, 0)

    def advance(loop: tuple[_State, Array]) -> tuple[_State, Array]:
        state, parents = loop
        scores, caches = [], []
        for member, memory, cache, own in zip(members, memories, state.caches, weights, strict=True):
            x, cache = member.step(memory, cache, state.last, parents, state.position)
            scores.append(logits(x.reshape(rows * beam, -1), *own.output, precision))
            caches.append(cache)
        alone, k = len(members) == 1, min(beam, size) if noise is None else noise.shape[2]
        mean = scores[0] if alone else jnp.stack([jax.nn.log_softmax(x) for x in scores]).mean(axis=0)
        kinds = jnp.where((state.position + 1 >= limits)[:, None], 2, rules.blank[state.last])
        values, following, normalizers = best_tokens(mean, penalties, kinds.ravel(), k, precision)
        values = (values - normalizers[:, None] if alone else values).reshape(rows, beam, k)
        values = values if noise is None else values + noise[:, None, state.position]
        alive = ~state.finished & (state.totals > -jnp.inf)
        extended = jnp.where(alive[..., None], state.totals[..., None] + values, -jnp.inf)
        totals, best = top_k(extended.reshape(rows, -1), beam)
        following = jnp.where(
            totals > -jnp.inf, jnp.take_along_axis(following.reshape(rows, -1), best, 1, mode="clip"), PAD
        )

        def place(candidates: Array, kept: Array | int) -> Array:
            """The best candidates go to the slots that are still open."""
            ranks = jnp.cumsum(~state.finished, axis=1) - 1
            return jnp.where(state.finished, kept, jnp.take_along_axis(candidates, ranks, 1, mode="clip"))

        parents, last = place(best // k, jnp.arange(beam)), place(following, PAD)
        totals = place(totals, state.totals)
        tokens = (
            jnp.take_along_axis(state.tokens, parents[..., None], 1, mode="clip").at[:, :, state.position].set(last)
        )
        # A slot without a candidate stays open while any hypothesis is alive: the next step may have more.
        ended = state.finished | (last == EOS)
        finished = ended | (ended | (totals == -jnp.inf)).all(axis=1, keepdims=True)
        return _State(state.position + 1, tokens, jnp.where(finished, PAD, last), totals, finished, caches), parents

    first = _State(
        position=jnp.array(0),
        tokens=jnp.full((rows, beam, length), PAD),
        last=jnp.full((rows, beam), PAD).at[:, 0].set(BOS),
        totals=jnp.full((rows, beam), -jnp.inf, jnp.float32).at[:, 0].set(0),
        finished=jnp.zeros((rows, beam), bool),
        caches=list(caches),
    )
    state, _ = jax.lax.while_loop(
        lambda loop: ~loop[0].finished.all() & (loop[0].position < length),
        advance,
        (first, jnp.zeros((rows, beam), int)),
    )
    scores = state.totals / jnp.maximum((state.tokens != PAD).sum(axis=2), 1) ** rules.length_penalty
    scores, order = jax.lax.top_k(scores, beam)
    return Hypotheses(
        jnp.take_along_axis(state.tokens, order[..., None], 1), jnp.take_along_axis(state.totals, order, 1), scores
    )


# On a CPU, each core has a batch of its own. Splitting an operation among them would only make it wait.
ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
beam_search = jax.jit(search, static_argnames=("models", "beam", "length"), compiler_options=ONE_CORE)

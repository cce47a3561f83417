"""Beam search for any model or ensemble, as one compiled loop."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.vocabulary import BOS, EOS, PAD
from lrmt_jax.models.layers import Params, Seq2Seq, bind
from lrmt_jax.models.output import logits

BLOCK = 64


class Rules(NamedTuple):
    barred: Array  # [vocabulary]: never emitted
    blank: Array  # [vocabulary]: shows no text, so it must be followed by a token that does; BOS is one
    length_penalty: float  # hypotheses are ranked by log-probability / length ** this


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


def top_k(x: Array, k: int) -> tuple[Array, Array]:
    """`lax.top_k` over rows, in two stages: the k best lie in the k blocks with the highest maxima."""
    if x.shape[1] <= k * BLOCK:
        return jax.lax.top_k(x, k)
    blocks = jnp.pad(x, ((0, 0), (0, -x.shape[1] % BLOCK)), constant_values=-jnp.inf).reshape(len(x), -1, BLOCK)
    _, best = jax.lax.top_k(blocks.max(axis=2), k)
    values, inner = jax.lax.top_k(jnp.take_along_axis(blocks, best[..., None], 1, mode="clip").reshape(len(x), -1), k)
    return values, jnp.take_along_axis(best, inner // BLOCK, 1, mode="clip") * BLOCK + inner % BLOCK


@partial(jax.jit, static_argnames=("models", "beam", "length"))
def beam_search(
    models: Sequence[Seq2Seq],
    params: Sequence[Params],
    languages: Sequence[Array],
    source: Array,
    limits: Array,
    rules: Rules,
    *,
    beam: int,
    length: int,
) -> Hypotheses:
    """Translates one sentence a row, into at most `limits[row]` ≤ `length` tokens, EOS included.

    A finished hypothesis keeps its slot, so the beam shrinks, as Marian's does, and a beam of 1 is greedy search.
    An ensemble averages its members' log-probabilities.
    """
    members, rows = [bind(model, p) for model, p in zip(models, params, strict=True)], len(source)
    memories, caches = zip(
        *(m.start(source, ids, beam, length) for m, ids in zip(members, languages, strict=True)), strict=True
    )
    is_end = jnp.arange(len(rules.barred)) == EOS

    def advance(loop: tuple[_State, Array]) -> tuple[_State, Array]:
        state, parents = loop
        summed, caches = jnp.zeros(()), []
        for member, memory, cache in zip(members, memories, state.caches, strict=True):
            x, cache = member.step(memory, cache, state.last, parents, state.position)
            summed += jax.nn.log_softmax(logits(x, *member.output_layer(), member.config.precision))
            caches.append(cache)
        allowed = ~rules.barred & ~(rules.blank[state.last][..., None] & (rules.blank | is_end))
        allowed = jnp.where((state.position + 1 >= limits)[:, None, None], is_end, allowed)
        extended = jnp.where(
            allowed & ~state.finished[..., None], state.totals[..., None] + summed / len(members), -jnp.inf
        )
        totals, best = top_k(extended.reshape(rows, -1), beam)

        def place(candidates: Array, kept: Array | int) -> Array:
            """The best candidates go to the slots that are still open."""
            ranks = jnp.cumsum(~state.finished, axis=1) - 1
            return jnp.where(state.finished, kept, jnp.take_along_axis(candidates, ranks, 1, mode="clip"))

        parents, last = place(best // len(is_end), jnp.arange(beam)), place(best % len(is_end), PAD)
        totals = place(totals, state.totals)
        tokens = (
            jnp.take_along_axis(state.tokens, parents[..., None], 1, mode="clip").at[:, :, state.position].set(last)
        )
        # A slot without a candidate stays open while any hypothesis is alive: the next step may have more.
        ended = state.finished | ((last == EOS) & (totals > -jnp.inf))
        finished = ended | (ended | (totals == -jnp.inf)).all(axis=1, keepdims=True)
        return _State(state.position + 1, tokens, last, totals, finished, caches), parents

    first = _State(
        position=jnp.array(0),
        tokens=jnp.full((rows, beam, length), PAD),
        last=jnp.full((rows, beam), BOS),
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

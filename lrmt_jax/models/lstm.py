"""A bidirectional LSTM encoder, and a decoder with Luong's general attention and input feeding.

Dropout is variational (Gal and Ghahramani, 2016): one mask for each sentence, reused at every step.
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from lrmt_jax.data.vocabulary import EOS, PAD
from lrmt_jax.models import packing, recurrence
from lrmt_jax.models.attention import attention_precision, attention_weights
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.layers import NO_DROPOUT, WATCHED, Dense, Gate, LayerNorm, ModelConfig, Seq2Seq, idle, weight
from lrmt_jax.models.precision import INTEGERS, matmul, product
from lrmt_jax.models.recurrence import Multiply, Product

State = tuple[Array, Array]  # h, c


@dataclasses.dataclass(frozen=True, kw_only=True)
class LSTMConfig(ModelConfig):
    embedding_width: int
    encoder_width: int  # in each direction
    normalize: bool = False  # embeddings of unit variance, scaled attention scores, and layer norms after both sides

    @property
    def output_width(self) -> int:
        return self.width if self.tie == "none" else self.embedding_width


def cell(gates: Array, c: Array, precision: str) -> State:
    if precision in INTEGERS:
        from lrmt_jax.kernels import cells

        return cells.cell(gates, c)
    candidate, write, forget, read = jnp.split(gates, 4, axis=-1)
    c = nn.sigmoid(forget + 1) * c + nn.sigmoid(write) * jnp.tanh(candidate)
    return nn.sigmoid(read) * jnp.tanh(c), c


def time_major(tree: Any) -> Any:
    """Swaps rows and time; its own inverse."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)


class Direction(nn.Module):
    config: LSTMConfig
    backward: bool

    @nn.compact
    def __call__(self, x: Array, source: Array, drop: Dropout) -> State:
        c, width = self.config, self.config.encoder_width

        def step(multiply: Multiply, state: State, inputs: tuple[Array, Array, Array]) -> tuple[State, State]:
            gates, keep, mask = inputs
            state = cell(gates + multiply("kernel", state[0] * keep * mask), state[1] * keep, c.precision)
            return state, state

        def in_reading_order(tree: Any) -> Any:
            return jax.tree.map(lambda x: x[::-1], tree) if self.backward else tree

        first = source == EOS if self.backward else packing.starts(source)
        mask = drop.by_group(packing.sentences(source), width, c.dropout)
        inputs = time_major((Dense(c, 4 * width, name="input")(x), ~first[..., None], mask))
        weights, zeros = {"kernel": weight(self, "kernel", width, 4 * width)}, jnp.zeros((len(x), width))
        products = {"kernel": Product("bi,io->bo", c.precision)}
        states = recurrence.scan(step, products, weights, (zeros, zeros), in_reading_order(inputs))
        return time_major(in_reading_order(states))


class EncoderLayer(nn.Module):
    config: LSTMConfig

    @nn.compact
    def __call__(self, x: Array, source: Array, drop: Dropout) -> tuple[State, State]:
        x = x * drop.by_group(packing.sentences(source), x.shape[-1], self.config.dropout)
        forward = Direction(self.config, False, name="forward")(x, source, drop.at("forward"))
        return forward, Direction(self.config, True, name="backward")(x, source, drop.at("backward"))


class Encoder(nn.Module):
    config: LSTMConfig

    @nn.compact
    def __call__(self, x: Array, source: Array, visible: Array, drop: Dropout) -> tuple[Array, list[State]]:
        """The source's states, and each decoder layer's first state for the queries of `visible`."""
        c, embeddings, finals = self.config, x, []
        ends = [(visible & end[:, None]).astype(x.dtype) for end in (source == EOS, packing.starts(source))]
        for i in range(c.encoder_layers):
            directions = EncoderLayer(c, name=f"layer_{i}")(x, source, drop.at(str(i)))
            x = jnp.concatenate([h for h, _ in directions], axis=-1)
            for end, state in zip(ends, directions, strict=True):
                finals.append([product("bqs,bsh->bqh", end, part, "float32") for part in state])
        # The decoder's layers share out the final states, from the top down, and go round again if need be.
        needed = c.decoder_layers * c.width
        finals *= -(-needed // (len(finals) * c.encoder_width))
        h, cells = (
            jnp.split(jnp.concatenate(parts, axis=-1)[..., -needed:], c.decoder_layers, axis=-1)
            for parts in zip(*finals, strict=True)
        )
        x = LayerNorm(c, name="final_norm")(x) if c.normalize else x
        x = Gate(c, name="gate")(embeddings, x) if c.gate else x
        return x * drop.by_group(packing.sentences(source), x.shape[-1], c.dropout), list(zip(h, cells, strict=True))


class Attention(nn.Module):
    config: LSTMConfig

    @nn.compact
    def __call__(self, source: Array) -> dict[str, Array]:
        """Splits tanh(W[context; h]) in two, so that the source's half is multiplied once, outside the loop."""
        c, width = self.config, source.shape[-1]
        scale = self.param("scale", nn.initializers.ones, ()) * (c.width**-0.5 if c.normalize else 1)
        combine = weight(self, "combine_kernel", width + c.width, c.output_width)
        return {
            "keys": matmul(source, weight(self, "score_kernel", width, c.width), c.precision) * scale,
            "values": matmul(source, combine[:width], c.precision),
            "combine": combine[width:],
        }


class Decoder(nn.Module):
    config: LSTMConfig

    def setup(self) -> None:
        c, layers = self.config, range(self.config.decoder_layers)
        self.attention, self.input, self.final_norm = Attention(c), Dense(c, 4 * c.width), LayerNorm(c)
        # Each kernel reads [the layer below; its own h]. Below the first is the last step's attentional vector.
        below = [weight(self, f"below_kernel_{i}", c.width if i else c.output_width, 4 * c.width) for i in layers]
        self.kernels = [jnp.vstack([below[i], weight(self, f"kernel_{i}", c.width, 4 * c.width)]) for i in layers]
        self.biases = [self.param(f"bias_{i}", nn.initializers.zeros, (4 * c.width,)) for i in layers[1:]]
        if c.languages:
            self.language_table = weight(self, "language_table", c.languages, c.embedding_width)

    def weights(self, source: Array) -> dict[str, Array]:
        return self.attention(source) | {f"layer_{i}": kernel for i, kernel in enumerate(self.kernels)}

    def gates(self, x: Array, language: Array) -> list[Array]:
        """Each layer's share of its gates that doesn't depend on the state, as [rows, length, ...]."""
        first = self.input(x + self.language_table[language] if self.config.languages else x)
        return [first, *(jnp.broadcast_to(bias, (1, x.shape[1], len(bias))) for bias in self.biases)]

    def leave(self, x: Array) -> Array:
        return self.final_norm(x) if self.config.normalize else x


def decoder_products(config: LSTMConfig, rows: str) -> dict[str, Product]:
    """`rows` names the leading axes: b for sentences, and k for their hypotheses."""
    dense = Product(f"{rows}i,io->{rows}o", config.precision)
    return {
        "keys": Product(f"{rows}h,bsh->{rows}s", attention_precision(config.precision)),
        "values": Product(f"{rows}s,bsh->{rows}h", attention_precision(config.precision)),
        "combine": dense,
    } | {f"layer_{i}": dense for i in range(config.decoder_layers)}


def decoder_step(
    multiply: Multiply, carry: Any, gates: list[Array], masks: list[Any], visible: Array, precision: str
) -> Any:
    """From (attentional vector, layer states) to the next, and the weights of attention."""
    x, states = carry[0], []
    for i, (h, c) in enumerate(carry[1]):
        inputs = jnp.concatenate([x, h], axis=-1) * masks[i]
        states.append(cell(gates[i] + multiply(f"layer_{i}", inputs), c, precision))
        x = states[-1][0]
    weights = attention_weights(multiply("keys", x), visible)
    return (jnp.tanh(multiply("values", weights) + multiply("combine", x)), states), weights


class LSTM(Seq2Seq):
    config: LSTMConfig

    def setup(self) -> None:
        self.setup_vocabularies(self.config.embedding_width, self.config.output_width)
        self.encoder, self.decoder = Encoder(self.config), Decoder(self.config)

    def embed(self, side: str, tokens: Array, drop: Dropout) -> Array:
        return self.side(side)(tokens, drop) * (self.config.embedding_width**0.5 if self.config.normalize else 1)

    def encode(self, source: Array, visible: Array, drop: Dropout) -> tuple[dict[str, Array], list[State]]:
        states, first = self.encoder(self.embed("source", source, drop), source, visible, drop)
        return self.decoder.weights(states), first

    def __call__(self, source: Array, target: Array, languages: Array, drop: Dropout = NO_DROPOUT) -> Array:
        c, visible, watched = self.config, packing.same_sentence(target, source), self.is_mutable_collection(WATCHED)
        weights, first = self.encode(source, visible, drop.at("encoder"))

        def mask(site: str, width: int) -> Array:
            return drop.at(site).by_group(packing.sentences(target), width, c.dropout)

        def step(multiply: Multiply, carry: Any, inputs: Any) -> tuple[Any, Any]:
            restart, first, gates, masks, visible = inputs
            carry = jax.tree.map(lambda new, old: jnp.where(restart, new, old), (0.0, first), carry)
            carry, looks = decoder_step(multiply, carry, gates, masks, visible, c.precision)
            return carry, (carry[0], looks if watched else None)

        x = self.embed("target", packing.previous(target), drop.at("decoder")) * mask("input", c.embedding_width)
        masks = [mask(str(i), len(kernel)) for i, kernel in enumerate(self.decoder.kernels)]
        inputs = time_major(
            (packing.starts(target)[..., None], first, self.decoder.gates(x, languages[1]), masks, visible)
        )
        carry = jnp.zeros((len(x), c.output_width)), jax.tree.map(lambda x: jnp.zeros_like(x[:, 0]), first)
        x, looks = time_major(recurrence.scan(step, decoder_products(c, "b"), weights, carry, inputs))
        self.sow(WATCHED, "weights", looks)
        return self.decoder.leave(x) * mask("output", c.output_width)

    def start(self, source: Array, languages: Array, beam: int, length: int) -> tuple[Any, Any]:
        visible = (source != PAD)[:, None]
        weights, first = self.encode(source, visible, NO_DROPOUT)
        carry = jnp.zeros((len(source), 1, self.config.output_width)), first
        weights = recurrence.prepare_all(decoder_products(self.config, "bk"), weights)
        return (weights, visible, languages[1]), jax.tree.map(lambda x: x.repeat(beam, axis=1), carry)

    def step(self, memory: Any, cache: Any, tokens: Array, parents: Array, position: Array) -> tuple[Array, Any]:
        weights, visible, language = memory
        cache = jax.tree.map(lambda x: jnp.take_along_axis(x, parents[..., None], axis=1, mode="clip"), cache)
        x, cache = jax.tree.map(
            lambda x: idle(x, tokens, self.config), (self.embed("target", tokens, NO_DROPOUT), cache)
        )
        gates = self.decoder.gates(x, language)
        multiply = recurrence.multiplier(decoder_products(self.config, "bk"), weights)
        cache, _ = decoder_step(multiply, cache, gates, [1] * len(gates), visible, self.config.precision)
        return self.decoder.leave(cache[0]), cache

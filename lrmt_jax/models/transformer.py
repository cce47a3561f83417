"""The Transformer, with the options that Marian's and XLM's versions of it need."""

import dataclasses
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrmt_jax.data.vocabulary import PAD
from lrmt_jax.models import packing
from lrmt_jax.models.attention import attend, attention_weights, empty_caches
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.layers import (
    NO_DROPOUT,
    WATCHED,
    Dense,
    Gate,
    LayerNorm,
    ModelConfig,
    Params,
    Seq2Seq,
    idle,
    weight,
)

ACTIVATIONS: dict[str, Any] = {"swish": nn.swish, "gelu": partial(nn.gelu, approximate=False)}
KeysValues = tuple[Array, Array]  # each [rows, length, heads, depth]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TransformerConfig(ModelConfig):
    heads: int
    feed_forward: int
    activation: str = "relu"
    pre_norm: bool = True
    norm_epsilon: float = 1e-5
    embedding_norm: bool = False
    scale_embeddings: bool = True
    positions: str = "sinusoidal"  # or "marian", whose frequencies end at exactly 1/10000; or "learned"
    max_positions: int = 1024
    zero_start: bool = False  # the decoder's first input is a zero vector, instead of BOS
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0

    @property
    def embedding_scale(self) -> float:
        return self.width**0.5 if self.scale_embeddings else 1


def sinusoids(positions: Array | np.ndarray, config: TransformerConfig) -> Array:
    """All sines, then all cosines."""
    half = config.width // 2
    angles = positions[..., None] * 10000 ** (-np.arange(half) / (half - (config.positions == "marian")))
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


class Attention(nn.Module):
    """The caller applies `out`, together with its residual."""

    config: TransformerConfig

    def setup(self) -> None:
        self.query, self.key, self.value, self.out = (Dense(self.config, self.config.width) for _ in range(4))

    def heads(self, x: Array) -> Array:
        return x.reshape(*x.shape[:2], self.config.heads, -1)

    def remember(self, x: Array) -> KeysValues:
        return self.heads(self.key(x)), self.heads(self.value(x))

    def __call__(self, x: Array, memory: KeysValues, visible: Array, drop: Dropout) -> Array:
        c, queries = self.config, self.heads(self.query(x))
        if self.is_mutable_collection(WATCHED):
            scores = jnp.einsum("bqhd,bkhd->hbqk", queries, memory[0]) * queries.shape[-1] ** -0.5
            self.sow(WATCHED, "weights", attention_weights(scores, visible).mean(axis=0))
        mixed = attend(queries, *memory, visible, drop.at("weights"), c.attention_dropout, c.precision)
        return mixed.reshape(x.shape)


class Layer(nn.Module):
    """An encoder layer or, when it is given the source, a decoder layer."""

    config: TransformerConfig

    def setup(self) -> None:
        c = self.config
        self.self_attention, self.attention = Attention(c), Attention(c)
        self.expand, self.contract = Dense(c, c.feed_forward), Dense(c, c.width)
        self.self_norm, self.source_norm, self.feed_forward_norm = (LayerNorm(c, c.norm_epsilon) for _ in range(3))

    def enter(self, norm: LayerNorm, x: Array) -> Array:
        return norm(x) if self.config.pre_norm else x

    def leave(self, norm: LayerNorm, x: Array, last: Dense, y: Array, drop: Dropout) -> Array:
        x = last(y, onto=x) if drop.keys is None else x + drop(last(y), self.config.dropout)
        return x if self.config.pre_norm else norm(x)

    def __call__(
        self,
        x: Array,
        visible: Array,
        drop: Dropout,
        source: tuple[KeysValues, Array] | None = None,
        cache: tuple[KeysValues, Array] | None = None,
    ) -> tuple[Array, KeysValues]:
        """`source` is its keys and values, and which are visible. `cache` is the earlier ones, and where to add."""
        y = self.enter(self.self_norm, x)
        memory = self.self_attention.remember(y)
        if cache is not None:
            memory = jax.tree.map(partial(jax.lax.dynamic_update_slice_in_dim, start_index=cache[1], axis=1),
                                  cache[0], memory)  # fmt: skip
        site = drop.at("self")
        x = self.leave(self.self_norm, x, self.self_attention.out, self.self_attention(y, memory, visible, site), site)
        if source is not None:
            site = drop.at("source")
            y = self.attention(self.enter(self.source_norm, x), *source, site)
            x = self.leave(self.source_norm, x, self.attention.out, y, site)
        y, activation = self.enter(self.feed_forward_norm, x), self.config.activation
        y = self.expand(y, relu=True) if activation == "relu" else ACTIVATIONS[activation](self.expand(y))
        y = drop.at("activation")(y, self.config.activation_dropout)
        return self.leave(self.feed_forward_norm, x, self.contract, y, drop.at("feed_forward")), memory


class Stack(nn.Module):
    """The layers of one side, with what comes before and after them."""

    config: TransformerConfig
    depth: int

    def setup(self) -> None:
        c = self.config
        self.layer, self.gate = [Layer(c) for _ in range(self.depth)], Gate(c)
        self.embedding_norm, self.final_norm = LayerNorm(c, c.norm_epsilon), LayerNorm(c, c.norm_epsilon)
        if c.positions == "learned":
            self.position_table = weight(self, "position_table", c.max_positions, c.width)
        if c.languages:
            self.language_table = weight(self, "language_table", c.languages, c.width)

    def enter(self, x: Array, positions: Array, longest: int, language: Array, drop: Dropout) -> Array:
        c = self.config
        table = self.position_table if c.positions == "learned" else sinusoids(jnp.arange(longest), c)
        if c.languages:
            x = x + self.language_table[language]
        x = x * c.embedding_scale + table.at[positions].get(mode="clip")
        return drop.at("input")(self.embedding_norm(x) if c.embedding_norm else x, c.dropout)

    def leave(self, x: Array) -> Array:
        return self.final_norm(x) if self.config.pre_norm else x

    def encode(self, x: Array, positions: Array, visible: Array, language: Array, drop: Dropout) -> Array:
        x = self.enter(x, positions, x.shape[1], language, drop)
        for i, layer in enumerate(self.layer):
            x, _ = layer(x, visible, drop.at(str(i)))
        return self.leave(x)


class Transformer(Seq2Seq):
    config: TransformerConfig

    def setup(self) -> None:
        c = self.config
        self.setup_vocabularies(c.width, c.width)
        self.encoder, self.decoder = Stack(c, c.encoder_layers), Stack(c, c.decoder_layers)

    def encode(self, source: Array, embeddings: Array, language: Array, drop: Dropout) -> list[KeysValues]:
        """The source, as each decoder layer's keys and values."""
        c, visible = self.config, packing.same_sentence(source, source)
        x = self.encoder.encode(embeddings, packing.positions(source), visible, language, drop)
        x = self.encoder.gate(embeddings * c.embedding_scale, x) if c.gate else x
        return [layer.attention.remember(x) for layer in self.decoder.layer]

    def read(self, text: Array, language: Array, drop: Dropout) -> Array:
        """The encoder's states for rows that run on across sentences. It uses no parameter of the decoder."""
        positions, visible = jnp.arange(text.shape[1])[None], (text != PAD)[:, None]
        return self.encoder.encode(self.side("source")(text, drop), positions, visible, language, drop)

    def embed_target(self, tokens: Array, positions: Array, longest: int, language: Array, drop: Dropout) -> Array:
        x = self.side("target")(tokens, drop)
        if self.config.zero_start:
            x = x * (positions > 0)[..., None]
        return self.decoder.enter(x, positions, longest, language, drop)

    def __call__(self, source: Array, target: Array, languages: Array, drop: Dropout = NO_DROPOUT) -> Array:
        site = drop.at("encoder")
        memories = self.encode(source, self.side("source")(source, site), languages[0], site)
        drop, length = drop.at("decoder"), target.shape[1]
        x = self.embed_target(packing.previous(target), packing.positions(target), length, languages[1], drop)
        visible = packing.same_sentence(target, target) & jnp.tri(length, dtype=bool)
        source_visible = packing.same_sentence(target, source)
        for i, (layer, memory) in enumerate(zip(self.decoder.layer, memories, strict=True)):
            x, _ = layer(x, visible, drop.at(str(i)), (memory, source_visible))
        return self.decoder.leave(x)

    def start(self, source: Array, languages: Array, beam: int, length: int) -> tuple[Any, Any]:
        c, rows = self.config, len(source)
        memories = self.encode(source, idle(self.side("source")(source), source, c), languages[0], NO_DROPOUT)
        caches = empty_caches((rows, length * beam, c.heads, c.width // c.heads), c.decoder_layers, c.precision)
        return (memories, (source != PAD)[:, None], languages[1]), (
            caches,
            jnp.zeros((rows, beam, length * beam), bool),
        )

    def step(self, memory: Any, cache: Any, tokens: Array, parents: Array, position: Array) -> tuple[Array, Any]:
        # A sentence's hypotheses share one cache, and each sees only its ancestors there, so nothing is reordered.
        (memories, source_visible, language), (caches, ancestors) = memory, cache
        beam, slots = ancestors.shape[1:]
        own_slot = jnp.arange(slots) == position * beam + jnp.arange(beam)[:, None]
        ancestors = jnp.take_along_axis(ancestors, parents[..., None], axis=1, mode="clip") | own_slot
        x = idle(
            self.embed_target(tokens, position[None, None], slots // beam, language, NO_DROPOUT), tokens, self.config
        )
        updated = []
        for layer, source, earlier in zip(self.decoder.layer, memories, caches, strict=True):
            x, kept = layer(x, ancestors, NO_DROPOUT, (source, source_visible), (earlier, position * beam))
            updated.append(kept)
        return self.decoder.leave(x), (updated, ancestors)


def is_decoder(path: str) -> bool:
    return path.startswith(("decoder/", "target_embedding/"))


def from_encoder(params: Params) -> Params:
    """Makes the decoder an independent copy of the encoder. Its attention to the source stays as it is."""
    twins = {path: path.replace("decoder/", "encoder/").replace("target_emb", "source_emb") for path in params}
    return {path: np.array(params.get(twin, params[path])) for path, twin in twins.items()}

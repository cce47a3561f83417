"""The parts that both architectures have, and the interface that training and search see."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array

from lrmt_jax.data.vocabulary import PAD
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.models.precision import INTEGERS, matmul

Params = dict[str, Any]  # by path, such as "decoder/layer_0/attention/query/kernel"
NO_DROPOUT = Dropout()
WATCHED = "watched"  # the Flax collection that, if it is mutable, gets the weights of attention


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig:
    source_size: int
    target_size: int
    width: int
    encoder_layers: int
    decoder_layers: int
    tie: str = "target"  # "none"; "target": the output layer is the target's table; "all": so is the source's
    languages: int = 0  # the number of language embeddings
    gate: bool = False  # mix the source's embeddings into the encoder's output
    dropout: float = 0.0
    word_dropout: float = 0.0
    uniform_init: float = 0.0  # draw every matrix from ±this, instead of by its size
    precision: str = "float32"


def weight(module: nn.Module, name: str, *shape: int) -> Array:
    """A parameter, whose values `init_params` draws. A matrix's name must hold "kernel" or "table"."""
    if module.has_variable("params", name):  # It may be `Prepared`, whose shape Flax would refuse.
        return module.get_variable("params", name)
    return module.param(name, nn.initializers.zeros, shape)


def idle(x: Array, tokens: Array, config: ModelConfig) -> Array:
    """In search, marks the vectors of padding with NaN. The CPU's kernels pass those on without doing any work."""
    return jnp.where((tokens == PAD)[..., None], jnp.nan, x) if config.precision in INTEGERS else x


class LayerNorm(nn.Module):
    config: ModelConfig
    epsilon: float = 1e-6

    @nn.compact
    def __call__(self, x: Array) -> Array:
        scale, bias = weight(self, "scale", x.shape[-1]), weight(self, "bias", x.shape[-1])
        if self.config.precision in INTEGERS:
            from lrmt_jax.kernels.norms import layer_norm

            return layer_norm(x, scale, bias, self.epsilon)
        return jax.nn.standardize(x, epsilon=self.epsilon) * scale + bias


class Dense(nn.Module):
    config: ModelConfig
    features: int

    @nn.compact
    def __call__(self, x: Array, onto: Array | None = None, relu: bool = False) -> Array:
        kernel = weight(self, "kernel", x.shape[-1], self.features)
        return matmul(x, kernel, self.config.precision, weight(self, "bias", self.features), onto, relu)


class Embedding(nn.Module):
    config: ModelConfig
    size: int
    width: int

    def setup(self) -> None:
        self.table = weight(self, "table", self.size, self.width)

    def __call__(self, tokens: Array, drop: Dropout = NO_DROPOUT) -> Array:
        """Word dropout removes a word type throughout its row."""
        return self.table.at[tokens].get(mode="clip") * drop.at("words").by_group(tokens, 1, self.config.word_dropout)


class Gate(nn.Module):
    """Feng et al.'s equations 6 and 7. They add vectors of two widths, so the embeddings are projected first."""

    config: ModelConfig

    @nn.compact
    def __call__(self, embeddings: Array, states: Array) -> Array:
        c, width = self.config, states.shape[-1]
        gate = nn.sigmoid(Dense(c, width, name="openness")(jnp.concatenate([embeddings, states], axis=-1)))
        projected = matmul(embeddings, weight(self, "projection_kernel", embeddings.shape[-1], width), c.precision)
        return gate * states + (1 - gate) * projected


class Output(nn.Module):
    config: ModelConfig
    width: int

    @nn.compact
    def __call__(self, tied: Array) -> tuple[Array, Array]:
        c = self.config
        table = weight(self, "table", c.target_size, self.width) if c.tie == "none" else tied
        return table, weight(self, "bias", c.target_size)


class Seq2Seq(nn.Module):
    """An encoder and a decoder. `languages` is always the pair (source id, target id).

    Training and scoring call the module itself, on packed rows. Search calls `start` once and then `step`.
    """

    config: Any

    def setup_vocabularies(self, embedding_width: int, output_width: int) -> None:
        c = self.config
        if c.tie == "all":
            self.embedding = Embedding(c, c.target_size, embedding_width)
        else:
            self.source_embedding = Embedding(c, c.source_size, embedding_width)
            self.target_embedding = Embedding(c, c.target_size, embedding_width)
        self.output = Output(c, output_width)

    def side(self, name: str) -> Embedding:
        return self.embedding if self.config.tie == "all" else getattr(self, f"{name}_embedding")

    def output_layer(self) -> tuple[Array, Array]:
        """The table [vocabulary, width] and the bias that turn the decoder's states into logits."""
        return self.output(self.side("target").table)

    def __call__(self, source: Array, target: Array, languages: Array, drop: Dropout = NO_DROPOUT) -> Array:
        """The state [rows, length, width] from which each token of `target` is predicted."""
        raise NotImplementedError

    def start(self, source: Array, languages: Array, beam: int, length: int) -> tuple[Any, Any]:
        """Encodes one sentence a row. Returns what stays fixed during search, and the first cache."""
        raise NotImplementedError

    def step(self, memory: Any, cache: Any, tokens: Array, parents: Array, position: Array) -> tuple[Array, Any]:
        """Extends hypothesis `parents[i, k]` by `tokens[i, k]`. Returns states [rows, beam, width] and the cache.

        A hypothesis that gets PAD is over: its state means nothing, and it is no other's parent.
        """
        raise NotImplementedError


def param_shapes(model: Seq2Seq) -> dict[str, tuple[int, ...]]:
    def everything(module: Seq2Seq) -> None:
        tokens = jnp.ones((1, 1), jnp.int32)
        module(tokens, tokens, jnp.zeros(2, jnp.int32))
        module.output_layer()

    shapes = flatten_dict(jax.eval_shape(lambda: model.init(jax.random.key(0), method=everything))["params"], sep="/")
    return {path: x.shape for path, x in shapes.items()}


def init_params(model: Seq2Seq, seed: int | Sequence[int]) -> Params:
    """Fresh parameters, drawn with NumPy: JAX would spend seconds on compiling its generators."""

    def draw(path: str, shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) < 2:
            return np.full(shape, path.endswith("scale"))
        if "kernel" in path or model.config.uniform_init:
            return random.uniform(-1, 1, shape) * (model.config.uniform_init or (6 / sum(shape)) ** 0.5)  # Glorot's
        return random.normal(0, shape[1] ** -0.5, shape)

    random = np.random.default_rng(seed)
    return {path: draw(path, shape).astype(np.float32) for path, shape in param_shapes(model).items()}


def bind(model: Seq2Seq, params: Params) -> Seq2Seq:
    return model.bind({"params": unflatten_dict(params, sep="/")})

"""A Transformer as a CTranslate2 model, written through CTranslate2's own specification classes."""

from pathlib import Path
from typing import Any

import numpy as np

from lrmt_jax.convert.folders import filling
from lrmt_jax.data.vocabulary import BOS, EOS, UNK
from lrmt_jax.errors import UserError
from lrmt_jax.models import build_model
from lrmt_jax.models.layers import Params
from lrmt_jax.models.transformer import TransformerConfig, sinusoids
from lrmt_jax.storage.saved_model import SavedModel

ACTIVATIONS = {"relu": "RELU", "swish": "SWISH", "gelu": "GELU"}
POSITIONS = 2048  # above CTranslate2's default limits of 1,024 tokens in and 256 out


def _linear(spec: Any, params: Params, *paths: str) -> None:
    """Several layers are fused into one. CTranslate2 stores [out, in]."""
    spec.weight = np.concatenate([params[f"{path}/kernel"].T for path in paths])
    spec.bias = np.concatenate([params[f"{path}/bias"] for path in paths])


def _norm(spec: Any, params: Params, path: str) -> None:
    spec.gamma, spec.beta = params[f"{path}/scale"], params[f"{path}/bias"]


def _layer(spec: Any, params: Params, path: str) -> None:
    blocks = [(spec.self_attention, "self_norm", "self_attention/", [("query", "key", "value"), ("out",)])]
    if path.startswith("decoder"):
        blocks.append((spec.attention, "source_norm", "attention/", [("query",), ("key", "value"), ("out",)]))
    for block, norm, prefix, fused in blocks:
        _norm(block.layer_norm, params, f"{path}/{norm}")
        for linear, names in zip(block.linear, fused, strict=True):
            _linear(linear, params, *(f"{path}/{prefix}{name}" for name in names))
    _norm(spec.ffn.layer_norm, params, f"{path}/feed_forward_norm")
    _linear(spec.ffn.linear_0, params, f"{path}/expand")
    _linear(spec.ffn.linear_1, params, f"{path}/contract")


def _stack(spec: Any, params: Params, name: str, config: TransformerConfig, language: int) -> None:
    # CTranslate2's own sinusoids differ from ours, so the table always goes along.
    learned = config.positions == "learned"
    table = params[f"{name}/position_table"] if learned else np.array(sinusoids(np.arange(POSITIONS), config))
    if config.languages:  # For one direction, a language's vector is the same at every position.
        table = table + params[f"{name}/language_table"][language] * config.embedding_scale
    spec.position_encodings.encodings, spec.scale_embeddings = table, config.scale_embeddings
    if config.embedding_norm:
        _norm(spec.layernorm_embedding, params, f"{name}/embedding_norm")
    if config.pre_norm:
        _norm(spec.layer_norm, params, f"{name}/final_norm")
    for i, layer in enumerate(spec.layer):
        _layer(layer, params, f"{name}/layer_{i}")


def to_ctranslate2(model: SavedModel, output: Path) -> None:
    """Writes the model and its vocabularies into a new or empty folder."""
    if model.description.network["architecture"] != "transformer":
        raise UserError("CTranslate2 has no LSTM translator: only a run of a Transformer can be converted")
    if model.description.network.get("gate"):
        raise UserError("CTranslate2's encoder has no gate: a run with --config.model.gate can't be converted")
    if model.target_vocabulary.kind == "truecased":
        raise UserError("CTranslate2 has no tokeniser: a run with --config.vocabulary.truecase can't be converted")
    try:
        from ctranslate2 import specs
    except ImportError:
        raise UserError("this needs the ctranslate2 package: pip install ctranslate2") from None

    config, params = build_model(model.description.network).config, dict(model.params)
    spec = specs.TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.heads,
        pre_norm=config.pre_norm,
        activation=specs.Activation[ACTIVATIONS[config.activation]],
        layernorm_embedding=config.embedding_norm,
    )
    for name, language in zip(("encoder", "decoder"), model.description.language_ids, strict=True):
        _stack(getattr(spec, name), params, name, config, language)
    tables = ["embedding"] * 2 if config.tie == "all" else ["source_embedding", "target_embedding"]
    source, target = (params[f"{name}/table"] for name in tables)
    spec.encoder.embeddings[0].weight, spec.decoder.embeddings.weight = source, target
    spec.decoder.start_from_zero_embedding = config.zero_start
    spec.decoder.projection.weight = params.get("output/table", target)
    spec.decoder.projection.bias = params["output/bias"]

    pieces = model.target_vocabulary.pieces
    spec.config.unk_token, spec.config.eos_token = pieces[UNK], pieces[EOS]
    spec.config.bos_token = spec.config.decoder_start_token = pieces[BOS]
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, config.norm_epsilon
    spec.register_source_vocabulary(model.source_vocabulary.pieces)
    spec.register_target_vocabulary(pieces)
    spec.validate()
    spec.optimize()
    with filling(output) as folder:
        spec.save(str(folder))
        model.source_vocabulary.save(folder / "source")
        model.target_vocabulary.save(folder / "target")

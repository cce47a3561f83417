"""To and from Hugging Face's MarianMT, the form in which OPUS-MT's models are published."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import flax as any_dtype
from safetensors.numpy import save_file

from lrmt_jax.convert.folders import check_weights, filling, imported, reading
from lrmt_jax.convert.layers import Names, arrays, layer_paths, load_torch, torch_names
from lrmt_jax.convert.vocabularies import NEVER, from_sentencepiece, untagged
from lrmt_jax.data.subwords import Subwords
from lrmt_jax.data.vocabulary import BOS, EOS, PAD
from lrmt_jax.errors import UserError
from lrmt_jax.models import build_model
from lrmt_jax.storage.files import read_json, write_json
from lrmt_jax.storage.saved_model import SavedModel

STACKS, POSITIONS = ("encoder", "decoder"), 1024
FIXED = {"pre_norm": False, "positions": "sinusoidal", "norm_epsilon": 1e-5, "embedding_norm": False, "gate": False}
ACTIVATIONS = {"relu": "relu", "swish": "swish", "silu": "swish", "gelu": "gelu"}


def _naming(stack: str, i: int, block: str) -> Names:
    layer = f"model.{stack}.layers.{i}"
    if block == "feed_forward":
        return torch_names([f"{layer}.fc1", f"{layer}.fc2"], f"{layer}.final_layer_norm")
    attention = f"{layer}.{'self' if block == 'self' else 'encoder'}_attn"
    return torch_names([f"{attention}.{part}_proj" for part in ("q", "k", "v", "out")], f"{attention}_layer_norm")


def _paths(network: Mapping[str, Any]) -> dict[str, str]:
    return dict(layer_paths({stack: network[f"{stack}_layers"] for stack in STACKS}, _naming))


def _by_id(path: Path) -> list[str]:
    ids = read_json(path)
    if sorted(ids.values()) != list(range(len(ids))):
        raise ValueError(f"the ids in {path.name} have gaps")
    return sorted(ids, key=ids.get)


def _weights(folder: Path) -> dict[str, np.ndarray]:
    if (folder / "model.safetensors").exists() or not (folder / "pytorch_model.bin").exists():
        return {
            name: np.asarray(x, np.float32) for name, x in any_dtype.load_file(folder / "model.safetensors").items()
        }
    return arrays(load_torch(folder / "pytorch_model.bin"))


def from_huggingface(folder: Path, source: str = "", target: str = "") -> SavedModel:
    with reading(folder, "a folder of a MarianMT model and its tokenizer"):
        c = read_json(folder / "config.json")
        if c.get("model_type") != "marian":
            raise ValueError(f"its model_type is {c.get('model_type')}")
        if any(c[f"encoder_{key}"] != c[f"decoder_{key}"] for key in ("attention_heads", "ffn_dim")):
            raise ValueError("its encoder and decoder differ in their heads or their feed-forward width")
        if c["activation_function"] not in ACTIVATIONS:
            raise ValueError(f"its activation is {c['activation_function']}, and not one of {', '.join(ACTIVATIONS)}")
        weights, start = _weights(folder), c["decoder_start_token_id"]
        tokenizer = read_json(path) if (path := folder / "tokenizer_config.json").exists() else {}
        target_ids = "target_vocab.json" if tokenizer.get("separate_vocabs") else "vocab.json"
        read = from_sentencepiece(folder / "source.spm", _by_id(folder / "vocab.json"), False)
        written = from_sentencepiece(folder / "target.spm", _by_id(folder / target_ids), True, start)

        def table(*names: str) -> np.ndarray:
            """A tied matrix is saved under only one of its names."""
            return weights[next((name for name in names if name in weights), names[0])]

        ours = [f"model.{stack}.embed_tokens.weight" for stack in STACKS]
        shared = ["model.shared.weight", *ours, "lm_head.weight"] * c.get("share_encoder_decoder_embeddings", True)
        inputs, outputs = table(ours[0], *shared), table(ours[1], *shared, "lm_head.weight")
        tied = np.array_equal(outputs, weights.get("lm_head.weight", outputs))
        network = FIXED | {f"{stack}_layers": c[f"{stack}_layers"] for stack in STACKS}
        network |= {"width": c["d_model"], "heads": c["encoder_attention_heads"], "feed_forward": c["encoder_ffn_dim"]}
        network |= {"activation": ACTIVATIONS[c["activation_function"]], "tie": "target" if tied else "none"}
        network["scale_embeddings"] = c.get("scale_embedding", False)
        params = {path: weights[name].T for path, name in _paths(network).items()}
        params |= {
            "source_embedding/table": read.table(inputs),
            "target_embedding/table": written.table(outputs, start),
        }
        params["output/bias"] = written.bias(weights.get("final_logits_bias", np.zeros(len(outputs))), start)
        params |= {} if tied else {"output/table": written.table(weights["lm_head.weight"], start)}
        languages = (
            source or tokenizer.get("source_lang") or "source",
            target or tokenizer.get("target_lang") or "target",
        )
        model = imported(languages, (read.vocabulary, written.vocabulary), network, params)
        check_weights(model)
    return model


def _refuse_misfits(model: SavedModel) -> None:
    network = model.description.network
    if network["architecture"] != "transformer":
        raise UserError("MarianMT has no LSTM translator: only a run of a Transformer can be converted")
    if not isinstance(model.target_vocabulary, Subwords):
        raise UserError(
            "MarianMT's tokenizer takes only SentencePiece on raw text, and this run has words or truecasing"
        )
    config = build_model(network).config
    if misfits := [f"--config.model.{key}={value}" for key, value in FIXED.items() if getattr(config, key) != value]:
        raise UserError(
            "MarianMT has fixed norms and positions, so it holds only a model that was trained with "
            f"{' '.join(misfits)}; --to ctranslate2 and --to safetensors are less strict"
        )


def _tables(model: SavedModel, config: Any) -> dict[str, np.ndarray]:
    """Nothing stays tied, so a language's vector can be added to its inputs. A zero start gets a new last row."""
    params = model.params
    names = ["embedding"] * 2 if config.tie == "all" else ["source_embedding", "target_embedding"]
    inputs, outputs = (params[f"{name}/table"] for name in names)
    head, bias = params.get("output/table", outputs), params["output/bias"]
    if config.zero_start:
        outputs, head = np.pad(outputs, ((0, 1), (0, 0))), np.pad(head, ((0, 1), (0, 0)), "edge")
        bias = np.append(bias, bias[-1] - NEVER)
    tables = {"lm_head.weight": head, "final_logits_bias": bias[None]}
    for stack, table, language in zip(STACKS, (inputs, outputs), model.description.language_ids, strict=True):
        shift = params[f"{stack}/language_table"][language] if config.languages else 0
        tables[f"model.{stack}.embed_tokens.weight"] = table + shift
    return tables


def to_huggingface(model: SavedModel, output: Path) -> None:
    _refuse_misfits(model)
    own, config = model.description, build_model(model.description.network).config
    weights = {name: model.params[path].T for path, name in _paths(own.network).items()} | _tables(model, config)
    start = config.target_size if config.zero_start else BOS
    ids = {"pad_token_id": PAD, "eos_token_id": EOS, "forced_eos_token_id": EOS, "decoder_start_token_id": start}
    settings = {"model_type": "marian", "architectures": ["MarianMTModel"], "d_model": config.width, **ids}
    for stack in STACKS:
        sizes = {
            "layers": own.network[f"{stack}_layers"],
            "attention_heads": config.heads,
            "ffn_dim": config.feed_forward,
        }
        settings |= {f"{stack}_{key}": size for key, size in sizes.items()}
    settings |= {"vocab_size": config.source_size, "decoder_vocab_size": len(weights["lm_head.weight"])}
    settings |= {"activation_function": config.activation, "scale_embedding": config.scale_embeddings}
    settings |= {"share_encoder_decoder_embeddings": False, "tie_word_embeddings": False}
    search = {"num_beams": own.beam, "length_penalty": own.length_penalty, "max_length": POSITIONS // 2}
    with filling(output) as folder:
        tensors = {name: np.ascontiguousarray(x, np.float32) for name, x in weights.items()}
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        write_json(folder / "config.json", settings | {"max_position_embeddings": POSITIONS})
        write_json(
            folder / "generation_config.json", ids | search | {"suppress_tokens": model.target_vocabulary.barred}
        )
        for side, name, extra in (("source", "vocab", []), ("target", "target_vocab", ["<start>"] * config.zero_start)):
            vocabulary = getattr(model, f"{side}_vocabulary")
            (folder / f"{side}.spm").write_bytes(vocabulary.model)
            write_json(
                folder / f"{name}.json",
                {piece: i for i, piece in enumerate([*map(untagged, vocabulary.pieces), *extra])},
            )
        tokenizer = {"tokenizer_class": "MarianTokenizer", "separate_vocabs": True, "model_max_length": POSITIONS}
        write_json(folder / "tokenizer_config.json", tokenizer | {"source_lang": own.source, "target_lang": own.target})

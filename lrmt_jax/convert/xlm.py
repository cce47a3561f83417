"""From a checkpoint of XLM (Lample and Conneau, 2019): a pretrained encoder, or a whole translator."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lrmt_jax.convert.folders import check_weights, imported, reading
from lrmt_jax.convert.layers import Names, arrays, layer_paths, load_torch, torch_names
from lrmt_jax.convert.vocabularies import from_tokens
from lrmt_jax.errors import UserError
from lrmt_jax.models import build_model
from lrmt_jax.models.layers import init_params
from lrmt_jax.storage.saved_model import SavedModel

log = logging.getLogger(__name__)
STACKS = ("encoder", "decoder")
FIXED = {"pre_norm": False, "norm_epsilon": 1e-12, "positions": "learned", "embedding_norm": True}


def _naming(_: str, i: int, block: str) -> Names:
    if block == "feed_forward":
        return torch_names([f"ffns.{i}.lin1", f"ffns.{i}.lin2"], f"layer_norm2.{i}")
    attention, norm = ("attentions", "layer_norm1") if block == "self" else ("encoder_attn", "layer_norm15")
    return torch_names([f"{attention}.{i}.{part}_lin" for part in ("q", "k", "v", "out")], f"{norm}.{i}")


def _language_order(known: Mapping[str, int], source: str, target: str) -> list[str]:
    if len(known) == 2 and not (source or target):
        source, target = known
    if source == target or not {source, target} <= known.keys():
        raise UserError(f"give --source and --target, two of this model's languages: {', '.join(known)}")
    return list(dict.fromkeys([source, target, *known]))


def from_xlm(path: Path, source: str = "", target: str = "", codes: Path | None = None) -> SavedModel:
    """A pretrained encoder is copied into the decoder too, as XLM does. Its attention to the source is fresh."""
    with reading(path, "an XLM checkpoint"):
        saved = load_torch(path)
        c, whole = saved["params"], "decoder" in saved
        if c.get("asm") or c.get("use_memory"):
            raise ValueError("it has an adaptive softmax or a product-key memory")
        states = {stack: arrays(saved[stack if whole else "model"]) for stack in STACKS}
        order = _language_order(c["lang2id"], source, target)
        pieces = [saved["dico_id2word"][i] for i in range(len(saved["dico_id2word"]))]
        read, written = (from_tokens(pieces, codes, language) for language in order[:2])
        encoder, decoder, start = *states.values(), pieces.index("</s>")
        tied = np.array_equal(decoder["pred_layer.proj.weight"], decoder["embeddings.weight"])
        network: dict[str, Any] = FIXED | {"scale_embeddings": False, "tie": "target" if tied else "none"}
        network |= {"width": c["emb_dim"], "heads": c["n_heads"], "feed_forward": len(encoder["ffns.0.lin1.bias"])}
        network |= {f"{stack}_layers": c["n_layers"] for stack in STACKS}
        network["activation"] = "gelu" if c["gelu_activation"] else "relu"
        network["max_positions"] = len(encoder["position_embeddings.weight"])
        network["languages"] = len(order) * ("lang_embeddings.weight" in encoder)
        sizes = dict.fromkeys(("source_size", "target_size"), len(read.vocabulary))
        params = {} if whole else init_params(build_model(network | sizes | {"architecture": "transformer"}), 0)
        for ours, name in layer_paths(dict.fromkeys(STACKS, c["n_layers"]), _naming):
            if whole or not name.startswith(("encoder_attn", "layer_norm15")):
                params[ours] = states[ours.split("/")[0]][name].T
        for (stack, own), side in zip(states.items(), ("source", "target"), strict=True):
            params[f"{side}_embedding/table"] = read.table(own["embeddings.weight"], start)
            params[f"{stack}/position_table"] = own["position_embeddings.weight"]
            params[f"{stack}/embedding_norm/scale"] = own["layer_norm_emb.weight"]
            params[f"{stack}/embedding_norm/bias"] = own["layer_norm_emb.bias"]
            if network["languages"]:
                params[f"{stack}/language_table"] = own["lang_embeddings.weight"][[c["lang2id"][x] for x in order]]
        params["output/bias"] = written.bias(decoder["pred_layer.proj.bias"], start)
        params |= {} if tied else {"output/table": written.table(decoder["pred_layer.proj.weight"], start)}
        vocabularies = read.vocabulary, written.vocabulary
        model = imported((order[0], order[1]), vocabularies, network, params, reversible=True, opening=whole)
        check_weights(model)
    if not whole:
        log.warning(
            "This checkpoint has no decoder, so it translates only after training: give it to --config.init_from."
        )
    return model

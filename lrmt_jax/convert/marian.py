"""From a Transformer that Marian has trained: `model.npz`, and its vocabularies."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lrmt_jax.convert.folders import check_weights, imported, reading
from lrmt_jax.convert.layers import Names, layer_paths
from lrmt_jax.convert.vocabularies import Adapted, from_sentencepiece, from_tokens, pieces_of
from lrmt_jax.data.text import read_lines
from lrmt_jax.errors import UserError
from lrmt_jax.storage.saved_model import SavedModel

SETTINGS = "special:model.yml"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029]")
_HIDDEN = re.compile("[\U00100000-\U00102029]")


def _naming(pre_norm: bool, stack: str, i: int, block: str) -> Names:
    prefix = f"{stack}_l{i + 1}_" + {"self": "self", "source": "context", "feed_forward": "ffn"}[block]
    parts, norm = ("12", "ffn") if block == "feed_forward" else ("qkvo", "Wo")
    scale, bias = (f"{prefix}_{norm}_ln_{name}" + "_pre" * pre_norm for name in ("scale", "bias"))
    return Names([(f"{prefix}_W{part}", f"{prefix}_b{part}") for part in parts], (scale, bias))


def _network(c: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> dict[str, Any]:
    if c["type"] != "transformer":
        raise ValueError(f"its type is {c['type']}, and only a transformer can be imported")
    usual = {"preprocess": "", "postprocess": "dan", "postprocess-top": "", "postprocess-emb": "d"}
    steps = [c.get(f"transformer-{key}", value).replace("d", "") for key, value in usual.items()]
    if steps not in (["", "an", "", ""], ["n", "a", "n", ""]):
        raise ValueError("its norms stand neither after every block, nor before every block and at the top")
    if (activation := c.get("transformer-ffn-activation", "swish")) not in ("relu", "swish"):
        raise ValueError(f"its activation is {activation}, and neither relu nor swish")
    for key in ("right-left", "transformer-train-position-embeddings"):  # They leave no weights to show them.
        if c.get(key):
            raise ValueError(f"it was trained with --{key}")
    width, feed_forward = weights["encoder_l1_ffn_W1"].shape
    return {
        **{"width": width, "feed_forward": feed_forward, "heads": c["transformer-heads"], "activation": activation},
        **{"encoder_layers": c["enc-depth"], "decoder_layers": c["dec-depth"], "pre_norm": bool(steps[0])},
        **{"positions": "marian", "norm_epsilon": 1e-6, "zero_start": True},
    }


def _find_vocabularies(model: Path) -> list[Path]:
    """Those that Marian's notes of the training name, or else the only one that is there."""
    for notes in filter(
        Path.exists, (Path(f"{model}.decoder.yml"), Path(f"{model}.yml"), model.with_name("decoder.yml"))
    ):
        named = [model.with_name(Path(name).name) for name in yaml.safe_load(notes.read_bytes()).get("vocabs", ())]
        if named and all(map(Path.exists, named)):
            return named
    if (
        len(
            found := list(model.parent.glob("*vocab*.yml"))
            or list(model.parent.glob("*.vocab"))
            or list(model.parent.glob("*.spm"))
        )
        == 1
    ):
        return found
    if all(map(Path.exists, named := [model.with_name(f"{side}.spm") for side in ("source", "target")])):
        return named
    raise UserError(f"name the vocabularies of {model}, the source's and then the target's, in --vocabulary")


def _listed(file: Path) -> list[str]:
    """The pieces in the order of their ids. As in Marian, any file but YAML or JSON has one on each line."""
    if file.suffix not in (".yml", ".yaml", ".json"):
        return list(read_lines(file))
    # Marian writes control characters that YAML forbids, so each is hidden in a private-use plane meanwhile.
    text = _UNPRINTABLE.sub(lambda match: chr(0x100000 + ord(match[0])), file.read_text("utf-8"))
    ids = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))  # Its own types would make a truth of "no".
    return [_HIDDEN.sub(lambda match: chr(ord(match[0]) - 0x100000), x) for x in sorted(ids, key=lambda x: int(ids[x]))]


def _vocabulary(file: Path, side: str, language: str, codes: Path | None) -> Adapted:
    if file.suffix == ".spm":
        return from_sentencepiece(file, pieces_of(file), side == "target")
    pieces, splitter = _listed(file), file.with_name(f"{side}.spm")
    return (
        from_sentencepiece(splitter, pieces, side == "target")
        if splitter.exists()
        else from_tokens(pieces, codes, language)
    )


def from_marian(
    path: Path, source: str = "", target: str = "", vocabularies: Sequence[Path] = (), codes: Path | None = None
) -> SavedModel:
    """`path` may be the folder."""
    if path.is_dir():
        found = [file for file in path.glob("*.npz") if not file.name.endswith(".optimizer.npz")]
        path = found[0] if len(found) == 1 else path / "model.npz"
    with reading(path, "a Marian model"):
        with np.load(path, allow_pickle=False) as file:
            weights = dict(file)
        network = _network(yaml.safe_load(weights.pop(SETTINGS).tobytes().rstrip(b"\0")), weights)
        files, languages = vocabularies or _find_vocabularies(path), (source or "source", target or "target")
        read, written = (
            _vocabulary(files[i], side, languages[i], codes) for i, side in ((0, "source"), (-1, "target"))
        )
        depths = {stack: network[f"{stack}_layers"] for stack in ("encoder", "decoder")}
        paths = dict(layer_paths(depths, partial(_naming, network["pre_norm"])))
        for stack in depths if network["pre_norm"] else ():
            paths |= {f"{stack}/final_norm/{name}": f"{stack}_top_ln_{name}" for name in ("scale", "bias")}
        params = {ours: weights.pop(name) for ours, name in paths.items()}
        params = {ours: x if ours.endswith("kernel") else x.ravel() for ours, x in params.items()}
        joint = weights.pop("Wemb", None)
        for side, stack, own in (("source", "encoder", read), ("target", "decoder", written)):
            params[f"{side}_embedding/table"] = own.table(weights.pop(f"{stack}_Wemb") if joint is None else joint)
        params["output/bias"] = written.bias(weights.pop("decoder_ff_logit_out_b", np.zeros(written.size)))
        for name in weights.keys() & {"decoder_ff_logit_out_W", "decoder_ff_logit_out_Wt"}:
            params["output/table"] = written.table(weights.pop(name) if name.endswith("t") else weights.pop(name).T)
        if others := sorted(name for name in weights if not name.startswith("special:")):
            raise ValueError(f"it has weights that have no place here, such as {others[0]}")
        network["tie"] = "none" if "output/table" in params else "target"
        model = imported(languages, (read.vocabulary, written.vocabulary), network, params)
        check_weights(model)
    return model

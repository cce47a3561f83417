"""Pictures of where a network looks in the source, for each piece that it writes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from lrmt_jax.data.vocabulary import EOS
from lrmt_jax.decoding.batching import pad
from lrmt_jax.models import build_model
from lrmt_jax.models.layers import WATCHED, Params, Seq2Seq
from lrmt_jax.report.templates import template
from lrmt_jax.translator import Translator

LONGEST = 32  # pieces on each side


@partial(jax.jit, static_argnums=0)
def _weights(model: Seq2Seq, params: Params, *batch: Any) -> Any:
    """[rows, target, source]: the mean over layers and heads."""
    _, sown = model.apply({"params": unflatten_dict(params, sep="/")}, *batch, mutable=[WATCHED])
    layers = [x for path, (x,) in flatten_dict(sown[WATCHED]).items() if "self_attention" not in path]
    return sum(layers) / len(layers)


def pictures(translator: Any, pairs: Sequence[tuple[str, str]], most: int) -> list[dict[str, Any]]:
    """Of the first pairs that are short enough. An ensemble shows its first member."""
    own = getattr(translator, "system", translator)
    if not isinstance(own, Translator):
        return []
    vocabularies = own.source_vocabulary, own.target_vocabulary
    sources, targets = (vocabulary.encode([pair[i] for pair in pairs]) for i, vocabulary in enumerate(vocabularies))
    rows = [row for row in zip(own.opened(sources), targets, strict=True) if all(0 < len(x) < LONGEST for x in row)][
        :most
    ]
    if not rows:
        return []
    model = build_model(own.description.network | {"precision": "float32"})
    batch = (pad(side, len(rows), LONGEST) for side in zip(*rows, strict=True))
    found = []
    for row, weights in zip(rows, np.array(_weights(model, own.params[0], *batch, own.languages[0])), strict=True):
        source, target = (
            [v.pieces[i].replace("▁", " ") for i in (*ids, EOS)] for v, ids in zip(vocabularies, row, strict=True)
        )
        found.append({"source": source, "target": target, "weights": weights[: len(target), : len(source)]})
    return found


def attention_html(translator: Any, lines: Sequence[str]) -> str:
    """For a notebook: a picture of the translation of each line that has under 32 pieces."""
    pairs = list(zip(lines, translator.translate(lines), strict=True))
    return template("attention.html").render(pictures=pictures(translator, pairs, len(pairs)))

"""Lowers the papers' training steps for a mesh of stand-in devices, and counts each device's memory and traffic."""

import argparse
import json
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from lrmt_jax import load_config
from lrmt_jax.data.batches import Batch
from lrmt_jax.data.vocabulary import BOS, PAD, UNK
from lrmt_jax.models.layers import param_shapes
from lrmt_jax.pipelines import networks, sizing
from lrmt_jax.training.layout import BATCH_SPEC, make_layout
from lrmt_jax.training.objectives import BackTranslation, MaskedLanguageModel
from lrmt_jax.training.optimizers import build_optimizer
from lrmt_jax.training.step import Part, train_step

# Each with the length of its rows. The first paper's vocabularies are those of IWSLT15.
STEPS = [
    ("sd:paper", "translation", 50, (7709, 17_191)),
    ("transformer:paper", "translation", 100, (50_000, 50_000)),
    ("unmt:paper", "masked_lm", 256, (60_000, 60_000)),
    ("unmt:paper", "denoising", 50, (60_000, 60_000)),
    ("unmt:paper", "back_translation", 25, (60_000, 60_000)),
]


def measure(name: str, kind: str, length: int, sizes: tuple[int, int], compiling: bool) -> dict[str, Any]:
    config = load_config(name)
    config.precision = "bfloat16"
    sizing.size_to_corpus(config, 1, 1, 1, 1)
    network = config.model.to_dict() | {
        "source_size": sizes[0],
        "target_size": sizes[1],
        "languages": 2 * ("unmt" in name),
    }
    objective = translation = networks.translation(config, network)
    others = {
        "masked_lm": MaskedLanguageModel(translation.model),
        "back_translation": BackTranslation(translation, (PAD, UNK, BOS), ()),
    }
    objective, optimizer = others.get(kind, objective), networks.optimizer(config)
    params = {path: jax.ShapeDtypeStruct(shape, np.float32) for path, shape in param_shapes(translation.model).items()}
    count = sum(x.size for x in params.values())
    layout = make_layout(count > config.train.shard_above)
    devices, updates = layout.mesh.size, jax.ShapeDtypeStruct((), np.int32)
    parts = [
        Part(own, jax.eval_shape(build_optimizer(optimizer).init, own), own if optimizer.average else {}, updates)
        for own in (params, {})
    ]
    parts = jax.tree.map(
        lambda x, s: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=s), parts, layout.shardings(parts)
    )
    settings = config.pretraining if kind == "masked_lm" else config.train
    rows = (settings.accumulate, -(-settings.batch_tokens // length // devices) * devices, length)
    shapes = zip((rows, rows, (2,)), BATCH_SPEC, strict=True)
    batch = Batch(*(jax.ShapeDtypeStruct(s, np.int32, sharding=NamedSharding(layout.mesh, spec)) for s, spec in shapes))
    lowered, leaves = train_step.lower(objective, optimizer, layout, *parts, batch, 0.0, 1, 1), jax.tree.leaves(parts)
    return {
        **{"step": f"{name} {kind}", "devices": devices, "parameters": count, "sharded": layout.sharded},
        "lowered": ("reduce_scatter" if layout.sharded else "all_reduce") in lowered.as_text(),
        "tokens": settings.batch_tokens * settings.accumulate,
        "whole_state": sum(4 * x.size for x in leaves),
        "state": sum(4 * int(np.prod(x.sharding.shard_shape(x.shape))) for x in leaves),
        "temporary": lowered.compile().memory_analysis().temp_size_in_bytes if compiling else None,
        # On a ring, a gather and a scattered sum each send all but a device's own slice, as a plain sum's halves do.
        "sent": 2 * 4 * count * (devices - 1) // devices,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=8)
    parser.add_argument("--compile", action="store_true", help="also count XLA's temporary memory, for a CPU")
    args = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", args.devices)
    print(json.dumps([measure(*step, args.compile) for step in STEPS], indent=1))


if __name__ == "__main__":
    main()

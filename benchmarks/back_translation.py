"""The share of an iteration that generating takes, in the steps of a finished `unmt` run. Use an idle machine."""

import argparse
import itertools
import time
from collections import Counter
from functools import partial
from pathlib import Path

import jax
import numpy as np

from lrmt_jax import load_config
from lrmt_jax.data.batches import Batch, mix
from lrmt_jax.models.dropout import Dropout
from lrmt_jax.pipelines import monolingual, networks
from lrmt_jax.pipelines.settings import flatten, update
from lrmt_jax.storage.files import read_json
from lrmt_jax.storage.saved_model import load_model
from lrmt_jax.training.layout import make_layout
from lrmt_jax.training.step import init_part, train_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int, default=60)
    args, config = parser.parse_args(), load_config("base")
    update(config, flatten(read_json(args.run / "config.json")))
    model, encoded, layout = load_model(args.run), read_json(args.run / "encode" / "done.json")["result"], make_layout()
    streams = monolingual.streams(config, encoded, args.run / "encode", len(model.target_vocabulary))
    translation = networks.translation(config, model.description.network)
    objectives = monolingual.objectives(config, translation, model.target_vocabulary)
    optimizer, generate = networks.optimizer(config), jax.jit(objectives["train", "back_translation"].generate)
    parts, seconds, shapes = [layout.place(init_part(own, optimizer)) for own in (model.params, {})], Counter(), set()

    def timed(name: str, shape: tuple, function: partial) -> list:
        started = time.perf_counter()
        result = jax.block_until_ready(function())
        if (name, shape) in shapes:  # The first of each compiles.
            seconds[name] += time.perf_counter() - started
        shapes.add((name, shape))
        return result

    for step, (stream, batch, _) in enumerate(itertools.islice(mix(streams, 1), args.steps)):
        inputs = (
            objectives["train", stream.objective],
            optimizer,
            layout,
            *parts,
            layout.place_batch(batch),
            0.0,
            1,
            step,
        )
        *parts, _ = timed(stream.objective, batch.target.shape, partial(train_step, *inputs))
        for rows in batch.target if stream.objective == "back_translation" else ():
            inputs = parts[0].params, Batch(rows, rows, batch.languages), Dropout(np.arange(len(rows), dtype="u4"))
            timed("generating", rows.shape, partial(generate, *inputs))
    generating, denoising, translating = (seconds[name] for name in ("generating", "denoising", "back_translation"))
    print(f"Generating takes {generating / translating:.0%} of a back-translation step,")
    print(f"and {generating / (translating + denoising):.0%} of an iteration.")


if __name__ == "__main__":
    main()

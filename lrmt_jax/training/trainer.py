"""The part of training that every process carries out: it holds the state, reads its rows and takes the steps."""

import dataclasses
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from lrmt_jax.data.batches import Stream, mix
from lrmt_jax.models.sharing import SHARED
from lrmt_jax.training.layout import make_layout
from lrmt_jax.training.objectives import Objective
from lrmt_jax.training.optimizers import OptimizerConfig
from lrmt_jax.training.step import Part, init_part, train_step


@dataclasses.dataclass
class Trainer:
    objectives: Mapping[tuple[str, str], Objective]
    streams: Sequence[Stream]
    optimizer: OptimizerConfig
    seed: int
    sharded: bool
    shapes: Mapping[str, Mapping[str, tuple[int, ...]]]  # of each part's parameters

    def start(self, leaves: Sequence[np.ndarray], step: int) -> None:
        """From the arrays of all parts, as they are after `step` updates."""
        blank = {name: {k: np.empty(v, np.float32) for k, v in own.items()} for name, own in self.shapes.items()}
        structure = jax.tree.structure({name: init_part(own, self.optimizer) for name, own in blank.items()})
        self.layout = make_layout(self.sharded)
        self.parts: dict[str, Part] = self.layout.place(jax.tree.unflatten(structure, leaves))
        self.turns = ((s, self.layout.place_batch(b), w) for s, b, w in mix(self.streams, self.seed, step))
        self.turn = next(self.turns)

    def _arguments(self, stream: Stream) -> tuple[Any, ...]:
        objective = self.objectives[stream.task, stream.objective]
        return objective, self.optimizer, self.layout, self.parts[SHARED], self.parts[stream.task]

    def compile(self) -> None:
        """Every shape, side by side, so that no timed step includes it."""
        with ThreadPoolExecutor(1 if jax.process_count() > 1 else None) as pool:  # Processes must keep one order.
            compiling = {}
            for stream in self.streams:
                arguments = *self._arguments(stream), self.layout.place_batch(stream.batch(0, self.seed))
                key = arguments[0], tuple(x.shape for x in jax.tree.leaves(arguments[3:]))
                if key not in compiling:
                    compiling[key] = pool.submit(train_step.lower(*arguments, 0.0, self.seed, 0, 1.0).compile)
            for future in compiling.values():
                future.result()

    def step(self, number: int, rate: float) -> dict[str, float]:
        """Returns the step's sums, and its loss and tokens again under its objective's name."""
        stream, batch, weight = self.turn
        inputs = *self._arguments(stream), batch, rate, self.seed, number, weight
        self.parts[SHARED], self.parts[stream.task], sums = train_step(*inputs)
        self.turn = next(self.turns)  # while the device works
        sums = {name: value.item() for name, value in jax.device_get(sums).items()}
        return sums | {f"{stream.objective} {key}": sums[key] for key in ("loss", "tokens")}

    def state(self) -> dict[str, Part]:
        """A copy in the first process's memory, gathered one array at a time."""
        keep = np.array if jax.process_index() == 0 else lambda x: x.block_until_ready().shape
        return jax.tree.map(lambda x: keep(self.layout.whole(x)), self.parts)

"""Where arrays lie: a batch's rows are divided among all devices, and so may the parameters and their state be."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lrmt_jax.data.batches import Batch

DATA = "data"
# A batch is [accumulated batches, rows, length].
BATCH_SPEC = Batch(PartitionSpec(None, DATA), PartitionSpec(None, DATA), PartitionSpec())


class Layout(NamedTuple):
    mesh: Mesh
    sharded: bool  # whether each device holds only a slice of each matrix

    def axis(self, shape: tuple[int, ...]) -> int | None:
        """The one that is sliced."""
        axes = (i for i, length in enumerate(shape) if length % self.mesh.size == 0)
        return next(axes, None) if self.sharded and len(shape) > 1 else None

    def spec(self, x: Any) -> PartitionSpec:
        axis = self.axis(x.shape)
        return PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, DATA)

    def shardings(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: NamedSharding(self.mesh, self.spec(x)), tree)

    def place(self, tree: Any) -> Any:
        return jax.tree.map(_place, tree, self.shardings(tree))

    def place_batch(self, batch: Batch) -> Batch:
        """Empty rows make up a multiple of the devices, so that their number changes no result."""
        rows = ((0, 0), (0, -batch.source.shape[1] % self.mesh.size), (0, 0))
        padded = np.pad(batch.source, rows), np.pad(batch.target, rows), batch.languages
        return Batch(*(_place(x, NamedSharding(self.mesh, spec)) for x, spec in zip(padded, BATCH_SPEC, strict=True)))

    def whole(self, x: jax.Array) -> jax.Array:
        """On every device. All processes must call it."""
        everywhere = NamedSharding(self.mesh, PartitionSpec())
        return x if x.is_fully_replicated else jax.jit(_identity, out_shardings=everywhere)(x)


def _identity(x: jax.Array) -> jax.Array:
    return x


def _place(x: np.ndarray, sharding: NamedSharding) -> jax.Array:
    """A process gives only its own devices' slices. Each is a copy, since a CPU device may write into it."""
    return jax.make_array_from_callback(x.shape, sharding, lambda index: np.array(x[index]))


def make_layout(sharded: bool = False) -> Layout:
    return Layout(Mesh(np.array(jax.devices()), (DATA,)), sharded and jax.device_count() > 1)

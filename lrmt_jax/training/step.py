"""The one training step: jitted over a mesh, with its state donated."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lrmt_jax.data.batches import Batch
from lrmt_jax.models.dropout import Dropout, row_keys
from lrmt_jax.models.layers import Params
from lrmt_jax.training.objectives import Objective
from lrmt_jax.training.optimizers import OptimizerConfig, build_optimizer

# A batch is [accumulated batches, rows, length], and devices divide its rows.
BATCH_SPEC = Batch(PartitionSpec(None, "data"), PartitionSpec(None, "data"), PartitionSpec())


class Part(NamedTuple):
    """The shared parameters, or one task's own, with all the state that goes with them."""

    params: Params
    optimizer: optax.OptState
    average: Params  # empty when no average is kept
    updates: Any

    @property
    def weights(self) -> Params:
        """What validation and translation use."""
        return self.average or self.params


def make_mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("data",))


def init_part(params: Params, config: OptimizerConfig, mesh: Mesh) -> Part:
    """Every optimiser here starts from zeros, which need no compilation."""
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(build_optimizer(config).init, params))
    part = Part(params, state, params if config.average else {}, np.zeros((), np.int32))
    # A CPU device may take over a NumPy array's memory, and the step writes in place.
    return jax.device_put(jax.tree.map(np.array, part), NamedSharding(mesh, PartitionSpec()))


def place_batch(batch: Batch, mesh: Mesh) -> Batch:
    """Empty rows make up a multiple of the devices, so that their number changes no result."""
    rows = ((0, 0), (0, -batch.source.shape[1] % mesh.size), (0, 0))
    padded = Batch(np.pad(batch.source, rows), np.pad(batch.target, rows), batch.languages)
    return jax.device_put(padded, Batch(*(NamedSharding(mesh, spec) for spec in BATCH_SPEC)))


def _gradients(objective: Objective, params: Params, batch: Batch, keys: Array) -> tuple[Params, dict[str, Array]]:
    """Sums over one device's rows of each accumulated batch, and then over devices."""

    def one(inputs: tuple[Array, Array, Array]) -> Any:
        source, target, keys = inputs
        (loss, sums), grads = jax.value_and_grad(objective, has_aux=True)(
            params, Batch(source, target, batch.languages), Dropout(keys)
        )
        return grads, sums | {"loss": loss}

    inputs = batch.source, batch.target, keys
    first = jax.tree.map(lambda x: x[0], inputs)
    if len(keys) == 1:
        total = one(first)
    else:
        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(one, first))
        total, _ = jax.lax.scan(lambda total, x: (jax.tree.map(jnp.add, total, one(x)), None), zeros, inputs)
    return total if jax.lax.axis_size("data") == 1 else jax.lax.psum(total, "data")  # A sum of one would copy.


def _update(part: Part, grads: Params, rate: Array, config: OptimizerConfig) -> Part:
    direction, state = build_optimizer(config).update({k: grads[k] for k in part.params}, part.optimizer, part.params)
    params = {path: x if config.is_frozen(path) else x - rate * direction[path] for path, x in part.params.items()}
    newest = jnp.maximum(config.average, 9 / (part.updates + 10))  # Marian's: about the last tenth of a short run
    average = {path: value + newest * (params[path] - value) for path, value in part.average.items()}
    return Part(params, state, average, part.updates + 1)


@partial(jax.jit, static_argnums=(0, 1, 2), donate_argnums=(3, 4))
def train_step(
    objective: Objective,
    config: OptimizerConfig,
    mesh: Mesh,
    shared: Part,
    private: Part,
    batch: Batch,
    rate: Array,
    seed: Array,
    step: Array,
    weight: Array | float = 1.0,
) -> tuple[Part, Part, dict[str, Array]]:
    """One update on one task. Other tasks' parts don't enter, so not even their optimiser state moves."""
    count, rows = batch.source.shape[:2]
    keys = row_keys(seed, step, jnp.arange(rows) * count + jnp.arange(count)[:, None])
    grads, sums = jax.shard_map(
        partial(_gradients, objective),
        mesh=mesh,
        in_specs=(PartitionSpec(), BATCH_SPEC, BATCH_SPEC.source),
        out_specs=PartitionSpec(),
        check_vma=False,
    )(shared.params | private.params, batch, keys)
    grads = {path: jnp.zeros_like(grad) if config.is_frozen(path) else grad for path, grad in grads.items()}
    norm = optax.tree.norm(grads) * weight / sums["weight"]
    scale = jnp.minimum(1, config.clip_norm / norm) if config.clip_norm else 1
    grads = jax.tree.map(lambda grad: grad * (scale * weight / sums["weight"]), grads)
    return _update(shared, grads, rate, config), _update(private, grads, rate, config), sums | {"norm": norm}

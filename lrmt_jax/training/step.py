"""The one training step: jitted over a mesh, with its state donated."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import PartitionSpec

from lrmt_jax.data.batches import Batch
from lrmt_jax.models.dropout import Dropout, row_keys
from lrmt_jax.models.layers import Params
from lrmt_jax.training.layout import BATCH_SPEC, DATA, Layout
from lrmt_jax.training.objectives import Objective
from lrmt_jax.training.optimizers import OptimizerConfig, build_optimizer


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


def init_part(params: Params, config: OptimizerConfig) -> Part:
    """In NumPy. Every optimiser here starts from zeros, which need no compilation."""
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(build_optimizer(config).init, params))
    return Part(params, state, params if config.average else {}, np.zeros((), np.int32))


def _sum_over_devices(layout: Layout, x: Array) -> Array:
    axis = layout.axis(x.shape)
    return jax.lax.psum(x, DATA) if axis is None else jax.lax.psum_scatter(x, DATA, scatter_dimension=axis, tiled=True)


def _gradients(
    objective: Objective, layout: Layout, params: Params, batch: Batch, keys: Array
) -> tuple[Params, dict[str, Array]]:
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
    # A sum of one would copy.
    return total if layout.mesh.size == 1 else jax.tree.map(partial(_sum_over_devices, layout), total)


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
    layout: Layout,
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
    params = shared.params | private.params
    grads, sums = jax.shard_map(
        partial(_gradients, objective, layout),
        mesh=layout.mesh,
        in_specs=(PartitionSpec(), BATCH_SPEC, BATCH_SPEC.source),
        out_specs=(jax.tree.map(layout.spec, params), PartitionSpec()),
        check_vma=False,
    )(params, batch, keys)
    grads = {path: jnp.zeros_like(grad) if config.is_frozen(path) else grad for path, grad in grads.items()}
    norm = optax.tree.norm(grads) * weight / sums["weight"]
    scale = jnp.minimum(1, config.clip_norm / norm) if config.clip_norm else 1
    grads = jax.tree.map(lambda grad: grad * (scale * weight / sums["weight"]), grads)
    parts = _update(shared, grads, rate, config), _update(private, grads, rate, config)
    if layout.sharded:
        parts = jax.lax.with_sharding_constraint(parts, layout.shardings(parts))
    return *parts, sums | {"norm": norm}

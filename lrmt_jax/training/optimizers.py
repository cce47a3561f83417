"""Optimisers that give a direction. The step scales it by the learning rate, so no schedule is compiled in."""

import dataclasses
import functools
from collections import defaultdict

import jax
import jax.numpy as jnp
import optax
from jax import Array

from lrmt_jax.models.layers import Params
from lrmt_jax.models.sharing import is_shared


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    name: str  # "sgd", "adam", or "muon", which leaves tables and vectors to Adam
    beta1: float = 0.9
    beta2: float = 0.98
    epsilon: float = 1e-9
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    average: float = 0.0  # the least weight of the newest parameters in their running average; 0 keeps no average
    frozen: tuple[str, ...] = ()  # patterns of the parameters that stay as they are, in a sharing spec's form

    def is_frozen(self, path: str) -> bool:
        return is_shared(path, self.frozen)


def orthogonalize(x: Array, steps: int = 4) -> Array:
    """Moves the singular values of each matrix in [count, short, long] towards 1, by Newton–Schulz iteration.

    The iteration runs on the small Gram matrix, and the wide matrix is multiplied once at the end.
    """
    times = functools.partial(jnp.matmul, precision="highest")  # The Gram matrix squares any rounding error.
    x = x / (jnp.abs(x).max(axis=(1, 2), keepdims=True) + 1e-30)  # Or fourth powers would underflow.
    gram, eye = times(x, x.mT), jnp.eye(x.shape[1])
    bound = jnp.linalg.norm(gram, axis=(1, 2), keepdims=True) + 1e-30
    gram, factors = gram / bound, []
    for _ in range(steps):
        z = 3.4445 * eye - 4.7750 * gram + 2.0315 * times(gram, gram.mT)  # Jordan et al. (2024)
        factors.append(z)
        gram = times(times(z, gram), z)
    return times(functools.reduce(times, factors[::-1]) * jax.lax.rsqrt(bound), x)


def _orthogonalize_all(updates: Params, _: object) -> Params:
    """Matrices of one shape go together. Each comes out with the size of a typical Adam update."""
    wide = {path: x.T if x.shape[0] > x.shape[1] else x for path, x in updates.items() if isinstance(x, jax.Array)}
    groups, result = defaultdict(list), dict(updates)
    for path, x in wide.items():
        groups[x.shape].append(path)
    for shape, paths in groups.items():
        done = orthogonalize(jnp.stack([wide[path] for path in paths])) * 0.2 * shape[1] ** 0.5
        result |= {path: x if x.shape == updates[path].shape else x.T for path, x in zip(paths, done, strict=True)}
    return result


def build_optimizer(config: OptimizerConfig) -> optax.GradientTransformation:
    direction = optax.scale_by_adam(config.beta1, config.beta2, config.epsilon)
    if config.name == "sgd":
        direction = optax.identity()
    elif config.name == "muon":
        muon = optax.chain(optax.trace(config.beta1, nesterov=True), optax.stateless(_orthogonalize_all))
        direction = optax.partition(
            {"muon": muon, "adam": direction},
            lambda params: {path: "muon" if "kernel" in path else "adam" for path in params},
        )
    decay = optax.add_decayed_weights(config.weight_decay, lambda params: {k: v.ndim > 1 for k, v in params.items()})
    return optax.chain(direction, decay)
